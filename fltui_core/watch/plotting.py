"""Smooths a curve, and reads values off it with a cursor. A curve's points are in the order of their x."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from fltui_core.watch.rounds import Point


def smoothed(points: Sequence[Point], window: int) -> Sequence[Point]:
    """Returns the centred means of `window` points. Near the ends the window shrinks, so that no part lags."""
    if window == 1:
        return points
    means = []
    for place, (x, _) in enumerate(points):
        reach = min(window // 2, place, len(points) - 1 - place)
        near = points[place - reach : place + reach + 1]
        means.append((x, sum(y / len(near) for _, y in near)))
    return means


def value_at(points: Sequence[Point], x: float) -> float | None:
    """Returns the last value that was recorded by `x`, or None if the curve does not reach there."""
    if not points or not points[0][0] <= x <= points[-1][0]:
        return None
    return points[bisect_right(points, x, key=lambda point: point[0]) - 1][1]


def moved_cursor(curves: Sequence[Sequence[Point]], cursor: float | None, direction: int, far: bool) -> float | None:
    """Moves a cursor to the next point of any curve or, if `far`, by a tenth of the points. It enters from an end."""
    stops = sorted({x for points in curves for x, _ in points})
    if not stops:
        return None
    if cursor is None:
        return stops[0] if direction > 0 else stops[-1]
    steps = max(1, len(stops) // 10) if far else 1
    if direction > 0:
        return stops[min(bisect_right(stops, cursor) - 1 + steps, len(stops) - 1)]
    return stops[max(bisect_left(stops, cursor) - steps, 0)]
