"""Opens the run or the sweep that a command's argument means, and says which one it took if there was a choice."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

from fltui.cli.output import say
from fltui_core.common.errors import InputError, suggest
from fltui_core.store.reader import Run, list_runs, matching_runs
from fltui_core.store.sweeps import Sweep, latest_study, list_sweeps, matching, newest_first, sweep_of
from fltui_core.watch.run_list import swept

Target = TypeVar("Target", bound=Run | Sweep)

_MOST_LISTED = 10


def run_or_sweep(reference: str | None) -> Run | Sweep:
    """Without a reference, it is what was started last: a sweep, or a run that is in none."""
    if reference is None:
        return _announced(latest_study(), "the latest")
    return _newest(matching(reference), reference)


def one_run(reference: str | None, if_sweep: str = "Name one of its runs, which `fltui runs` lists.") -> Run:
    """A sweep's name means the newest of its runs. A sweep's id is refused, with the advice `if_sweep`."""
    if reference is None:
        return _announced(matching_runs("latest")[0], "the latest")
    target = matching(reference)[0]
    if isinstance(target, Sweep) and reference != "latest":
        is_its_name = reference == target.name() and not target.is_bundle
        if not (is_its_name and target.runs()):
            raise InputError(f"{target.id} is a sweep.", if_sweep)
    return _newest(matching_runs(reference), reference)


def sweep(reference: str) -> Sweep:
    found = newest_first(list_sweeps()) if reference == "latest" else matching(reference)
    sweeps = [target for target in found if isinstance(target, Sweep)]
    if not sweeps:
        raise InputError(f"There is no sweep '{reference}'.", suggest(reference, [each.id for each in list_sweeps()]))
    return _newest(sweeps if reference != "latest" else sweeps[:1], reference)


def without_guessing(reference: str, command: str, prefer_running: bool = False) -> Run | Sweep:
    """Refuses a reference that could mean several things. With `prefer_running`, one that is running settles it."""
    found = matching(reference)
    newest = newest_first(list_runs())[0] if reference == "latest" else found[0]
    if isinstance(newest, Run) and newest.id != found[0].id:
        study = sweep_of(newest)
        raise InputError(
            f"The newest run, {newest.id}, is a sweep's trial or baseline, so 'latest' is not clear.",
            f"Give an id, as in: fltui {command} {(study or newest).id}",
        )
    if prefer_running:
        found = [target for target in found if target.is_alive()] or found
    if len(found) > 1:
        lines = [f"  {_described(target)}" for target in found[:_MOST_LISTED]]
        if len(found) > _MOST_LISTED:
            lines.append(f"  ... and {len(found) - _MOST_LISTED:,} more, which `fltui runs` lists")
        message = f"'{reference}' is the name of {len(found)} runs or sweeps, and `{command}` does not guess."
        raise InputError(message, "\n".join(["Give an id. The newest comes first:", *lines]))
    return found[0]


def _newest(found: Sequence[Target], reference: str) -> Target:
    if len(found) > 1:
        return _announced(found[0], f"the latest of {len(found)} named '{reference}'")
    return found[0]


def _announced(target: Target, why: str) -> Target:
    say(f"Using {_described(target)}, {why}.")
    return target


def _described(target: Run | Sweep) -> str:
    if isinstance(target, Run):
        with suppress(InputError):
            record = target.record()
            return f"{target.id} ({record.name} {swept(record.sweep_values) or record.algorithm})"
    return target.id
