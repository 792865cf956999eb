"""The scenario's [data] table."""

from typing import Literal

from pydantic import Field

from fltui_core.documents import Table


class DataSettings(Table):
    dataset: Literal["digits", "mnist", "fashion-mnist", "cifar10", "cifar100"]
    partition: Literal["iid"] = "iid"
    partitions: int | None = Field(None, ge=1, le=100_000)
    augment: bool = False
