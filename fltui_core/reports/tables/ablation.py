"""Builds the table of the score over one or two settings."""

from dataclasses import dataclass

from fltui_core.common.intervals import CONFIDENCE, LEAST_SEEDS
from fltui_core.common.words import counted
from fltui_core.reports.tables import score_columns
from fltui_core.reports.tables.model import Column, Table, marked
from fltui_core.results.ablation import Ablation, Cell
from fltui_core.results.labels import setting_text
from fltui_core.results.metrics import grouped
from fltui_core.results.names import setting_heading, setting_name
from fltui_core.results.scoring import explain_marks
from fltui_core.results.text import listed, one_line
from fltui_core.store.reader import Row

NAME = "ablation"


@dataclass(frozen=True, kw_only=True)
class _Grid(Table):
    """A table whose CSV has a row for each experiment, and whose other formats lay those out as a grid."""

    headings: list[Column]
    texts: list[list[str]]

    @property
    def shown_columns(self) -> list[Column]:
        return self.headings

    def cells(self) -> list[list[str]]:
        return self.texts


def title_of(ablation: Ablation) -> str:
    return f"{ablation.series.heading} by {listed(list(map(setting_name, ablation.keys)))}"


def cell_row(cell: Cell) -> Row:
    """Returns a cell's settings and figures, as its CSV has them."""
    found = cell.to_json()
    settings = {key: setting_text(value) for key, value in (cell.values | cell.others).items()}
    return settings | {key: found[key] for key in ("metric", "split", "mean", "std", "runs", "low", "high", "failure")}


def table(ablation: Ablation) -> Table:
    """The first key's values are the rows, and the second's are the columns. Other settings get rows of their own."""
    cells = ablation.cells
    has_groups = any(cell.group for cell in cells)
    headings = [Column("others", "Other settings")] if has_groups else []
    headings.append(Column(ablation.keys[0], setting_heading(ablation.keys[0])))
    across = [(level,) for level in ablation.levels[1]] if len(ablation.keys) > 1 else [()]
    headings += [Column("score", _heading(ablation, level), numeric=True) for level in across]
    counts = {cell.score.runs for cell in cells if cell.score}
    is_mixed = len({cell.experiment.timing for cell in cells}) > 1
    texts = []
    for (group, first), alike in grouped(cells, lambda cell: (cell.group, cell.titles[0])).items():
        found = {cell.titles[1:]: _text(cell, len(counts) > 1, is_mixed) for cell in alike}
        names = [group, first] if has_groups else [first]
        texts.append([*map(one_line, names), *(found.get(level, "not run") for level in across)])
    seeds = counted(min(counts), "seeds") if len(counts) == 1 else "seeds"
    about = f"The mean over {seeds} of the final {ablation.series.label}, and its {CONFIDENCE:.0%} confidence interval."
    if any(count < LEAST_SEEDS for count in counts):
        about += " An interval needs three seeds."
    notes = [*ablation.notes, *explain_marks(cell.experiment.view.mark(cell.series.split) for cell in cells)]
    rows = [(cell.experiment, cell_row(cell)) for cell in cells]
    columns = [Column(key, key) for key in rows[0][1]]
    return _Grid(NAME, title_of(ablation), about, columns, rows, notes, headings=headings, texts=texts)


def _heading(ablation: Ablation, level: tuple[str, ...]) -> str:
    return one_line(ablation.phrase(1, level[0])) if level else ablation.series.heading


def _text(cell: Cell, with_seeds: bool, with_timing: bool) -> str:
    if cell.score is None:
        return cell.failure
    column = score_columns.last(cell.series)
    if cell.low is None or cell.high is None:
        text = column.rounded(cell.score.mean, cell.score.std)
    else:
        half_width = (cell.high - cell.low) / 2
        mean, low, high = (column.rounded(value, half_width) for value in (cell.score.mean, cell.low, cell.high))
        text = f"{mean} [{low}, {high}]"
    remarks = [cell.experiment.view.mark(cell.series.split)]
    if with_seeds:
        remarks.append(counted(cell.score.runs, "seeds"))
    if with_timing:
        remarks.append(cell.experiment.timing)
    if any(remarks):
        text += f" ({', '.join(filter(None, remarks))})"
    return marked(text, cell.experiment)
