"""Finds out which method to use: starts a race, follows it, and gives its advice. `fltui advise` is built on it."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fltui_core.common.errors import FltuiError, InputError
from fltui_core.common.units import parse_duration
from fltui_core.common.words import escaped
from fltui_core.launch.stopping import stop_and_wait
from fltui_core.remote.access import authenticate
from fltui_core.reports.race_progress import RaceProgress
from fltui_core.reports.winner import write_winner
from fltui_core.results.advice import Advice
from fltui_core.results.race import race_of
from fltui_core.scenario.load import Override, ScenarioSource
from fltui_core.store.race import Race
from fltui_core.store.sweeps import Sweep
from fltui_core.studies.candidates import as_race
from fltui_core.studies.progress_line import is_in_notebook
from fltui_core.studies.starting import naming_cells, overrides_from, start, warn_program
from fltui_core.studies.study import Study, load_study

_POLL_S = 0.5
_ENDING_S = 4.0  # Stopping the runs and reading their results get this much of the time, or a tenth if that is less.
_LEAST_PATIENCE_S = 2.0


def deadline_after(within: str | float | None, began: float) -> float | None:
    """Returns when the training must stop, for the advice to come `within` a time such as "10min" of `began`."""
    if within is None:
        return None
    try:
        seconds = parse_duration(f"{within}s" if isinstance(within, int | float) else within)
    except ValueError as error:
        raise InputError(f"--within: {error}") from None
    if not seconds:
        raise InputError("--within: should be longer than 0, such as 10min")
    # A machine that was slow to load the program is also slow to end it.
    slowness_s = min(time.time() - began, seconds) / 2
    return began + seconds - min(_ENDING_S, seconds / 10) - slowness_s


def load_race(
    source: ScenarioSource,
    overrides: Sequence[Override] = (),
    engine: str | None = None,
    devices: str | None = None,
    inventory: Path | None = None,
    seeds: int | None = None,
    deadline: float | None = None,
) -> tuple[Study, Race]:
    """Returns what `studies.starting.start` needs to start a race in the background."""
    study, race = as_race(load_study(source, overrides, engine, devices, inventory), overrides, seeds)
    return study, replace(race, deadline=deadline)


def await_race(sweep: Sweep, deadline: float | None, on_poll: Callable[[], None]) -> None:
    """Waits for the end of a race, and stops it at the deadline. What has not stopped soon after is killed."""
    while sweep.is_alive():
        left_s = deadline - time.time() if deadline else _POLL_S
        if left_s <= 0:
            # A killed run loses only its current round, but a cluster's jobs must be left to copy theirs home.
            stop_and_wait(sweep, None if sweep.manifest().cluster else _LEAST_PATIENCE_S)
            return
        on_poll()
        with suppress(FltuiError):
            sweep.wait(min(left_s, _POLL_S))


def advice_from(sweep: Sweep, out: Path | None = None, write: bool = True) -> Advice:
    """Returns what a race has found so far, and writes its suggestion. Raises InputError if no candidate can run."""
    result = race_of(sweep)
    if not result:
        raise InputError(f"{sweep.id} was not started by `fltui advise`.", f"See: fltui compare {sweep.id}")
    if not result.standing.entrants:
        reasons = dict.fromkeys(failure.error for failure in result.standing.failures.values())
        raise InputError("None of the candidates can run here.", "\n".join(list(reasons)[:3]))
    advice = Advice(result)
    if write and advice.suggestion:
        try:
            advice.file = write_winner(advice.scenario, sweep.id, out)
        except OSError:  # The advice took long to get, and must not be lost to a folder that cannot be written.
            advice.file = write_winner(advice.scenario, sweep.id, sweep.path / "advised.toml")
    return advice


def advise(
    source: ScenarioSource,
    settings: Mapping[str, Any] | None = None,
    *,
    within: str | float | None = None,
    seeds: int | None = None,
    out: str | Path | None = None,
    engine: str | None = None,
    devices: str | None = None,
    inventory: str | Path | None = None,
    detach: bool = False,
    progress: bool | None = None,
) -> Advice:
    """Tunes and races a scenario's methods as `fltui advise` does, and returns the advice.

    `within` is a time such as "10min", or seconds. With `detach` it returns at once with what is known, writes no
    file, and leaves the race running. The same call again follows it. The other arguments are as in `run_scenario`.
    """
    deadline = deadline_after(within, time.time())
    with naming_cells():
        inventory_file = Path(inventory) if inventory else None
        study, race = load_race(source, overrides_from(settings), engine, devices, inventory_file, seeds, deadline)
        sweep = start(study, lambda: authenticate(study.devices_to_reach, None)[0], warn_program, race=race)
    assert isinstance(sweep, Sweep)
    if detach:
        return advice_from(sweep, write=False)
    is_shown = is_in_notebook() if progress is None else progress
    watcher = RaceProgress(sweep)

    def show(is_last: bool = False) -> None:
        if is_shown:
            for line in watcher.news(is_last):
                print(escaped(line), flush=True)

    try:
        await_race(sweep, deadline, show)
    except KeyboardInterrupt as interrupt:
        stop_and_wait(sweep)
        interrupt.add_note(f"{sweep.id} has stopped. The same call continues it.")
        raise
    show(is_last=True)
    return advice_from(sweep, Path(out) if out else None)
