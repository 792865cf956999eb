"""What a run says about itself, apart from its tables. Its database holds this in the table `meta`."""

from collections.abc import Sequence
from dataclasses import MISSING, dataclass, fields
from typing import Any, Self

from fltui_core.store.migrations.records import upgraded_record
from fltui_core.store.scoring import Scoring
from fltui_core.store.tuning import TuningResult, rounds_judged_at


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """A run's record, in the current format, whichever format it was stored in."""

    # What was asked for.
    scenario: dict[str, Any]  # resolved, as `Scenario.to_document` gives it
    rounds: int  # in all; an early stop or `resume --rounds` makes it differ from the scenario's
    inventory: str | None  # the path of its file
    fingerprint: dict[str, str]  # hashes of what it learns from, by part
    code: str | None  # a hash of the user's files

    # What was planned.
    timing: str  # measured, emulated or modelled
    scoring: Scoring
    class_names: list[str]
    takes_turns: bool  # Some device has several clients.
    asynchronous: bool
    waits_for_scoring: bool  # Its clients are idle while the server scores, so costs can leave the scoring out.
    keeps_model: bool  # It has a global model to export.
    one_model: bool  # All clients train the same model.
    sizes: list[tuple[float | str | None, int]]  # each size of model, and how many clients have it
    pool: list[dict[str, Any]]  # under constraints, the sizes on offer and their costs
    budgets: dict[str, float]  # in seconds or joules, of the limits that are percentages
    pooled_clients: int | None  # how many clients' data the only client holds, if it trains on all of it
    privacy: dict[str, float]  # the planned `epsilon` and `delta`, if it is private
    frozen_bytes: int
    server_data: dict[str, int | None] | None  # the training samples that the server uses, by purpose, if known
    samples: dict[str, int]  # of `train`, `validation` and `test`; empty for a Flower app and for older runs
    calibration_samples: int | None  # None if no layer needs calibration
    forecast_round_s: float | None

    # Its place in a sweep.
    sweep_id: str | None
    sweep_values: dict[str, Any]
    smallest_model_kind: str | None  # width, depth or topology, if the sweep added it as the smallest model
    is_trial: bool
    cuts: Sequence[int] = ()  # the rounds after which a trial stops if it is behind
    tuning: TuningResult | None  # the trials that chose its settings
    training: str | None  # a hash that is equal for runs that train alike; None if no other may share its training
    training_from: str | None  # the id of the run whose training it shares

    # Where it ran, and what has happened since.
    created_at: str
    versions: dict[str, str]
    server: dict[str, Any]  # the machine's hardware
    status: str  # as last written; `Run.summary` can also tell that it was interrupted
    resumes: int
    warnings: list[str]
    pid: int | None = None
    error: str | None = None
    kernels: str | None = None
    startup_s: float | None = None
    inputs: dict[str, Any] | None = None  # how to prepare the model's inputs
    test_split: str = ""  # how the test set was drawn from the user's own data, if it was
    unplanned_work: bool = False  # Some client's work was not the planned one.
    nobody_left: str | None = None  # why no round could close any more, if that ended the run
    out_of_patience: bool = False  # evaluate.patience ended the run.
    read_devices: bool = False  # Its algorithm or selection looked at the history, a cost or a battery.

    @property
    def name(self) -> str:
        return str(self.scenario["name"])

    @property
    def engine(self) -> str:
        return str(self.scenario["engine"])

    @property
    def seed(self) -> int:
        return int(self.scenario["seed"])

    @property
    def algorithm(self) -> str:
        return str(self.scenario["algorithm"]["name"])

    @property
    def has_batteries(self) -> bool:
        """Whether its devices have batteries. No conditions apply to training on the pooled data."""
        return "battery" in self.scenario.get("conditions", {}) and not self.pooled_clients

    @property
    def public_samples(self) -> int:
        """How many training samples the server holds as public data."""
        return (self.server_data or {}).get("public") or 0

    @property
    def tuned_keys(self) -> list[str]:
        """The dotted keys whose values were chosen by tuning."""
        return list(self.tuning.grid) if self.tuning else []

    @property
    def may_go_on(self) -> bool:
        """Whether it is a trial whose `rounds` end at a cut, and so one that halving may extend."""
        has_ended = self.out_of_patience or self.nobody_left or self.rounds >= self.scenario["rounds"]
        return bool(self.cuts) and not has_ended

    @property
    def rounds_scored_for_cuts(self) -> set[int]:
        """The rounds that a trial scores only for halving. They move neither its virtual clock nor its patience."""
        judged = {round_ for cut in self.cuts for round_ in rounds_judged_at(cut)}
        return {round_ for round_ in judged if round_ % self.scenario["evaluate"]["every"]}

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Self:
        """Builds the record from the rows of `meta`. Raises KeyError or TypeError if they are damaged."""
        values = {key: value for key, value in upgraded_record(stored).items() if key in _FIELDS}
        values["scoring"] = Scoring.from_document(values["scoring"])
        values["sizes"] = [(size, count) for size, count in values["sizes"]]
        values["sweep_values"] = values["sweep_values"] or {}
        if values["tuning"]:
            values["tuning"] = TuningResult.from_document(values["tuning"])
        for key in _REQUIRED:
            if key not in values:
                raise KeyError(key)
        return cls(**values)


_FIELDS = frozenset(field.name for field in fields(RunRecord))
_REQUIRED = [field.name for field in fields(RunRecord) if field.default is MISSING]
