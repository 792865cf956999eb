"""Reads a sweep: its list of scenarios, and the run that each has become."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from fltui_core.common import paths
from fltui_core.common.errors import InputError
from fltui_core.common.files import write_json
from fltui_core.store.bundles import MANIFEST as MANIFEST
from fltui_core.store.bundles import RUNS, STUDY, bundle_folder
from fltui_core.store.folder import DamagedFile, Folder
from fltui_core.store.manifest import SWEEP_FORMAT, Manifest, SweepEntry, check_runnable
from fltui_core.store.reader import (
    DATABASE,
    Row,
    Run,
    id_prefix,
    list_runs,
    matching_runs,
    open_run,
    runs_folder,
    time_order,
)
from fltui_core.store.record import RunRecord

DIVERGED = "The model diverged"  # how the error of such a run begins


class Sweep(Folder):
    """A sweep's folder, or an unpacked bundle, which holds its own runs."""

    @property
    def is_bundle(self) -> bool:
        return (self.path / STUDY).exists()

    def require_own(self, verb: str) -> None:
        if self.is_bundle:
            raise InputError(f"A bundle cannot be {verb}.", "It can be shown, compared, reported on and run again.")

    def name(self) -> str | None:
        """Returns its scenario's name, or None if its manifest cannot be read."""
        with suppress(InputError):
            return self.manifest().name
        return None

    def run(self, run_id: str) -> Run:
        return Run((self.path / RUNS if self.is_bundle else runs_folder()) / run_id)

    def manifest(self, to_run: bool = False) -> Manifest:
        """Reads the manifest. With `to_run`, it must also have what starting and reusing its runs needs."""
        try:
            stored = json.loads((self.path / MANIFEST).read_bytes())
            if stored["format"] > SWEEP_FORMAT:
                raise InputError(f"{self.id} is stored in a newer format.", "Upgrade fltui to open it.")
            manifest = Manifest.parse(stored)
            if to_run:
                check_runnable(stored)
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise self._damage(error) from None
        return manifest

    def _damage(self, error: Exception) -> DamagedFile:
        """Returns the error to raise when using the manifest has raised `error`."""
        reason = str(error)
        if isinstance(error, FileNotFoundError):
            reason = "it is missing"
        elif isinstance(error, KeyError):
            reason = f"it lacks {error}"
        if self.is_bundle:
            fix = "Get a new copy of the bundle."
        else:
            fix = (
                "Give its scenario to `fltui run` again, which rebuilds the sweep and keeps its runs. "
                f"Or delete it and its runs with: fltui rm {self.id}"
            )
        return DamagedFile(f"Cannot read {self.path / MANIFEST}: {reason}.", fix)

    def write(self, manifest: Manifest) -> None:
        """Writes the manifest. Only the holder of the sweep's lock may call it."""
        write_json(self.path / MANIFEST, manifest.to_document())

    def current_manifest(self) -> Manifest:
        """Returns the manifest, in which an entry whose run has been deleted has no `run_id`."""
        manifest = self.manifest()
        for entry in manifest.entries:
            if entry.run_id and not (self.run(entry.run_id).path / DATABASE).exists():
                entry.run_id = None
        return manifest

    def entries(self) -> list[SweepEntry]:
        return self.current_manifest().entries

    def runs(self, with_trials: bool = False) -> list[Run]:
        """Returns the runs that have started. Trials are no results, so by default they are left out."""
        entries = [entry for entry in self.entries() if with_trials or not entry.is_trial]
        return [self.run(entry.run_id) for entry in entries if entry.run_id]

    def known_runs(self) -> list[Run]:
        """Returns all of its runs that can be found, with the trials, even if its files or theirs are damaged."""
        try:
            named = [self.run(entry.run_id) for entry in self.manifest().entries if entry.run_id]
        except DamagedFile:
            return [run for run, _ in self.runs_it_started()]
        return [run for run in named if run.path.exists()]

    def runs_it_started(self) -> Iterator[tuple[Run, RunRecord]]:
        """Yields each run that names this sweep as its own, with its record. It does not need the manifest."""
        for run in list_runs():
            with suppress(InputError):
                record = run.record()
                if record.sweep_id == self.id:
                    yield run, record

    def _status_of(self, entry: SweepEntry) -> str:
        if entry.error:
            return "failed"
        if not entry.run_id:
            return "queued"
        try:
            return str(self.run(entry.run_id).summary()["status"])
        except DamagedFile:
            return "failed"

    def summary(self) -> Row:
        """Returns the sweep's status and counts, as `fltui run --detach --json` prints them."""
        alive = self.is_alive()
        manifest = self.manifest()
        statuses = [self._status_of(entry) for entry in self.entries() if not entry.is_trial]
        completed = statuses.count("completed")
        failed = statuses.count("failed")
        return {
            "sweep_id": self.id,
            "name": manifest.name,
            "status": self.status(alive, len(statuses), completed, failed),
            "runs": len(statuses),
            "runs_completed": completed,
            "runs_failed": failed,
            "trials": len(manifest.entries) - len(statuses),
        }

    def was_refused(self) -> bool:
        """Returns whether bad input kept every one of the sweep's runs from starting or resuming."""
        return all(entry.is_refused for entry in self.manifest().entries)

    def status(self, alive: bool, runs: int, completed: int, failed: int) -> str:
        """Returns the sweep's status. The caller must find out whether it is `alive` before counting the runs."""
        if alive:
            return "running"
        if completed + failed >= runs:
            return "failed" if failed else "completed"
        return "stopped" if self.stop_requested() else "interrupted"


def has_diverged(run_summary: Row) -> bool:
    return run_summary.get("status") == "failed" and str(run_summary["error"]).startswith(DIVERGED)


def sweeps_folder() -> Path:
    return paths.home() / "sweeps"


def sweep_of(run: Run) -> Sweep | None:
    """Returns the bundle that holds the run, or else the sweep that started it, if that still exists."""
    sweep_id = run.record().sweep_id
    folders = [run.path.parent.parent]
    if sweep_id:
        folders.append(sweeps_folder() / sweep_id)
    return next((Sweep(folder) for folder in folders if (folder / MANIFEST).exists()), None)


def list_sweeps() -> list[Sweep]:
    # A sweep that has lost its manifest is listed too, so that it can be deleted.
    folders = {file.parent for name in (MANIFEST, "log.txt") for file in sweeps_folder().glob(f"*/{name}")}
    return [Sweep(folder) for folder in sorted(folders)]


def open_run_or_sweep(reference: str) -> Run | Sweep:
    """Returns the sweep, the bundle or the run that `reference` means. Of those that share a name, it is the latest."""
    return matching(reference)[0]


def matching(reference: str) -> list[Run | Sweep]:
    """Returns the sweeps and runs that `reference` could mean, with the latest first. Only a name can have several.

    An id comes before a bundle or a folder, those before a name, and a name before the beginning of an id.
    """
    sweeps = list_sweeps()
    if exact := [sweep for sweep in sweeps if sweep.id == reference]:
        return [*exact]
    if reference and (folder := bundle_folder(reference)):
        return [Sweep(folder)]
    if reference == "latest":
        return [_latest_run_or_tuning()]
    if any((folder / DATABASE).is_file() for folder in (runs_folder() / reference, Path(reference))):
        return [*matching_runs(reference)]
    named = [sweep for sweep in sweeps if sweep.name() == reference]
    in_those = {run.id for sweep in named for run in sweep.known_runs()}
    alone = [run for run in list_runs() if run.id not in in_those and run.name() == reference]
    if named:
        return newest_first([*named, *alone])
    begun = [sweep for sweep in sweeps if reference and sweep.id.startswith(reference)]
    if alone or not begun:
        return [*matching_runs(reference)]
    if len(begun) > 1:
        raise InputError(f"'{reference}' matches several sweeps: {', '.join(sweep.id for sweep in begun)}.")
    return [*begun]


def latest_study() -> Run | Sweep:
    """Returns what was started last: a sweep, or a run that is in none."""
    sweeps = list_sweeps()
    in_sweeps = {run.id for sweep in sweeps for run in sweep.known_runs()}
    alone = [run for run in list_runs() if run.id not in in_sweeps]
    return newest_first([*sweeps, *alone])[0] if sweeps else open_run()


def newest_first(targets: Sequence[Run | Sweep]) -> list[Run | Sweep]:
    return sorted(targets, key=lambda target: time_order(_time_id(target)), reverse=True)


def _time_id(target: Run | Sweep) -> str:
    """Returns a run's id, or for a sweep the id that a run would have had if it began when the sweep last did."""
    if isinstance(target, Run):
        return target.id
    with suppress(InputError):
        if started_at := target.manifest().started_at:
            return id_prefix(datetime.fromtimestamp(started_at, UTC))
    return max((run.id for run in target.known_runs()), default="")


def _latest_run_or_tuning() -> Run | Sweep:
    """Returns the latest run, unless the newest is a trial of a sweep that has no other run yet. Then it is that."""
    latest = open_run()
    newest = max(list_runs(), key=lambda run: time_order(run.id), default=latest)
    with suppress(InputError):
        sweep = sweep_of(newest) if newest.record().is_trial else None
        if sweep and not sweep.runs():
            return sweep
    return latest


def remove(target: Run | Sweep) -> None:
    """Deletes a run, or a sweep together with those of its runs that no other sweep shares."""
    if isinstance(target, Sweep):
        target.require_own("deleted by fltui")
        shared = {run.id for other in list_sweeps() if other.id != target.id for run in other.known_runs()}
        runs = list({run.id: run for run in target.known_runs() if run.id not in shared}.values())
    elif target.path.parent.resolve() == runs_folder().resolve():
        runs = []
    else:
        raise InputError(f"{target.path} is not in {runs_folder()}, so fltui leaves deleting it to you.")
    for folder in (target, *runs):
        if folder.is_alive():
            raise InputError(f"{folder.id} is running.", f"Stop it first: fltui stop {target.id}")
    for folder in (*runs, target):
        folder.remove()
