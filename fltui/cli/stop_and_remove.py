"""Commands that end runs: `stop` and `rm`."""

import sys
from typing import Annotated

import typer

from fltui.cli import completion, options, references
from fltui.cli.activity import doing
from fltui.cli.output import say, warn
from fltui_core.common.words import counted
from fltui_core.launch.stopping import GRACE_S, stop_and_wait
from fltui_core.store.folder import DamagedFile
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep, remove


def stop(
    reference: Annotated[
        str,
        typer.Argument(
            metavar="RUN",
            help=f"{options.RUN_HELP} A name that several share is refused, unless only one of them is running.",
            autocompletion=completion.runs,
        ),
    ],
) -> None:
    """Stop a run or a sweep at its last finished round."""
    target = references.without_guessing(reference, "stop", prefer_running=True)
    if target.is_alive():
        say(f"Stopping {target.id}. It can take up to {2 * GRACE_S:.0f} s.")
    running = stop_and_wait(target)
    try:
        status = target.summary()["status"]
    except DamagedFile as error:
        say(f"{target.id} {'has stopped' if running else 'was not running'}.")
        warn(error)
        return
    advice = "" if status == "completed" else f" Continue it with: fltui resume {target.id}"
    say(f"{target.id} {'is' if running else 'was not running: it is'} {status}.{advice}")


def rm(
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN...",
            help=f"{options.RUN_HELP} A name that several share is refused.",
            autocompletion=completion.runs,
        ),
    ],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask on a terminal.")] = False,
) -> None:
    """Delete runs, or sweeps with their runs."""
    found = [references.without_guessing(reference, "rm") for reference in runs]
    targets = {target.id: target for target in found}
    if not yes and sys.stdin.isatty():
        typer.confirm(f"Delete {', '.join(map(_with_its_runs, targets.values()))} for good?", abort=True, err=True)
    for target in targets.values():
        if target.path.exists():  # A run may already have been deleted with its sweep.
            with doing("Deleting"):
                remove(target)
        say(f"Deleted {target.id}.")


def _with_its_runs(target: Run | Sweep) -> str:
    if isinstance(target, Run):
        return target.id
    return f"{target.id} (a sweep of {counted(len(target.known_runs()), 'runs')})"
