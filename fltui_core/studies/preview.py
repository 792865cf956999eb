"""Defines a preview, which is all that `fltui plan` shows of a study. It is JSON, and needs no torch to read."""

from typing import Any, TypedDict


class ScoringPreview(TypedDict):
    label: str
    higher_is_better: bool | None
    qualifier: str | None
    target: str | None  # evaluate.target, written as a score is
    validation: float | None  # the share that each client holds out


class TypePreview(TypedDict):
    """The devices of one type whose profiles have one basis."""

    type: str
    basis: str
    devices: int
    spans: dict[str, list[float]]  # the least and the most of each number that is known, by its name in `Profile`
    source: str
    power_source: str | None
    origins: dict[str, str | None]


class ConditionsPreview(TypedDict):
    trace_rates: list[float]  # the mean of each trace
    allows_absences: bool
    has_batteries: bool
    knows_power: bool


class RunPreview(TypedDict):
    row: dict[str, Any]  # what `plan --json` prints, with the data, the clients, the forecast and the warnings
    algorithm: str
    dataset: str
    partition: str
    selection: str
    reading: str  # It is equal for runs that read the same data in the same way.
    scoring: ScoringPreview
    merged_per_round: int
    size_counts: list[tuple[Any, int]]  # how many clients hold each size, with the largest first
    limits: list[str]
    allowed: dict[str, dict[str, float]]  # by device, its budget under each limit
    equalised: list[str]  # the resources that are the median device's, since they are not under test
    types: list[TypePreview]
    conditions: ConditionsPreview | None
    features_s: float  # the longest that a client takes to compute a fixed backbone's features
    frozen_s: float  # the longest that a device takes to get the frozen weights
    pooled_clients: int | None
    app_config: dict[str, Any] | None  # Only a Flower app has this, and its forecast means nothing.


class Refusal(TypedDict):
    values: dict[str, Any]
    error: str


class TuningPreview(TypedDict):
    trials: int
    keys: list[str]
    rounds: list[int]  # the lengths of the trials that go to their end
    validation: list[float]
    grid_rounds: int  # of all the trials together, if none stopped early
    trained_rounds: int
    flops: float


class StudyPreview(TypedDict):
    is_sweep: bool  # It has several runs, which may have been refused.
    swept_keys: list[str]
    runs: list[RunPreview]
    refusals: list[Refusal]
    total_s: float
    trainings: int  # Runs that differ only in their hardware share one.
    flops: float  # of those trainings
    tuning: TuningPreview | None
