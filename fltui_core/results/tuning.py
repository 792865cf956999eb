"""Turns the tuning that a run records into what comparisons, tables and bundles need."""

from collections.abc import Sequence
from dataclasses import dataclass

from fltui_core.common.words import counted
from fltui_core.results.labels import setting_text
from fltui_core.results.text import listed
from fltui_core.store.reader import Row
from fltui_core.store.tuning import TrialResult, TuningResult


@dataclass(frozen=True)
class TuningView:
    """How an experiment's settings were chosen. One that was not tuned has an empty grid and no trials."""

    result: TuningResult | None

    @property
    def grid(self) -> Row:
        """The values that were tried, by dotted key."""
        return self.result.grid if self.result else {}

    @property
    def trials(self) -> list[TrialResult]:
        return self.result.trials if self.result else []

    @property
    def shared_grid(self) -> Row:
        """The grid without the settings that only its algorithm or its selection has."""
        return {key: values for key, values in self.grid.items() if not key.startswith(("algorithm.", "selection."))}

    @property
    def shared_search(self) -> str:
        """Words that are equal for methods that were tuned alike."""
        if not self.result or not self.shared_grid:
            return "no search"
        grids = [f"{key} in {values}" for key, values in self.shared_grid.items()]
        search = f"{listed(grids)} over {self.result.rounds} rounds"
        return f"{search} with halving" if self.result.halving else search

    @property
    def description(self) -> str:
        """Words that complete "Each method had ...". They are empty if it was not tuned."""
        if not self.result:
            return ""
        grids = []
        for key, values in self.grid.items():
            name = key.rpartition(".")[2].replace("_", " ").replace("lr", "learning rate")
            grids.append(f"its {name} chosen from {listed(list(map(str, values)))}")
        rounds = counted(self.result.rounds, "rounds")
        if any(trial.behind_after for trial in self.result.trials):
            return f"{listed(grids)}, by successive halving of trials of up to {rounds} on validation data"
        return f"{listed(grids)}, by trials of {rounds} on validation data"

    def chosen_text(self, settings: Row) -> str | None:
        """Returns the values that it chose among these settings, as in "lr=0.1", or None if it chose none."""
        return ", ".join(f"{key.rpartition('.')[2]}={setting_text(settings.get(key))}" for key in self.grid) or None

    def trial_rows(self) -> list[Row]:
        result = self.result
        if not result:
            return []
        common = {"metric": result.metric, "seed": result.seed, "validation": result.validation}
        rows = []
        for trial in result.trials:
            values = {key: setting_text(value) for key, value in trial.values.items()}
            own = {"score": trial.score, "run_id": trial.run_id, "result": _outcome(trial, result)}
            rows.append(values | common | own | {"rounds": trial.behind_after or result.rounds})
        return rows

    def to_json(self) -> Row | None:
        return self.result.to_document() if self.result else None


def tune_table(results: Sequence[TuningResult]) -> Row:
    """Returns the [tune] table of a scenario that tunes its methods as these were."""
    table: Row = {key: values for result in results for key, values in result.grid.items()}
    table["rounds"] = max(result.rounds for result in results)
    if len({result.seed for result in results}) == 1:
        table["seed"] = results[0].seed
    table["halving"] = any(result.halving for result in results)
    return table


def _outcome(trial: TrialResult, result: TuningResult) -> str | None:
    if trial.values == result.winner:
        return "chosen, at the grid's edge" if result.warnings else "chosen"
    if trial.behind_after:
        return f"behind after round {trial.behind_after}"
    if trial.score is not None:
        return None
    return f"refused: {trial.error:.200}" if trial.error else "diverged"
