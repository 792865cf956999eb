"""Lists the runs that match a filter, with what is wrong with those that are damaged."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import Path

from fltui_core.common.errors import InputError
from fltui_core.common.units import parse_duration
from fltui_core.common.words import has_every_word
from fltui_core.store.folder import DamagedFile
from fltui_core.store.health import damage_of
from fltui_core.store.reader import Row, Run, list_runs
from fltui_core.store.record import RunRecord
from fltui_core.store.sweeps import Sweep


@dataclass(frozen=True)
class ListedRun:
    run: Run
    name: str | None
    record: RunRecord | None  # None if it cannot be read, as is the summary
    summary: Row | None
    problem: str | None = None  # what is damaged, or why else it cannot be read
    is_damaged: bool = False

    @property
    def status(self) -> str:
        if self.is_damaged:
            return "damaged"
        return str(self.summary["status"]) if self.summary else "unreadable"


@dataclass(frozen=True)
class RunFilter:
    """A run must pass every test that is set. Names may have wildcards, and any one of a list will do."""

    words: Sequence[str] = ()
    names: Sequence[str] = ()
    statuses: Sequence[str] = ()
    algorithms: Sequence[str] = ()
    datasets: Sequence[str] = ()
    sweep: Sweep | None = None
    since: datetime | None = None
    before: datetime | None = None

    def newest_first(self) -> Iterator[ListedRun]:
        runs = self.sweep.known_runs() if self.sweep else list_runs()
        for run_id, run in sorted({run.id: run for run in runs}.items(), reverse=True):
            record: RunRecord | None = None
            with suppress(InputError):
                record = run.record()
            name = record.name if record else run.name()
            if self._admits(run_id, name, record):
                listed = _examined(run, name, record)
                own_status = listed.summary["status"] if listed.summary else None
                if not self.statuses or listed.status in self.statuses or own_status in self.statuses:
                    yield listed

    def _admits(self, run_id: str, name: str | None, record: RunRecord | None) -> bool:
        algorithm = record.algorithm if record else None
        dataset = record.scenario["data"]["dataset"] if record else None
        swept = [f"{key}={value}" for key, value in record.sweep_values.items()] if record else []
        return (
            _matches(name, self.names)
            and _matches(algorithm, self.algorithms)
            and _matches(dataset, self.datasets)
            and has_every_word(" ".join(self.words), run_id, name, algorithm, dataset, *swept)
            and self._is_in_period(record)
        )

    def _is_in_period(self, record: RunRecord | None) -> bool:
        if not (self.since or self.before):
            return True
        if not record:
            return False
        created = datetime.fromisoformat(record.created_at)
        return (not self.since or created >= self.since) and (not self.before or created < self.before)


def parse_moment(option: str, text: str | None) -> datetime | None:
    """Parses an age such as 2d, or a local date with or without a time."""
    if text is None:
        return None
    try:
        if re.match(r"\d{4}-?\d\d-?\d\d", text):
            return datetime.fromisoformat(text).astimezone()
        return datetime.now(UTC) - timedelta(seconds=parse_duration(text))
    except (ValueError, OverflowError):
        fix = "Give an age such as 90min, 12h or 7d, or a date such as 2026-03-01."
        raise InputError(f"{option} {text:.40}: expected an age or a date.", fix) from None


def _matches(value: str | None, patterns: Sequence[str]) -> bool:
    """A user's own class or data also goes by its file's name, without the folder."""
    if not patterns:
        return True
    spellings = {value.lower(), Path(value).name.lower()} if value else set()
    wanted = [pattern.lower() for pattern in patterns]
    return any(text == pattern or fnmatchcase(text, pattern) for text in spellings for pattern in wanted)


def _examined(run: Run, name: str | None, record: RunRecord | None) -> ListedRun:
    try:
        summary = run.summary()
    except InputError as error:
        return ListedRun(run, name, None, None, str(error), isinstance(error, DamagedFile))
    damage = damage_of(run, record or run.record(), summary["rounds_completed"])
    return ListedRun(run, name, record, summary, damage, is_damaged=bool(damage))
