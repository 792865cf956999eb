"""Rounds a figure to the digits that its uncertainty supports."""

import math


def supported_decimals(uncertainty: float) -> int:
    """Returns the decimals at which a positive uncertainty has one digit, or two if it begins with a 1 or a 2.

    They are negative for an uncertainty of 30 or more.
    """
    return -math.floor(math.log10(uncertainty / 3))


def with_decimals(value: float, decimals: int) -> str:
    return f"{round(value, decimals):z,.{max(decimals, 0)}f}"
