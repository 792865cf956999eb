"""The scenario's [algorithm] table: each algorithm's own settings, as docs/algorithms.md describes them."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, ModelWrapValidatorHandler, model_validator

from fltui_core.common.documents import Duration, TomlTable, key_error
from fltui_core.common.errors import suggest
from fltui_core.scenario.datasets import APP
from fltui_core.scenario.models import ModelName
from fltui_core.scenario.references import is_code

_MAX_SIZES = 100


class AlgorithmSettings(TomlTable):
    """FedAvg's settings. Validating a table as this class gives the subclass that its name calls for."""

    name: str = "fedavg"

    @model_validator(mode="wrap")
    @classmethod
    def _choose_by_name(cls, table: Any, validate: ModelWrapValidatorHandler[Self]) -> "AlgorithmSettings":
        if cls is not AlgorithmSettings or not isinstance(table, dict):
            return validate(table)
        name = table.get("name", "fedavg")
        if not (settings := settings_for(name)):
            raise key_error("name", f"unknown value {name!r:.80}. {suggest(str(name), SETTINGS | FLOWER_SETTINGS)}")
        return validate(table) if settings is cls else settings.model_validate(table)

    @classmethod
    def advice_for(cls, unknown_key: str) -> str:
        if owners := [name for name, settings in SETTINGS.items() if unknown_key in settings.model_fields]:
            return f"It is a setting of {', '.join(owners)}; this algorithm has: {', '.join(cls.model_fields)}."
        return super().advice_for(unknown_key)

    @property
    def sizes(self) -> Sequence[Any]:
        """What is dealt to clients in turn."""
        return [1.0]


class FedProxSettings(AlgorithmSettings):
    mu: float = Field(0.01, ge=0, le=1000)
    train_limit: Annotated[Duration, Field(gt=0)] | None = None


class FedBuffSettings(AlgorithmSettings):
    buffer: int = Field(10, ge=1, le=100_000)
    server_lr: float = Field(1.0, gt=0, le=1000)
    staleness_exponent: float = Field(0.5, ge=0, le=10)


class LevelSettings(AlgorithmSettings):
    """Of the width and depth methods."""

    levels: list[Annotated[float, Field(gt=0, le=1)]] = Field(
        [1.0, 0.75, 0.5, 0.25], min_length=1, max_length=_MAX_SIZES
    )

    @property
    def sizes(self) -> Sequence[float]:
        return self.levels


class TopologySettings(AlgorithmSettings):
    architectures: list[ModelName] = Field([], max_length=_MAX_SIZES)
    features: int = Field(128, ge=1, le=8192)

    @property
    def sizes(self) -> Sequence[str]:
        return self.architectures


class StaticNormSettings(LevelSettings):
    calibration_samples: int = Field(2000, ge=2)


class FjordSettings(LevelSettings):
    distillation: bool = True


class FedRolexSettings(StaticNormSettings):
    mask_classes: bool = True


class SHeteroFlSettings(FedRolexSettings):
    slimmable: bool = False


class FeDepthSettings(StaticNormSettings):
    truncate: bool = False
    cache: bool = False


class InclusiveFlSettings(LevelSettings):
    beta: float = Field(0.2, ge=0, le=1)
    server_optimizer: Literal["sgd", "adam"] = "sgd"
    server_lr: float | None = Field(None, gt=0, le=1000)


class DepthFlSettings(LevelSettings):
    alpha: float = Field(0.1, ge=0, le=1000)
    distillation: bool = True
    ramp_rounds: int | None = Field(None, ge=1)


class FedProtoSettings(TopologySettings):
    prototype_weight: float = Field(1.0, ge=0, le=1e6)


class FedEtSettings(TopologySettings):
    server_model: ModelName | None = None
    server_steps: int = Field(128, ge=1, le=100_000)
    server_batch_size: int = Field(64, ge=1, le=4096)
    server_lr: float = Field(0.005, gt=0, le=1000)
    diversity: float = Field(0.05, ge=0, le=1e6)


class CustomSettings(StaticNormSettings):
    """The user's class says which other keys there are."""

    model_config = ConfigDict(extra="allow")


# Flower's strategies, with Flower's names and defaults.


class FedAvgMSettings(AlgorithmSettings):
    server_learning_rate: float = Field(1.0, gt=0)
    server_momentum: float = Field(0.0, ge=0, lt=1)


class FedAdamSettings(AlgorithmSettings):
    eta: float = Field(0.1, gt=0)
    beta_1: float = Field(0.9, ge=0, lt=1)
    beta_2: float = Field(0.99, ge=0, lt=1)
    tau: float = Field(0.001, gt=0)


class FedYogiSettings(FedAdamSettings):
    eta: float = Field(0.01, gt=0)


class FedTrimmedAvgSettings(AlgorithmSettings):
    beta: float = Field(0.2, ge=0, lt=0.5)


class KrumSettings(AlgorithmSettings):
    num_malicious_nodes: int = Field(0, ge=0)


class PrivacySettings(AlgorithmSettings):
    strategy: Literal["fedavg", "fedadam", "fedyogi", "fedmedian", "fedtrimmedavg", "krum"] = "fedavg"
    noise_multiplier: float = Field(ge=0)


class FixedClippingSettings(PrivacySettings):
    clipping_norm: float = Field(gt=0)


class AdaptiveClippingSettings(PrivacySettings):
    initial_clipping_norm: float = Field(0.1, gt=0)
    target_clipped_quantile: float = Field(0.5, ge=0, le=1)
    clip_norm_lr: float = Field(0.2, gt=0)
    clipped_count_stddev: float | None = Field(None, ge=0)


FLOWER_SETTINGS: dict[str, type[AlgorithmSettings]] = {
    "fedavgm": FedAvgMSettings,
    "fedadam": FedAdamSettings,
    "fedyogi": FedYogiSettings,
    "fedmedian": AlgorithmSettings,
    "fedtrimmedavg": FedTrimmedAvgSettings,
    "krum": KrumSettings,
    "dp-fixed-clipping": FixedClippingSettings,
    "dp-adaptive-clipping": AdaptiveClippingSettings,
}
SETTINGS: dict[str, type[AlgorithmSettings]] = {
    "fedavg": AlgorithmSettings,
    "fedprox": FedProxSettings,
    "fedbuff": FedBuffSettings,
    "fjord": FjordSettings,
    "sheterofl": SHeteroFlSettings,
    "fedrolex": FedRolexSettings,
    "fedepth": FeDepthSettings,
    "inclusivefl": InclusiveFlSettings,
    "depthfl": DepthFlSettings,
    "fedproto": FedProtoSettings,
    "fed-et": FedEtSettings,
}


def settings_for(name: object) -> type[AlgorithmSettings] | None:
    if is_code(name):
        return CustomSettings
    return AlgorithmSettings if name == APP else (SETTINGS | FLOWER_SETTINGS).get(str(name))
