"""The tables of what was run and what came of it."""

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
            each,
            {key: setting_text(each.settings.get(key)) for key in comparison.differing}
            | {
                "devices": each.traits["devices"],
                "clients": each.first.clients,
                "seeds": ", ".join(map(str, each.seeds)),
            }
            | {key: each.first.summary[key] for key in ("status", "rounds_completed")},
        )
        for each in comparison.experiments
    ]
    about = "Finished runs that differ by seed alone form one experiment. Only the settings that differ are shown."
    return Table("experiments", "Experiments", about, columns, rows, comparison.missing)


def overall(comparison: Comparison) -> Iterator[Table]:
    """The tables with one row of metrics for each experiment."""
    everyone = comparison.experiments

    def table(name: str, title: str, about: str, *keys: str, of: list[Experiment] = everyone) -> Table:
        columns, rows = [METRICS[key] for key in keys], [(each, each.overall) for each in of]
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
    if scored := [each for each in everyone if each.overall["device_accuracy"] or each.overall["own_accuracy"]]:
        about = "Mean and variance over clients' own models when last scored, on the global test set and on their own."
        own = ("device_accuracy", "device_accuracy_variance", "own_accuracy", "own_accuracy_variance")
        yield table("device-models", "The devices' own models", about, *own, of=scored)


def device_types(comparison: Comparison) -> Table:
    rows = [
        (each, {"device_type": name, "boards": each.first.mix[name], **metrics})
        for each in comparison.experiments
        for name, metrics in each.device_types.items()
    ]
    columns = [_TYPE, Column("boards", "Boards", numeric=True, decimals=0), *_BOARD_COSTS]
    about = "Means per client and round. Exchange time includes waiting for slower clients."
    return Table("device-types", "By device type", about, columns, rows, _notes(comparison.experiments))


def boards(comparison: Comparison) -> Table:
    rows = [
        (each, {"device": device["device"], "device_type": device["device_type"], **each.boards[device["device"]]})
        for each in comparison.experiments
        for device in each.first.devices
    ]
    columns = [Column("device", "Board"), _TYPE, *_BOARD_COSTS]
    return Table("boards", "By board", "Means per client and round.", columns, rows, _notes(comparison.experiments))


def outliers(comparison: Comparison) -> Table:
    rows = [
        (each, {"run_id": outlier.run_id, "device": outlier.device, "finding": str(outlier)})
        for each, outliers in comparison.outliers.items()
        for outlier in outliers
    ]
    columns = [Column("run_id", "Run"), Column("device", "Board"), Column("finding", "Finding")]
    about = "Boards that stand apart from others of their type that train the same model."
    return Table("unlike-twins", "Boards unlike their twins", about, columns, rows)


def published(comparison: Comparison) -> Table:
    rows: list[tuple[Experiment, Row]] = []
    for each, paper in comparison.published.items():
        for device_type, figures in paper.figures.items():
            for key, theirs in figures.items():
                ours = (each.device_types[device_type] if device_type else each.overall)[key]
                row: Row = {"setup": paper.setup, "device_type": device_type or "all", "metric": METRICS[key].title}
                row |= {"key": key, "ours": ours, "published": as_printed(theirs), "notes": " ".join(paper.notes)}
                if ours and ours.runs == ours.of and paper.is_comparable(key):
                    row["difference_pct"] = (ours.mean / theirs - 1) * 100
                rows.append((each, row))
    ours_column = Column("ours", "Ours", numeric=True, averaged=True, shown_as=lambda row: METRICS[row["key"]])
    columns = [Column("setup", "Paper's setup"), _TYPE, Column("metric", "Metric")]
    columns += [ours_column, Column("published", "Published", numeric=True)]
    columns += [Column("difference_pct", "Difference (%)", True, decimals=1), Column("notes", "", csv_only=True)]
    notes = [f"{each.label}: {' '.join(paper.notes)}" for each, paper in comparison.published.items()]
    return Table("published", "Beside the published figures", f"Published: {CITATION}.", columns, rows, notes)


def runs(comparison: Comparison) -> Table:
    shown = ("accuracy", "converge_rounds", "time_s")
    rows = [
        (each, {"run_id": run.run.id, "seed": str(seed), "created_at": run.summary["created_at"], **run.overall})
        for each in comparison.experiments
        for run, seed in zip(each.runs, each.seeds, strict=True)
    ]
    columns = [Column("run_id", "Run"), Column("seed", "Seed", numeric=True), Column("created_at", "Started")]
    columns += [METRICS[key].of_one_run() for key in shown]
    return Table("runs", "Runs", "Each run on its own.", columns, rows)


def _notes(shown: list[Experiment], utilisation: bool = True) -> list[str]:
    notes = [_SPREAD] if any(len(each.runs) > 1 for each in shown) else []
    return [*notes, _EMULATED] if utilisation and any(each.timing == "emulated" for each in shown) else notes
