"""Lays out a comparison for the terminal, with a row for each setting or metric and a column for each experiment."""

from collections.abc import Callable, Iterator

from fltui_core.reports.tables import score_columns
from fltui_core.reports.tables.model import (
    CAVEAT_MARK,
    COSTS,
    DEVIATION_NOTE,
    Column,
    as_printed,
    explain_batteries,
    explain_frozen,
    marked,
)
from fltui_core.results.comparison import Comparison
from fltui_core.results.experiments import Experiment, shown_series
from fltui_core.results.labels import differing
from fltui_core.results.names import setting_heading
from fltui_core.results.score_notes import best_notes, mark_notes
from fltui_core.results.text import number, one_line

_SETUP: dict[str, Callable[[Experiment], str]] = {
    "Devices": lambda experiment: experiment.traits["devices"],
    "Seeds": lambda experiment: ", ".join(map(str, experiment.seeds)),
    "Status": lambda experiment: experiment.first.summary["status"],
    "Rounds": lambda experiment: experiment.rounds_text,
    "Times": lambda experiment: experiment.timing,
}


def lines(comparison: Comparison) -> list[list[str]]:
    """Returns the heading and then the rows, each beginning with its title: the scores, the costs and what differs.

    It leaves out rows that say nothing: those without a value, and those about clients who all have the same score.
    """
    experiments = comparison.experiments
    table: list[list[str | None]] = [["", *(marked(experiment.title, experiment) for experiment in experiments)]]
    types = list(dict.fromkeys(name for each in experiments if len(each.first.mix) > 1 for name in each.first.mix))
    for column in _columns(experiments):
        table.append([column.title, *(_cell(comparison, experiment, None, column) for experiment in experiments)])
        if column.key in ("train_s", "exchange_s"):
            table += [
                [f"  {name}", *(_cell(comparison, experiment, name, column) for experiment in experiments)]
                for name in types
            ]
    table += [[title, *map(of, experiments)] for title, of in _SETUP.items() if len(set(map(of, experiments))) > 1]
    if len(comparison.targets) > 1:
        table.append(["Target", *(None if each.target is None else number(each.target) for each in experiments)])
    settings = [[setting_heading(key), *comparison.values_in_words(key)] for key in _settings_to_show(experiments)]
    table += [line for line in settings if line not in table and line[1:] != [each.title for each in experiments]]
    if len({each.name for each in experiments}) < len(experiments):
        table.append(["First run", *(each.first.run.id for each in experiments)])
    return [[line[0] or "", *(one_line(cell or "") for cell in line[1:])] for line in table if any(line[1:])]


def in_common(comparison: Comparison) -> str:
    """Returns a line with the facts of the setup that all the experiments share."""
    values = {"Scenario": {each.settings["name"] for each in comparison.experiments if not each.is_smallest_model}}
    values |= {title: set(map(of, comparison.experiments)) for title, of in _SETUP.items()}
    return one_line(" ".join(f"{title}: {found.pop()}." for title, found in values.items() if len(found) == 1))


def notes(comparison: Comparison) -> Iterator[str]:
    yield from map(one_line, comparison.notes)
    yield from mark_notes(comparison.experiments, ["own", "test"])
    if comparison.targets:
        yield one_line(f"The target is {', or '.join(comparison.targets)}.")
    yield from best_notes(comparison.experiments)
    yield from explain_frozen(comparison.experiments)
    yield from explain_batteries(comparison.experiments)
    if any(len(experiment.runs) > 1 for experiment in comparison.experiments):
        yield DEVIATION_NOTE
    yield from map(one_line, comparison.missing)
    yield from (one_line(f"{CAVEAT_MARK} {whose}: {text}") for whose, text in comparison.caveats)
    for experiment in comparison.experiments:
        if paper := comparison.published.get(experiment):
            yield one_line(f"{experiment.title} is set beside the paper's '{paper.setup}'. {' '.join(paper.notes)}")
        yield from (
            one_line(f"Outlier board in {outlier.run_id}: {outlier}") for outlier in comparison.outliers[experiment]
        )


def _settings_to_show(experiments: list[Experiment]) -> list[str]:
    """Returns what differs between the methods, without their names and the settings that only some of them have."""
    settings = [each.settings for each in experiments if not each.is_smallest_model]
    shown = []
    for key in differing(settings):
        having = [{key: one[key]} for one in settings if key in one]
        if key != "algorithm.name" and (differing(having) or not key.startswith("algorithm.")):
            shown.append(key)
    return shown


def _columns(experiments: list[Experiment]) -> list[Column]:
    shown = shown_series(experiments)
    rows = [experiment.overall for experiment in experiments]
    scores = [column(series) for series in shown for column in (score_columns.last, score_columns.best)]
    scores = score_columns.with_values([*scores, *score_columns.final(experiments)], rows)
    costs = [column for key, column in COSTS.items() if any(key in row for row in rows) and not column.csv_only]
    listed_above = {column.key for column in scores}
    of_clients = [column for column in score_columns.of_clients(experiments) if column.key not in listed_above]
    spreads = {each.view.of_task.on(split) for each in experiments for split in ("device", "own")}
    alike = tuple(series.key for series in spreads if all(each.clients_score_alike(series) for each in experiments))
    of_clients = [column for column in of_clients if not column.key.startswith(alike)]
    return [*score_columns.headline(experiments), *scores, *costs, *score_columns.with_values(of_clients, rows)]


def _cell(comparison: Comparison, experiment: Experiment, device_type: str | None, column: Column) -> str:
    if device_type and len(experiment.device_types) == 1:
        return ""
    metrics = experiment.device_types.get(device_type, {}) if device_type else score_columns.row_of(experiment)
    ours = column.text_in(metrics, experiment)
    paper = comparison.published.get(experiment)
    theirs = paper.figures.get(device_type, {}).get(column.key) if paper else None
    return ours if theirs is None or not ours else f"{ours} (paper {as_printed(theirs)})"
