"""`fltui pool`."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fltui.cli import completion, options
from fltui.cli.activity import doing
from fltui.cli.data import fetch_progress
from fltui.cli.devices import run_with_progress, show_problems
from fltui.cli.output import out, print_json, print_table, print_text, say
from fltui_core.common.units import format_duration, format_size

if TYPE_CHECKING:
    from fltui_core.inventory.devices import Device


@doing("Loading PyTorch and building the models")
def pool(
    scenario: Annotated[
        str,
        typer.Argument(
            metavar="[SCENARIO]",
            help="The scenario that gives the model, the data and the batch size.",
            autocompletion=completion.scenarios,
        ),
    ] = "demo",
    algorithms: Annotated[
        list[str] | None,
        typer.Option("--algorithm", metavar="NAME", help="List only this algorithm. You can repeat this."),
    ] = None,
    devices: options.DevicesOption = None,
    overrides: options.SetOption = None,
    inventory: options.InventoryOption = None,
    estimate: Annotated[bool, typer.Option("--estimate", help="Estimate the costs, and measure nothing.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Measure again what is cached.")] = False,
    accept_new: options.AcceptNewOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """List what each model size costs under each algorithm.

    The costs are measured on this machine, or on the devices that you choose.
    """
    from fltui_core.inventory.profile_lookup import Profiles
    from fltui_core.inventory.selector import select_for_simulation
    from fltui_core.studies.study import load_study

    study = load_study(scenario, overrides or (), "sim", None, inventory)
    chosen: list[Device] = [] if devices is None else select_for_simulation(study.inventory, devices)
    from fltui_core.studies.pool_listing import HERE, Pool

    with fetch_progress() as progress:
        variants = Pool(study, algorithms or (), progress)
    for reason in dict.fromkeys(variants.left_out):
        say(f"Left out: {reason}", "yellow")
    to_measure = [] if estimate else [device for device in chosen if device.host] if chosen else [HERE]
    outcomes = (
        run_with_progress(partial(variants.measure_on, fresh=fresh), to_measure, accept_new) if to_measure else []
    )
    profiles = Profiles(study.points[0].scenario.clients.profiles, study.inventory)
    for device in chosen or [HERE]:
        with doing("Working out the costs"):
            rows = list(variants.rows(device, profiles.of(device)))
        if as_json:
            for row in rows:
                print_json(row)
        elif rows:
            _print_rows(device, rows)
    if not as_json:
        print_text("FLOPs are of training on one sample, and times of a round for the median client.")
    if not all(outcome.ok for outcome in outcomes):
        show_problems(outcomes, to_stderr=True)
        raise typer.Exit(1)


def _print_rows(device: "Device", rows: Sequence[dict[str, Any]]) -> None:
    print_text(f"{device.name}: times and memory are {rows[0]['basis']}", "bold")
    measured = rows[0]["basis"] == "measured"
    several = len({row["dataset"] for row in rows}) > 1
    names = ["dataset", "algorithm", "model"] if several else ["algorithm", "model"]
    figures = ["parameters", "MFLOPs", "each way", "training", "memory"]
    if measured:
        figures.append("estimate")
    cells = [
        [
            *(row[name] for name in names),
            f"{row['parameters']:,}",
            f"{row['flops_per_sample'] / 1e6:,.1f}",
            format_size(row["bytes"]),
            format_duration(row["train_s"]) if row["fits"] else "does not fit",
            row["memory_bytes"] and format_size(row["memory_bytes"]),
            *([format_size(row["estimated_memory_bytes"])] if measured else []),
        ]
        for row in rows
    ]
    print_table([*names, *figures], cells, right=figures, keys=len(names))
    out.print()
