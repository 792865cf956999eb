"""Formats a run's summary for a table of runs. What all the runs have in common goes into a column's heading."""

from collections.abc import Sequence

from fltui_core.common.units import format_duration
from fltui_core.store.reader import Row
from fltui_core.store.scoring import Scoring


def rounds_cell(summary: Row) -> str:
    return f"{summary['rounds_completed']}/{summary['rounds']}"


def score_heading(summaries: Sequence[Row]) -> str:
    names = set(map(_score_name, summaries))
    return names.pop() if len(names) == 1 else "score"


def score_cell(summary: Row, heading: str) -> str | None:
    if summary["score"] is None:
        return None
    name = _score_name(summary)
    value = Scoring().metric(summary["metric"]).text(summary["score"])
    return value if name == heading else f"{name} {value}"


def time_heading(summaries: Sequence[Row]) -> str:
    timings = {summary["timing"] for summary in summaries}
    return f"{timings.pop()} time" if len(timings) == 1 else "time"


def time_cell(summary: Row, heading: str = "time") -> str | None:
    if summary["time_s"] is None:
        return None
    duration = format_duration(summary["time_s"])
    return f"{duration} {summary['timing']}" if heading == "time" else duration


def _score_name(summary: Row) -> str:
    return f"personal {summary['metric']}" if summary["personal"] else str(summary["metric"])
