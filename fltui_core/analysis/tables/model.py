"""A table, apart from any format, and how each metric is shown."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from fltui_core.analysis.experiments import Experiment, Spread
from fltui_core.analysis.text import one_line, timing_sentence
from fltui_core.store.reader import Row

CAVEAT_MARK = "†"


@dataclass(frozen=True)
class Column:
    key: str  # its name in CSV
    title: str
    numeric: bool = False
    averaged: bool = False  # over seeds
    decimals: int | None = None  # by default, enough for three or four digits
    scale: float = 1  # from the key's unit to the title's
    absent: str = ""  # what no value means, where it is a finding
    fixed: str = ""  # shown whatever the value
    csv_only: bool = False  # for what other formats put in notes
    shown_as: Callable[[Row], "Column"] | None = None  # where each row holds another metric

    def text_in(self, row: Row) -> str:
        return (self.shown_as(row) if self.shown_as else self).text(row.get(self.key))

    def of_one_run(self) -> "Column":
        return replace(self, averaged=False)

    def text(self, value: object) -> str:
        if value is None or self.fixed:
            return self.fixed or self.absent
        if isinstance(value, Spread):
            decimals = self._decimals(value.mean)
            std = "" if value.std is None else f" ± {value.std * self.scale:,.{decimals}f}"
            share = f" ({value.runs} of {value.of})" if value.runs < value.of else ""
            return f"{self.text(value.mean)}{std}{share}"
        if self.numeric and isinstance(value, int | float):
            return f"{value * self.scale:z,.{self._decimals(value)}f}"
        return one_line(str(value))

    def _decimals(self, value: float) -> int:
        if self.decimals is not None:
            return self.decimals
        size = abs(value) * self.scale
        if not size or not math.isfinite(size):
            return 0
        return min(9, max(0, (3 if size >= 1 else 2) - math.floor(math.log10(size))))


def _metric(key: str, title: str, decimals: int | None = None, scale: float = 1, absent: str = "") -> Column:
    return Column(key, title, numeric=True, averaged=True, decimals=decimals, scale=scale, absent=absent)


METRICS = {
    column.key: column
    for column in (
        _metric("accuracy", "Accuracy", 3),
        _metric("best_accuracy", "Best accuracy", 3),
        _metric("loss", "Loss", 3),
        _metric("converge_rounds", "Rounds to converge", 0, absent="not converged"),
        _metric("converge_time_s", "Time to converge (s)"),
        _metric("train_s", "Training (s)"),
        _metric("mem_pct", "Memory (%)", 1),
        _metric("gpu_pct", "GPU (%)", 1),
        _metric("cpu_pct", "CPU (%)", 1),
        _metric("exchange_s", "Exchange (s)"),
        _metric("wait_s", "Waiting (s)"),
        _metric("transfer_s", "Transfer (s)"),
        _metric("round_s", "Round (s)"),
        _metric("time_s", "Whole run (s)"),
        _metric("bytes", "Traffic (MB)", scale=1e-6),
        _metric("energy_j", "Energy (J)"),
        _metric("target_rounds", "Rounds to target", 0, absent="not reached"),
        _metric("target_time_s", "Time to target (s)"),
        _metric("target_bytes", "Traffic to target (MB)", scale=1e-6),
        _metric("target_energy_j", "Energy to target (J)"),
        _metric("device_accuracy", "Device accuracy", 3),
        _metric("device_accuracy_variance", "Device variance"),
        _metric("own_accuracy", "Own-data accuracy", 3),
        _metric("own_accuracy_variance", "Own-data variance"),
    )
}


@dataclass(frozen=True)
class Table:
    """Every row belongs to an experiment, whose label, timing and caveats each format shows with it."""

    name: str
    title: str
    about: str
    columns: Sequence[Column]
    rows: Sequence[tuple[Experiment, Row]]
    notes: Sequence[str] = field(default_factory=list)
    labelled: bool = True  # False where its own columns say whose each row is

    @property
    def caption(self) -> str:
        return f"{self.about} {timing_sentence(experiment.timing for experiment, _ in self.rows)}"

    @property
    def shown_columns(self) -> list[Column]:
        own = [column for column in self.columns if not column.csv_only]
        return [*[Column("experiment", "Experiment")] * self.labelled, *own, Column("timing", "Times")]

    def cells(self) -> list[list[str]]:
        first, *others = self.shown_columns
        rows = [(each, row | {"experiment": each.label, "timing": each.timing}) for each, row in self.rows]
        return [[marked(first.text_in(row), each), *(c.text_in(row) for c in others)] for each, row in rows]

    def footnotes(self) -> list[str]:
        experiments = dict.fromkeys(experiment for experiment, _ in self.rows)
        caveats = [caveat_note(each) for each in experiments if each.caveats]
        return [one_line(note) for note in (*self.notes, *caveats)]


def caveat_note(experiment: Experiment) -> str:
    return one_line(f"{CAVEAT_MARK} {experiment.label}: {' '.join(experiment.caveats)}")


def marked(label: str, experiment: Experiment) -> str:
    return one_line(f"{label} {CAVEAT_MARK}" if experiment.caveats else label)
