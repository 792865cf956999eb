"""Builds the tables that back a comparison: the intervals of its differences, and the trials that tuned it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from fltui_core.common.intervals import CONFIDENCE, MAX_SEEDS, Interval, margin_text
from fltui_core.common.words import counted
from fltui_core.reports.tables import score_columns
from fltui_core.reports.tables.model import Column, Table, numbered
from fltui_core.results.comparison import Comparison
from fltui_core.results.experiments import Experiment
from fltui_core.results.names import setting_heading
from fltui_core.results.ranked_method import RankedMethod
from fltui_core.results.ranking import Ranking
from fltui_core.store.reader import Row

_ESTIMATES = {"mean": "Lead", "low": "At least", "high": "At most"}


def tables(comparison: Comparison) -> list[Table]:
    return [*differences(comparison.rivals), _trials(comparison.experiments)]


def differences(rankings: Sequence[Ranking], all_pairs: bool = True) -> Iterator[Table]:
    """Yields a table for each group of methods with paired seeds. Without `all_pairs`, it has only the leader's."""
    for number, ranking in enumerate((each for each in rankings if each.has_intervals), 1):
        methods = ranking.methods
        rows = [
            (other.experiment, _pair(ranking, one, other, found))
            for place, one in enumerate(methods if all_pairs else methods[:1])
            for other in methods[place + 1 :]
            if (found := ranking.interval(one, other))
        ]
        decimals = score_columns.last(ranking.series).decimals
        columns = [Column("method", "Method", text_key="method_title")]
        columns += [Column("against", "Against", text_key="against_title")]
        for key, title in _ESTIMATES.items():
            columns.append(Column(key, title, True, decimals=decimals, uncertainty_key="half_width"))
        columns += [Column("seeds", "Seeds", True, decimals=0), Column("settled", "Separated")]
        columns += [Column("more_seeds", "", csv_only=True), Column("equivalent", "", csv_only=True)]
        about = (
            f"How much better the method's {ranking.series.label} is, seed by seed. These are paired t intervals with "
            f"Bonferroni's correction for {counted(ranking.comparisons, 'pairs')}, so all hold "
            f"together with {CONFIDENCE:.0%} confidence. The verdict asks only which methods could be the best, "
            "so it can rule out one that these intervals do not."
        )
        if any(row["equivalent"] for _, row in rows):
            about += f" Equivalent means that the whole interval lies within {margin_text(ranking.series.metric)}."
        notes = [] if ranking.is_constrained else [ranking.recommendation(), *ranking.notes()]
        name = numbered("differences", number)
        yield Table(name, f"Differences: {ranking.title}", about, columns, rows, notes, labelled=False, marked_column=1)


def _pair(ranking: Ranking, one: RankedMethod, other: RankedMethod, interval: Interval) -> Row:
    is_equivalent = ranking.are_equivalent(one, other)
    if interval.excludes_zero:
        settled = "yes"
    elif is_equivalent:
        settled = "no, equivalent"
    elif interval.more_seeds is None:
        settled = f"no, nor with {MAX_SEEDS:,} seeds"
    else:
        settled = f"with about {interval.more_seeds} more"
    names = {"method": one.name, "method_title": one.title, "against": other.name, "against_title": other.title}
    return (
        names | asdict(interval) | {"half_width": interval.half_width, "settled": settled, "equivalent": is_equivalent}
    )


def _trials(experiments: Sequence[Experiment]) -> Table:
    rows = [(experiment, row) for experiment in experiments for row in experiment.tuning.trial_rows()]
    columns = [
        Column(key, setting_heading(key))
        for key in dict.fromkeys(key for each in experiments for key in each.chosen_keys)
    ]
    columns += [Column("metric", "Metric"), Column("score", "Validation score", True), Column("result", "Result")]
    columns += [Column("rounds", "Rounds", True, decimals=0), Column("seed", "Seed")]
    columns += [Column("validation", "Share held out"), Column("run_id", "Run")]
    about = "Each method's settings were chosen by its last score on validation data. The test set played no part."
    if any(trial.behind_after for each in experiments for trial in each.tuning.trials):
        about += " Trials that were behind stopped early. Compare only the scores of trials with the same rounds."
    return Table("tuning", "Tuning", about, columns, rows)
