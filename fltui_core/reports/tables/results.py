"""Builds the tables that list the experiments and their results."""

from collections.abc import Iterator, Sequence

from fltui_core.reports.tables import score_columns
from fltui_core.reports.tables.model import (
    COSTS,
    Column,
    Table,
    as_printed,
    explain_batteries,
    explain_frozen,
    has_frozen_weights,
    spread_notes,
)
from fltui_core.results.comparison import Comparison
from fltui_core.results.experiments import Experiment, shown_series
from fltui_core.results.labels import setting_text
from fltui_core.results.names import setting_heading
from fltui_core.results.published import CITATION
from fltui_core.results.score_notes import best_notes, mark_notes
from fltui_core.results.scoring import final_series, has_publishable_best
from fltui_core.results.series import ACCURACY, LOSS
from fltui_core.store.batteries import FLAT_KEYS
from fltui_core.store.reader import Row

PAPER_COSTS = ("train_s", "mem_pct", "gpu_pct", "cpu_pct", "exchange_s")
_BOARD_COSTS = [COSTS[key] for key in (*PAPER_COSTS, "wait_s", "transfer_s")]
_TYPE = Column("device_type", "Type")
_PUBLISHED = COSTS | {ACCURACY.key: score_columns.last(ACCURACY)}
_EMULATED = "An emulated device's utilisation is no measurement of the board that it stands for."


def experiments(comparison: Comparison) -> Table:
    rounds = Column("rounds_completed", "Rounds", True, shown_as=lambda row: Column("", "", fixed=row["rounds_text"]))
    columns = [Column("status", "Status"), rounds]
    if any(experiment.is_ragged for experiment in comparison.experiments):
        columns += [Column("rounds_by_seed", "", csv_only=True)]
    columns += [Column("seeds", "Seeds"), Column("devices", "Devices")]
    if "clients.count" not in comparison.differing:
        columns += [Column("clients", "Clients", numeric=True, decimals=0)]
    columns += [Column(key, setting_heading(key), text_key=f"{key} in words") for key in comparison.differing]
    in_words = {key: comparison.values_in_words(key) for key in comparison.differing}
    rows = [
        (
            experiment,
            {key: setting_text(experiment.settings.get(key)) for key in comparison.differing}
            | {f"{key} in words": texts[place] for key, texts in in_words.items()}
            | {
                "devices": experiment.traits["devices"],
                "clients": experiment.first.clients,
                "seeds": ", ".join(map(str, experiment.seeds)),
                "status": experiment.first.summary["status"],
                "rounds_completed": max(experiment.rounds_by_seed),
                "rounds_by_seed": ", ".join(map(str, experiment.rounds_by_seed)),
                "rounds_text": experiment.rounds_text,
            },
        )
        for place, experiment in enumerate(comparison.experiments)
    ]
    about = "Finished runs that differ by seed alone form one experiment. Only the settings that differ are shown."
    return Table("experiments", "Experiments", about, columns, rows, comparison.missing)


def overall(comparison: Comparison) -> Iterator[Table]:
    """Yields the tables that have one row of metrics for each experiment."""
    experiments = comparison.experiments
    shown = shown_series(experiments)
    headline = score_columns.headline(experiments)
    splits = [series.split for series in shown]

    def table(name: str, title: str, about: str, columns: list[Column], of_splits: Sequence[str]) -> Table:
        rows = [
            (experiment, score_columns.row_of(experiment) | {"target": experiment.target}) for experiment in experiments
        ]
        notes = [*comparison.notes, *mark_notes(experiments, of_splits)]
        return Table(name, title, about, columns, rows, notes + _notes(experiments, COSTS["cpu_pct"] in columns))

    def scores(columns: list[Column], in_csv: Sequence[Column] = ()) -> list[Column]:
        return score_columns.with_values(columns, [experiment.overall for experiment in experiments], in_csv)

    about = "The final score, and means per client and round. Utilisation is averaged over training only."
    columns = scores(list(map(score_columns.last, shown)), [score_columns.last(ACCURACY)])
    yield table("results", "Results", about, headline + columns + _costs("converge_rounds", *PAPER_COSTS), splits)

    final = final_series([experiment.view for experiment in experiments])
    if columns := scores(list(map(score_columns.last, final))):
        about = "Every metric of the final model. It is on the test set, unless its heading names other data."
        yield table("scores", "Final scores", about, columns, [series.split for series in final])

    about = "Traffic is the models sent both ways. Energy is that of all devices, and needs each one's power."
    frozen = _costs("frozen_bytes") if has_frozen_weights(experiments) else []
    loss = score_columns.last(LOSS)
    # These tables go into papers, so a best round that was chosen on test data is only in a screen report's CSV.
    publishable = [score_columns.best(series) for series in shown if has_publishable_best(series)]
    optimistic = [] if experiments[0].for_paper else list(map(score_columns.best, dict.fromkeys([*shown, ACCURACY])))
    columns = scores([*publishable, loss], [*optimistic, loss])
    columns += [*_costs("converge_time_s", "converge_net_s", "round_s", "time_s", "bytes"), *frozen, COSTS["energy_j"]]
    if any("epsilon" in experiment.overall for experiment in experiments):
        columns += _costs("epsilon", "delta")
    warnings = best_notes(experiments) if publishable else []
    about = " ".join([*warnings, about, *explain_frozen(experiments)])
    yield table("totals", "Whole runs", about, headline + columns, [*splits, "test"])

    if goals := comparison.targets:
        about = f"What was spent until {' or '.join(series.label for series in shown)} first reached the target. "
        about = " ".join([f"{about}The time and the energy leave out scoring.", *explain_frozen(experiments)])
        columns = [*_costs(*(key for key in COSTS if key.startswith("target_"))), *frozen]
        if len(goals) > 1:
            columns.insert(0, Column("target", "Target"))
        title = f"To {goals[0]}" if len(goals) == 1 else "To each experiment's target"
        yield table("target", title, about, headline + columns, [])


def batteries(comparison: Comparison) -> Table:
    shown = [experiment for experiment in comparison.experiments if experiment.battery_basis]
    rows = [(each, each.overall | {"score_of": each.shown.label, "basis": each.battery_basis}) for each in shown]
    columns = [Column("score_of", "Score"), *_costs(*FLAT_KEYS), Column("basis", "Charge")]
    about = "When the first device, and half of the devices, had reached the floor, and the last score by then."
    return Table(
        "batteries", "Batteries", " ".join([about, *explain_batteries(shown)]), columns, rows, spread_notes(shown)
    )


def device_models(comparison: Comparison) -> Table:
    columns = score_columns.of_clients(comparison.experiments)
    scored = [each for each in comparison.experiments if any(each.overall.get(column.key) for column in columns)]
    rows = [(experiment, experiment.overall) for experiment in scored]
    columns = score_columns.with_values(columns, [row for _, row in rows], score_columns.over_clients(ACCURACY))
    about = "The model that each client uses, when last scored: on the shared test set (device), and on its own data. "
    about += "The worst tenth is the mean of the tenth of clients with the worst scores."
    notes = [*mark_notes(scored, ["own"]), *spread_notes(scored)]
    return Table("device-models", "The devices' own models", about, columns, rows, notes)


def device_types(comparison: Comparison) -> Table:
    rows = [
        (experiment, {"device_type": name, "boards": experiment.first.mix[name], **metrics})
        for experiment in comparison.experiments
        for name, metrics in experiment.device_types.items()
    ]
    columns = [_TYPE, Column("boards", "Boards", numeric=True, decimals=0), *_BOARD_COSTS]
    about = "Means per client and round. Exchange time includes waiting for slower clients."
    return Table("device-types", "By device type", about, columns, rows, _notes(comparison.experiments))


def boards(comparison: Comparison) -> Table:
    rows = [
        (
            experiment,
            {"device": device["device"], "device_type": device["device_type"], **experiment.boards[device["device"]]},
        )
        for experiment in comparison.experiments
        for device in experiment.first.devices
    ]
    columns = [Column("device", "Board"), _TYPE, *_BOARD_COSTS]
    return Table("boards", "By board", "Means per client and round.", columns, rows, _notes(comparison.experiments))


def outliers(comparison: Comparison) -> Table:
    rows = [
        (experiment, {"run_id": outlier.run_id, "device": outlier.device, "finding": str(outlier)})
        for experiment, outliers in comparison.outliers.items()
        for outlier in outliers
    ]
    columns = [Column("run_id", "Run"), Column("device", "Board"), Column("finding", "Finding")]
    about = "Boards that stand apart from others of their type that train the same model."
    return Table("unlike-twins", "Outlier boards", about, columns, rows)


def published(comparison: Comparison) -> Table:
    rows: list[tuple[Experiment, Row]] = []
    for experiment, paper in comparison.published.items():
        for device_type, figures in paper.figures.items():
            for key, theirs in figures.items():
                ours = (experiment.device_types[device_type] if device_type else experiment.overall)[key]
                row: Row = {"setup": paper.setup, "device_type": device_type or "all", "metric": _PUBLISHED[key].title}
                row |= {"key": key, "ours": ours, "published": as_printed(theirs), "notes": " ".join(paper.notes)}
                row["difference_pct"] = paper.difference_pct(key, device_type, ours)
                rows.append((experiment, row))
    ours_column = Column("ours", "Ours", numeric=True, averaged=True, shown_as=lambda row: _PUBLISHED[row["key"]])
    columns = [Column("setup", "Paper's setup"), _TYPE, Column("metric", "Metric")]
    columns += [ours_column, Column("published", "Published", numeric=True)]
    columns += [Column("difference_pct", "Difference (%)", True, decimals=1), Column("notes", "", csv_only=True)]
    notes = [f"{experiment.title}: {' '.join(paper.notes)}" for experiment, paper in comparison.published.items()]
    return Table("published", "Beside the published figures", f"Published: {CITATION}.", columns, rows, notes)


def runs(comparison: Comparison) -> Table:
    rows = [
        (
            experiment,
            {key: run.summary[key] for key in ("run_id", "created_at", "rounds_completed")}
            | {"seed": str(seed), **run.overall},
        )
        for experiment in comparison.experiments
        for run, seed in zip(experiment.runs, experiment.seeds, strict=True)
    ]
    columns = [Column("run_id", "Run"), Column("seed", "Seed", numeric=True), Column("created_at", "Started")]
    if any(experiment.is_ragged for experiment in comparison.experiments):
        columns += [Column("rounds_completed", "Rounds", numeric=True, decimals=0)]
    shown = list(map(score_columns.last, shown_series(comparison.experiments)))
    scores = score_columns.with_values(shown, [row for _, row in rows], [score_columns.last(ACCURACY)])
    columns += [column.of_one_run() for column in (*scores, *_costs("converge_rounds", "time_s"))]
    return Table("runs", "Runs", "Each run on its own.", columns, rows)


def _costs(*keys: str) -> list[Column]:
    return [COSTS[key] for key in keys]


def _notes(shown: list[Experiment], utilisation: bool = True) -> list[str]:
    notes = spread_notes(shown)
    if utilisation and any(experiment.timing == "emulated" for experiment in shown):
        notes.append(_EMULATED)
    return notes
