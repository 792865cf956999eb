"""`fltui dashboard`."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from fltui.cli import references
from fltui.cli.activity import doing, end_activity
from fltui.cli.options import InventoryOption, OptionalRunArgument
from fltui_core.common.errors import InputError
from fltui_core.store.reader import Run, list_runs
from fltui_core.store.sweeps import Sweep, sweep_of


@doing("Opening the dashboard")
def dashboard(
    run: OptionalRunArgument = "latest",
    inventory: InventoryOption = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Remove every action that starts, stops, deploys or deletes.")
    ] = False,
    light: Annotated[bool, typer.Option("--light", help="Start in the light theme.")] = False,
    ascii_only: Annotated[bool, typer.Option("--ascii", help="Draw with ASCII characters only.")] = False,
) -> None:
    """Open the dashboard, to watch or replay a run or a sweep.

    Quitting leaves the run going.
    """
    opened = _open(run)
    if sys.stdin.isatty() and sys.stdout.isatty():
        from fltui.dashboard.app import open_dashboard

        end_activity()
        open_dashboard(opened, inventory, read_only, light, ascii_only)
    elif opened:
        from fltui.dashboard.plain_text import plain_text

        text = plain_text(_current_run(opened) if isinstance(opened, Sweep) else opened, ascii_only)
        end_activity()
        print(text)
    else:
        raise InputError("There is no run to print, and no terminal to open the dashboard in.")


def _open(reference: str) -> Run | Sweep | None:
    """Opens the named run or sweep. The latest run stands for its sweep while that is running."""
    if reference == "latest" and not list_runs():
        return None
    target = references.run_or_sweep(reference)
    with suppress(InputError):  # The dashboard itself says why a run cannot be read.
        if reference == "latest" and isinstance(target, Run) and (sweep := sweep_of(target)) and sweep.is_alive():
            return sweep
    return target


def _current_run(sweep: Sweep) -> Run:
    if not (runs := sweep.runs(with_trials=True)):
        raise InputError(f"{sweep.id} has not started a run yet.", f"See: fltui show {sweep.id}")
    return next((run for run in runs if run.is_alive()), runs[-1])
