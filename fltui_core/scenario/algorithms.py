"""The scenario's [algorithm] table, which is checked against a registry of algorithms that the caller provides."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    model_serializer,
    model_validator,
)

from fltui_core.common.documents import Document, TomlTable, key_error
from fltui_core.common.errors import suggest
from fltui_core.scenario.datasets import APP
from fltui_core.scenario.models import ModelName
from fltui_core.scenario.references import is_code

CALIBRATION_SAMPLES = 2000
_MAX_SIZES = 100


class AlgorithmSettings(TomlTable):
    """The settings of an algorithm that has only a name.

    Validating a table as this class gives the subclass that is registered for its name. The registry is passed as
    pydantic's validation context.
    """

    name: str = "fedavg"
    pools_data: ClassVar[bool] = False  # One client holds the data of all.
    is_private: ClassVar[bool] = False  # It gives differential privacy.
    resists_attacks: ClassVar[bool] = False  # It is made for clients that attack.

    @model_validator(mode="wrap")
    @classmethod
    def _choose_by_name(
        cls, table: Any, validate: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> "AlgorithmSettings":
        if cls is not AlgorithmSettings or not isinstance(table, dict) or info.context is None:
            return validate(table)
        registry: Registry = info.context
        name = table.get("name", "fedavg")
        if not (entry := find_algorithm(name, registry)):
            raise key_error("name", f"unknown value {name!r:.80}. {suggest(str(name), registry)}")
        if entry.settings is CustomSettings:
            return entry.settings.model_validate(table)
        known = entry.settings.model_fields
        for key in table:
            owners = [other for other, found in registry.items() if key in found.settings.model_fields]
            if owners and key not in known:
                advice = f"It is a setting of {', '.join(owners)}; this algorithm has: {', '.join(known)}."
                raise key_error(key, f"unknown key. {advice}")
        return entry.settings.model_validate(table)

    @property
    def follows_rounds(self) -> bool:
        """Returns whether the algorithm may train otherwise in a round if the run is planned to be longer."""
        return False

    @classmethod
    def scenario_defaults(cls, dataset: str) -> dict[str, Document]:
        """Returns, by table, the defaults that this algorithm gives to a scenario on `dataset`."""
        return {}


class LevelSettings(AlgorithmSettings):
    """The settings of a method whose clients train shares of one model's width or depth."""

    levels: list[Annotated[float, Field(gt=0, le=1)]] = Field(
        [1.0, 0.75, 0.5, 0.25], min_length=1, max_length=_MAX_SIZES
    )


class StaticNormSettings(LevelSettings):
    """The settings of a method whose BatchNorm statistics are computed on the server before each test."""

    calibration_samples: int = Field(CALIBRATION_SAMPLES, ge=2)


class TopologySettings(AlgorithmSettings):
    """The settings of a method whose clients train different architectures."""

    architectures: list[ModelName] = Field([], max_length=_MAX_SIZES)
    features: int = Field(128, ge=1, le=8192)


class CustomSettings(StaticNormSettings):
    """The settings of a user's algorithm. Its class says which other keys there are."""

    model_config = ConfigDict(extra="allow")

    @property
    def follows_rounds(self) -> bool:
        return True

    @model_serializer(mode="wrap")
    def _only_what_was_given(self, serialise: SerializerFunctionWrapHandler) -> Document:
        """Serialises only the keys that the user gave.

        A stored default would later look as if the user had given it, and would hide the default of the user's class.
        """
        return {key: value for key, value in serialise(self).items() if key in self.model_fields_set}

    def __getattribute__(self, name: str) -> Any:
        """Lets a setting have a name such as `schema` or `copy`, which pydantic uses for deprecated methods."""
        given = {} if name.startswith(("_", "model_")) else self.model_extra or {}
        return given[name] if name in given else super().__getattribute__(name)


@dataclass(frozen=True)
class AlgorithmEntry:
    """The registry's record of one algorithm."""

    settings: type[AlgorithmSettings]
    strategy: str = ""  # "module:Class", so that reading a scenario does not load torch
    sgd: Document = field(default_factory=dict)  # its defaults for [train], where the optimiser is SGD
    heterogeneity: str | None = None  # its level in a ranking: homogeneous, personal, width, depth, rank or topology
    schedule: str | tuple[float, ...] = "constant"  # its source's: a name, or the shares of the rounds at each step
    title: str = ""  # its published name


Registry = Mapping[str, AlgorithmEntry]


def find_algorithm(name: object, registry: Registry) -> AlgorithmEntry | None:
    """Returns the entry of a registered algorithm, a user's class or a Flower app, and None for any other name."""
    if is_code(name):
        return AlgorithmEntry(CustomSettings)
    return AlgorithmEntry(AlgorithmSettings) if name == APP else registry.get(str(name))
