"""Refuses an algorithm with a model or data that it cannot use, and says why."""

from fltui_core.algorithms.base import Algorithm
from fltui_core.algorithms.fedavg import FedAvg
from fltui_core.algorithms.rank import RankAlgorithm
from fltui_core.common.errors import InputError
from fltui_core.device.models.custom import is_plain
from fltui_core.device.models.spec import ModelSpec
from fltui_core.scenario.algorithms import TopologySettings
from fltui_core.scenario.datasets import ON_DEVICE
from fltui_core.scenario.models import DLINEAR, MODELS_FOR_KIND, refuse_unsuitable
from fltui_core.scenario.references import short_name


def refuse_impossible(strategy: Algorithm) -> None:
    scenario = strategy.scenario
    name = short_name(strategy.scenario.algorithm.name)
    if scenario.model.weights and not strategy.starts_from_one_model:
        raise InputError(f"model.weights: {name} starts from several models, not from one.")
    if scenario.data.dataset == ON_DEVICE and strategy.needs_server_test_set:
        raise InputError(f"{name} needs the test set on the server, so it cannot use data that stays on the devices.")
    if scenario.adapts and strategy.assigns and len(set(strategy.sizes)) > 1 and not strategy.may_resize:
        raise InputError(
            f"constraints.adapt changes a client's size, and under {name} a client keeps its architecture.",
            "Leave constraints.adapt out, or choose a width, depth or rank method.",
        )
    if isinstance(strategy, RankAlgorithm):
        strategy.spec(1.0)  # It refuses a model without adapters.
    if isinstance(scenario.algorithm, TopologySettings):
        _check_architectures(strategy)
    elif is_plain(strategy.model()) or strategy.model().name == DLINEAR:
        spec = strategy.model()
        if scenario.model.norm == "group" and is_plain(spec):
            raise InputError(
                f"model.norm: {spec.name} is an ordinary torch module, and fltui does not change its layers.",
                "Use torch.nn.GroupNorm in it, or choose a built-in model.",
            )
        resized = (scenario.model.width, scenario.model.depth) != (1, 1)
        if resized or not (
            isinstance(strategy, FedAvg | RankAlgorithm) or {strategy.spec(size) for size in strategy.sizes} == {spec}
        ):
            raise InputError(
                f"{spec.name} comes in one size, and {'model.width or model.depth' if resized else name} needs others.",
                _way_to_other_sizes(spec),
            )


def _way_to_other_sizes(spec: ModelSpec) -> str:
    if spec.pretrained:
        return "For a pretrained model, hetlora and flexlora vary the rank instead."
    if spec.name == DLINEAR:
        return 'Set model.name = "mlp", which also forecasts.'
    return "Build it from a `layers` argument, as docs/guides/own-models.md shows."


def _check_architectures(strategy: Algorithm) -> None:
    algorithm = strategy.scenario.algorithm
    dataset = strategy.data.spec["name"]
    kind = strategy.data.spec["kind"]
    if not strategy.sizes:
        model_or_dataset = short_name(strategy.scenario.model.name or dataset)
        raise InputError(
            f"{algorithm.name} mixes architectures, and {model_or_dataset} has no family of them.",
            f"List some in algorithm.architectures, from: {', '.join(MODELS_FOR_KIND[kind])}.",
        )
    for name in strategy.sizes:
        refuse_unsuitable("algorithm.architectures", name, dataset, kind, bool(strategy.scenario.data.horizon))
