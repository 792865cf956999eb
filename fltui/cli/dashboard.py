"""`fltui dashboard`."""

import sys
from typing import Annotated

import typer

from fltui.cli.options import InventoryOption, RunArgument
from fltui_core.errors import InputError


def dashboard(
    run: RunArgument = "latest",
    inventory: InventoryOption = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Remove every action that starts, stops, deploys or deletes.")
    ] = False,
    light: Annotated[bool, typer.Option("--light", help="Start in the light theme.")] = False,
    ascii_only: Annotated[bool, typer.Option("--ascii", help="Draw with ASCII characters only.")] = False,
) -> None:
    """Watch or replay a run, by default the latest. Quitting leaves it running."""
    from fltui_core.runs.reader import list_runs, open_run

    opened = open_run(run) if run != "latest" or list_runs() else None
    if sys.stdin.isatty() and sys.stdout.isatty():
        from fltui.dashboard.app import open_dashboard

        open_dashboard(opened, inventory, read_only, light, ascii_only)
    elif opened:
        from fltui.dashboard.still import still

        print(still(opened, ascii_only))
    else:
        raise InputError("There is no run to print, and no terminal to open the dashboard in.")
