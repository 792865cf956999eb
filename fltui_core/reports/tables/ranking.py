"""Builds a ranking's tables: one by algorithm, and one by level of heterogeneity."""

from collections.abc import Iterator
from dataclasses import replace

from fltui_core.reports.setup_details import tuned_values
from fltui_core.reports.tables import score_columns
from fltui_core.reports.tables.model import COSTS, Column, Table, has_frozen_weights, numbered
from fltui_core.results.convergence import describe_target
from fltui_core.results.experiments import Experiment
from fltui_core.results.ranked_method import RankedMethod
from fltui_core.results.ranking import Ranking
from fltui_core.results.scoring import explain_marks
from fltui_core.store.reader import Row

_BY_CONSTRUCTION = "0 by construction"


def tables(rankings: list[Ranking]) -> Iterator[Table]:
    for number, ranking in enumerate(rankings, 1):
        yield replace(by_algorithm(ranking), name=numbered("ranking", number))
        yield replace(by_level(ranking), name=numbered("ranking-by-level", number))


def by_algorithm(ranking: Ranking) -> Table:
    rows: list[tuple[Experiment, Row]] = [
        (
            method.experiment,
            {
                "place": ranking.place(method),
                "algorithm": method.name,
                "title": method.title,
                "could_be_best": _could_be_best(ranking, method),
                "tuned_text": tuned_values(method.experiment),
                "level": method.level,
                "tuned": method.experiment.tuning.chosen_text(method.experiment.settings),
                "sizes": method.sizes_text,
            }
            | {"stability_by_construction": method.one_model, "is_timed": method.is_timed, **method.metrics}
            | {"frozen_bytes": method.experiment.overall.get("frozen_bytes")},
        )
        for method in ranking.methods
    ]
    series = ranking.series
    marks = {method.experiment: method.mark for method in ranking.methods}
    score = replace(score_columns.last(series), key="score", remark=lambda each: marks[each])
    columns = [Column("place", "Place"), Column("algorithm", "Algorithm", text_key="title")]
    columns += [Column("level", "Level"), score]
    about = f"Stability is the variance of the devices' {series.metric.label}; "
    about += "effectiveness is the gain over the smallest model of the method's own kind, and is positive when better."
    if ranking.target is not None:
        untimed = COSTS["target_net_s"]
        timed = replace(COSTS["target_net_s"], absent="not reached")
        columns += [COSTS["target_time_s"]]
        columns += [replace(timed, shown_as=lambda row: timed if row["is_timed"] else untimed), COSTS["target_bytes"]]
        if has_frozen_weights(experiment for experiment, _ in rows):
            columns.append(COSTS["frozen_bytes"])
        if any(row["target_energy_j"] for _, row in rows):
            columns.append(COSTS["target_energy_j"])
        about += f" The target is {describe_target(ranking.target, series.metric)}."
        about += " The time and the energy to it leave out scoring."
    stability = Column("stability", "Stability", True, averaged=True, decimals=4 if series.metric.share else None)
    constant = Column("stability", "", fixed=_BY_CONSTRUCTION)
    columns += [replace(stability, shown_as=lambda row: constant if row["stability_by_construction"] else stability)]
    columns += [Column("stability_by_construction", "", csv_only=True)]
    columns += [replace(score, key="effectiveness", title="Effectiveness", remark=None), Column("sizes", "Model sizes")]
    if any(row["tuned"] for _, row in rows):
        columns.append(Column("tuned", "Tuned to", text_key="tuned_text"))
    if ranking.has_intervals or ranking.race:
        columns.append(Column("could_be_best", "Could be best"))
    meanings = dict.fromkeys(note for mark in marks.values() for note in explain_marks([mark]))
    notes = [ranking.recommendation(), *ranking.notes(), *meanings]
    return Table("ranking", f"Ranking: {ranking.title}", about, columns, rows, notes, labelled=False)


def _could_be_best(ranking: Ranking, method: RankedMethod) -> str | None:
    if method in ranking.references:
        return None
    return "yes" if method in ranking.leaders else "no"


def by_level(ranking: Ranking) -> Table:
    rows: list[tuple[Experiment, Row]] = []
    for level, mean, methods in ranking.levels():
        names = ", ".join(method.marked_title for method in methods)
        std = max(method.score.std or 0 for method in methods)
        rows.append((methods[0].experiment, {"level": level, "mean_score": mean, "std": std, "algorithms": names}))
    series = ranking.series
    decimals = score_columns.last(series).decimals
    score = Column("mean_score", f"Mean {series.label}", numeric=True, decimals=decimals, uncertainty_key="std")
    columns = [Column("level", "Level"), score]
    columns += [Column("algorithms", "Algorithms, best first")]
    about = f"The mean final {series.label} of each level's algorithms."
    return Table("ranking-by-level", f"By level: {ranking.title}", about, columns, rows, labelled=False)
