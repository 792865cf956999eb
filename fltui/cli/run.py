"""Implements the commands that start work: `demo`, `run` and `resume`."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

from fltui.cli import options, references
from fltui.cli.activity import doing, end_activity
from fltui.cli.data import fetch_progress
from fltui.cli.interrupts import INTERRUPTED_STATUS, until_interrupted
from fltui.cli.output import print_json, say, warn
from fltui.cli.runs import print_outcome
from fltui_core.common.errors import InputError
from fltui_core.launch.stopping import obeying_ctrl_c
from fltui_core.store.manifest import Cluster
from fltui_core.store.race import Race
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep
from fltui_core.store.undo import was_undone

if TYPE_CHECKING:
    from fltui_core.inventory.devices import Device
    from fltui_core.remote.access import Access
    from fltui_core.studies.study import Study

DetachOption = Annotated[bool, typer.Option("--detach", help="Start it in the background and return.")]
WaitOption = Annotated[bool, typer.Option("--wait", help="Queue for boards that another run is using.")]
SlurmOption = Annotated[bool, typer.Option("--slurm", help="Simulate each run in a Slurm job.")]
SbatchOption = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Give each job this option; it implies --slurm. You can repeat this."),
]


@doing("Reading the scenario")
def demo(as_json: options.JsonOption = False) -> None:
    """Train on the embedded digits with a small emulated fleet, and watch it."""
    from fltui_core.scenario.shipped import SHIPPED_INVENTORY, shipped_scenarios
    from fltui_core.studies.study import load_study

    _allow_forking()
    say("Starting the demo.")
    started = start_study(load_study(shipped_scenarios()["demo"], engine="fleet", inventory=SHIPPED_INVENTORY))
    assert isinstance(started, Run)
    if as_json or not (sys.stdin.isatty() and sys.stdout.isatty()):
        _follow_to_end(started, as_json)
        return
    with doing("Opening the dashboard"):
        from fltui.dashboard.app import open_dashboard

    end_activity()
    open_dashboard(started, SHIPPED_INVENTORY)
    print_outcome(started, as_json=False)


@doing("Loading PyTorch and reading the scenario")
def run(
    scenario: options.ScenarioArgument,
    engine: options.EngineOption = None,
    devices: options.DevicesOption = None,
    overrides: options.SetOption = None,
    inventory: options.InventoryOption = None,
    detach: DetachOption = False,
    wait: WaitOption = False,
    accept_new: options.AcceptNewOption = False,
    slurm: SlurmOption = False,
    sbatch: SbatchOption = None,
    debug: Annotated[
        bool, typer.Option("--debug", help="Simulate it in this process, so that breakpoint() and print work.")
    ] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Run a scenario or a sweep.

    Ctrl-C stops it at a point from which it can be resumed. If you close the terminal, it goes on.
    """
    from fltui_core.studies.study import load_study

    if debug and (detach or slurm or sbatch):
        raise InputError("--debug needs this terminal, so it cannot go with --detach or --slurm.")
    if debug:
        _debug(lambda: load_study(scenario, overrides or (), engine, devices, inventory), as_json)
        return
    _allow_forking()
    study = load_study(scenario, overrides or (), engine, devices, inventory)
    # This loads torch, which a mistake in the scenario need not await.
    from fltui_core.studies.slurm import slurm_cluster

    cluster = slurm_cluster(study, sbatch or ()) if slurm or sbatch else None
    started = start_study(study, accept_new, wait, cluster)
    (_detach if detach else _follow_to_end)(started, as_json)


@doing("Loading PyTorch and checking the run")
def resume(
    reference: options.RunArgument,
    rounds: Annotated[
        int | None, typer.Option(min=1, max=10**6, help="Extend the run to this many rounds in all.")
    ] = None,
    update_code: Annotated[
        bool, typer.Option("--update-code", help="Go on with your own files as they are now, and not as they were.")
    ] = False,
    inventory: options.InventoryOption = None,
    detach: DetachOption = False,
    wait: WaitOption = False,
    accept_new: options.AcceptNewOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Continue a run or a sweep from its last finished round."""
    from fltui.cli.progress import last_event
    from fltui_core.launch import code_updates, runs
    from fltui_core.studies import sweeps

    _allow_forking()
    target = references.run_or_sweep(reference)
    seen = 0
    if isinstance(target, Sweep):
        if rounds:
            raise InputError("--rounds extends one run, not a sweep.")
        if update_code:
            raise InputError("--update-code is for one run. A sweep's runs must all have the same code.")
        sweeps.resume_sweep(target, _log_in(sweeps.devices_to_resume(target, inventory), accept_new), wait, inventory)
        if target.manifest().race and not detach:
            from fltui.cli.race_progress import follow_race

            follow_race(target, as_json)
            return
    else:
        runs.check_resumable(target, rounds)
        if not update_code and (changed := code_updates.changed_files(target)):
            names = ", ".join(changed)
            say(f"The run goes on with its own copy of {names}. To use your changes, add --update-code.", "yellow")
        devices = runs.devices_to_resume(target, inventory)
        seen = last_event(target)
        access = _log_in(devices, accept_new)
        with obeying_ctrl_c():
            runs.resume_run(target, devices, access, wait, rounds, update_code)
    (_detach if detach else _follow_to_end)(target, as_json, seen)


def _debug(load: Callable[[], "Study"], as_json: bool) -> None:
    from fltui_core.studies.debugging import debug_run, plan_to_debug

    end_activity()  # The user's code prints to this terminal.
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        study = load()
        with fetch_progress() as progress:
            plan = plan_to_debug(study, warn, progress)
        run, interrupted = debug_run(plan, study.inventory.path, lambda run: say(f"Run {run.id}", "bold"))
    _conclude(run, as_json, interrupted=interrupted)


def _allow_forking() -> None:
    from fltui_core.launch.forking import allow_forking

    allow_forking()


@doing("Loading PyTorch")
def start_study(
    study: "Study",
    accept_new: bool = False,
    wait: bool = False,
    cluster: Cluster | None = None,
    race: Race | None = None,
) -> Run | Sweep:
    from fltui_core.studies.starting import start

    with doing("Loading the data and planning"), obeying_ctrl_c(), ExitStack() as downloading:

        def log_in() -> "Access":
            downloading.close()  # A prompt needs the terminal.
            return _log_in(study.devices_to_reach, accept_new)

        progress = downloading.enter_context(fetch_progress())
        return start(study, log_in, warn, wait, progress, cluster, race)


def _log_in(devices: Sequence["Device"], accept_new: bool) -> "Access":
    """Logs in to the devices.

    It ignores failures, because the run itself reports unreachable devices and goes on without them.
    """
    from fltui.cli.prompts import TerminalPrompter
    from fltui_core.remote.access import authenticate

    with doing("Logging in to the devices"):
        return authenticate(devices, TerminalPrompter(), accept_new, detaching=True)[0]


def _detach(target: Run | Sweep, as_json: bool, after_event: int = 0) -> None:
    from fltui.cli.progress import await_admission, await_first_run

    with doing("Waiting for it to start"):
        if isinstance(target, Run):
            interrupted = until_interrupted(target, lambda: await_admission(target, after_event))
        else:
            interrupted = until_interrupted(target, lambda: await_first_run(target))
    _conclude(target, as_json, ("running", "completed"), interrupted)


def _follow_to_end(target: Run | Sweep, as_json: bool, after_event: int = 0) -> None:
    from fltui.cli.progress import follow_run, follow_sweep

    end_activity()
    say(f"{type(target).__name__} {target.id}", "bold")
    if isinstance(target, Run):
        interrupted = until_interrupted(target, lambda: follow_run(target, after_event))
        _conclude(target, as_json, interrupted=interrupted)
    else:
        interrupted = until_interrupted(target, lambda: follow_sweep(target, lambda run: print_outcome(run, as_json)))
        _conclude(target, as_json=False, interrupted=interrupted)


def _conclude(
    target: Run | Sweep, as_json: bool, successful: Sequence[str] = ("completed",), interrupted: bool = False
) -> None:
    summary = target.summary()
    if isinstance(target, Run):
        print_outcome(target, as_json)
    elif as_json:
        print_json(summary)
    else:
        counts = f"{summary['runs_completed']} of {summary['runs']} runs completed, {summary['runs_failed']} failed"
        next_step = {"running": "show", "completed": "compare", "failed": "compare"}.get(summary["status"], "resume")
        say(f"{target.id} {summary['status']}: {counts}.\nNext: fltui {next_step} {target.id}")
    if isinstance(target, Sweep) and target.was_refused():
        raise typer.Exit(InputError.exit_status)
    if summary["status"] not in successful or (isinstance(target, Run) and was_undone(target)):
        raise typer.Exit(INTERRUPTED_STATUS if interrupted else 1)
