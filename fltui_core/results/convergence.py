"""Finds the round at which a run's score stopped improving, and reads and checks a target for it."""

import math
from bisect import bisect_right
from collections.abc import Sequence

from fltui_core.common.errors import InputError
from fltui_core.common.intervals import negligible_gap
from fltui_core.device.scoring.metrics import Metric
from fltui_core.results.scores import Curve, first_to_reach
from fltui_core.results.text import listed, number, with_article

WINDOW = 10
_HOW_TO_WRITE = "Write it as 0.6 or 60%."


def rounds_to_converge(curve: Curve, rounds: int, metric: Metric) -> int | None:
    """Returns the first round whose trailing 10-round mean is within a margin of the best such mean.

    The margin is 0.005 for a share, and otherwise 1% of that best mean. Returns None if the round is in the last tenth
    of `rounds`, or if the metric has no direction.
    """
    known = sorted((round_, value) for round_, value in curve.items() if value is not None)
    scored = [round_ for round_, _ in known]
    values = [value for _, value in known]
    means = {}
    for end, last in enumerate(scored, 1):
        if last >= WINDOW:
            start = bisect_right(scored, last - WINDOW)
            means[last] = math.fsum(values[start:end]) / (end - start)
    if (best := metric.best_round(means)) is None:
        return None
    margin = negligible_gap(metric, means[best])
    first = first_to_reach(means, means[best] - metric.sign * margin, metric)
    return first if first and first * 10 <= rounds * 9 else None


def parse_target(text: str) -> float:
    """Parses a number, or a percentage such as 60%."""
    written = text.strip()
    try:
        return float(written.removesuffix("%")) / (100 if written.endswith("%") else 1)
    except ValueError:
        raise InputError(f"--target {text:.40}: expected a number or a percentage.", _HOW_TO_WRITE) from None


def check_target(target: float, shown: Sequence[Metric]) -> None:
    """Raises InputError unless `target` makes sense for the metrics that the runs show."""
    metric, *others = dict.fromkeys(shown)
    option = f"--target {number(target)}"
    if others:
        names = listed([each.label for each in (metric, *others)])
        raise InputError(f"{option}: one target cannot serve {names}.", "Choose one of them with --metric.")
    if metric.higher_is_better is None:
        raise InputError(
            f"{option}: it is not known whether a higher or a lower {metric.label} is better, so it has no target.",
            "Leave out --target, or choose one of the task's metrics with --metric.",
        )
    if metric.share and not 0 < target <= 1:
        raise InputError(f"{option}: expected {with_article(metric.label)} above 0 and up to 1.", _HOW_TO_WRITE)
    if not math.isfinite(target):
        raise InputError(f"{option}: expected a finite number.")


def describe_target(target: float, metric: Metric) -> str:
    """Returns a phrase such as "an RMSE of 5 or less"."""
    phrase = f"{with_article(metric.label)} of {number(target)}"
    return f"{phrase} or less" if metric.sign < 0 else phrase
