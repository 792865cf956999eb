"""Words what `fltui plan` expects of a run under [conditions]."""

from collections.abc import Iterator
from typing import Any

from fltui_core.common.units import format_duration, format_rate
from fltui_core.common.words import counted
from fltui_core.studies.preview import ConditionsPreview, RunPreview

SWEEP_HEADERS = ["merged", "rounds", "first flat"]


def conditions_sentences(run: RunPreview) -> Iterator[str]:
    conditions = run["conditions"]
    expected = run["row"]["forecast"]["conditions"]
    if not (conditions and expected):
        return
    if rates := conditions["trace_rates"]:
        span = " to ".join(dict.fromkeys(map(format_rate, (rates[0], rates[-1]))))
        yield f"The links follow {counted(len(rates), 'traces')}, with a mean of {span}."
    if conditions["allows_absences"]:
        yield (
            f"On average, {expected['clients_online']:,.1f} clients are online when a round begins, and it sends "
            f"{expected['clients_asked']:,.1f} tasks."
        )
    if conditions["has_batteries"]:
        yield _battery_sentence(conditions, expected)
    rounds = run["row"]["rounds"]
    closing = expected["rounds"]
    if closing < rounds:
        yield f"The run will end early, after about {closing:,} of its {rounds:,} rounds, for want of devices."
    if expected["rounds_rehearsed"] < closing:
        yield f"These figures are extrapolated from the first {counted(expected['rounds_rehearsed'], 'rounds')}."


def sweep_cells(run: RunPreview) -> list[str | None]:
    """Returns a run's cells under `SWEEP_HEADERS`."""
    expected = run["row"]["forecast"]["conditions"]
    if not expected:
        return [f"{run['merged_per_round']:,}", f"{run['row']['rounds']:,}", None]
    first_flat = None if expected["first_flat_s"] is None else format_duration(expected["first_flat_s"])
    return [f"{expected['clients_merged']:,.1f}", f"{expected['rounds']:,}", first_flat]


def _battery_sentence(conditions: ConditionsPreview, expected: dict[str, Any]) -> str:
    if not conditions["knows_power"]:
        return "How long the batteries last cannot be foreseen, since some devices' power is not known."
    if expected["first_flat_s"] is None:
        return "No battery is expected to run flat (modelled)."
    first = f"The first battery runs flat after about {format_duration(expected['first_flat_s'])}"
    if expected["median_flat_s"] is None:
        return f"{first}, and most never do (modelled)."
    return f"{first}, and half have after {format_duration(expected['median_flat_s'])} (modelled)."
