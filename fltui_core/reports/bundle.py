"""Packs a sweep or a run into one zip file, which another machine can report on and run again."""

import json
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from fltui_core.common.errors import InputError
from fltui_core.common.files import replacing
from fltui_core.reports.anonymous import LEFT_OUT, Anonymiser
from fltui_core.reports.report import table_files
from fltui_core.reports.rerun_files import RerunFiles
from fltui_core.results.comparison import compare
from fltui_core.store.bundles import MANIFEST, RUNS, STUDY
from fltui_core.store.error_texts import error_without_text
from fltui_core.store.folder import writing_to
from fltui_core.store.manifest import Manifest, SweepEntry
from fltui_core.store.reader import Row, Run
from fltui_core.store.sweeps import Sweep

_README = """\
# {name}

This is a study from fltui. In this folder, `fltui report .` reports on it, and `fltui run .` runs it again.
Running it runs any files in `code/`, so read them first.

| File | Holds |
|---|---|
| `setup.md`, `tables/` | How the experiments were set up, and their results |
| `study.toml` | The scenario, with every default written out |
| `inventory.toml` | The devices, as emulated ones. For real boards, pass `--inventory` and `--devices` |
| `versions.json` | The software's versions, and the fingerprints of each run's data and code |
| `code/`, `profiles/` | The authors' own files, and the speeds of their devices, if there were any |
| `conditions/` | The bandwidth traces and the conditions file, if there were any |
| `runs/`, `sweep.json` | Each run's measurements |
"""


def write_bundle(target: Run | Sweep, file: Path, warn: Callable[[str], None]) -> int:
    """Writes the bundle, and returns the number of runs in it, without the trials."""
    if target.is_alive():
        raise InputError(f"{target.id} is still running.", f"Wait for it, or stop it: fltui stop {target.id}")
    if isinstance(target, Sweep):
        target.require_own("packed again")
        runs = target.runs()
        all_runs = target.runs(with_trials=True)
    else:
        runs = [target]
        all_runs = [target]
    if not runs:
        raise InputError(f"{target.id} has no runs to pack.")
    if file.exists() and not zipfile.is_zipfile(file):
        raise InputError(f"{file} exists and is not a bundle.", "Choose another name, such as study.zip.")
    if isinstance(target, Sweep) and (lacking := target.summary()["runs"] - len(runs)):
        warn(f"{lacking} of the sweep's runs have not started, so the bundle neither holds nor reruns them.")
    anonymiser = Anonymiser(all_runs)
    rerun = RerunFiles(runs, anonymiser, warn)
    if rerun.absent:
        warn(
            f"a bundle holds no data or weights. To rerun it, the reader also needs {', '.join(sorted(rerun.absent))}."
        )
    if LEFT_OUT.encode() in rerun.files[STUDY]:
        warn(f"settings that look like secrets now read '{LEFT_OUT}'. To rerun it, the reader must set them.")

    with tempfile.TemporaryDirectory() as temporary, writing_to(file.parent):
        folder = Path(temporary, target.id)
        for run in all_runs:
            anonymiser.copy_run(run, folder / RUNS / run.id)
        manifest = _manifest(target, folder)
        records = {run.id: _versions(run) for run in runs}
        texts = {MANIFEST: json.dumps(manifest.to_document()), "versions.json": json.dumps(records, indent=1)}
        texts["README.md"] = _README.format(name=target.id)
        _write(folder, rerun.files | {name: text.encode() for name, text in texts.items()})
        _write(folder, table_files(compare([str(folder)])))
        with replacing(file) as packed, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(path for path in folder.rglob("*") if path.is_file()):
                archive.write(path, path.relative_to(temporary))
    return len(runs)


def _manifest(target: Run | Sweep, folder: Path) -> Manifest:
    if isinstance(target, Run):
        return Manifest(target.summary()["name"], [_published(SweepEntry({}, target.id), folder)])
    own = target.current_manifest()
    manifest = Manifest(own.name, [_published(entry, folder) for entry in own.entries])
    if own.race:
        manifest.race = own.race.to_publish()
        manifest.reserve = [_published(entry, folder) for entry in own.reserve if entry.error]
    return manifest


def _published(entry: SweepEntry, folder: Path) -> SweepEntry:
    values = Run(folder / RUNS / entry.run_id).record().sweep_values if entry.run_id else {}
    kept = SweepEntry(
        values, entry.run_id, trial=entry.trial, behind_after=entry.behind_after, candidate=entry.candidate
    )
    if entry.candidate:  # A race is judged without the candidates that could not run.
        kept.error = error_without_text(entry.error)
        kept.bad_input = entry.bad_input
    return kept


def _versions(run: Run) -> Row:
    record = run.record()
    return {"versions": record.versions, "fingerprint": record.fingerprint or None}


def _write(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
