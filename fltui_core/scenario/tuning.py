"""The [tune] table: which trials to run before a method's seeds. docs/guides/comparing.md describes it."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from fltui_core.common.documents import Document
from fltui_core.common.errors import InputError
from fltui_core.scenario.algorithms import Registry
from fltui_core.scenario.references import is_code
from fltui_core.scenario.rungs import cuts_for
from fltui_core.scenario.schema import Scenario

VALIDATION = 0.1  # the share that trials hold out, if the scenario holds out none
MAX_TRIALS = 1000  # for one method
OPTIONS = ("rounds", "seed", "halving")  # the keys of [tune] that are not part of its grid
_TUNABLE = ("train.", "algorithm.", "selection.", "model.", "data.augment")
_SWEPT_ONLY = ("algorithm.name", "model.name", "model.weights", "train.threads", "train.device", "train.kernels")


class Trial(NamedTuple):
    values: Document  # what it tries, by dotted key
    scenario: Scenario  # what it runs
    chosen: Scenario  # what the method's seeds run if it wins
    cuts: list[int]  # the rounds after which it stops if it is behind


@dataclass(frozen=True)
class Tuning:
    grid: Mapping[str, list[Any]] = field(default_factory=dict)  # the values to try, by dotted key
    rounds: int | None = None  # of a trial
    seed: int | None = None  # of the trials; by default, the first that the method runs with
    halving: bool = True

    @classmethod
    def parse(cls, table: Document, source: str) -> "Tuning":
        """Checks the form of a [tune] table, given by dotted key. Its values are checked when they are tried."""
        grid = {key: values for key, values in table.items() if key not in OPTIONS}
        halving = table.get("halving", True)
        if not isinstance(halving, bool):
            raise InputError(f"{source}: tune.halving: should be true or false, not {halving!r:.80}")
        for key, least in (("rounds", 1), ("seed", 0)):
            given = table.get(key, least)
            if type(given) is not int or given < least:
                raise InputError(f"{source}: tune.{key}: should be one whole number from {least}, not {given!r:.80}")
        for key, values in grid.items():
            if not key.startswith(_TUNABLE) or key in _SWEPT_ONLY:
                raise InputError(
                    f"{source}: tune.{key}: this key cannot be tuned.",
                    'Tune a setting of [train], [algorithm], [selection] or [model], such as "train.lr". '
                    "Put others in [sweep].",
                )
            if not isinstance(values, list) or not values:
                raise InputError(f"{source}: tune.{key}: should be a list of one or more values, not {values!r:.80}")
            grid[key] = distinct(values) if len(values) <= MAX_TRIALS else values
        if math.prod(map(len, grid.values())) > MAX_TRIALS:
            raise InputError(f"{source}: tune: the grid has more than the limit of {MAX_TRIALS:,} trials for a method")
        return cls(grid, table.get("rounds"), table.get("seed"), halving)

    def for_method(self, scenario: Scenario, fixed: Document, others: Sequence[str], registry: Registry) -> "Tuning":
        """Returns the search without the keys that are `fixed`, and without the settings of other methods.

        `others` names the algorithms of the same sweep.
        """
        name = scenario.algorithm.name
        algorithm = scenario.algorithm

        def applies(key: str) -> bool:
            if key.startswith("selection."):
                return has_selection_settings(scenario)
            setting = key.removeprefix("algorithm.")
            if setting == key or setting in algorithm.model_fields_set:
                return True
            owners = [owner for owner, entry in registry.items() if setting in entry.settings.model_fields]
            return not set(owners) & set(others) if is_code(name) else name in owners or not owners

        grid = {key: values for key, values in self.grid.items() if key not in fixed and applies(key)}
        return replace(self, grid=grid)

    def candidates(self) -> list[Document]:
        combinations = itertools.product(*self.grid.values()) if self.grid else ()
        return [dict(zip(self.grid, values, strict=True)) for values in combinations]

    def cuts(self, trial: Scenario) -> list[int]:
        return cuts_for(trial.rounds) if self.halving else []

    def trial_settings(self, scenario: Scenario) -> Document:
        """Returns how a trial differs from the run that it is for, apart from the values that it tries."""
        whole = scenario.schedule_rounds
        rounds = min(self.rounds or whole, whole)
        changes: Document = {"rounds": rounds, "seed": scenario.seed if self.seed is None else self.seed}
        changes["planned_rounds"] = None
        changes["data.validation"] = scenario.data.validation or VALIDATION
        if milestones := scenario.train.milestones:
            changes["train.milestones"] = [math.ceil(last * rounds / whole) for last in milestones]
        # Only the last score and those at the cuts decide, unless patience can stop the trial.
        return changes if scenario.evaluate.patience else changes | {"evaluate.every": rounds}


def has_selection_settings(scenario: Scenario) -> bool:
    """Returns whether its selection can take a [selection] table. Only one of those that are built in does."""
    return is_code(scenario.clients.selection) or scenario.clients.selection == "power-of-choice"


def distinct(values: list[Any]) -> list[Any]:
    """Returns the values without repeats. They may be lists, which a set cannot hold."""
    return [value for place, value in enumerate(values) if values.index(value) == place]
