"""Finds the round at which a run's accuracy stopped improving, and the round at which it first reached a target."""

from collections.abc import Mapping
from statistics import fmean

from fltui_core.common.errors import InputError

WINDOW = 10
MARGIN = 0.005
_ROUNDING = 1e-9


def rounds_to_converge(accuracy: Mapping[int, float], rounds: int) -> int | None:
    """Returns the first round whose trailing 10-round mean accuracy is within 0.005 of the best such mean.

    Returns None if that round is in the last tenth of `rounds`. `accuracy` maps each evaluated round to its accuracy.
    """
    means = {
        last: fmean(accuracy[round_] for round_ in range(last - WINDOW + 1, last + 1) if round_ in accuracy)
        for last in accuracy
        if last >= WINDOW
    }
    first = first_to_reach(means, max(means.values(), default=0) - MARGIN)
    return first if first and first * 10 <= rounds * 9 else None


def first_to_reach(accuracy: Mapping[int, float], target: float) -> int | None:
    return min((round_ for round_, value in accuracy.items() if value >= target - _ROUNDING), default=None)


def parse_target(text: str) -> float:
    """Parses an accuracy written as 0.6 or 60%."""
    written = text.strip()
    try:
        target = float(written.removesuffix("%")) / (100 if written.endswith("%") else 1)
        if 0 < target <= 1:
            return target
    except ValueError:
        pass
    raise InputError(f"--target {text:.40}: expected an accuracy above 0 and up to 1.", "Write it as 0.6 or 60%.")
