"""Computes one run's metrics: overall, per device type and per board. docs/reference/reports.md defines them."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TypeVar

from fltui_core.device.scoring.metrics import Metric
from fltui_core.results.convergence import rounds_to_converge
from fltui_core.results.guessing import Guess, weakest_if_guessing
from fltui_core.results.redaction import without_error_texts
from fltui_core.results.round_costs import read_rounds
from fltui_core.results.scores import (
    Curve,
    Metrics,
    first_to_reach,
    keys_of_every_task,
    last_and_best,
    over_clients,
    read_curve,
)
from fltui_core.results.scoring import ScoreView
from fltui_core.results.series import Series
from fltui_core.scenario.datasets import DATASETS, ON_DEVICE
from fltui_core.store.batteries import FLAT_KEYS, battery_life
from fltui_core.store.error_texts import error_without_text
from fltui_core.store.migrations.scores import masks_own_classes
from fltui_core.store.reader import Row, Run
from fltui_core.store.record import RunRecord
from fltui_core.store.scoring import Scoring
from fltui_core.store.totals import CLIENT_MEANS, READINGS, WORK

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

_CLIENTS = "SELECT device, count(*) AS clients FROM assignments GROUP BY device"


@dataclass(frozen=True)
class RunMetrics:
    """A run's metrics at the time it was read. An unknown metric is None."""

    run: Run
    summary: Row
    record: RunRecord
    format_version: int
    view: ScoreView
    curves: dict[Series, Curve]
    target: float | None  # of the shown series
    is_sparse: bool  # The shown series skips some evaluations, so it cannot say when it was best or reached a value.
    caveats: list[str]
    guess: Guess | None  # its weakest model, if that is little or no better than a guess
    devices: list[Row]  # those that hold a client
    clients: int
    rounds: list[Row]
    work: list[Row]  # sums and counts over merged client rounds, for each device and model
    readings: dict[str, Row]  # by device, over whole rounds
    overall: Metrics
    device_types: dict[str, Metrics]
    boards: dict[str, Metrics]

    @property
    def scoring(self) -> Scoring:
        return self.view.scoring

    @property
    def shown(self) -> Series:
        """The series that its score, convergence and target are of."""
        return self.view.shown

    @property
    def mix(self) -> dict[str, int]:
        """The number of devices of each type."""
        return dict(Counter(device["device_type"] for device in self.devices))

    @property
    def masks_own_classes(self) -> bool:
        """Whether its scores on a client's own data chose only among that client's classes, as FedProto's once did."""
        return masks_own_classes(self.format_version, self.record.algorithm)


def measure(run: Run, target: float | None = None, shown: Series | None = None) -> RunMetrics:
    """Computes a run's metrics.

    Its score, its convergence and the cost of reaching `target` are those of `shown`, by default its headline.
    The scenario's own target applies unless another is given, or another series has taken the headline's place.
    """
    summary = run.summary()
    record = run.record()
    scoring = record.scoring
    dataset = record.scenario["data"]["dataset"]
    may_quote = dataset in DATASETS  # The user's own data may be private.
    if not may_quote:
        summary["error"] = error_without_text(summary["error"])
        record = without_error_texts(record)
    shown = shown or Series.headline_of(scoring)
    if target is None and shown == Series.headline_of(scoring):
        target = record.scenario["evaluate"].get("target")
    view = ScoreView(scoring, shown, has_shared_test_set=dataset != ON_DEVICE)
    until = summary["rounds_completed"]  # A live run may finish more rounds while it is read.
    rounds = read_rounds(run, record, until)
    curves = {series: read_curve(run, series, until) for series in view.curves}
    scores = keys_of_every_task() | over_clients(run, scoring, until) | last_and_best(curves, scoring)
    is_sparse = shown.split == "own" and 0 < len(curves[shown]) < len(curves[Series.headline_of(scoring)])
    if is_sparse:
        scores[f"best_{shown.key}"] = None
    costs = _costs(rounds, {} if is_sparse else curves[shown], shown.metric, target)
    if record.frozen_bytes:
        costs["frozen_bytes"] = record.frozen_bytes
    if record.privacy:
        last_merged = until - 1 if record.nobody_left and until == record.rounds else until
        costs |= {name: run.series(name, "train").get(last_merged) for name in ("epsilon", "delta")}
    if record.has_batteries:
        life = battery_life(run.query, curves[shown])
        costs |= {key: life[key] for key in FLAT_KEYS}
    clients_on = {row["device"]: row["clients"] for row in run.query(_CLIENTS)}
    devices = [device for device in run.devices() if device["device"] in clients_on]
    work = run.totals(WORK, [until])
    by_type = grouped(work, lambda row: row["device_type"])
    by_board = grouped(work, lambda row: row["device"])
    return RunMetrics(
        run=run,
        summary=summary,
        record=record,
        format_version=run.format_version(),
        view=view,
        curves=curves,
        target=target,
        is_sparse=is_sparse,
        caveats=run.caveats(may_quote),
        guess=weakest_if_guessing(run, scoring, shown.metric, until),
        devices=devices,
        clients=sum(clients_on.values()),
        rounds=rounds,
        work=work,
        readings={row["device"]: row for row in run.totals(READINGS, [until])},
        overall={"score": scores[shown.key]} | scores | costs | _client_means(work),
        device_types={
            name: _client_means(by_type.get(name, [])) for name in grouped(devices, lambda d: d["device_type"])
        },
        boards={device["device"]: _client_means(by_board.get(device["device"], [])) for device in devices},
    )


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def mean_of(work: Sequence[Row], column: str) -> float | None:
    """Returns the mean of `column` over the client rounds in `work` that have a value for it."""
    count = sum(row[f"{column}_count"] for row in work)
    return sum(row[column] for row in work) / count if count else None


def _client_means(work: Sequence[Row]) -> Metrics:
    return {column: mean_of(work, column) for column in CLIENT_MEANS}


def _costs(rounds: list[Row], curve: Curve, metric: Metric, target: float | None) -> Metrics:
    converged = rounds_to_converge(curve, len(rounds), metric)
    metrics: Metrics = {
        "converge_rounds": converged,
        "converge_time_s": _cost(rounds, converged)["time_s"],
        "converge_net_s": _cost(rounds, converged)["net_s"],
        "round_s": fmean(row["ended_at"] - row["started_at"] for row in rounds) if rounds else None,
        **_cost(rounds, len(rounds)),
    }
    if target is not None:
        metrics |= cost_to_reach(rounds, first_to_reach(curve, target, metric))
    return metrics


def cost_to_reach(rounds: list[Row], reached: int | None) -> Metrics:
    """Returns the rounds, time, bytes and energy used until a target was reached, or None for each if it never was."""
    cost = _cost(rounds, reached)
    spent = {f"target_{key}": cost[key] for key in ("time_s", "net_s", "bytes")}
    return {"target_rounds": reached, **spent, "target_energy_j": cost["net_energy_j"]}


def _cost(rounds: list[Row], last: int | None) -> Metrics:
    """Returns the time, bytes and energy that the run had used by the end of round `last`.

    `net_s` and `net_energy_j` leave out scoring, which would otherwise make evaluate.every change the result.
    """
    if not last:
        return dict.fromkeys(("time_s", "net_s", "bytes", "energy_j", "net_energy_j"))
    cost = {"time_s": rounds[last - 1]["ended_at"], "net_s": rounds[last - 1]["net_s"]}
    for key in ("bytes", "energy_j", "net_energy_j"):
        amounts = [row[key] for row in rounds[:last]]
        cost[key] = None if None in amounts else sum(amounts)
    return cost
