"""Gives programs a comparison that a notebook shows as the table of `fltui compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path

from fltui_core.common.html_text import html_paragraphs, html_table
from fltui_core.reports.tables import ablation, side_by_side
from fltui_core.results import comparison
from fltui_core.results.ablation import Ablation
from fltui_core.store.reader import Run


class ShownAblation(Ablation):
    def __repr__(self) -> str:
        return f"Ablation({list(self.keys)})"

    def _repr_html_(self) -> str:
        table = ablation.table(self)
        headings = [column.title for column in table.shown_columns]
        return html_table(headings, table.cells(), [table.caption, *table.footnotes()])


class ShownComparison(comparison.Comparison):
    def by(self, *keys: str) -> ShownAblation:
        found = super().by(*keys)
        return ShownAblation(*(getattr(found, field.name) for field in fields(found)))

    def __repr__(self) -> str:
        return f"Comparison({[experiment.label for experiment in self.experiments]})"

    def _repr_html_(self) -> str:
        headings, *rows = side_by_side.lines(self)
        notes = dict.fromkeys([side_by_side.in_common(self), *side_by_side.notes(self)])
        return html_paragraphs(self.verdicts) + html_table(headings, rows, notes)


def compare(
    references: Sequence[Run | str | Path],
    target: float | None = None,
    metric: str | None = None,
    names: Mapping[str, str] | None = None,
) -> ShownComparison:
    """Reads runs and groups them into experiments.

    `references` are runs, or name runs or sweeps as on the command line. `metric` is NAME or SPLIT:NAME, and takes the
    place of each run's headline. `target` is a value of that metric. `names` gives methods other names to be shown by.
    """
    texts = [str(each.path if isinstance(each, Run) else each) for each in references]
    found = comparison.compare(texts, target, metric, names)
    return ShownComparison(*(getattr(found, field.name) for field in fields(found)))
