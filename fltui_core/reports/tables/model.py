"""Defines tables independently of their output format, and how each cost is displayed."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from fltui_core.results.digits import supported_decimals, with_decimals
from fltui_core.results.experiments import Experiment, shared_caveats
from fltui_core.results.spread import Spread
from fltui_core.results.text import one_line, timing_sentence
from fltui_core.store.reader import Row

CAVEAT_MARK = "†"
DEVIATION_NOTE = "± is the sample standard deviation over seeds, and is left out where it rounds to zero."
_SHARE_NOTE = "(2 of 3) means that only two of three runs have the figure."


@dataclass(frozen=True)
class Column:
    """One column of a table, and how its values are formatted."""

    key: str  # its name in CSV
    title: str
    numeric: bool = False
    averaged: bool = False  # over seeds
    decimals: int | None = None  # by default, enough for three or four digits
    scale: float = 1  # from the key's unit to the title's
    absent: str = ""  # shown for a missing value that is itself a result, such as "not converged"
    fixed: str = ""  # shown whatever the value
    csv_only: bool = False  # for what other formats put in notes
    text_key: str = ""  # where a row has this value for people, if the CSV keeps it as a scenario writes it
    uncertainty_key: str = ""  # where a row has the uncertainty of this value, which limits its digits
    shown_as: Callable[[Row], "Column"] | None = None  # picks the format when the metric varies by row
    remark: Callable[[Experiment], str] | None = None  # says whose score a value is

    def text_in(self, row: Row, experiment: Experiment) -> str:
        column = self.shown_as(row) if self.shown_as else self
        value = row.get(self.text_key or self.key)
        if self.uncertainty_key and value is not None:
            return column.rounded(value, row[self.uncertainty_key])
        if value is None and column.absent and not experiment.can_be_timed:
            return ""  # Without scores to judge, "not converged" would be a claim and not a result.
        remark = column.remark(experiment) if column.remark and value is not None else ""
        return f"{column.text(value)} ({remark})" if remark else column.text(value)

    def of_one_run(self) -> "Column":
        return replace(self, averaged=False)

    def text(self, value: object) -> str:
        if value is None or self.fixed:
            return self.fixed or self.absent
        if isinstance(value, Spread):
            share = f" ({value.runs} of {value.of})" if value.runs < value.of else ""
            return f"{self.rounded(value.mean, value.std)}{self._deviation(value)}{share}"
        if self.numeric and isinstance(value, int | float):
            return self.rounded(value, None)
        return one_line(str(value))

    def rounded(self, value: float, uncertainty: float | None) -> str:
        """Writes a number with no more digits than its uncertainty supports."""
        decimals = self._decimals(value, uncertainty)
        return f"{value * self.scale:z.2e}" if decimals is None else with_decimals(value * self.scale, decimals)

    def _deviation(self, value: Spread) -> str:
        decimals = self._decimals(value.mean, value.std)
        std = (value.std or 0) * self.scale
        if decimals is None:
            return f" ± {std:.2e}" if std else ""
        return f" ± {with_decimals(std, decimals)}" if round(std, decimals) else ""

    def _decimals(self, value: float, uncertainty: float | None) -> int | None:
        """Returns None for a number that needs an exponent."""
        size = abs(value) * self.scale
        if self.decimals is not None:
            most = self.decimals
        elif not size or not math.isfinite(size):
            most = 0
        elif 1e-7 <= size < 1e12:
            most = max(0, (3 if size >= 1 else 2) - math.floor(math.log10(size)))
        else:
            return None
        if not uncertainty or not math.isfinite(uncertainty):
            return most
        return min(most, supported_decimals(uncertainty * self.scale))


def _cost(key: str, title: str, decimals: int | None = None, scale: float = 1, absent: str = "") -> Column:
    return Column(key, title, numeric=True, averaged=True, decimals=decimals, scale=scale, absent=absent)


def _until(key: str, title: str, decimals: int | None = None) -> Column:
    """Returns a column that is blank for a run without a target or batteries, and says so if one never got there."""
    plain = _cost(key, title, decimals)
    unreached = replace(plain, absent="not reached")
    return replace(unreached, shown_as=lambda row: unreached if key in row else plain)


COSTS = {
    column.key: column
    for column in (
        _cost("converge_rounds", "Rounds to converge", 0, absent="not converged"),
        _cost("converge_net_s", "Time to converge (s)"),
        Column("converge_time_s", "", averaged=True, csv_only=True),
        _cost("train_s", "Training (s)"),
        _cost("mem_pct", "Memory (%)", 1),
        _cost("gpu_pct", "GPU (%)", 1),
        _cost("cpu_pct", "CPU (%)", 1),
        _cost("exchange_s", "Exchange (s)"),
        _cost("wait_s", "Waiting (s)"),
        _cost("transfer_s", "Transfer (s)"),
        _cost("round_s", "Round (s)"),
        _cost("time_s", "Whole run (s)"),
        _cost("bytes", "Traffic (MB)", scale=1e-6),
        _cost("frozen_bytes", "Frozen weights per device (MB)", scale=1e-6),
        _cost("energy_j", "Energy (J)"),
        _until("first_flat_s", "First battery flat (s)"),
        _cost("first_flat_score", "Score at first flat"),
        _until("median_flat_s", "Median battery flat (s)"),
        _cost("median_flat_score", "Score at median flat"),
        _cost("epsilon", "Privacy ε"),
        _cost("delta", "Privacy δ"),
        _until("target_rounds", "Rounds to target", 0),
        _cost("target_net_s", "Time to target (s)"),
        Column("target_time_s", "", averaged=True, csv_only=True),
        _cost("target_bytes", "Traffic to target (MB)", scale=1e-6),
        _cost("target_energy_j", "Energy to target (J)"),
    )
}


@dataclass(frozen=True)
class Table:
    """A table in which every row belongs to an experiment. Each format shows its label, timing and caveats."""

    name: str
    title: str
    about: str
    columns: Sequence[Column]
    rows: Sequence[tuple[Experiment, Row]]
    notes: Sequence[str] = field(default_factory=list)
    labelled: bool = True  # False leaves out the Experiment column, when other columns identify each row
    marked_column: int = 0  # the one that names the row's experiment, and so carries the mark of its caveats

    @property
    def caption(self) -> str:
        energies = [column.key for column in self.columns if column.key.endswith("energy_j")]
        is_modelled = any(row.get(key) for key in energies for each, row in self.rows if each.timing == "modelled")
        energy = " Where times are modelled, so is energy, from each device type's power." if is_modelled else ""
        return f"{self.about} {timing_sentence(experiment.timing for experiment, _ in self.rows)}{energy}"

    @property
    def shown_columns(self) -> list[Column]:
        visible = [column for column in self.columns if not column.csv_only]
        if self.labelled:
            visible.insert(0, Column("experiment", "Experiment"))
        return [*visible, Column("timing", "Times")]

    def cells(self) -> list[list[str]]:
        columns = self.shown_columns
        found = []
        for experiment, row in self.rows:
            named = row | {"experiment": experiment.title, "timing": experiment.timing}
            cells = [column.text_in(named, experiment) for column in columns]
            cells[self.marked_column] = marked(cells[self.marked_column], experiment)
            found.append(cells)
        return found

    def footnotes(self) -> list[str]:
        experiments = dict.fromkeys(experiment for experiment, _ in self.rows)
        caveats = [f"{CAVEAT_MARK} {whose}: {text}" for whose, text in shared_caveats(list(experiments))]
        return [one_line(note) for note in (*self.notes, *caveats)]


def numbered(name: str, number: int) -> str:
    """Returns the name of a report's table or figure that is the `number`th of its kind."""
    return name if number == 1 else f"{name}-{number}"


def as_printed(figure: float) -> str:
    """Writes a published figure as its paper does."""
    return f"{figure:.3f}".removesuffix(".000")


def spread_notes(experiments: Iterable[Experiment]) -> list[str]:
    return [f"{DEVIATION_NOTE} {_SHARE_NOTE}"] if any(len(experiment.runs) > 1 for experiment in experiments) else []


def has_frozen_weights(experiments: Iterable[Experiment]) -> bool:
    return any(experiment.first.overall.get("frozen_bytes") for experiment in experiments)


def explain_frozen(experiments: Iterable[Experiment]) -> list[str]:
    """Returns a sentence on the weights that a device gets only once, if any experiment has such."""
    sizes = sorted({size for experiment in experiments if (size := experiment.first.overall.get("frozen_bytes"))})
    if not sizes:
        return []
    amount = f"{sizes[0]:,.0f}" if len(sizes) == 1 else f"up to {sizes[-1]:,.0f}"
    return [f"Beyond its traffic in the rounds, each device gets {amount} bytes of frozen weights once."]


def explain_batteries(experiments: Iterable[Experiment]) -> list[str]:
    """Returns a sentence on how the charge is known, if any experiment has batteries."""
    bases = {experiment.battery_basis for experiment in experiments} - {None}
    if not bases:
        return []
    if bases == {"modelled"}:
        return ["Batteries are modelled, from each device type's power."]
    if bases == {"measured"}:
        return ["Batteries drain by measured joules."]
    return ["Batteries drain by measured joules where a board has a meter, and are otherwise modelled."]


def marked(label: str, experiment: Experiment) -> str:
    """Returns `label`, followed by the caveat mark if the experiment has caveats."""
    return one_line(f"{label} {CAVEAT_MARK}" if experiment.caveats else label)
