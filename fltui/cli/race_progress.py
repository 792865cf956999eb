"""Follows a race to its end or its deadline, and prints its advice."""

import shlex
import time
from pathlib import Path

import typer
from rich import progress

from fltui.cli.activity import doing, end_activity
from fltui.cli.interrupts import INTERRUPTED_STATUS, until_interrupted
from fltui.cli.output import err, out, print_json, print_text, say
from fltui.cli.progress import SIGN_OF_LIFE_S
from fltui.text import printable
from fltui_core.reports.advising import advice_from, await_race
from fltui_core.reports.race_progress import RaceProgress
from fltui_core.store.sweeps import Sweep


def follow_race(sweep: Sweep, as_json: bool, deadline: float | None = None, file: Path | None = None) -> None:
    """Shows a race's progress, and then its advice. Running out of time is no failure."""
    end_activity()
    say(f"Sweep {sweep.id}", "bold")
    interrupted = until_interrupted(sweep, lambda: _show_progress(sweep, deadline))
    with doing("Comparing the methods"):
        advice = advice_from(sweep, file)
    if as_json:
        print_json(advice.to_json())
    else:
        say("")
        for number, line in enumerate(advice.lines()):
            print_text(line, "" if number else "bold")
        if advice.file:
            inventory = sweep.manifest().inventory
            is_default = not inventory or inventory == str(Path("inventory.toml").absolute())
            command = ["fltui", "run", str(advice.file), *([] if is_default else ["--inventory", str(inventory)])]
            out.print(printable(f"To train it: {shlex.join(command)}"), soft_wrap=True)
        if not advice.is_finished:
            out.print(f"To go on, give the same command again, or: fltui resume {sweep.id}", soft_wrap=True)
    if interrupted:
        raise typer.Exit(INTERRUPTED_STATUS)
    is_out_of_time = deadline is not None and time.time() >= deadline
    if not (advice.suggestion if advice.is_finished else is_out_of_time):
        raise typer.Exit(1)


def _show_progress(sweep: Sweep, deadline: float | None) -> None:
    watcher = RaceProgress(sweep)
    columns = [progress.BarColumn(20), progress.TextColumn("{task.description}", markup=False)]
    spoke_at = time.monotonic()
    with progress.Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task("", total=1)

        def show() -> None:
            nonlocal spoke_at
            lines = watcher.news()
            status, share = watcher.status()
            bar.update(task, description=status, completed=share)
            if not (lines or err.is_terminal) and time.monotonic() - spoke_at > SIGN_OF_LIFE_S:
                lines = [f"{status}."]
            for line in lines:
                say(line)
                spoke_at = time.monotonic()

        await_race(sweep, deadline, show)
    for line in watcher.news(is_last=True):
        say(line)
