"""Draws line charts with Braille dots, fast enough to redraw several charts every second."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from fltui.dashboard.drawing.axes import ChartAxis, extent, ruler, vertical_scale
from fltui.dashboard.drawing.lines import Line, centred
from fltui_core.watch.rounds import Point

DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))  # of a Braille cell, by row and column
BAND = "░"

Cell = tuple[int, int]  # its column and row
Cells = dict[Cell, tuple[str, str]]  # the glyph and the role of each cell that is not blank


class ChartLine(NamedTuple):
    points: Sequence[Point]
    role: str
    tag: str = ""  # One character at the line's end, to tell lines apart without colour.
    band: Sequence[tuple[float, float, float]] = ()  # an x with the lowest and the highest y


def chart(
    series: Sequence[ChartLine],
    width: int,
    height: int,
    x: ChartAxis,
    y: ChartAxis,
    empty: str = "Nothing yet.",
    targets: Sequence[float] = (),
    cursor: float | None = None,
) -> list[Line]:
    """Draws a line chart with its axes. The last of `series` is drawn on top.

    Each of the `targets` is a dotted line across it, and the `cursor` is one down it.
    """
    if any(curve.points for curve in series):
        empty = "A log scale shows only values above 0."
    series = [_positioned(curve, x, y) for curve in series]
    points = [point for curve in series for point in curve.points]
    if not points or width < 12 or height < 2:
        return centred("" if points else empty, width, height)
    rows = height - (height >= 6)
    levels = [y.position(target) for target in targets if y.shows(target)]
    edges = [edge for curve in series for _, *both in curve.band for edge in both]
    low, high = extent(y, [*(py for _, py in points), *levels, *edges])
    bottom, top, labels = vertical_scale(y, low, high, rows, exact=bool(levels))
    margin = max(map(len, labels.values()))
    if (across := width - margin - 1) < 2:
        return centred("", width, height)
    left, right = extent(x, [point[0] for point in points])
    # The scale runs between the middles of the top and bottom rows, where their labels stand.
    x_scale = (2 * across - 1) / (right - left)
    y_scale = 4 * (rows - 1) / (top - bottom)

    def dot(px: float, py: float) -> Cell:
        return round((px - left) * x_scale), round((top - py) * y_scale + 1.5)

    shades: dict[Cell, str] = {}
    for curve in series:
        _shade(shades, [(*dot(px, high), dot(px, low)[1]) for px, low, high in curve.band], curve.role)
    cells: Cells = {cell: (BAND, f"{role} shade") for cell, role in shades.items()}
    for level in levels:
        row, dot_row = divmod(dot(left, level)[1], 4)
        cells |= {(column, row): (chr(0x2800 + DOTS[dot_row][0]), "text") for column in range(across)}
    if cursor is not None and x.shows(cursor) and left <= x.position(cursor) <= right:
        cells |= {(dot(x.position(cursor), top)[0] // 2, row): ("│", "accent") for row in range(rows)}
    for curve in series:
        _trace(cells, [dot(*point) for point in curve.points], curve.role)
    for curve in series:
        if curve.tag and curve.points:
            column, row = dot(*curve.points[-1])
            _put_tag(cells, column // 2, row // 4, curve)
    for cell, role in shades.items():
        cells[cell] = cells[cell][0], f"{role} tint {cells[cell][1]}"
    lines = []
    for row in range(rows):
        blank = ("·" if row in labels and rows >= 10 else " ", "grid"), (" ", "grid")
        drawn = groupby((cells.get((column, row), blank[column % 2]) for column in range(across)), lambda cell: cell[1])
        line = [(labels.get(row, "").rjust(margin), "muted"), ("┤" if row in labels else "│", "border")]
        lines.append(line + [("".join(glyph for glyph, _ in run), role) for role, run in drawn])
    if rows < height:
        lines.append([(" " * (margin + 1) + ruler(x, left, right, across), "muted")])
    return lines


def _positioned(curve: ChartLine, x: ChartAxis, y: ChartAxis) -> ChartLine:
    """Returns the line with positions on the axes in the place of values. What they cannot show is left out."""
    points = [(x.position(px), y.position(py)) for px, py in curve.points if x.shows(px) and y.shows(py)]
    lowest = min((py for _, py in points), default=0.0)
    band = [
        (x.position(px), y.position(low) if y.shows(low) else lowest, y.position(high))
        for px, low, high in curve.band
        if x.shows(px) and y.shows(high)
    ]
    return curve._replace(points=points, band=band if points else ())


def _shade(shades: dict[Cell, str], spans: list[tuple[int, int, int]], role: str) -> None:
    """Fills the cells that a band covers the middle of. A span is a column of dots, with its first and last row."""
    for (x0, top0, bottom0), (x1, top1, bottom1) in pairwise(spans[:1] + spans):
        for column in range(x0 // 2, x1 // 2 + 1):
            share = min(max((2 * column + 0.5 - x0) / max(x1 - x0, 1), 0), 1)
            top = top0 + (top1 - top0) * share
            bottom = bottom0 + (bottom1 - bottom0) * share
            for row in range(round(top) // 4, round(bottom) // 4 + 1):
                if top <= 4 * row + 2 and bottom >= 4 * row + 1:
                    shades[column, row] = role


def _put_tag(cells: Cells, column: int, row: int, curve: ChartLine) -> None:
    """Lines often end in the same cell, so a tag moves left of any that is there."""
    while column > 0 and cells.get((column, row), ("", ""))[0].isalpha():
        column -= 1
    cells[column, row] = curve.tag, f"{curve.role} bold"


def _trace(cells: Cells, dots: list[Cell], role: str) -> None:
    cell_bits: dict[Cell, int] = {}
    for (x0, y0), (x1, y1) in pairwise(dots[:1] + dots):
        steps = max(abs(x1 - x0), abs(y1 - y0), 1)
        for step in range(1, steps + 1):
            column = round(x0 + (x1 - x0) * step / steps)
            row = round(y0 + (y1 - y0) * step / steps)
            cell = column // 2, row // 4
            cell_bits[cell] = cell_bits.get(cell, 0) | DOTS[row % 4][column % 2]
    cells.update((cell, (chr(0x2800 + bits), role)) for cell, bits in cell_bits.items())
