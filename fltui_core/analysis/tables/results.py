"""Builds the tables that list the experiments and their results."""

from collections.abc import Iterator

from fltui_core.analysis.comparison import Comparison
from fltui_core.analysis.experiments import Experiment, setting_text
from fltui_core.analysis.published import CITATION, LEARNING, as_printed
from fltui_core.analysis.tables.model import METRICS, Column, Table
from fltui_core.store.reader import Row

PAPER_COSTS = ("train_s", "mem_pct", "gpu_pct", "cpu_pct", "exchange_s")
_BOARD_COSTS = [METRICS[key] for key in (*PAPER_COSTS, "wait_s", "transfer_s")]
_TYPE = Column("device_type", "Type")
_SPREAD = "± is the sample standard deviation over seeds; (2 of 3) means that only two of three runs have the figure."
_EMULATED = "An emulated device's utilisation is that of its process on the host, not of the board that it stands for."


def experiments(comparison: Comparison) -> Table:
    columns = [Column("status", "Status"), Column("rounds_completed", "Rounds", numeric=True, decimals=0)]
    columns += [Column("seeds", "Seeds"), Column("devices", "Devices")]
    if "clients.count" not in comparison.differing:
        columns += [Column("clients", "Clients", numeric=True, decimals=0)]
    columns += [Column(key, key) for key in comparison.differing]
    rows = [
        (
            experiment,
            {key: setting_text(experiment.settings.get(key)) for key in comparison.differing}
            | {
                "devices": experiment.traits["devices"],
                "clients": experiment.first.clients,
                "seeds": ", ".join(map(str, experiment.seeds)),
            }
            | {key: experiment.first.summary[key] for key in ("status", "rounds_completed")},
        )
        for experiment in comparison.experiments
    ]
    about = "Finished runs that differ by seed alone form one experiment. Only the settings that differ are shown."
    return Table("experiments", "Experiments", about, columns, rows, comparison.missing)


def overall(comparison: Comparison) -> Iterator[Table]:
    """Yields the tables that have one row of metrics for each experiment."""
    all_experiments = comparison.experiments

    def table(name: str, title: str, about: str, *keys: str, of: list[Experiment] = all_experiments) -> Table:
        columns, rows = [METRICS[key] for key in keys], [(experiment, experiment.overall) for experiment in of]
        return Table(name, title, about, columns, rows, _notes(of, utilisation="cpu_pct" in keys))

    about = "Final test accuracy, and means per client and round. Utilisation is averaged over training only."
    yield table("results", "Results", about, *LEARNING, *PAPER_COSTS)
    about = "Traffic is the models sent both ways. Energy is that of all devices, and needs each one's power."
    keys = ("best_accuracy", "loss", "converge_time_s", "round_s", "time_s", "bytes", "energy_j")
    yield table("totals", "Whole runs", about, *keys)
    if comparison.target is not None:
        about = f"What was spent until test accuracy first reached {comparison.target:g}."
        keys_to_target = [key for key in METRICS if key.startswith("target_")]
        yield table("target", f"To an accuracy of {comparison.target:g}", about, *keys_to_target)
    if scored := [
        experiment
        for experiment in all_experiments
        if experiment.overall["device_accuracy"] or experiment.overall["own_accuracy"]
    ]:
        about = "Mean and variance over clients' own models when last scored, on the global test set and on their own."
        local_keys = ("device_accuracy", "device_accuracy_variance", "own_accuracy", "own_accuracy_variance")
        yield table("device-models", "The devices' own models", about, *local_keys, of=scored)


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
        for experiment, outliers in comparison.oddities.items()
        for outlier in outliers
    ]
    columns = [Column("run_id", "Run"), Column("device", "Board"), Column("finding", "Finding")]
    about = "Boards that stand apart from others of their type that train the same model."
    return Table("unlike-twins", "Boards unlike their twins", about, columns, rows)


def published(comparison: Comparison) -> Table:
    rows: list[tuple[Experiment, Row]] = []
    for experiment, paper in comparison.published.items():
        for device_type, figures in paper.figures.items():
            for key, theirs in figures.items():
                ours = (experiment.device_types[device_type] if device_type else experiment.overall)[key]
                row: Row = {"setup": paper.setup, "device_type": device_type or "all", "metric": METRICS[key].title}
                row |= {"key": key, "ours": ours, "published": as_printed(theirs), "notes": " ".join(paper.notes)}
                if ours and ours.runs == ours.of and paper.is_comparable(key):
                    row["difference_pct"] = (ours.mean / theirs - 1) * 100
                rows.append((experiment, row))
    ours_column = Column("ours", "Ours", numeric=True, averaged=True, shown_as=lambda row: METRICS[row["key"]])
    columns = [Column("setup", "Paper's setup"), _TYPE, Column("metric", "Metric")]
    columns += [ours_column, Column("published", "Published", numeric=True)]
    columns += [Column("difference_pct", "Difference (%)", True, decimals=1), Column("notes", "", csv_only=True)]
    notes = [f"{experiment.label}: {' '.join(paper.notes)}" for experiment, paper in comparison.published.items()]
    return Table("published", "Beside the published figures", f"Published: {CITATION}.", columns, rows, notes)


def runs(comparison: Comparison) -> Table:
    shown = ("accuracy", "converge_rounds", "time_s")
    rows = [
        (experiment, {"run_id": run.run.id, "seed": str(seed), "created_at": run.summary["created_at"], **run.overall})
        for experiment in comparison.experiments
        for run, seed in zip(experiment.runs, experiment.seeds, strict=True)
    ]
    columns = [Column("run_id", "Run"), Column("seed", "Seed", numeric=True), Column("created_at", "Started")]
    columns += [METRICS[key].of_one_run() for key in shown]
    return Table("runs", "Runs", "Each run on its own.", columns, rows)


def _notes(shown: list[Experiment], utilisation: bool = True) -> list[str]:
    notes = [_SPREAD] if any(len(experiment.runs) > 1 for experiment in shown) else []
    return (
        [*notes, _EMULATED] if utilisation and any(experiment.timing == "emulated" for experiment in shown) else notes
    )
