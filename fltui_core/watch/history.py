"""Keeps a run's rounds and curves up to date, reading only the rounds that are new."""

import math
from collections.abc import Sequence
from dataclasses import replace

from fltui_core.device.scoring.metrics import Metric
from fltui_core.store.reader import Run
from fltui_core.store.scoring import APP_TASK, SPLITS, Scoring
from fltui_core.watch.rounds import Round, read_rounds
from fltui_core.watch.series import TRAINING_LOSS, Curve, CurveKey

_TRAINING_LOSSES = """SELECT round, train_loss AS value FROM rounds
WHERE round > ? AND round <= ? AND train_loss IS NOT NULL ORDER BY round"""
_VALUES = """SELECT round, avg(value) AS value FROM metrics
WHERE {rows} AND round > ? AND round <= ? AND split = ? AND name = ? GROUP BY round ORDER BY round"""
_OF_SERVER = "client IS NULL"
_OF_CLIENTS = "client IS NOT NULL"


class RunHistory:
    """One run's completed rounds and their metrics, as of the last `refresh`. Only one thread may use it at a time."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.record = run.record()
        self.scoring = scoring = self.record.scoring
        if scoring.task == APP_TASK and scoring.headline == Scoring().headline:
            self.scoring = scoring = replace(scoring, task=Scoring().task)  # An app with an accuracy classifies.
        self.headline = CurveKey(scoring.task, scoring.split, scoring.headline)
        self.loss = CurveKey(scoring.task, scoring.split, scoring.metric("loss"))
        self.training_loss = CurveKey(scoring.task, "train", TRAINING_LOSS)
        self.rounds: Sequence[Round] = ()
        self._resumes: str | None = None
        self._curves: dict[CurveKey, tuple[int, Curve]] = {}  # each with the last round that was read for it
        self._all_series: list[CurveKey] | None = None

    def refresh(self) -> bool:
        """Reads the new rounds. Returns whether it had to start over, because a resume can discard rounds."""
        [resumes] = self.run.query("SELECT value FROM meta WHERE key = 'resumes'")
        resumed = resumes["value"] != self._resumes
        known = self.rounds
        self.rounds = read_rounds(self.run, () if resumed else known)
        self._resumes = resumes["value"]
        if self.rounds is not known:
            self._all_series = None
        if started_over := resumed or bool(known and known[-1] not in self.rounds[len(known) - 1 : len(known)]):
            self._curves = {}
        return started_over

    def curve(self, series: CurveKey) -> Curve:
        """Returns the values of one of this run's series."""
        target = self.record.scenario["evaluate"].get("target") if series == self.headline else None
        read_until, curve = self._curves.get(series, (0, Curve(series, target=target)))
        if read_until < len(self.rounds):
            curve = curve.extended(self._read_values(series, read_until))
            self._curves[series] = len(self.rounds), curve
        return curve

    def all_series(self) -> list[CurveKey]:
        """Returns the headline and the loss, then the task's other scores by split, and then what was logged.

        It leaves out the scores of single classes or targets, and the baseline's.
        """
        if self._all_series is None:
            scoring = self.scoring
            scores = [self.headline]
            logged = []
            declared = {metric.name for metric in scoring.metrics}
            if self.loss.metric.name in declared:
                scores.append(self.loss)
            for split in dict.fromkeys([scoring.split, "test", *SPLITS]):
                names = self.run.metric_names(split)
                # A name that was logged in training may look like a score's, but its scale and direction are unknown.
                if split != "train":
                    scores += [CurveKey(scoring.task, split, m) for m in scoring.metrics if m.name in names]
                    names = [name for name in names if name not in declared and not scoring.is_detail(name)]
                logged += [CurveKey(scoring.task, split, Metric(name), "server") for name in names]
            for name in self.run.metric_names("train", of_clients=True):
                logged.append(CurveKey(scoring.task, "train", Metric(name), "clients"))
            self._all_series = list(dict.fromkeys([*scores, self.training_loss, *logged]))
        return self._all_series

    def scored_models(self, series: CurveKey) -> str:
        """In a run with personal models, says whose score a series is. Otherwise it returns nothing."""
        if not self.scoring.personal or series.source != "score" or series.split == "train":
            return ""
        return (self.scoring.test_models if series.split == "test" else "") or "mean of personal models"

    def _read_values(self, series: CurveKey, after: int) -> list[tuple[int, float | None]]:
        span = [after, len(self.rounds)]
        if series == self.training_loss:
            rows = self.run.query(_TRAINING_LOSSES, span)
        else:
            query = _VALUES.format(rows=_OF_CLIENTS if series.source == "clients" else _OF_SERVER)
            rows = self.run.query(query, [*span, series.split, series.metric.name])
        return [(row["round"], row["value"] if math.isfinite(row["value"] or 0) else None) for row in rows]
