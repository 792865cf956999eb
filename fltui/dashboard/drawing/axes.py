"""A chart's axes: their ranges, their ticks at round numbers, and their labels."""

import math
from collections.abc import Callable
from typing import NamedTuple

from fltui_core.device.scoring.metrics import Metric

SMALLEST, LARGEST = 1e-300, 1e300  # Beyond these, scaling a value to the dots could overflow.


class ChartAxis(NamedTuple):
    format: Callable[[float], str] = "{:g}".format
    low: float | None = None  # An end that is None is taken from the data.
    high: float | None = None
    unit: float = 1.0  # Ticks are round multiples of this.
    finest: float = 0.0  # The smallest distance between ticks.
    log: bool = False

    def shows(self, value: float) -> bool:
        return value >= SMALLEST or not self.log

    def position(self, value: float) -> float:
        """Returns where a value that it shows lies. The functions below take and return such positions."""
        value = 0.0 if abs(value) < SMALLEST else min(max(value, -LARGEST), LARGEST)
        return math.log10(value) if self.log else value

    def label(self, position: float) -> str:
        return self.format(10**position if self.log else position)


ROUND_AXIS = ChartAxis("{:.0f}".format, finest=1)
SHARE_AXIS = ChartAxis(lambda share: f"{round(share * 100, 4):g}%", finest=0.001)


def time_axis(low: float, high: float) -> ChartAxis:
    unit, name = next(u for u in ((3600, "h"), (60, "min"), (1, "s")) if high - low >= 3 * u[0] or u[0] == 1)
    if unit == 1 and low > 600:
        unit = 60
        name = "min"
    return ChartAxis(lambda seconds: f"{round(seconds / unit, 3):g} {name}", low, high, unit)


def ruler(axis: ChartAxis, low: float, high: float, width: int) -> str:
    """Returns a line of axis labels at round numbers, each centred on its position."""
    text = ""
    widest = max(len(axis.label(tick)) for tick in ticks(axis, low, high, 12, outward=True))
    for tick in ticks(axis, low, high, max(2, min(12, width // (widest + 3))), outward=False):
        label = axis.label(tick)
        column = max(0, min(width - len(label), round((tick - low) / (high - low) * (width - 1)) - len(label) // 2))
        if column > len(text) or not text:
            text = text.ljust(column) + label
    return text


def ticks(axis: ChartAxis, low: float, high: float, intervals: int, outward: bool) -> list[float]:
    """Returns round tick values inside the range or, if `outward`, just enough of them to cover it."""
    if axis.log:
        return _log_ticks(axis, low, high, intervals, outward)
    least = max((high - low) / intervals, axis.finest) / axis.unit
    magnitude = 10.0 ** math.floor(math.log10(least))
    step = axis.unit * next(m * magnitude for m in (1, 2, 5, 10) if m * magnitude >= least * (1 - 1e-9))
    first, last = round(low / step, 6), round(high / step, 6)
    first, last = (math.floor(first), math.ceil(last)) if outward else (math.ceil(first), math.floor(last))
    return [index * step for index in range(first, max(last, first + outward) + 1)]


def _log_ticks(axis: ChartAxis, low: float, high: float, intervals: int, outward: bool) -> list[float]:
    if high - low < 1:
        values = ticks(axis._replace(log=False), 10**low, 10**high, intervals, outward)
        return [math.log10(value) for value in values if value > 0]
    multiples = (1, 2, 5) if 3 * (high - low) <= intervals else (1,)
    stride = math.ceil((high - low) / intervals)
    exponents = range(math.floor(low), math.ceil(high) + stride, stride)
    marks = [min(exponent + math.log10(each), math.log10(LARGEST)) for exponent in exponents for each in multiples]
    if outward:
        low = max(mark for mark in marks if mark <= low)
        high = min(mark for mark in marks if mark >= high)
    return [mark for mark in marks if low <= mark <= high]


def metric_axis(metric: Metric) -> ChartAxis:
    """Returns the axis for a metric's values. A loss starts at 0, and any other axis spans only the values."""
    return SHARE_AXIS if metric.share else ChartAxis(_plain_number, low=0 if metric.label == "loss" else None)


def _plain_number(tick: float) -> str:
    """Formats a tick with all the digits that it has, so that neighbouring ticks never read the same."""
    if not tick or 1e-4 <= abs(tick) < 1e6:
        return f"{tick:z.12g}"
    digits, exponent = f"{tick:.11e}".split("e")
    return f"{digits.rstrip('0').rstrip('.')}e{int(exponent)}"


def vertical_scale(
    axis: ChartAxis, low: float, high: float, rows: int, exact: bool
) -> tuple[float, float, dict[int, str]]:
    """Returns the values at the bottom and top rows, and the label of each labelled row.

    A tall chart's labels may be half a row off, unless they must be `exact`. In a short chart that would mislead.
    """
    if axis.log:
        marks = ticks(axis, low, high, min(8, max(2, rows // 2)), outward=True)
        low = min(low, *marks)
        high = max(high, *marks)
        return low, high, {round((high - mark) / (high - low) * (rows - 1)): axis.label(mark) for mark in marks}
    if rows >= 10 and not exact:
        marks = ticks(axis, low, high, min(8, max(5, rows // 3)), outward=True)
        step = (rows - 1) / (len(marks) - 1)
        return marks[0], marks[-1], {round(rows - 1 - i * step): axis.format(mark) for i, mark in enumerate(marks)}
    choices = []
    for intervals in range(1, min(rows, 9)):
        marks = ticks(axis, low, high, intervals, outward=True)
        if apart := (rows - 1) // (len(marks) - 1):
            top = marks[0] + (marks[1] - marks[0]) * (rows - 1) / apart
            labels = {rows - 1 - index * apart: axis.format(mark) for index, mark in enumerate(marks)}
            crowded = apart == 1 and rows > 5
            choices.append(((high - low) / (top - marks[0]) + 0.1 * len(marks) - crowded, marks[0], top, labels))
    if not choices:
        return low, high, {0: axis.format(float(f"{high:.3g}"))}
    return max(choices, key=lambda choice: choice[0])[1:]


def extent(axis: ChartAxis, values: list[float]) -> tuple[float, float]:
    if axis.log:
        return min(values), max(*values, min(values) + 0.01)
    low = min(values) if axis.low is None else min(axis.low, *values)
    high = max(values) if axis.high is None else max(axis.high, *values)
    if high - low > 1e-9 * abs(high):
        return low, high
    return (0.0, high) if high > 0 else (low, 0.0) if low < 0 else (0.0, 1.0)
