"""The scenario's [data] table, as docs/data.md describes it."""

import os
from typing import Literal, Self

from pydantic import Field, model_validator

from fltui_core.common.documents import TomlTable, key_error
from fltui_core.common.errors import suggest
from fltui_core.scenario.datasets import APP, DATASETS, ON_DEVICE, DatasetInfo

_PARTITION_FOR_KEY = {
    "alpha": "dirichlet",
    "min_classes": "few-classes",
    "max_classes": "few-classes",
    "samples_per_class": "few-classes",
}


class DataSettings(TomlTable):
    dataset: str
    partition: Literal["iid", "non-iid", "extreme-non-iid", "dirichlet", "quantity", "few-classes", "natural"] = "iid"
    partitions: int | None = Field(None, ge=1, le=100_000)
    alpha: float = Field(0.5, ge=0.001, le=1e6)
    min_classes: int = Field(2, ge=1)
    max_classes: int = Field(5, ge=1)
    samples_per_class: int = Field(100, ge=1, le=1_000_000)
    public: float = Field(0.0, ge=0, lt=1)
    augment: bool = False
    # For the user's own data:
    kind: Literal["image", "signal", "table"] | None = None
    label: str | None = None
    user: str | None = None
    test: float | None = Field(None, gt=0, lt=1)
    size: int | None = Field(None, ge=4, le=1024)

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.dataset not in (*DATASETS, ON_DEVICE, APP) and not os.path.isabs(self.dataset):
            raise key_error(
                "dataset", f"unknown value {self.dataset!r:.80}. {suggest(self.dataset, [*DATASETS, ON_DEVICE])}"
            )
        # Beside a partition that is written out, another's keys stay, so that a sweep or --set can switch partitions.
        for key, partition in _PARTITION_FOR_KEY.items():
            if key in self.model_fields_set and "partition" not in self.model_fields_set:
                raise key_error(key, f'has no effect on IID partitions; add partition = "{partition}"')
        if self.dataset == ON_DEVICE and (self.partition not in ("iid", "natural") or self.partitions or self.public):
            raise key_error("dataset", "data on the devices is not dealt out: remove data.partition(s) and data.public")
        if self.dataset in DATASETS:
            self.check_against(DATASETS[self.dataset])
        return self

    def reading_keys(self) -> str:
        """Returns, as text, the settings that decide what is read, without those that only deal it to clients."""
        return self.model_dump_json(exclude={"partition", "partitions", "public", "augment", *_PARTITION_FOR_KEY})

    def check_against(self, info: DatasetInfo) -> None:
        """The user's own data can be checked only once it has been read."""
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
