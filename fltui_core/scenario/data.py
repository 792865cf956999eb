"""The scenario's [data] table, as docs/data.md describes it."""

from typing import Literal, Self

from pydantic import Field, model_validator

from fltui_core.data.catalog import DATASETS
from fltui_core.documents import Table, key_error

_PARTITION_FOR_KEY = {
    "alpha": "dirichlet",
    "min_classes": "few-classes",
    "max_classes": "few-classes",
    "samples_per_class": "few-classes",
}


class DataSettings(Table):
    dataset: Literal[
        "digits", "mnist", "fashion-mnist", "cifar10", "cifar100", "uci-har", "harbox", "ag-news", "stackoverflow"
    ]
    partition: Literal["iid", "non-iid", "extreme-non-iid", "dirichlet", "quantity", "few-classes", "natural"] = "iid"
    partitions: int | None = Field(None, ge=1, le=100_000)
    alpha: float = Field(0.5, ge=0.001, le=1e6)
    min_classes: int = Field(2, ge=1)
    max_classes: int = Field(5, ge=1)
    samples_per_class: int = Field(100, ge=1, le=1_000_000)
    public: float = Field(0.0, ge=0, lt=1)
    augment: bool = False

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        info = DATASETS[self.dataset]
        # Beside a partition that is written out, another's keys stay, so that a sweep or --set can switch partitions.
        for key, partition in _PARTITION_FOR_KEY.items():
            if key in self.model_fields_set and "partition" not in self.model_fields_set:
                raise key_error(key, f'has no effect on IID partitions; add partition = "{partition}"')
        if self.partition == "natural" and not info.has_users:
            others = ", ".join(name for name, other in DATASETS.items() if other.has_users)
            raise key_error("partition", f"{self.dataset} does not say whose each sample is; 'natural' suits {others}")
        if info.kind == "next-word" and self.partition not in ("iid", "quantity", "natural"):
            raise key_error("partition", f"{self.dataset} has no classes to skew; use 'natural', 'iid' or 'quantity'")
        if self.partition == "few-classes" and not self.min_classes <= self.max_classes <= info.classes:
            reason = f"should be from min_classes ({self.min_classes}) to the {info.classes} classes of {self.dataset}"
            raise key_error("max_classes", reason)
        if self.augment and info.kind != "image":
            raise key_error("augment", f"crops and flips images, and {self.dataset} holds none")
        return self
