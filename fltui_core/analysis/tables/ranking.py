"""Builds a ranking's tables: one by algorithm, and one by level of heterogeneity."""

from collections.abc import Iterator
from dataclasses import replace

from fltui_core.analysis.experiments import Experiment
from fltui_core.analysis.ranking import Ranking
from fltui_core.analysis.tables.model import METRICS, Column, Table
from fltui_core.store.reader import Row

STABILITY = Column("stability", "Stability", numeric=True, averaged=True, decimals=4)
EFFECTIVENESS = Column("effectiveness", "Effectiveness", numeric=True, averaged=True, decimals=3)
_BY_CONSTRUCTION = "0 by construction"


def tables(rankings: list[Ranking]) -> Iterator[Table]:
    for number, ranking in enumerate(rankings, 1):
        suffix = f"-{number}" * (number > 1)
        yield replace(by_algorithm(ranking), name=f"ranking{suffix}")
        yield replace(by_level(ranking), name=f"ranking-by-level{suffix}")


def by_algorithm(ranking: Ranking) -> Table:
    rows: list[tuple[Experiment, Row]] = [
        (
            standing.experiment,
            {
                "place": ranking.place(standing),
                "algorithm": standing.name,
                "level": standing.level,
                "sizes": standing.sizes_text,
            }
            | {"stability_by_construction": standing.one_model, **standing.metrics},
        )
        for standing in ranking.standings
    ]
    columns = [
        Column("place", "Place"),
        Column("algorithm", "Algorithm"),
        Column("level", "Level"),
        METRICS["accuracy"],
    ]
    if ranking.target:
        columns += [replace(METRICS["target_time_s"], absent="not reached"), METRICS["target_bytes"]]
        columns += [METRICS["target_energy_j"]] * any(row["target_energy_j"] for _, row in rows)
    constant = Column("stability", "", fixed=_BY_CONSTRUCTION)
    columns += [replace(STABILITY, shown_as=lambda row: constant if row["stability_by_construction"] else STABILITY)]
    columns += [Column("stability_by_construction", "", csv_only=True), EFFECTIVENESS, Column("sizes", "Model sizes")]
    about = "Stability is the variance of the devices' accuracies; effectiveness is the gain over the smallest model."
    about += f" The target is an accuracy of {ranking.target:g}." if ranking.target else ""
    return Table(
        "ranking", f"Ranking: {ranking.title}", about, columns, rows, [ranking.recommendation()], labelled=False
    )


def by_level(ranking: Ranking) -> Table:
    rows: list[tuple[Experiment, Row]] = [
        (
            standings[0].experiment,
            {"level": level, "mean_accuracy": mean, "algorithms": ", ".join(standing.name for standing in standings)},
        )
        for level, mean, standings in ranking.levels()
    ]
    columns = [Column("level", "Level"), Column("mean_accuracy", "Mean accuracy", numeric=True, decimals=3)]
    columns += [Column("algorithms", "Algorithms, best first")]
    about = "The mean final accuracy of each level's algorithms."
    return Table("ranking-by-level", f"By level: {ranking.title}", about, columns, rows, labelled=False)
