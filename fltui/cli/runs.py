"""Implements `show` and `logs`, which inspect one run or sweep."""

import time
from typing import Annotated

import typer

from fltui.cli import options, references
from fltui.cli.activity import doing
from fltui.cli.output import err, out, print_facts, print_json, print_table, print_text, say, warn
from fltui.cli.run_cells import rounds_cell, score_cell, score_heading, time_cell, time_heading
from fltui.cli.score_tables import print_scores
from fltui.text import printable
from fltui_core.common.errors import InputError
from fltui_core.common.units import format_duration, format_energy, format_size
from fltui_core.device.reading.phrases import some_of
from fltui_core.launch.programs import program_for
from fltui_core.store.health import damage_of
from fltui_core.store.reader import Row, Run
from fltui_core.store.scoring import BASELINE, Scoring
from fltui_core.store.stages import COSTS, mean_stage_costs
from fltui_core.store.sweeps import Sweep
from fltui_core.watch.run_list import swept


@doing("Reading the run")
def show(
    reference: options.OptionalRunArgument = "latest",
    as_json: options.JsonOption = False,
    metric: options.MetricOption = None,
) -> None:
    """Show a run's status and results, or a sweep's runs."""
    target = references.run_or_sweep(reference)
    if as_json:
        shown = target.runs() if isinstance(target, Sweep) else [target]
        for run in shown:
            record = run.record()
            details: Row = {
                "caveats": run.caveats(),
                "versions": record.versions,
                "predictions": _predictions(run),
                "board_versions": _board_versions(run),
                "stages": mean_stage_costs(run),
                "frozen_bytes": record.frozen_bytes,
            }
            summary = _summary(run, metric)
            details["damage"] = damage_of(run, record, summary["rounds_completed"])
            print_json(summary | details)
    elif isinstance(target, Sweep):
        _show_sweep(target, metric)
    else:
        _show_run(target, metric)


def logs(
    reference: options.OptionalRunArgument = "latest",
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until it ends.")] = False,
) -> None:
    """Print the log of a run or a sweep."""
    target = references.run_or_sweep(reference)
    if isinstance(target, Sweep):
        target.require_own("read for logs")
    if not target.log_path.exists():
        raise InputError(f"{target.log_path} is missing.", f"For its status and any error: fltui show {target.id}")
    with target.log_path.open(encoding="utf-8", errors="replace") as log:
        while True:
            more = follow and target.is_alive()
            print(printable(log.read()), end="", flush=True)
            if not more:
                return
            time.sleep(0.25)


def print_outcome(run: Run, as_json: bool) -> None:
    """Prints a run's status after the command that started it, and suggests the next command."""
    summary = run.summary()
    for caveat in run.failure_caveats():
        (err if as_json else out).print(printable(caveat), style="bold red", soft_wrap=True)
    if as_json:
        print_json(summary)
        return
    progress = f"{run.id} {summary['status']}: {summary['rounds_completed']} of {summary['rounds']} rounds"
    shared = summary["training_from"] and f"from the training of {summary['training_from']}"
    parts = [progress, _beside_last_value(run, summary["score"]), shared]
    out.print(printable(", ".join(filter(None, parts))), soft_wrap=True)
    if summary["batteries"] and summary["rounds_completed"]:
        out.print(printable("; ".join(_describe_batteries(summary["batteries"], run.scoring()))), soft_wrap=True)
    next_step = {"running": "dashboard", "completed": "show", "failed": "logs"}.get(summary["status"], "resume")
    if not summary["sweep_id"]:
        say(f"Next: fltui {next_step} {run.id}")


def _beside_last_value(run: Run, score: float | None) -> str:
    """Describes the headline score. A forecast's means little without that of repeating the last value."""
    scoring = run.scoring()
    text = scoring.describe(score)
    if not (text and scoring.forecasts):
        return text
    trivial = run.last_scores(scoring.split).get(BASELINE + scoring.headline.name)
    return text if trivial is None else f"{text}, against {scoring.headline.text(trivial)} for {scoring.baseline}"


def _readable(targets: list[Run]) -> list[Row]:
    summaries = []
    for target in targets:
        try:
            summaries.append(target.summary())
        except InputError as error:
            warn(error)
    return summaries


def _show_run(run: Run, metric: str | None) -> None:
    summary = run.summary()
    record = run.record()
    series = run.find_series(metric) if metric else None
    scenario = record.scenario
    [totals] = run.query("SELECT total(bytes_down) AS down, total(bytes_up) AS up FROM rounds")
    [energy] = run.query("SELECT iif(count(energy_j) = count(*), sum(energy_j), NULL) AS joules FROM rounds")
    kind = "modelled" if summary["timing"] == "modelled" else "measured"
    [clients] = run.query(
        """SELECT (SELECT count(*) FROM assignments) AS n, group_concat(DISTINCT model) AS models
        FROM (SELECT model FROM assignments UNION ALL SELECT model FROM tasks)"""
    )
    facts: dict[str, object] = {
        "run": run.id,
        "name": summary["name"],
        "status": summary["status"] + (f" (pid {summary['pid']})" if summary["pid"] else ""),
        "task": program_for(scenario).describe(scenario),
        "clients": f"{clients['n']} on {summary['engine']}, with {clients['models'].replace(',', ', ')}",
        "rounds": rounds_cell(summary),
        "score": _beside_last_value(run, summary["score"]) or None,
    }
    if target := _describe_target(run):
        facts["target"] = target
    facts["time"] = time_cell(summary)
    facts["bytes"] = f"{format_size(totals['down'])} down, {format_size(totals['up'])} up"
    if record.frozen_bytes:
        facts["frozen"] = f"{format_size(record.frozen_bytes)} more, once to each device"
    facts["energy"] = energy["joules"] and f"{format_energy(energy['joules'])} {kind}"
    if summary["batteries"]:
        facts["battery"] = "\n".join(_describe_batteries(summary["batteries"], run.scoring()))
    facts["weights"] = summary["weights_sha256"]
    if summary["training_from"]:
        facts["training"] = f"shared with {summary['training_from']}"
    facts["versions"] = ", ".join(f"{name} {version}" for name, version in record.versions.items())
    if record.kernels and record.engine == "sim":
        facts["kernels"] = record.kernels
    if boards := _describe_boards(run):
        facts["boards"] = "\n".join(boards)
    if record.sweep_id:
        facts["sweep"] = record.sweep_id
    facts["folder"] = run.path
    if damage := damage_of(run, record, summary["rounds_completed"]):
        print_text(f"This run is damaged: {damage}. Restore its folder from a copy.\n", "bold red")
    failures = list(run.failure_caveats())
    for caveat in failures:
        print_text(f"{caveat}\n", "bold red")
    print_facts(facts)
    print_scores(run, series)
    times = ("download_s", "train_s", "upload_s", "wait_s")
    averages = ", ".join(f"avg({column})" for column in times)
    by_type = run.query(
        f"""SELECT device_type, count(DISTINCT device) AS devices, {averages}
        FROM clients_table WHERE status = 'ok' GROUP BY device_type"""
    )
    if by_type:
        out.print(f"\nA client's mean round ({summary['timing']}):")
        headers = ["type", "devices", *(column.removesuffix("_s") for column in times)]
        cells = [list(row.values()) for row in by_type]
        rows = [[*row[:2], *(None if mean is None else format_duration(mean) for mean in row[2:])] for row in cells]
        print_table(headers, rows, right=headers[1:])
    _print_stages(run)
    _print_predictions(_predictions(run))
    lost = [f"{device['device']} is lost: {device['detail']}" for device in run.devices() if device["state"] == "lost"]
    if notes := [*filter(None, [summary["error"]]), *lost, *run.caveats()[len(failures) :]]:
        print_text("\n" + "\n".join(notes), "yellow")


def _describe_target(run: Run) -> str | None:
    record = run.record()
    target = record.scenario["evaluate"].get("target")
    if target is None:
        return None
    from fltui_core.results.scores import first_to_reach

    metric = record.scoring.headline
    reached = first_to_reach(run.series(metric.name, record.scoring.split), target, metric)
    outcome = "not reached" if reached is None else f"first reached in round {reached}"
    return f"{record.scoring.label_of(metric)} {metric.text(target)}, {outcome}"


def _describe_batteries(life: Row, scoring: Scoring) -> list[str]:
    lines = [f"{life['flat_devices']:,} of {life['devices']:,} devices ran flat ({life['basis']})"]
    for moment in ("first", "median"):
        time_s = life[f"{moment}_flat_s"]
        if time_s is not None:
            score = scoring.describe(life[f"{moment}_flat_score"]) or "no score yet"
            lines.append(f"the {moment} after {format_duration(time_s)}, with {score}")
    return lines


def _board_versions(run: Run) -> dict[str, Row]:
    """Returns the software that each device said it trained with."""
    described = {device["device"]: device["hardware"] or {} for device in run.devices()}
    keys = ("python", "torch", "numpy", "kernels", "gpu")
    return {name: {key: found[key] for key in keys if key in found} for name, found in described.items() if found}


def _describe_boards(run: Run) -> list[str]:
    groups: dict[str, list[str]] = {}
    for name, versions in _board_versions(run).items():
        groups.setdefault(", ".join(f"{key} {value}" for key, value in versions.items()), []).append(name)
    return [f"{some_of(names, 4)}: {versions}" for versions, names in groups.items()]


def _print_stages(run: Run) -> None:
    def cell(cost: str, mean: float | None) -> str | None:
        return None if mean is None else format_duration(mean) if cost.endswith("_s") else format_size(mean)

    if stages := mean_stage_costs(run):
        out.print("\nThe stages of that round:")
        headers = ["download", "train", "upload", "down", "up"]
        rows = [[stage["stage"], *(cell(cost, stage[cost]) for cost in COSTS)] for stage in stages]
        print_table(["stage", *headers], rows, right=headers)


def _predictions(run: Run) -> list[Row]:
    if run.record().timing == "modelled":
        return []
    from fltui_core.planning.predictions import predictions_of

    try:
        return predictions_of(run)
    except InputError as error:
        warn(error)
        return []


def _print_predictions(predictions: list[Row]) -> None:
    def compared(row: Row, key: str) -> list[str | None]:
        measured = row[key]
        predicted = row[f"predicted_{key}"]
        error = f"{predicted / measured - 1:+.0%}" if measured else None
        return [format_duration(measured), format_duration(predicted), error]

    if predictions:
        out.print("\nOn the real boards, beside what the plan predicted:")
        figures = ["training", "predicted", "error", "transfers", "predicted", "error"]
        rows = [
            [row["device_type"], row["model"], row["basis"], *compared(row, "train_s"), *compared(row, "transfer_s")]
            for row in predictions
        ]
        print_table(["type", "model", "profile", *figures], rows, right=figures, keys=2)


def _show_sweep(sweep: Sweep, metric: str | None) -> None:
    summary = sweep.summary()
    entries = [entry for entry in sweep.entries() if not entry.is_trial]
    print_text(f"{sweep.id} {summary['status']}: {summary['runs_completed']} of {summary['runs']} runs")
    if summary["trials"]:
        started = len(sweep.runs(with_trials=True)) - len(sweep.runs())
        print_text(
            f"{started} of its {summary['trials']} tuning trials have started. `fltui report` lists their scores."
        )
    summaries = {row["run_id"]: _summary(sweep.run(row["run_id"]), metric) for row in _readable(sweep.runs())}
    figures = ["rounds", score_heading(list(summaries.values())), time_heading(list(summaries.values()))]
    axes = list(dict.fromkeys(axis for entry in entries for axis in entry.values))
    shared = [axis for axis in axes if all(axis in entry.values for entry in entries)]
    own = [axis for axis in axes if axis not in shared]  # These share a column, as most runs have few of them.
    rows = []
    for entry in entries:
        run_summary = summaries.get(entry.run_id)
        if run_summary:
            results: list[object] = [run_summary["status"], rounds_cell(run_summary)]
            results += [score_cell(run_summary, figures[1]), time_cell(run_summary, figures[2])]
        else:
            results = ["failed" if entry.error else "unreadable" if entry.run_id else "queued"]
        others = ", ".join(f"{axis.rpartition('.')[2]} {entry.values[axis]}" for axis in own if axis in entry.values)
        settings = [entry.values[axis] for axis in shared]
        if own:
            settings.append(others or None)
        rows.append([*settings, entry.run_id, *results])
    headers = [*shared, "other settings"] if own else shared
    print_table([*headers, "run", "status", *figures], rows, right=figures, keys=len(headers))
    for entry in entries:
        if entry.error and entry.run_id not in summaries:
            print_text(f"\n{swept(entry.values) or sweep.id}: {entry.error}", "yellow")


def _summary(run: Run, metric: str | None) -> Row:
    """Returns the run's summary. If `metric` is given, it replaces the headline metric."""
    if not metric:
        return run.summary()
    split, name = run.find_series(metric)
    series = run.series(name, split)
    is_personal = run.scoring().personal and split == run.scoring().split
    return run.summary() | {"metric": metric, "score": series[max(series)] if series else None, "personal": is_personal}
