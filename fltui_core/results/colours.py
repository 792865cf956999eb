"""Gives each method a colour that depends on nothing else, so that it is the same in every figure of every report."""

import colorsys
import zlib

from fltui_core.algorithms.registry import ALGORITHMS
from fltui_core.results.experiments import Experiment

# In the registry's order. FedAvg is black, and the eight of PracMHBench have colours from Okabe and Ito's palette and
# from Tol's, which stay distinct with colour blindness.
_PALETTE = (
    *("#000000", "#EE3377", "#997700", "#0099BB", "#555555", "#BB5566", "#228833", "#EE7733", "#6644BB"),
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#999933"),
    *("#332288", "#44AA99", "#CC3311", "#AA4499", "#66AA00", "#004488", "#DDAA33", "#117733", "#8C564B", "#8877EE"),
    "#775500",
)
_COLOURS = dict(zip(ALGORITHMS, _PALETTE, strict=False))
_SMALLEST_MODEL = "#999999"


def method_of(experiment: Experiment) -> str:
    """Returns what decides its colour. A user's class is known by its name, wherever its file lies."""
    if experiment.is_smallest_model:
        return "smallest model"
    return str(experiment.settings["algorithm.name"]).rpartition(":")[2]


def colour_of(experiment: Experiment) -> str:
    """Returns its method's colour as #RRGGBB, for a white background."""
    if experiment.is_smallest_model:
        return _SMALLEST_MODEL
    method = method_of(experiment)
    if method in _COLOURS:
        return _COLOURS[method]
    hue = zlib.crc32(method.encode()) / 2**32
    return "#" + "".join(f"{round(255 * part):02X}" for part in colorsys.hls_to_rgb(hue, 0.42, 0.8))
