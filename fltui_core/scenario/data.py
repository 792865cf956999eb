"""The scenario's [data] table, as docs/reference/data.md describes it."""

import os
from typing import Any, Literal, Self

from pydantic import Field, FiniteFloat, field_validator, model_validator
from pydantic_core import PydanticCustomError

from fltui_core.common.documents import TomlTable, key_error
from fltui_core.common.errors import suggest
from fltui_core.device.reading.files import TABLE_KEYS
from fltui_core.device.tasks import task_names
from fltui_core.scenario.datasets import APP, DATASETS, ON_DEVICE, DatasetInfo
from fltui_core.scenario.references import is_code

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
    task: str | None = None
    normal: list[str] | None = Field(None, min_length=1, max_length=1000)
    validation: float = Field(0.0, ge=0, lt=1)
    # For the user's own data:
    kind: Literal["image", "signal", "table"] | None = None
    label: str | list[str] | None = None
    user: str | None = None
    test: float | str | None = None  # the share to hold out, or the files of the test set
    split: Literal["time", "random", "users"] | None = None
    size: int | None = Field(None, ge=4, le=1024)
    duration: float | None = Field(None, gt=0.05, le=60)
    sample_rate: int | None = Field(None, ge=1000, le=96_000)
    # For the user's own tables:
    text: str | None = Field(None, min_length=1)
    columns: list[str] | None = Field(None, min_length=2)
    inputs: list[str] | None = Field(None, min_length=1)
    drop: list[str] | None = None
    categories: list[str] | None = None
    missing: Literal["refuse", "drop", "fill"] | None = None
    missing_values: list[str | int | FiniteFloat] | None = Field(None, max_length=1000)
    real_values: list[int | FiniteFloat] | None = Field(None, max_length=1000)
    time: list[str] | None = Field(None, min_length=1, max_length=7)
    time_format: str | None = Field(None, min_length=1, max_length=100)
    window: int | None = Field(None, ge=1, le=100_000)
    stride: int | None = Field(None, ge=1, le=10**9)
    horizon: int | None = Field(None, ge=1, le=100_000)

    @field_validator("columns", "inputs", "drop", "categories", "time", mode="before")
    @classmethod
    def _as_headings(cls, given: Any) -> Any:
        """Takes one heading or several. A heading that is a whole number needs no quotes."""
        headings = given if isinstance(given, list) else [given]
        return given if given is None else [str(heading) if type(heading) is int else heading for heading in headings]

    @field_validator("missing_values", "real_values", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        return given if given is None or isinstance(given, list) else [given]

    @field_validator("test", mode="before")
    @classmethod
    def _check_test(cls, given: Any) -> Any:
        is_share = isinstance(given, float) and 0 < given < 1
        if given is None or is_share or (isinstance(given, str) and given and "\0" not in given):
            return given
        raise PydanticCustomError("test", 'should be a share between 0 and 1, or files such as "logs/*_test.csv"')

    @field_validator("normal", mode="before")
    @classmethod
    def _as_labels(cls, given: Any) -> Any:
        """Takes one label or several, each a name or a number."""
        labels = given if isinstance(given, list) else [given]
        return given if given is None else [f"{x:.0f}" if type(x) in (int, float) and x % 1 == 0 else x for x in labels]

    @property
    def task_name(self) -> str | None:
        """Returns the task that the scenario asks for, or None if the data decides."""
        if self.horizon and self.task in (None, "regression"):
            return "forecasting"
        return self.task or ("anomaly" if self.normal else None)

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        if self.task is not None and self.task not in task_names() and not is_code(self.task):
            advice = f"Name its class too: {self.task}:Class" if self.task.endswith(".py") else ""
            raise key_error("task", f"unknown value {self.task!r:.80}. {advice or suggest(self.task, task_names())}")
        if self.label == [] or (isinstance(self.label, list) and len(set(self.label)) < len(self.label)):
            raise key_error("label", "should name one column, or several different ones")
        return self

    @model_validator(mode="after")
    def _check_table_keys(self) -> Self:
        for key in (*TABLE_KEYS, "text"):
            if self.dataset in DATASETS and getattr(self, key) is not None:
                raise key_error(key, f"is for your own tables, and {self.dataset} is built in")
        for key in ("duration", "sample_rate"):
            if self.dataset in DATASETS and getattr(self, key):
                raise key_error(key, f"is for your own sounds, and {self.dataset} is built in")
        for key in ("inputs", "categories", "window", "kind"):
            if self.text and getattr(self, key):
                raise key_error(key, "does not go with data.text, which is the only input")
        if self.text and self.dataset == ON_DEVICE:
            raise key_error("text", "text is turned into numbers on the server, so it cannot stay on the devices")
        if isinstance(self.test, str) and self.dataset in DATASETS:
            raise key_error("test", f"names the test files of your own data, and {self.dataset} has its own test set")
        if self.split and self.dataset in DATASETS:
            raise key_error("split", f"divides your own data, and {self.dataset} has its own test set")
        if set(self.real_values or ()) & set(self.missing_values or ()):
            raise key_error("real_values", "holds a number that is also in data.missing_values")
        if self.inputs and self.drop:
            raise key_error("drop", "give data.inputs or data.drop, not both")
        if self.stride and not self.window:
            raise key_error("stride", "is the step between windows, so it needs data.window")
        if self.time_format and not self.time:
            raise key_error("time_format", "describes the column that data.time names, and that is not set")
        return self

    @model_validator(mode="after")
    def _check_horizon(self) -> Self:
        if self.task == "forecasting" and not self.horizon:
            raise key_error("task", "forecasting needs data.horizon, the number of rows to forecast")
        if not self.horizon:
            return self
        if self.dataset in DATASETS:
            raise key_error("horizon", f"is for your own tables, and {self.dataset} is built in")
        if not self.window:
            raise key_error("horizon", "needs data.window, the number of rows that a forecast is made from")
        if self.normal:
            raise key_error("horizon", "forecasts numbers, so it does not go with data.normal")
        if self.split == "random":
            reason = "at random, the rows that are forecast would be trained on too; with data.horizon, use"
            raise key_error("split", f'{reason} "time" or "users"')
        return self

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.dataset not in (*DATASETS, ON_DEVICE, APP) and not os.path.isabs(self.dataset):
            raise key_error(
                "dataset", f"unknown value {self.dataset!r:.80}. {suggest(self.dataset, [*DATASETS, ON_DEVICE])}"
            )
        # If data.partition is given, other partitions' keys are allowed, so that a sweep or --set can change it.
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
        return self.model_dump_json(
            exclude={"partition", "partitions", "public", "augment", "validation", *_PARTITION_FOR_KEY}
        )

    def check_against(self, info: DatasetInfo) -> None:
        """Raises an error if these settings do not suit the dataset.

        It is a separate step because the user's data can be checked only once it has been read.
        """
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
