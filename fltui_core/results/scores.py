"""Reads one run's scores: each metric's last and best value, and its spread over the clients."""

import math
from collections.abc import Iterable, Mapping
from statistics import fmean, pvariance

from fltui_core.device.scoring.metrics import Metric
from fltui_core.results.series import ACCURACY, LOSS, Series
from fltui_core.store.reader import Run
from fltui_core.store.scoring import Scoring

Curve = Mapping[int, float | None]  # by evaluated round; None where the score could not be computed
Metrics = dict[str, float | None]

OVER_CLIENTS = ("", "_variance", "_worst_tenth")  # the endings of the keys that describe the clients' scores

_LAST_OF_CLIENTS = """
SELECT client, value FROM metrics
WHERE client IS NOT NULL AND split = ?1 AND name = ?2 AND value IS NOT NULL AND round = (
    SELECT max(round) FROM metrics WHERE client IS NOT NULL AND split = ?1 AND name = ?2 AND round <= ?3
)"""


def read_curve(run: Run, series: Series, until: int) -> Curve:
    """Returns a series up to round `until`."""
    return {
        round_: value if value is not None and math.isfinite(value) else None
        for round_, value in run.series(series.metric.name, series.split).items()
        if round_ <= until
    }


def first_to_reach(curve: Curve, target: float, metric: Metric) -> int | None:
    """Returns the first round whose value is at least as good as `target`."""
    reached = (round_ for round_, value in curve.items() if value is not None and metric.reaches(value, target))
    return min(reached, default=None)


def last_and_best(curves: Mapping[Series, Curve], scoring: Scoring) -> Metrics:
    """Returns each series' last and best value. A last value that is missing is not replaced by an earlier one."""
    metrics: Metrics = {}
    for series, curve in curves.items():
        # A task's metrics are scored together, and a run of format 1 has no row for one that was missing.
        together = curves.get(Series(series.split, scoring.headline)) if series.metric in scoring.metrics else None
        best = series.metric.best_round(curve)
        metrics[series.key] = curve.get(max(together or curve, default=0))
        metrics[f"best_{series.key}"] = None if best is None else curve[best]
    return metrics


def over_clients(run: Run, scoring: Scoring, until: int) -> Metrics:
    """Returns the mean, variance and worst tenth of the clients' scores, from when they were last scored."""
    metrics: Metrics = {}
    for metric in scoring.metrics:
        for split, stored_as in (("device", "test"), ("own", "own")):
            values = list(of_each_client(run, stored_as, metric.name, until).values())
            mean, variance, worst_tenth = client_keys(Series(split, metric))
            metrics[mean] = fmean(values) if values else None
            metrics[variance] = _variance(values) if values else None
            metrics[worst_tenth] = metric.worst_tenth(values) if values else None
    return metrics


def of_each_client(run: Run, split: str, name: str, until: int) -> dict[int, float]:
    """Returns each client's score from the last round, up to `until`, in which the clients were scored."""
    return {row["client"]: row["value"] for row in run.query(_LAST_OF_CLIENTS, [split, name, until])}


def client_keys(series: Series) -> list[str]:
    return [series.key + ending for ending in OVER_CLIENTS]


def keys_of_every_task() -> Metrics:
    """Returns the keys that the manual promises whatever the task, with no values."""
    of_clients = [*client_keys(ACCURACY.on("device")), *client_keys(ACCURACY.on("own"))]
    return dict.fromkeys([ACCURACY.key, f"best_{ACCURACY.key}", LOSS.key, *of_clients])


def _variance(values: Iterable[float]) -> float | None:
    try:
        return pvariance(values)
    except OverflowError:  # A diverged client's perplexity can be too large to square.
        return None
