"""The commands that act on devices, in parallel: devices, doctor, deploy, exec, clean and profile."""

import os
import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from rich.text import Text

from fltui.cli.activity import doing, end_activity
from fltui.cli.options import AcceptNewOption, DevicesOption, InventoryOption, JsonOption
from fltui.cli.output import err, out, print_json, print_table, say
from fltui.text import printable
from fltui_core.common.errors import InputError
from fltui_core.common.units import parse_duration
from fltui_core.common.words import some_of

if TYPE_CHECKING:
    from fltui_core.inventory.devices import Device
    from fltui_core.remote.device_commands import DeviceResult, Problem

_NAMES_SHOWN = 12
_PREPARING = "Preparing to connect"

app = typer.Typer(invoke_without_command=True, subcommand_metavar="[add | remove]")

AppOption = Annotated[Path | None, typer.Option(metavar="DIR", help="Include the packages that this Flower app needs.")]
ScenarioOption = Annotated[
    str | None, typer.Option(metavar="FILE", help="Include the packages and your files that this scenario needs.")
]
FlowerOption = Annotated[bool, typer.Option("--flower", help="Include Flower, which the superlink engine needs.")]


@app.callback()
@doing(_PREPARING)
def devices(
    context: typer.Context,
    selector: DevicesOption = None,
    inventory: InventoryOption = None,
    json: JsonOption = False,
    accept_new: AcceptNewOption = False,
) -> None:
    """List, add or remove devices.

    Without a subcommand, it lists the devices and checks that each can be logged in to.
    """
    if context.invoked_subcommand:
        if selector is not None or inventory or json or accept_new:
            raise InputError(f"Put the options after `{context.invoked_subcommand}`.")
        return
    from fltui_core.deploy.doctor import reach_all

    chosen = _choose(selector, inventory)

    def show(outcomes: Sequence["DeviceResult"]) -> None:
        rows = [
            (device.name, device.type, device.host, ",".join(device.tags) or None, outcome.summary or _status(outcome))
            for device, outcome in zip(chosen, outcomes, strict=True)
        ]
        print_table(("Device", "Type", "Host", "Tags", "Status"), rows)

    _run_and_print(reach_all, chosen, accept_new, json, show)


@doing(_PREPARING)
def doctor(
    selector: DevicesOption = None,
    inventory: InventoryOption = None,
    app: AppOption = None,
    flower: FlowerOption = False,
    json: JsonOption = False,
    accept_new: AcceptNewOption = False,
    scenario: ScenarioOption = None,
    write_types: Annotated[
        bool, typer.Option("--write-types", help="Write the type of board that it finds into the inventory.")
    ] = False,
) -> None:
    """Examine each device, and say how to fix what is wrong.

    The last check is a real training step.
    """
    from fltui_core.deploy.doctor import examine_all

    examine = partial(examine_all, **_needs(app, flower, scenario))
    outcomes = run_with_progress(examine, _choose(selector, inventory), accept_new)
    try:
        if write_types:
            _write_types(inventory, outcomes)
    finally:  # The findings took minutes, and are shown even if the inventory cannot be written.
        _print(outcomes, json, _show_summaries)
    _exit_if_any_failed(outcomes)


def _write_types(inventory: Path | None, outcomes: Sequence["DeviceResult"]) -> None:
    from fltui_core.deploy.diagnosis import found_types, without_wrong_type
    from fltui_core.inventory.editing import set_types

    types = found_types(outcomes)
    if not types:
        say("Found no type to change in the inventory.")
        return
    set_types(inventory, types)
    for kind in dict.fromkeys(types.values()):
        names = [name for name in types if types[name] == kind]
        say(f'Wrote type = "{kind}" for {some_of(names, _NAMES_SHOWN)}.')
    for outcome in outcomes:
        outcome.problems = without_wrong_type(outcome.problems)


@doing(_PREPARING)
def deploy(
    selector: DevicesOption = None,
    inventory: InventoryOption = None,
    wheels: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Send torch, and whatever else it holds, from this folder.")
    ] = None,
    app: AppOption = None,
    flower: FlowerOption = False,
    json: JsonOption = False,
    accept_new: AcceptNewOption = False,
    scenario: ScenarioOption = None,
) -> None:
    """Install the agent on each device, and torch where it is missing.

    It needs no root access.
    """
    from fltui_core.deploy.deployment import deploy_all

    _run_and_print(
        partial(deploy_all, wheels=wheels, **_needs(app, flower, scenario)),
        _choose(selector, inventory),
        accept_new,
        json,
        _show_summaries,
    )


@doing(_PREPARING)
def execute(
    command: Annotated[
        list[str], typer.Argument(metavar="-- CMD", help="A command and its arguments, or one quoted line of shell.")
    ],
    selector: DevicesOption = None,
    inventory: InventoryOption = None,
    timeout: Annotated[str | None, typer.Option(metavar="TIME", help="Stop waiting after this long: 30s.")] = None,
    json: JsonOption = False,
    accept_new: AcceptNewOption = False,
) -> None:
    """Run a command on each device, and group identical output."""
    from fltui_core.deploy.exec_and_clean import execute_all

    try:
        seconds = None if timeout is None else parse_duration(timeout)
    except ValueError as error:
        raise InputError(f"--timeout: {error}") from None
    chosen = _choose(selector, inventory)
    real = [device for device in chosen if not device.emulated]
    if selector is None and 0 < len(real) < len(chosen):  # `sudo reboot` was not meant for this machine
        say("Leaving out the emulated devices, which are this machine. Pass --devices all to include them.")
        chosen = real
    line = command[0] if len(command) == 1 else shlex.join(command)
    _run_and_print(partial(execute_all, command=line, timeout=seconds), chosen, accept_new, json, _show_output)


@doing(_PREPARING)
def clean(
    selector: DevicesOption = None,
    inventory: InventoryOption = None,
    json: JsonOption = False,
    accept_new: AcceptNewOption = False,
) -> None:
    """Remove from each device what fltui put there, and nothing else."""
    from fltui_core.deploy.exec_and_clean import clean_all

    _run_and_print(clean_all, _choose(selector, inventory), accept_new, json, _show_summaries)


@doing("Loading PyTorch")
def profile(
    selector: DevicesOption = None,
    inventory: InventoryOption = None,
    json: JsonOption = False,
    accept_new: AcceptNewOption = False,
    out_file: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Also write a TOML file for clients.profiles.")
    ] = None,
    threads: Annotated[
        int | None,
        typer.Option(min=1, max=1024, metavar="N", help="Train on this many threads, as train.threads does."),
    ] = None,
    processor: Annotated[
        Literal["auto", "cpu", "cuda"], typer.Option(help="Train on this processor, as train.device does.")
    ] = "auto",
    kernels: Annotated[
        Literal["auto", "onednn", "native"], typer.Option(help="Use these kernels, as train.kernels does.")
    ] = "auto",
) -> None:
    """Measure each board's training speed, link and power.

    It takes about two minutes. Plans and simulations then use the results.
    """
    chosen = _choose(selector, inventory)
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Matches a run's process, so evaluation times agree.
    from fltui_core.probes.profiling import profile_all

    measure = partial(profile_all, threads=threads, processor=processor, out=out_file, kernels=kernels)
    _run_and_print(measure, chosen, accept_new, json, _show_summaries)


@doing(_PREPARING)
def survey(
    selector: DevicesOption = None,
    inventory: InventoryOption = None,
    kind: Annotated[
        Literal["image", "signal", "table"] | None, typer.Option(help="Read the data as this kind, as data.kind does.")
    ] = None,
    json: JsonOption = False,
    accept_new: AcceptNewOption = False,
    scenario: Annotated[str | None, typer.Option(metavar="FILE", help="Read it as this scenario's task does.")] = None,
) -> None:
    """Check the data that each board holds, and count it for `plan`. No sample leaves a board."""
    from fltui_core.planning.scenarios import load_points
    from fltui_core.probes.data_summary import summarise_all

    settings = [point.scenario.data for point in load_points(scenario)] if scenario else []
    _run_and_print(
        partial(summarise_all, kind=kind, settings=settings),
        _choose(selector, inventory),
        accept_new,
        json,
        _show_summaries,
    )


def _needs(app: Path | None, flower: bool, scenario: str | None) -> dict[str, Any]:
    """Returns the packages that the boards need, as `needs`, and the user's files that they will load, as `code`."""
    from fltui_core.planning.board_code import board_code
    from fltui_core.planning.scenarios import load_points
    from fltui_core.scenario.flower_app import FLOWER, app_folder, read_app

    scenarios = [point.scenario for point in load_points(scenario)] if scenario else []
    needs = [need for one in scenarios for need in one.model.requirements]
    if app:
        needs = [*read_app(app_folder(app) or app).requirements, *needs]
    elif flower or any(one.engine == "superlink" for one in scenarios):
        needs = [FLOWER, *needs]
    return {"needs": list(dict.fromkeys(needs)), "code": board_code(scenarios)}


def _choose(selector: str | None, inventory: Path | None) -> list["Device"]:
    from fltui_core.inventory.devices import ADD_A_DEVICE, load_inventory
    from fltui_core.inventory.selector import select

    loaded = load_inventory(inventory)
    if not loaded.devices:
        raise InputError(f"{loaded.path} has no devices.", f"{ADD_A_DEVICE}.")
    return select(loaded, "all" if selector is None else selector)


def run_with_progress(
    action: Callable[..., list["DeviceResult"]], chosen: Sequence["Device"], accept_new: bool
) -> list["DeviceResult"]:
    """Runs `action` on the devices, showing each one's progress and prompting for logins when needed."""
    from fltui.cli.device_progress import DeviceProgress
    from fltui.cli.prompts import TerminalPrompter
    from fltui_core.remote.access import Login
    from fltui_core.remote.device_commands import ProgressListener

    progress = DeviceProgress([device.name for device in chosen])
    watcher = ProgressListener(progress.update, lambda outcome: progress.finish(outcome.device, outcome.ok))
    end_activity()
    with progress:
        return action(chosen, login=Login(TerminalPrompter(progress.paused), accept_new), watcher=watcher)


def _run_and_print(
    action: Callable[..., list["DeviceResult"]],
    chosen: Sequence["Device"],
    accept_new: bool,
    json: bool,
    show: Callable[[Sequence["DeviceResult"]], None],
) -> None:
    """Runs `action` on the devices and prints the results. Exits with status 1 if any device failed."""
    outcomes = run_with_progress(action, chosen, accept_new)
    _print(outcomes, json, show)
    _exit_if_any_failed(outcomes)


def _print(outcomes: Sequence["DeviceResult"], json: bool, show: Callable[[Sequence["DeviceResult"]], None]) -> None:
    if json:
        for outcome in outcomes:
            problems = [asdict(problem) for problem in outcome.problems]
            print_json({"device": outcome.device, "ok": outcome.ok, "problems": problems, **outcome.details})
    else:
        show(outcomes)
        show_problems(outcomes)


def _exit_if_any_failed(outcomes: Sequence["DeviceResult"]) -> None:
    if not all(outcome.ok for outcome in outcomes):
        raise typer.Exit(1)


def _status(outcome: "DeviceResult") -> Text:
    if not outcome.ok:
        return Text("failed", "red")
    return Text("warning", "yellow") if outcome.problems else Text("ok", "green")


def _show_summaries(outcomes: Sequence["DeviceResult"]) -> None:
    print_table(("Device", "Status", "Details"), [(o.device, _status(o), o.summary or None) for o in outcomes])


def _show_output(outcomes: Sequence["DeviceResult"]) -> None:
    groups = defaultdict(list)
    for outcome in outcomes:
        if outcome.details["exit_status"] is not None or outcome.details["output"]:
            groups[outcome.details["output"], outcome.details["exit_status"]].append(outcome.device)
    for (output, _), names in groups.items():
        out.print(f"== {', '.join(names)} ({len(names)})", style="bold", soft_wrap=True)
        if output:
            print(printable(output).removesuffix("\n"))


def show_problems(outcomes: Sequence["DeviceResult"], to_stderr: bool = False) -> None:
    """Prints each distinct problem once, with the devices that have it. Errors come before warnings."""
    groups: defaultdict[Problem, list[str]] = defaultdict(list)
    for outcome in outcomes:
        for problem in outcome.problems:
            groups[problem].append(outcome.device)
    console = err if to_stderr else out
    for problem, names in sorted(groups.items(), key=lambda group: group[0].severity):
        heading = f"\n{problem.severity.capitalize()} on {some_of(names, _NAMES_SHOWN)}"
        console.print(heading, style="red" if problem.severity == "error" else "yellow", soft_wrap=True)
        console.print(printable(f"  {problem.message}\n  Fix: {problem.fix}"), soft_wrap=True)
