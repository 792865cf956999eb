"""Lists the built-in models, the inputs that they take, and which suit each dataset. Imports no torch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from fltui_core.common.errors import InputError

_SMALL_CNNS = ("cnn2-18", "cnn2-22", "cnn3")
_RESNETS = ("resnet18", "resnet34", "resnet50", "resnet101")
_MOBILENETS = ("mobilenet-v2", "mobilenet-v3-small", "mobilenet-v3-large")
_HAR_CNNS = ("har-cnn-small", "har-cnn", "har-cnn-large")
_ALBERTS = ("albert-base", "albert-large", "albert-xxlarge")
_PERCEPTRONS = ("mlp-small", "mlp", "mlp-large")
FAMILIES = (_PERCEPTRONS, _SMALL_CNNS, ("cnn2-20", "cnn3", "cnn4"), _RESNETS, _MOBILENETS, _HAR_CNNS, _ALBERTS)

_TEXT_MODELS = ("transformer", "transformer-lm", *_ALBERTS)
AUTOENCODER = "autoencoder"
DLINEAR = "dlinear"
MODELS_FOR_KIND = {
    "image": ("cnn2-18", "cnn2-20", "cnn2-22", "cnn3", "cnn4", "lenet", *_RESNETS, *_MOBILENETS),
    "signal": ("har-cnn-tiny", *_HAR_CNNS),
    "table": _PERCEPTRONS,
    "text": _TEXT_MODELS,
    "next-word": _TEXT_MODELS,
}
MODELS = (*dict.fromkeys(name for names in MODELS_FOR_KIND.values() for name in names), AUTOENCODER, DLINEAR)
if TYPE_CHECKING:
    ModelName = str
else:
    ModelName = Literal[MODELS]

DEFAULT_MODELS = {
    "image": "cnn3",
    "signal": "har-cnn",
    "text": "transformer",
    "next-word": "transformer-lm",
    "table": "mlp",
}
# The models that can be mixed, from the fewest parameters to the most. Only the order within a kind of data matters.
_BY_SIZE = (
    *("cnn2-18", "cnn2-20", "cnn2-22", "lenet", "cnn3", "mobilenet-v3-small", "cnn4", "mobilenet-v2"),
    *("mobilenet-v3-large", *_RESNETS, AUTOENCODER, DLINEAR, "har-cnn-tiny", *_HAR_CNNS, *_PERCEPTRONS, *_TEXT_MODELS),
)
_DATASET_FAMILIES = {"cifar10": _MOBILENETS, "cifar100": _RESNETS}
INPUTS = {"image": "images", "signal": "sensor signals", "text": "text", "next-word": "text", "table": "a table"}


def default_family(dataset: str, kind: str, model: object) -> tuple[str, ...]:
    """Returns the family of the model that the scenario names, or else the dataset's. It is empty if there is none."""
    if model is not None:
        return next((family for family in FAMILIES if model in family), ())
    by_kind = {"image": _SMALL_CNNS, "signal": _HAR_CNNS, "next-word": _ALBERTS, "table": _PERCEPTRONS}
    return _DATASET_FAMILIES.get(dataset) or by_kind.get(kind, ())


def smallest_of(models: Sequence[str]) -> str:
    return min(models, key=_BY_SIZE.index)


def refuse_unsuitable(key: str, model: str, dataset: str, kind: str, forecasts: bool = False) -> None:
    if forecasts and model in (DLINEAR, *_PERCEPTRONS):
        return
    if model == DLINEAR:
        raise InputError(f"{key}: {model} forecasts a table's next rows.", "Set data.horizon, or choose another model.")
    kinds = [other for other, models in MODELS_FOR_KIND.items() if model in models]
    if model == AUTOENCODER:
        kinds += ["table", "signal", "image"]
    if model.startswith("torchvision:"):
        kinds.append("image")
    if kinds and kind not in kinds:
        takes = INPUTS[kinds[0]]
        raise InputError(
            f"{key}: {model} takes {takes}, and {dataset} holds {INPUTS[kind]}.",
            f"Choose from: {', '.join(MODELS_FOR_KIND[kind])}.",
        )
