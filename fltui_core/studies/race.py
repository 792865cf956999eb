"""Runs a sweep as a race: its manifest lists only the seeds that are needed, and the others wait in its reserve."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from fltui_core.common.errors import InputError
from fltui_core.store.folder import DamagedFile
from fltui_core.store.manifest import Manifest, SweepEntry
from fltui_core.store.race import Race
from fltui_core.store.sweeps import Sweep
from fltui_core.studies.race_rule import Ending
from fltui_core.studies.race_standing import Standing, standing_of


def enter_race(sweep: Sweep, manifest: Manifest, race: Race, earlier: Race | None) -> None:
    """Makes a race of a new manifest, which lists every seed. `earlier` is the race that it continues, if any."""
    for entry in manifest.entries:
        values = {key: value for key, value in entry.values.items() if key != "seed" and key not in (entry.trial or {})}
        entry.candidate = next(each.name for each in race.candidates if each.values == values)
    manifest.race = replace(race, spent_s=earlier.spent_s, spent_rounds=earlier.spent_rounds) if earlier else race
    update(sweep, manifest)


def needs_no_start(sweep: Sweep) -> bool:
    """Returns whether a race is running already, or has come to an end that trying again could not change."""
    if sweep.is_alive() and not sweep.stop_requested():
        return True
    try:
        standing = standing_of(sweep, sweep.current_manifest())
    except DamagedFile:  # A sweep that is new has no manifest either.
        return False
    had_accident = any(failure.is_accident for failure in standing.failures.values())
    return standing.judgement.ending not in (None, Ending.NONE_LEFT) and not had_accident


def update(sweep: Sweep, manifest: Manifest) -> Standing:
    """Lists the runs that the next look needs, and keeps in reserve those that it does not and that have not begun."""
    standing = standing_of(sweep, manifest)

    def is_listed(entry: SweepEntry) -> bool:
        has_had_an_accident = bool(entry.error) and not entry.is_refused
        return bool(entry.is_trial or entry.run_id or entry.job or has_had_an_accident or standing.wants(entry))

    entries = [*manifest.entries, *manifest.reserve]
    manifest.entries = [entry for entry in entries if is_listed(entry)]
    manifest.reserve = [entry for entry in entries if not is_listed(entry)]
    return standing


def stages(sweep: Sweep, manifest: Manifest) -> Iterator[list[int]]:
    """Yields the places of the runs that may go side by side, once the trials have ended.

    The caller waits for their end before it asks for more. A sweep that is no race has all its runs in one stage.
    """
    if not manifest.race:
        yield [place for place, entry in enumerate(manifest.entries) if not entry.is_trial]
        return
    tried: set[str] = set()
    while True:
        standing = update(sweep, manifest)
        sweep.write(manifest)
        mendable = {name for name, failure in standing.failures.items() if failure.is_accident}
        places = [
            place
            for place, entry in enumerate(manifest.entries)
            if not entry.is_trial
            and entry.fingerprint not in tried
            and (standing.wants(entry) or entry.job or entry.candidate in mendable)
        ]
        if not places:
            return
        tried.update(manifest.entries[place].fingerprint for place in places)
        yield places


def rounds_done(sweep: Sweep, entry: SweepEntry) -> int:
    if entry.run_id:
        with suppress(InputError):  # The race's standing reports a damaged run.
            return int(sweep.run(entry.run_id).summary()["rounds_completed"])
    return 0


def _rounds_trained(sweep: Sweep) -> int:
    return sum(rounds_done(sweep, entry) for entry in sweep.entries())


@contextmanager
def keeping_time(sweep: Sweep) -> Iterator[None]:
    """Asks a race to stop at its deadline, and records its pace afterwards. It is for the sweep's own process."""
    race = sweep.manifest().race
    if not race:
        yield
        return
    if race.deadline:
        signal.signal(signal.SIGALRM, lambda *_: sweep.request_stop())
        signal.setitimer(signal.ITIMER_REAL, max(race.deadline - time.time(), 1e-3))
    began = time.monotonic()
    before = _rounds_trained(sweep)
    yield
    trained = _rounds_trained(sweep) - before
    manifest = sweep.current_manifest()
    assert manifest.race
    if trained > 0:
        manifest.race.spent_s += time.monotonic() - began
        manifest.race.spent_rounds += trained
    update(sweep, manifest)  # A race that was stopped between two looks must not seem complete.
    sweep.write(manifest)
