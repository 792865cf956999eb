"""Finds the experiments that differ only in their number of clients, or only in their bandwidth."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fltui_core.common.units import parse_rate
from fltui_core.results.experiments import Experiment, alike_but_for
from fltui_core.results.labels import short_titles

_BANDWIDTH_KEYS = ("network.bandwidth", "network.up", "network.down")


class Factor(NamedTuple):
    """A number that a study varies."""

    key: str  # its name in CSV
    settings: Sequence[str]  # those that change with it
    value: Callable[[Experiment], float | None]


class Trend(NamedTuple):
    name: str  # It tells this trend from the others, and is empty if there are none.
    experiments: list[Experiment]


def _mbps(experiment: Experiment) -> float | None:
    limits = [experiment.settings[key] for key in _BANDWIDTH_KEYS if key in experiment.settings]
    return min(map(parse_rate, limits)) / 1e6 if limits else None


CLIENTS = Factor("clients", ("clients.count", "data.partitions"), lambda experiment: experiment.first.clients)
BANDWIDTH = Factor("mbps", _BANDWIDTH_KEYS, _mbps)


def find_trends(experiments: Sequence[Experiment], factor: Factor, metric: str) -> list[Trend]:
    """Returns each group of finished experiments that have this metric, and that differ in `factor` alone."""
    usable = [each for each in experiments if each.finished and each.overall[metric] and factor.value(each)]
    groups = [alike for alike in alike_but_for(usable, factor.settings) if len(set(map(factor.value, alike))) > 1]
    names = short_titles([alike[0].named(alike[0].factors_but(factor.settings)) for alike in groups])
    return [Trend(name, alike) for name, alike in zip(names, groups, strict=True)]
