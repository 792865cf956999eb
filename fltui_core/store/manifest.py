"""A sweep's manifest: its list of scenarios, and the run that each has become. It is stored as `sweep.json`."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from fltui_core.store.migrations.manifests import upgraded_entry, upgraded_manifest
from fltui_core.store.race import Race
from fltui_core.store.tuning import TuningResult

SWEEP_FORMAT = 1
_ENTRY_TYPES = {"values": dict, "run_id": str | None, "error": str | None}


@dataclass
class SweepEntry:
    """One run that a sweep asks for. A bundle's entries have only `values`, `run_id`, `trial` and `behind_after`."""

    values: dict[str, Any]  # those that the sweep gives it, by dotted key
    run_id: str | None = None  # once it has started
    error: str | None = None  # why it could not start
    bad_input: bool = False  # That error was the user's input, and no accident.
    job: str | None = None  # the id of its job, while that is on a cluster
    scenario: dict[str, Any] = field(default_factory=dict)
    candidate: str | None = None  # in a race, the name of the method whose run or trial it is

    # What decides whether an earlier sweep's run can serve for it.
    setup: str | None = None  # a hash of its settings and devices
    inputs: dict[str, str] = field(default_factory=dict)  # hashes of what it learns from, by part
    fingerprint: str = ""  # a hash of both
    run_format: int | None = None  # the format in which its run is stored, if that was recorded

    # Only `studies/tuning.py` and `studies/halving.py` give these their meaning.
    trial: dict[str, Any] | None = None  # the values that it tries, if it is a trial
    chosen: dict[str, Any] = field(default_factory=dict)  # the scenario that the seeds run if this trial wins
    cuts: list[int] = field(default_factory=list)  # the rounds after which this trial stops if it is behind
    behind_after: int | None = None  # the cut at which it did
    until: int | None = None  # the round that it is to reach now, which the manifest does not store
    trials: list[int] = field(default_factory=list)  # the places of the trials that it waits for
    tuning: TuningResult | None = None  # their result, which its run stores and the manifest does not

    @property
    def is_trial(self) -> bool:
        return self.trial is not None

    @property
    def is_refused(self) -> bool:
        """Whether bad input kept its run from starting or resuming."""
        return bool(self.error) and self.bad_input

    def to_document(self) -> dict[str, Any]:
        keys = ["run_id", "values", "error"]
        if self.scenario:
            keys += ["scenario", "inputs", "fingerprint", "job"]
        if self.error:
            keys.append("bad_input")
        optional = ("setup", "run_format", "trial", "chosen", "cuts", "behind_after", "trials", "candidate")
        keys += [key for key in optional if getattr(self, key)]
        return {key: getattr(self, key) for key in keys}

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Self:
        for key, kind in _ENTRY_TYPES.items():
            if not isinstance(stored[key], kind):
                raise TypeError(f"a run's {key} is malformed")
        run_id = stored["run_id"]
        if run_id and ("/" in run_id or run_id.startswith(".")):
            raise TypeError(f"{run_id!r:.80} is not a run's id")
        return cls(**{key: value for key, value in upgraded_entry(stored).items() if key in _ENTRY_FIELDS})


_ENTRY_FIELDS = frozenset(each.name for each in fields(SweepEntry)) - {"tuning", "until"}


@dataclass(frozen=True)
class Cluster:
    executor: str  # "slurm", or "local" for submitit's stand-in on this machine
    options: dict[str, str | bool] = field(default_factory=dict)  # for sbatch


@dataclass
class Manifest:
    """A bundle's manifest has no more than its name, its entries and its race."""

    name: str
    entries: list[SweepEntry]
    started_at: float | None = None  # when its process last started, in seconds since 1970
    position: int = 0  # Entries before this one have had their turn.
    inventory: str | None = None  # the path of its file
    cluster: Cluster | None = None
    race: Race | None = None
    reserve: list[SweepEntry] = field(
        default_factory=list
    )  # a race's runs that it has not needed, or that were refused

    def to_document(self) -> dict[str, Any]:
        document: dict[str, Any] = {"format": SWEEP_FORMAT, "name": self.name}
        if any(entry.scenario for entry in self.entries):  # Otherwise it cannot be run.
            document["started_at"] = self.started_at
            document["position"] = self.position
            document["inventory"] = self.inventory
            document["cluster"] = asdict(self.cluster) if self.cluster else None
        document["entries"] = [entry.to_document() for entry in self.entries]
        if self.race:
            document["race"] = self.race.to_document()
            document["reserve"] = [entry.to_document() for entry in self.reserve]
        return document

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Self:
        """Raises KeyError or TypeError unless the document has what every reader of it needs."""
        if not isinstance(stored["name"], str) or not isinstance(stored["entries"], list):
            raise TypeError("its name or its list of runs is malformed")
        stored = upgraded_manifest(stored)
        return cls(
            name=stored["name"],
            entries=[SweepEntry.parse(entry) for entry in stored["entries"]],
            started_at=stored["started_at"],
            position=stored["position"],
            inventory=stored["inventory"],
            cluster=Cluster(**stored["cluster"]) if stored["cluster"] else None,
            race=Race.from_document(stored["race"]) if "race" in stored else None,
            reserve=[SweepEntry.parse(entry) for entry in stored.get("reserve", [])],
        )


def check_runnable(stored: dict[str, Any]) -> None:
    """Raises KeyError or TypeError unless a stored manifest has what starting and reusing its runs needs."""
    if not isinstance(stored["inventory"], str | None):
        raise TypeError("its inventory is malformed")
    for entry in stored["entries"]:
        names = [entry["fingerprint"], entry["scenario"]["name"], entry["scenario"]["engine"]]
        if not all(isinstance(name, str) for name in names):
            raise TypeError("a run's scenario is malformed")
