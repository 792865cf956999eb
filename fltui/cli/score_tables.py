"""A run's scores as tables: every metric on every split, each class or target, and the confusion matrix."""

from fltui.cli.output import print_table, print_text
from fltui_core.reports.tables.one_run import TextTable, by_class, by_metric, confusion_matrix
from fltui_core.store.reader import Run

MAX_CLASS_ROWS = 30
MAX_MATRIX_SIDE = 12
MAX_SERIES_ROWS = 20


def print_scores(run: Run, series: tuple[str, str] | None) -> None:
    """`series` is the split and name of a metric to list round by round."""
    if series:
        _print_series(run, *series)
    _print("The last scores", by_metric(run))
    if run.scoring().personal:  # What follows would describe the global model, which no client uses.
        return
    if len((classes := by_class(run)).rows) <= MAX_CLASS_ROWS:
        _print(f"By {classes.headings[0]}, on the test set", classes)
    if len((matrix := confusion_matrix(run)).rows) <= MAX_MATRIX_SIDE:
        _print("Confusion matrix, with a row for each true class", matrix)


def _print_series(run: Run, split: str, name: str) -> None:
    metric = run.scoring().metric(name)
    series = list(run.series(name, split).items())
    rows = [[str(round_), None if value is None else metric.text(value)] for round_, value in series[-MAX_SERIES_ROWS:]]
    _print(f"{metric.heading} in the latest rounds ({split})", TextTable(["round", name], rows))


def _print(title: str, table: TextTable) -> None:
    if table.rows:
        print_text(f"\n{title}:")
        print_table(table.headings, table.rows, right=table.headings[1:])
