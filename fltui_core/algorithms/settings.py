"""The kinds of settings that do more than list keys, or that several methods share. Importing this loads no torch."""

from typing import ClassVar, Literal

from pydantic import Field

from fltui_core.common.documents import Document
from fltui_core.scenario.algorithms import AlgorithmSettings, LevelSettings, TopologySettings
from fltui_core.scenario.models import ModelName

DEFAULT_DELTA = 1e-5  # of differential privacy


class CentralSettings(AlgorithmSettings):
    pools_data = True


class DepthFlSettings(LevelSettings):
    alpha: float = Field(0.1, ge=0, le=1000)
    distillation: bool = True
    ramp_rounds: int | None = Field(None, ge=1)
    plain_exits: bool | None = None

    @property
    def follows_rounds(self) -> bool:
        return self.ramp_rounds is None


class FedProtoSettings(TopologySettings):
    prototype_weight: float = Field(1.0, ge=0, le=1e6)

    @classmethod
    def scenario_defaults(cls, dataset: str) -> dict[str, Document]:
        return {"algorithm": {"prototype_weight": 0.1}} if dataset == "cifar10" else {}


class FedEtSettings(TopologySettings):
    server_model: ModelName | None = None
    server_steps: int = Field(128, ge=1, le=100_000)
    server_batch_size: int = Field(64, ge=1, le=4096)
    server_lr: float = Field(0.005, gt=0, le=1000)
    diversity: float = Field(0.05, ge=0, le=1e6)

    @classmethod
    def scenario_defaults(cls, dataset: str) -> dict[str, Document]:
        return {"data": {"public": 0.1}}


class RankSettings(LevelSettings):
    top_layers: bool = False

    @classmethod
    def scenario_defaults(cls, dataset: str) -> dict[str, Document]:
        return {"model": {"train": "lora"}}


class FlowerSettings(AlgorithmSettings):
    """The settings of one of Flower's own strategies, with Flower's names and defaults."""

    flower_class: ClassVar[str]  # its name in flwr.serverapp.strategy


class FedAvgMSettings(FlowerSettings):
    flower_class = "FedAvgM"
    server_learning_rate: float = Field(1.0, gt=0)
    server_momentum: float = Field(0.0, ge=0, lt=1)


class FedAdamSettings(FlowerSettings):
    flower_class = "FedAdam"
    eta: float = Field(0.1, gt=0)
    beta_1: float = Field(0.9, ge=0, lt=1)
    beta_2: float = Field(0.99, ge=0, lt=1)
    tau: float = Field(0.001, gt=0)


class FedYogiSettings(FedAdamSettings):
    flower_class = "FedYogi"
    eta: float = Field(0.01, gt=0)


class FedMedianSettings(FlowerSettings):
    flower_class = "FedMedian"
    resists_attacks = True


class FedTrimmedAvgSettings(FlowerSettings):
    flower_class = "FedTrimmedAvg"
    resists_attacks = True
    beta: float = Field(0.2, ge=0, lt=0.5)


class KrumSettings(FlowerSettings):
    flower_class = "Krum"
    resists_attacks = True
    num_malicious_nodes: int = Field(0, ge=0)


class PrivacySettings(FlowerSettings):
    is_private = True
    strategy: Literal["fedavg", "fedadam", "fedyogi", "fedmedian", "fedtrimmedavg", "krum"] = "fedavg"
    noise_multiplier: float = Field(ge=0)
    delta: float = Field(DEFAULT_DELTA, gt=0, lt=1)


class FixedClippingSettings(PrivacySettings):
    flower_class = "DifferentialPrivacyServerSideFixedClipping"
    clipping_norm: float = Field(gt=0)


class AdaptiveClippingSettings(PrivacySettings):
    flower_class = "DifferentialPrivacyServerSideAdaptiveClipping"
    initial_clipping_norm: float = Field(0.1, gt=0)
    target_clipped_quantile: float = Field(0.5, ge=0, le=1)
    clip_norm_lr: float = Field(0.2, gt=0)
    clipped_count_stddev: float | None = Field(None, ge=0)
