"""Shows a program how far its run or sweep has come, on one line that is written over."""

import sys
from contextlib import suppress

from fltui_core.common.errors import FltuiError
from fltui_core.common.words import escaped
from fltui_core.scenario.cells.settings import with_origins
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep

_POLL_S = 0.5


def is_in_notebook() -> bool:
    return "IPython" in sys.modules and sys.modules["IPython"].get_ipython() is not None


def follow(target: Run | Sweep) -> None:
    """Waits for the end. Notebooks and terminals both go back to the start of the line at a carriage return."""
    shown = ""
    is_alive = True
    try:
        while is_alive:
            is_alive = target.is_alive()
            line = escaped(_run_line(target) if isinstance(target, Run) else _sweep_line(target))
            if line != shown.rstrip():
                shown = line.ljust(len(shown))
                print(f"\r{shown}", end="", flush=True)
            with suppress(FltuiError):
                target.wait(_POLL_S)
    finally:
        print()


def say_errors(run: Run) -> None:
    """Prints why a run failed, and one error of each kind that its clients had."""
    errors = [event for event in run.events() if event["level"] == "error"]
    for message in {event["detail"] or event["message"]: event["message"] for event in errors}.values():
        for line in with_origins(message).splitlines():
            print(escaped(line))


def _run_line(run: Run) -> str:
    summary = run.summary()
    rounds = f"{run.id} {summary['status']}: round {summary['rounds_completed']}/{summary['rounds']}"
    return ", ".join(filter(None, [rounds, run.scoring().describe(summary["score"])]))


def _sweep_line(sweep: Sweep) -> str:
    summary = sweep.summary()
    counts = f"{summary['runs_completed']} of {summary['runs']} runs completed"
    running = [run for run in sweep.known_runs() if run.is_alive()]
    return f"{counts}; {_run_line(running[0])}" if running else f"{sweep.id} {summary['status']}: {counts}"
