"""Reads a run, live or finished. Needs only the standard library, so that looking at a run is quick."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from fltui_core.common import paths
from fltui_core.common.errors import InputError, suggest
from fltui_core.common.html_text import html_table
from fltui_core.common.units import format_duration
from fltui_core.common.words import some_of
from fltui_core.store.batteries import battery_life
from fltui_core.store.folder import FULL_DISK_ADVICE, DamagedFile, Folder
from fltui_core.store.migrations import FORMAT_VERSION, show_as_current, stored_version
from fltui_core.store.migrations.warnings import without_cells
from fltui_core.store.record import RunRecord
from fltui_core.store.scoring import BASELINE, SPLITS, Scoring
from fltui_core.store.totals import FAILING_CLIENTS, FLAGS, NOT_MERGED, saved_totals

DATABASE = "run.sqlite"
BEFORE_RESUME = "before-resume.sqlite"  # See undo.py.
TABLE_ORDER = {
    "rounds": "round",
    "clients": "round, client, attempt",
    "samples": "device, time",
    "scores": "round, client",
    "metrics": "round, client, split, name",
    "confusion": "round, target, prediction",
}

_SERVER_SERIES = "SELECT round, value FROM metrics WHERE client IS NULL AND split = ? AND name = ?"
_CLIENT_SERIES = """SELECT round, avg(value) AS value FROM metrics
WHERE client IS NOT NULL AND split = ? AND name = ? GROUP BY round ORDER BY round"""
# This jumps through the index from one name to the next. SELECT DISTINCT would visit every round's rows.
_NAMES = """WITH RECURSIVE names (found) AS (
    SELECT min(name) FROM metrics WHERE {rows} AND split = ?1
    UNION ALL SELECT (SELECT min(name) FROM metrics WHERE {rows} AND split = ?1 AND name > found)
    FROM names WHERE found IS NOT NULL
) SELECT found FROM names WHERE found IS NOT NULL"""
# These SQLite errors come from the disk or from other processes, and say nothing about the file.
_PASSING_FAULTS = tuple(
    f"SQLITE_{name}" for name in ("BUSY", "CANTOPEN", "FULL", "IOERR", "LOCKED", "PERM", "PROTOCOL", "READONLY")
)

Row = dict[str, Any]


class Run(Folder):
    """A run's folder. Each call reads the store afresh, and may come from any thread."""

    def _repr_html_(self) -> str:
        return Runs([self])._repr_html_()

    def summary(self) -> Row:
        """Returns the run's status and headline figures, as `fltui show --json` prints them."""
        try:
            return self._summary()
        except LookupError as error:
            raise self.damage(DATABASE, f"it lacks {error}") from None

    def _summary(self) -> Row:
        alive = self.is_alive()  # Ask first, or a run that ends between the two reads would look interrupted.
        record = self.record()
        [last] = self.query(
            """SELECT count(*) AS rounds, total(clients_failed) AS failed, max(ended_at) AS time_s,
                (SELECT weights_sha256 FROM rounds ORDER BY round DESC LIMIT 1) AS weights,
                (SELECT accuracy FROM rounds WHERE accuracy IS NOT NULL ORDER BY round DESC LIMIT 1) AS accuracy
            FROM rounds"""
        )
        scoring = record.scoring
        status = record.status
        score = self.query(f"{_SERVER_SERIES} ORDER BY round DESC LIMIT 1", [scoring.split, scoring.headline.name])
        batteries = None
        if record.has_batteries:
            batteries = battery_life(self.query, self.series(scoring.headline.name, scoring.split))
        if status == "running" and not (alive or self.is_alive()):
            status = "interrupted"
        return {
            "run_id": self.id,
            "name": record.name,
            "status": status,
            "pid": record.pid if status == "running" else None,
            "engine": record.engine,
            "timing": record.timing,
            "rounds": record.rounds,
            "rounds_completed": last["rounds"],
            "accuracy": last["accuracy"],
            "weights_sha256": last["weights"] or None,
            "time_s": last["time_s"],
            "clients_failed": int(last["failed"]),
            "resumes": record.resumes,
            "created_at": record.created_at,
            "sweep_id": record.sweep_id,
            "error": record.error,
            "metric": scoring.headline.name,
            "score": score[0]["value"] if score else None,
            "personal": scoring.personal,
            "training_from": record.training_from,
            "batteries": batteries,
        }

    def table(self, name: str) -> list[Row]:
        """Returns the rows of `rounds`, `clients`, `samples`, `scores`, `metrics` or `confusion`."""
        return list(self.stream_table(name))

    def stream_table(self, name: str) -> Iterator[Row]:
        """Yields a table's rows. Each ends with `timing`, which says how its times were obtained."""
        query = f"SELECT *, ? AS timing FROM {_view(name)} ORDER BY {TABLE_ORDER[name]}"
        return self._stream(query, [self.record().timing])

    def columns(self, name: str) -> list[str]:
        return [*(column["name"] for column in self.query(f"PRAGMA table_info({_view(name)})")), "timing"]

    def format_version(self) -> int:
        """Returns the format in which the run is stored, whatever format it is shown in."""
        return int(self.query("PRAGMA user_version")[0]["user_version"])

    def record(self) -> RunRecord:
        """Returns what the run says about itself: its resolved scenario, its status, its versions and so on."""
        rows = self.query("SELECT * FROM meta")
        try:
            return RunRecord.parse({row["key"]: json.loads(row["value"]) for row in rows})
        except KeyError as error:
            raise self.damage(DATABASE, f"it lacks {error}") from None
        except (ValueError, TypeError) as error:
            raise self.damage(DATABASE, error) from None

    def name(self) -> str | None:
        """Returns its scenario's name. A run whose database is damaged still has it in scenario.toml."""
        with suppress(InputError):
            return self.record().name
        import tomllib

        with suppress(OSError, ValueError, KeyError):
            return str(tomllib.loads((self.path / "scenario.toml").read_text(encoding="utf-8"))["name"])
        return None

    def scoring(self) -> Scoring:
        return self.record().scoring

    def series(self, name: str, split: str = "test") -> dict[int, float | None]:
        """Returns a metric by round. For one that only the clients report, it is their mean."""
        server_rows = self.query(f"{_SERVER_SERIES} ORDER BY round", [split, name])
        rows = server_rows or self.query(_CLIENT_SERIES, [split, name])
        return {row["round"]: row["value"] for row in rows}

    def score_in(self, round_: int, name: str, split: str = "test") -> float | None:
        rows = self.query(f"{_SERVER_SERIES} AND round = ?", [split, name, round_])
        return rows[0]["value"] if rows else None

    def metric_names(self, split: str, of_clients: bool = False) -> list[str]:
        rows = "client IS NOT NULL" if of_clients else "client IS NULL"
        return [row["found"] for row in self.query(_NAMES.format(rows=rows), [split])]

    def series_names(self) -> list[tuple[str, str]]:
        """Returns the split and name of each metric that has a series, the headline first.

        It leaves out the scores of single classes or targets, and the baseline's.
        """
        scoring = self.scoring()
        order = [metric.name for metric in scoring.metrics]
        splits = list(dict.fromkeys([scoring.split, "test", "validation", "own"]))
        names = [(split, name) for split in splits for name in self.metric_names(split) if not scoring.is_detail(name)]
        names += [("train", name) for name in {*self.metric_names("train"), *self.metric_names("train", True)}]
        splits.append("train")
        return sorted(names, key=lambda key: (splits.index(key[0]), [*order, key[1]].index(key[1]), key[1]))

    def find_series(self, wanted: str) -> tuple[str, str]:
        """Returns the split and name that a user means by NAME or SPLIT:NAME, or raises InputError."""
        known = self.series_names()
        scoring = self.scoring()
        split, colon, name = wanted.partition(":")
        choices = [(split, name)] if colon and split in SPLITS else [key for key in known if key[1] == wanted]
        for split, name in choices or [(scoring.split, wanted), ("test", wanted)]:
            if self.series(name, split) or (not known and scoring.metric(name) in scoring.metrics):
                return split, name
        names = dict.fromkeys([*(name for _, name in known), *(f"{split}:{name}" for split, name in known)])
        raise InputError(f"{self.id} has no metric {wanted!r:.80}.", suggest(wanted, names))

    def last_scores(self, split: str) -> dict[str, float | None]:
        """Returns the server's scores on a split, by name, from the last round that has any."""
        rows = self.query(
            """SELECT name, value FROM metrics WHERE client IS NULL AND split = ?1
            AND round = (SELECT max(round) FROM metrics WHERE client IS NULL AND split = ?1)""",
            [split],
        )
        return {row["name"]: row["value"] for row in rows}

    def devices(self) -> list[Row]:
        return _decoded(self.query("SELECT * FROM devices ORDER BY rowid"), "profile", "hardware")

    def assignments(self) -> list[Row]:
        return _decoded(self.query("SELECT * FROM assignments ORDER BY client"), "labels")

    def events(self, after: int = 0) -> list[Row]:
        return self.query("SELECT * FROM events WHERE id > ? ORDER BY id", [after])

    def caveats(self, may_quote: bool = True) -> list[str]:
        """Returns a sentence for each thing that a reader must know before trusting this run's numbers.

        Without `may_quote`, they hold no error's text and no cell of the data, so that they can be published.
        """
        record = self.record()
        warnings = record.warnings
        if not may_quote:
            warnings = list(map(without_cells, warnings))
        notes = [*self.failure_caveats(may_quote), *warnings, *self.score_caveats()]
        if record.takes_turns:
            notes.append("Clients take turns on the devices, so exchange times are not comparable.")
        for row in self.totals(NOT_MERGED):
            notes.append(f"Client rounds not merged, status {row['status']}: {row['n']}.")
        flagged: dict[str, set[str]] = {}
        for row in self.totals(FLAGS):
            for flag in row["flags"].split(","):
                flagged.setdefault(flag, set()).add(row["device"])
        notes += [f"Flagged {flag}: {', '.join(sorted(devices))}." for flag, devices in sorted(flagged.items())]
        if record.resumes:
            notes.append(f"Resumes: {record.resumes}. Times leave the downtime out.")
        return notes

    def failing_clients(self) -> list[Row]:
        """Returns the `client`, `device` and last `error` of each client that failed in all of its rounds.

        A reply that came too late or was dropped by a scripted fault is no failure.
        """
        return self.totals(FAILING_CLIENTS)

    def failure_caveats(self, may_quote: bool = True) -> Iterator[str]:
        if failing := self.failing_clients():
            clients = some_of([f"{row['client']} on {row['device']}" for row in failing], 5)
            who, whose = ("Client", "its") if len(failing) == 1 else ("Clients", "their")
            reason = (failing[0]["error"] or "no reason was given").strip().splitlines()[0]
            caveat = f"{who} {clients} failed in every round, so the model never learnt from {whose} data"
            yield f"{caveat}: {reason:.300}" if may_quote else f"{caveat}."

    def score_caveats(self) -> Iterator[str]:
        """Yields a sentence if the last score is missing, or is no better than a trivial model's."""
        scoring = self.scoring()
        metric = scoring.headline
        scores = self.last_scores(scoring.split)
        score = scores.get(metric.name)
        trivial = scores.get(BASELINE + metric.name)
        if metric.name in scores and score is None:
            yield f"The test data cannot give a value for {metric.label}, so the run has no score."
        elif score is not None and trivial is not None and metric.reaches(trivial, score):
            both = f"{metric.label} {metric.text(score)} against {metric.text(trivial)}"
            yield f"The model does no better than {scoring.baseline}: {both}."

    def damage(self, file: str, reason: object) -> DamagedFile:
        """Returns the error for one of the run's files that cannot be read."""
        fix = f"Restore the run's folder from a copy, or delete the run with: fltui rm {self.id}"
        return DamagedFile(f"Cannot read {self.path / file}: {reason}.", fix)

    def connect(self) -> sqlite3.Connection:
        """Opens the database for reading. After a resume that was killed in its first round, that is the old one."""
        was_killed = (self.path / BEFORE_RESUME).exists() and not self.is_alive()
        path = self.path / (BEFORE_RESUME if was_killed else DATABASE)
        return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=10)

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        return list(self._stream(sql, parameters))

    def totals(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Answers one of the queries of `totals.py`, from what the run saved when it ended if that still holds."""
        saved = saved_totals(self.path / DATABASE, sql, parameters)
        return self.query(sql, parameters) if saved is None else saved

    def _stream(self, sql: str, parameters: Sequence[object] = ()) -> Iterator[Row]:
        try:
            with closing(self.connect()) as connection:
                version = stored_version(connection)
                if version > FORMAT_VERSION:
                    raise InputError(
                        f"{self.id} is stored in format {version}, newer than this fltui's {FORMAT_VERSION}.",
                        "Upgrade fltui to open it.",
                    )
                if 0 < version < FORMAT_VERSION:
                    show_as_current(connection, version)
                cursor = connection.execute(sql, parameters)
                names = [column[0] for column in cursor.description]
                for values in cursor:
                    yield dict(zip(names, values, strict=True))
        except sqlite3.DatabaseError as error:
            if not (self.path / DATABASE).exists():
                raise self.damage(DATABASE, "it is missing") from None
            if not getattr(error, "sqlite_errorname", "").startswith(_PASSING_FAULTS):
                raise self.damage(DATABASE, error) from None
            # Reading a live or interrupted run needs a small index file beside it.
            fix = FULL_DISK_ADVICE if "disk" in str(error) else ""
            raise InputError(f"Cannot read {self.path / DATABASE}: {error}.", fix) from None


class Runs(list[Run]):
    """A list of runs, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        rows = []
        notes = []
        for run in self:
            try:
                rows.append(_listed(run))
                notes += [f"{run.id}: {text}" for text in (run.summary()["error"], *run.caveats()) if text]
            except InputError as error:
                notes.append(str(error))
        return html_table(["Run", "Name", "Algorithm", "Swept", "Status", "Rounds", "Score", "Time"], rows, notes)


def _listed(run: Run) -> list[object]:
    summary = run.summary()
    record = run.record()
    swept = ", ".join(f"{key} = {_without_folder(value)}" for key, value in record.sweep_values.items())
    return [
        run.id,
        summary["name"],
        _without_folder(record.algorithm),
        swept,
        summary["status"],
        f"{summary['rounds_completed']}/{summary['rounds']}",
        record.scoring.describe(summary["score"]),
        summary["time_s"] and f"{format_duration(summary['time_s'])} {summary['timing']}",
    ]


def _without_folder(value: object) -> str:
    path = Path(str(value))
    return path.name if path.is_absolute() else str(value)


def runs_folder() -> Path:
    return paths.home() / "runs"


def list_runs() -> Runs:
    """Returns every run under FLTUI_HOME. They come oldest first, because ids begin with the time."""
    # A run that has lost its database is listed too, so that it can be deleted.
    folders = {file.parent for name in (DATABASE, "plan.json") for file in runs_folder().glob(f"[!.]*/{name}")}
    return Runs(map(Run, sorted(folders)))


def open_run(reference: str | Path = "latest") -> Run:
    """Returns the run with this id, unique id prefix or folder, the latest with this name, or the `latest` of all."""
    return matching_runs(reference)[0]


def matching_runs(reference: str | Path) -> list[Run]:
    """Returns the runs that `reference` could mean, with the latest first. Only a name can have several."""
    runs = sorted(list_runs(), key=lambda run: time_order(run.id), reverse=True)
    text = str(reference)
    matching = [run for run in runs if run.id == text]
    if matching:
        return matching
    if text and (Path(text) / DATABASE).is_file():
        return [Run(Path(text).resolve())]
    if not runs:
        raise InputError(f"There are no runs in {runs_folder()}.", "Start one with `fltui demo` or `fltui run`.")
    if text == "latest":
        return [_latest_result(runs)]
    names = [run.name() for run in runs]
    if named := [run for run, name in zip(runs, names, strict=True) if name == text]:
        latest = _latest_result(named)
        return [latest, *(run for run in named if run is not latest)]
    matching = [run for run in runs if text and run.id.startswith(text)]
    if not matching:
        choices = ["latest", *filter(None, names), *(run.id for run in runs)]
        raise InputError(f"There is no run '{text}'.", suggest(text, choices))
    if len(matching) > 1:
        raise InputError(f"'{text}' matches {len(matching)} runs.", suggest("", [run.id for run in matching]))
    return matching


def id_prefix(moment: datetime) -> str:
    """Returns how the id of a run begins that is created at this time, in UTC."""
    return f"{moment:%Y%m%d-%H%M%S}-{moment.microsecond * 256 // 10**6:02x}"


def time_order(run_id: str) -> tuple[bool, str]:
    """Ids begin with the time. A folder that was copied in under another name counts as the oldest."""
    return run_id[:1].isdigit(), run_id


def _latest_result(newest_first: list[Run]) -> Run:
    """Passes over a sweep's trials and baselines, unless there is nothing else."""
    pooled: Run | None = None  # It is a baseline only if its sweep has federated runs too.
    sweep_id: str | None = None
    for run in newest_first:
        try:
            record = run.record()
        except InputError:  # Passing over a damaged run would hide it.
            return pooled or run
        if record.is_trial or record.smallest_model_kind or (pooled and record.sweep_id != sweep_id):
            continue
        if not (record.pooled_clients and record.sweep_id):
            return run
        pooled = pooled or run
        sweep_id = record.sweep_id
    return pooled or newest_first[0]


def _view(table: str) -> str:
    if table not in TABLE_ORDER:
        raise InputError(f"There is no table '{table}'.", suggest(table, TABLE_ORDER))
    return f"{table}_table"


def _decoded(rows: list[Row], *columns: str) -> list[Row]:
    for row in rows:
        for column in columns:
            if row[column]:
                row[column] = json.loads(row[column])
    return rows
