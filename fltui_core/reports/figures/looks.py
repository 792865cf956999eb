"""Gives each method one colour, marker and dash pattern in every figure, so that it can also be told apart in grey."""

import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

from matplotlib.colors import to_hex, to_rgb

from fltui_core.algorithms.registry import ALGORITHMS
from fltui_core.results.colours import colour_of, method_of
from fltui_core.results.experiments import Experiment

MOST_LINES = 8  # that one figure can tell apart

# A method's place in the registry picks its look. FedAvg and the eight of PracMHBench all have different markers.
_MARKERS = "os^vDP<>X*s^vDPX<"
_DASHES = ("-", (0, (5, 1.5)), (0, (1.5, 1.2)), (0, (5, 1.5, 1.5, 1.5)), (0, (3, 3)))
_FILLS = ("full", "none", "left", "top", "right", "bottom")
_NUMBERS = {name: number for number, name in enumerate(ALGORITHMS)}
_PALEST = 0.6  # the share of white in the last of one method's lines

Look = dict[str, Any]  # as matplotlib's `plot` takes it


def looks_of(experiments: Sequence[Experiment]) -> list[Look]:
    """Returns a look for each experiment of one figure.

    A method that appears again keeps its colour and marker, with another fill and other dashes. Where there is only one
    method, its experiments get paler shades of its colour, and markers of their own.
    """
    methods = list(map(method_of, experiments))
    if len(methods) > 1 and len(set(methods)) == 1:
        colour = colour_of(experiments[0])
        first = _number(methods[0])
        step = _PALEST / max(len(methods) - 1, 2)
        return [_look(_paler(colour, step * place), first + place) for place in range(len(methods))]
    seen = Counter[str]()
    looks = []
    for experiment, method in zip(experiments, methods, strict=True):
        looks.append(_look(colour_of(experiment), _number(method), seen[method]))
        seen[method] += 1
    return looks


def _number(method: str) -> int:
    return _NUMBERS.get(method, zlib.crc32(method.encode()))


def _paler(colour: str, white: float) -> str:
    red, green, blue = (part + white * (1 - part) for part in to_rgb(colour))
    return to_hex((red, green, blue)).upper()


def _look(colour: str, number: int, repeat: int = 0) -> Look:
    return {
        "color": colour,
        "marker": _MARKERS[number % len(_MARKERS)],
        "linestyle": _DASHES[(number + repeat) % len(_DASHES)],
        "fillstyle": _FILLS[repeat % len(_FILLS)],
        "markeredgewidth": 0.7,
    }
