"""Computes one run's metrics: overall, per device type and per board. docs/reports.md defines them."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, pvariance
from typing import TypeVar

from fltui_core.analysis.convergence import first_to_reach, rounds_to_converge
from fltui_core.store.reader import Row, Run

Metrics = dict[str, float | None]
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

TASK_MEANS = ("train_s", "mem_pct", "gpu_pct", "cpu_pct", "exchange_s", "wait_s", "transfer_s")
_SUMMED = (*TASK_MEANS, "samples", "train_s_squared", "transfer_s_squared")

# The OFFSET keeps SQLite from working out exchange_s once for each aggregate.
_WORK = f"""
SELECT device, device_type, model, count(*) AS tasks,
    {", ".join(f"total({column}) AS {column}, count({column}) AS {column}_count" for column in _SUMMED)}
FROM (
    SELECT device, device_type, model, samples, train_s, mem_pct, gpu_pct, cpu_pct, exchange_s, wait_s,
        download_s + upload_s AS transfer_s, train_s * train_s AS train_s_squared,
        (download_s + upload_s) * (download_s + upload_s) AS transfer_s_squared
    FROM clients_table WHERE status = 'ok' AND round <= ? LIMIT -1 OFFSET 0
) GROUP BY device, model"""
_READINGS = """
SELECT device, avg(power_w) AS power_w, avg(temp_c) AS temp_c, max(temp_c) AS peak_temp_c
FROM device_rounds WHERE round <= ? GROUP BY device"""


@dataclass(frozen=True)
class RunMetrics:
    """A run's metrics at the time it was read. An unknown metric is None."""

    run: Run
    summary: Row
    meta: Row
    caveats: list[str]
    devices: list[Row]  # those that hold a client
    clients: int
    rounds: list[Row]
    work: list[Row]  # sums and counts over merged client rounds, for each device and model
    readings: dict[str, Row]  # by device, over whole rounds
    overall: Metrics
    device_types: dict[str, Metrics]
    boards: dict[str, Metrics]

    @property
    def mix(self) -> dict[str, int]:
        """The number of devices of each type."""
        return dict(Counter(device["device_type"] for device in self.devices))


def measure(run: Run, target: float | None = None) -> RunMetrics:
    """Computes a run's metrics.

    If `target`, an accuracy from 0 to 1, is given, they include the cost of reaching it.
    """
    summary = run.summary()
    until = [summary["rounds_completed"]]  # A live run may finish more rounds while it is read.
    rounds = run.query(
        """SELECT round, accuracy, loss, started_at, ended_at, bytes_down + bytes_up AS bytes, energy_j
        FROM rounds WHERE round <= ? ORDER BY round""",
        until,
    )
    held = {row["device"]: row["n"] for row in run.query("SELECT device, count(*) AS n FROM assignments GROUP BY 1")}
    devices = [device for device in run.devices() if device["device"] in held]
    work = run.query(_WORK, until)
    by_type = grouped(work, lambda row: row["device_type"])
    by_board = grouped(work, lambda row: row["device"])
    return RunMetrics(
        run=run,
        summary=summary,
        meta=run.meta(),
        caveats=run.caveats(),
        devices=devices,
        clients=sum(held.values()),
        rounds=rounds,
        work=work,
        readings={row["device"]: row for row in run.query(_READINGS, until)},
        overall=_learning(rounds, target) | _task_means(work) | _local_model_metrics(run, until),
        device_types={
            name: _task_means(by_type.get(name, [])) for name in grouped(devices, lambda d: d["device_type"])
        },
        boards={device["device"]: _task_means(by_board.get(device["device"], [])) for device in devices},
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


def _task_means(work: Sequence[Row]) -> Metrics:
    return {column: mean_of(work, column) for column in TASK_MEANS}


def _learning(rounds: list[Row], target: float | None) -> Metrics:
    evaluated = [row for row in rounds if row["accuracy"] is not None]
    accuracy = {row["round"]: row["accuracy"] for row in evaluated}
    converged = rounds_to_converge(accuracy, len(rounds))
    metrics: Metrics = {
        "accuracy": evaluated[-1]["accuracy"] if evaluated else None,
        "best_accuracy": max(accuracy.values(), default=None),
        "loss": evaluated[-1]["loss"] if evaluated else None,
        "converge_rounds": converged,
        "converge_time_s": _cost(rounds, converged)["time_s"],
        "round_s": fmean(row["ended_at"] - row["started_at"] for row in rounds) if rounds else None,
        **_cost(rounds, len(rounds)),
    }
    return metrics if target is None else metrics | cost_to_reach(rounds, target)


def cost_to_reach(rounds: list[Row], target: float) -> Metrics:
    """Returns the rounds, time, bytes and energy used until accuracy first reached `target` (None if it never did)."""
    reached = first_to_reach({row["round"]: row["accuracy"] for row in rounds if row["accuracy"] is not None}, target)
    return {"target_rounds": reached} | {f"target_{key}": cost for key, cost in _cost(rounds, reached).items()}


def _cost(rounds: list[Row], last: int | None) -> Metrics:
    """Returns the time, bytes and energy that the run had used by the end of round `last`."""
    if not last:
        return dict.fromkeys(("time_s", "bytes", "energy_j"))
    energy = [row["energy_j"] for row in rounds[:last]]
    return {
        "time_s": rounds[last - 1]["ended_at"],
        "bytes": sum(row["bytes"] for row in rounds[:last]),
        "energy_j": None if None in energy else sum(energy),
    }


def _local_model_metrics(run: Run, until: list[int]) -> Metrics:
    """Returns the mean and variance of the accuracies of the clients' local models, when they were last scored."""
    scores = run.query("SELECT * FROM scores WHERE round = (SELECT max(round) FROM scores WHERE round <= ?)", until)
    metrics: Metrics = {}
    for name, column in (("device_accuracy", "accuracy"), ("own_accuracy", "own_accuracy")):
        values = [row[column] for row in scores if row[column] is not None]
        metrics[name] = fmean(values) if values else None
        metrics[f"{name}_variance"] = pvariance(values) if values else None
    return metrics
