"""Lists the runs and sweeps under FLTUI_HOME for the Runs page."""

from dataclasses import dataclass, replace
from pathlib import Path

from fltui_core.common.errors import FltuiError
from fltui_core.common.words import has_every_word
from fltui_core.store.manifest import Manifest
from fltui_core.store.reader import DATABASE, Row, Run, list_runs
from fltui_core.store.scoring import Scoring
from fltui_core.store.sweeps import Sweep, list_sweeps

RESUMABLE = ("stopped", "interrupted", "failed")


@dataclass(frozen=True)
class RunListEntry:
    """One row of the list: a run, a sweep, or a sweep's point that has no run yet."""

    id: str
    name: str
    status: str  # a run's, or queued or unreadable
    done: int = 0  # rounds of a run, or runs of a sweep
    planned: int = 0
    scoring: Scoring | None = None  # None unless it is a readable run
    score: float | None = None  # the last value of its headline
    time_s: float | None = None
    timing: str = ""
    created_at: str = ""
    about: str = ""  # the algorithm and data, the swept values or the error
    sweep_id: str | None = None
    target: Run | Sweep | None = None  # None until a sweep's point has started
    may_go_on: bool = False  # It is a trial that trains up to a cut for now.

    def matches(self, query: str) -> bool:
        return has_every_word(query, self.id, self.name, self.status, self.timing, self.about, self.sweep_id)


class RunList:
    """Reads the list of runs and sweeps. A run that has ended is cached until its database file changes."""

    def __init__(self) -> None:
        self._ended: dict[str, tuple[int, RunListEntry]] = {}

    def entries(self) -> list[RunListEntry]:
        """Returns the entries newest first, with each sweep followed by its points."""
        runs = {run.id: self._describe(run) for run in list_runs()}
        groups = [self._sweep_entries(sweep, runs) for sweep in list_sweeps()]
        in_sweeps = {entry.id for group in groups for entry in group}
        groups += [[entry] for entry in runs.values() if entry.id not in in_sweeps]
        groups.sort(key=_newest_run, reverse=True)
        return [entry for group in groups for entry in group]

    def _describe(self, run: Run) -> RunListEntry:
        try:
            changed = (run.path / DATABASE).stat().st_mtime_ns
            if run.id in self._ended and self._ended[run.id][0] == changed and not run.is_alive():
                return self._ended[run.id][1]
            record = run.record()  # First, or a trial that goes on between the two reads would seem to have ended.
            summary = run.summary()
        except (FltuiError, OSError, KeyError) as error:
            return RunListEntry(run.id, "", "unreadable", about=str(error), target=run)
        entry = RunListEntry(
            run.id,
            summary["name"],
            summary["status"],
            summary["rounds_completed"],
            summary["rounds"],
            record.scoring,
            summary["score"],
            summary["time_s"],
            summary["timing"],
            summary["created_at"],
            about=summary["error"] or describe(record.scenario),
            target=run,
            may_go_on=record.may_go_on,
        )
        self._ended.pop(run.id, None)
        if entry.status not in ("running", "interrupted"):  # Their latest changes are only in the write-ahead log.
            self._ended[run.id] = changed, entry
        return entry

    def _sweep_entries(self, sweep: Sweep, runs: dict[str, RunListEntry]) -> list[RunListEntry]:
        try:
            return self.of_sweep(sweep, sweep.is_alive(), sweep.manifest(), runs)
        except FltuiError as error:
            return [RunListEntry(sweep.id, "", "unreadable", about=str(error), target=sweep)]

    def of_sweep(
        self, sweep: Sweep, alive: bool, manifest: Manifest, runs: dict[str, RunListEntry] | None = None
    ) -> list[RunListEntry]:
        """Returns the sweep's own entry and then its points'. `runs` holds any entries that were read already."""
        if runs is None:
            started = (sweep.run(point.run_id) for point in manifest.entries if point.run_id)
            runs = {run.id: self._describe(run) for run in started if run.path.exists()}
        points = []
        for number, point in enumerate(manifest.entries, 1):
            unstarted = RunListEntry(f"{sweep.id}/{number}", "", "failed" if point.error else "queued")
            entry = runs.get(point.run_id or "", unstarted)
            about = point.error or (entry.about if entry.status in ("failed", "unreadable") else "")
            if point.behind_after and not about:
                about = f"It was behind after round {point.behind_after}, so it stopped early."
            name = f"trial {swept(point.values)}" if point.is_trial else swept(point.values)
            points.append(replace(entry, name=name, about=about, sweep_id=sweep.id))
        statuses = [row.status for row, point in zip(points, manifest.entries, strict=True) if not point.is_trial]
        done = statuses.count("completed")
        about = f"sweep of {len(statuses)} runs"
        status = sweep.status(alive, len(statuses), done, statuses.count("failed") + statuses.count("unreadable"))
        return [
            RunListEntry(sweep.id, manifest.name, status, done, len(statuses), about=about, target=sweep),
            *points,
        ]


def _newest_run(group: list[RunListEntry]) -> str:
    """Returns a sort key: the group's highest run id, since run ids begin with the time.

    A sweep that has no run yet sorts as the newest.
    """
    return max((entry.id for entry in group if isinstance(entry.target, Run)), default="~")


def describe(scenario: Row) -> str:
    """Names a run's algorithm, dataset and partition. Files are named without their folders, to save room."""
    algorithm = Path(scenario["algorithm"]["name"])
    dataset = Path(scenario["data"]["dataset"])
    folder = f"{dataset.parent.name}/" if dataset.name.startswith("*") else ""  # A pattern alone says too little.
    return f"{algorithm.name} · {folder}{dataset.name} · {scenario['data']['partition']}"


def swept(values: Row) -> str:
    """Formats a run's swept values for a narrow column, with `name` values first: `fjord lr=0.1`."""
    given = values.items()
    pairs = [(key.rpartition(".")[2], Path(v).name if isinstance(v, str) and "/" in v[:2] else v) for key, v in given]
    names = [Path(str(value)).name for key, value in pairs if key == "name"]
    return " ".join([*names, *(f"{key}={value}" for key, value in pairs if key != "name")])
