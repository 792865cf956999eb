"""Makes plans in forks, to keep the user's code out of this process, or to plan a study on all the cores."""

import importlib.util
import json
import os
from collections import ChainMap, defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import TypeVar

from fltui_core.common.errors import InputError
from fltui_core.data.federated import load_corpus
from fltui_core.data.fetch import Progress, fetch
from fltui_core.engines.sim_workers import usable_cores
from fltui_core.inventory.devices import Device, Inventory
from fltui_core.launch import forking
from fltui_core.launch.programs import make_plan
from fltui_core.planning.plan import Plan
from fltui_core.scenario.datasets import DATASETS
from fltui_core.scenario.schema import Scenario
from fltui_core.studies.study import Study

T = TypeVar("T")
Downloading = Callable[[], AbstractContextManager[Progress]]

_MAX_PLANNERS = 8  # Each may hold a dataset.
_PLACE_BYTES = 2


def plan_to_start(
    scenario: Scenario,
    devices: Sequence[Device],
    inventory: Inventory,
    on_download: Progress | None = None,
    pause: Callable[[], None] | None = None,
) -> Plan:
    """Makes the plan in a way that leaves this process able to fork the run, if it was able to before.

    While a fork runs the user's code, `pause` is called again and again, and may raise to give up the plan.
    """
    forking.load_libraries()
    if not (scenario.code_references or scenario.app):
        return make_plan(scenario, devices, inventory, on_download)
    # The data is read here, so that the run inherits it too.
    if scenario.data.dataset in DATASETS and not scenario.model.hub:
        load_corpus(scenario.data, scenario.clients.count or len(devices), scenario.seed, None, on_download)
    if not forking.can_fork():  # A download's progress bar is a thread.
        return make_plan(scenario, devices, inventory, on_download)
    for library in scenario.model.libraries:  # These take seconds to import, so the run should inherit them too.
        if importlib.util.find_spec(library):
            importlib.import_module(library)
    [text] = forking.in_children([lambda: json.dumps(make_plan(scenario, devices, inventory).to_document())], pause)
    return Plan.from_json(text)


def from_each_plan(study: Study, use: Callable[[Plan], T], downloading: Downloading) -> list[T | InputError]:
    """Returns what `use` makes of each point's plan, or the reason why it has none. `use` may run in a fork."""

    def result_of(number: int, on_download: Progress | None = None) -> T | InputError:
        try:
            return use(make_plan(study.points[number].scenario, study.devices[number], study.inventory, on_download))
        except InputError as error:
            return error

    # Counting a model's work takes most of the time, and points with the same algorithm and model count it once.
    by_kind = defaultdict[object, list[int]](list)
    for number, point in enumerate(study.points):
        by_kind[point.scenario.algorithm.name, point.scenario.model.name].append(number)
    planners = min(len(by_kind), usable_cores(), _MAX_PLANNERS)
    if planners > 1:
        forking.load_libraries()
        for name in dict.fromkeys(point.scenario.data.dataset for point in study.points).keys() & DATASETS:
            with downloading() as progress, suppress(InputError):  # Its points' plans give the error again.
                fetch(DATASETS[name], progress)
    if planners > 1 and forking.can_fork():
        return _in_planners(result_of, list(by_kind.values()), planners)
    results = []
    for number in range(len(study.points)):
        with downloading() as progress:
            results.append(result_of(number, progress))
    return results


def _in_planners(result_of: Callable[[int], T], groups: list[list[int]], planners: int) -> list[T]:
    """Each fork takes the next group of points when it is free, since one method can take as long as all the rest."""
    reading, writing = os.pipe()
    with open(writing, "wb") as waiting:  # The places of the largest sweep's groups fit in a pipe.
        waiting.writelines(place.to_bytes(_PLACE_BYTES) for place in range(len(groups)))

    def plan_groups() -> dict[int, T]:
        results: dict[int, T] = {}
        while place := os.read(reading, _PLACE_BYTES):
            results |= {number: result_of(number) for number in groups[int.from_bytes(place)]}
        return results

    try:
        results = ChainMap(*forking.in_children([plan_groups] * planners))
    finally:
        os.close(reading)
    return [results[number] for number in sorted(results)]
