"""Prints the plan of a sweep, with a row for each run, and what its tuning adds."""

from typing import Any

from fltui.cli.output import print_table, print_text, say
from fltui.cli.plan_conditions import SWEEP_HEADERS, sweep_cells
from fltui.cli.plan_data import print_data
from fltui.cli.plan_tables import effort
from fltui_core.common.units import format_duration, format_size
from fltui_core.studies.preview import RunPreview, StudyPreview, TuningPreview

_MAX_AXES = 5  # With more swept keys than this, the keys of each TOML table share one column.


def print_sweep(study: StudyPreview) -> None:
    runs = study["runs"]
    if not runs:
        return
    _print_each_reading(runs)
    axes = study["swept_keys"]
    if len(axes) > _MAX_AXES:
        axes = list(dict.fromkeys(axis.partition(".")[0] for axis in axes))
    has_limits = any(run["limits"] for run in runs)
    has_absences = any(run["conditions"] and run["conditions"]["allows_absences"] for run in runs)
    rows = []
    for run in runs:
        costs = run["row"]["forecast"]
        row = [_swept_value(run["row"]["sweep_values"], axis) for axis in axes]
        row.append(len(run["row"]["clients"]))
        if has_limits:
            row.append(" ".join(f"{size}:{count}" for size, count in run["size_counts"]))
        row += [format_size(costs["bytes_per_round"]), *map(format_duration, (costs["round_s"], costs["total_s"]))]
        if has_absences:
            row += sweep_cells(run)
        rows.append(row)
    figures = ["bytes a round", "a round", "in all", *(SWEEP_HEADERS if has_absences else [])]
    headers = [*axes, "clients", *(["sizes"] if has_limits else []), *figures]
    print_table(headers, rows, right=["clients", *figures], keys=len(axes))
    total = format_duration(study["total_s"])
    print_text(f"\n{len(runs)} runs, {total} on the devices (modelled). {effort(study['flops'])}")
    if study["trainings"] < len(runs):
        needed = f"{study['trainings']} training{'s' if study['trainings'] > 1 else ''}"
        print_text(f"They need {needed}, because runs that differ only in their hardware share one.")
    say("To see one run's clients, give each swept key a value with --set.")


def print_tuning(tuning: TuningPreview) -> None:
    """Prints what [tune] adds to the runs that were planned."""
    keys = ", ".join(tuning["keys"])
    rounds = " or ".join(map(str, tuning["rounds"]))
    shares = " or ".join(f"{100 * share:g}%" for share in tuning["validation"])
    sentences = [
        f"First, {tuning['trials']:,} trials of {rounds} rounds will tune {keys}, on {shares} of each client's data "
        "that they hold out."
    ]
    if tuning["trained_rounds"] < tuning["grid_rounds"]:
        left = f"{tuning['trained_rounds']:,} of the {tuning['grid_rounds']:,} rounds"
        sentences.append(f"Those that are behind will stop early, which leaves {left}.")
    sentences += ["The figures above are before tuning, and without the trials.", effort(tuning["flops"])]
    print_text(" ".join(sentences))


def _print_each_reading(runs: list[RunPreview]) -> None:
    shown = set()
    for run in runs:
        if run["row"]["data"] and run["reading"] not in shown:
            shown.add(run["reading"])
            print_data(run["row"]["data"], title=f"The data of the first run on {run['dataset']}:")


def _swept_value(values: dict[str, Any], axis: str) -> object:
    """Returns a run's value in the column `axis`, which is one swept key or a whole table of them."""
    inner = {key.removeprefix(f"{axis}."): value for key, value in values.items() if key.startswith(f"{axis}.")}
    phrases = [str(value) if key == "name" else f"{key}={value}" for key, value in inner.items()]
    return values.get(axis, " ".join(phrases) or None)
