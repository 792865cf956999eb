"""Applies a run's model to new data, a block of samples at a time."""

import math
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fltui_core.common.user_errors import reporting_user_errors
from fltui_core.device.models.structure import PADDING
from fltui_core.inference.loading import DEPENDS_ON_BATCH, LoadedModel, load_model
from fltui_core.inference.new_data import new_samples
from fltui_core.inference.samples import NewSamples
from fltui_core.models.builder import CPU_BATCH
from fltui_core.store.reader import Row, Run

if TYPE_CHECKING:
    from pandas import DataFrame

Columns = dict[str, np.ndarray]  # by heading. Text is held as objects.

_LARGEST_BATCH = 1024
_READINGS_IN_A_BATCH = 65_536
_ROWS_AT_ONCE = 50_000


def predict(
    run: Run | str | Path,
    source: "str | Path | DataFrame",
    *,
    client: int | None = None,
    size: float | str | None = None,
    best: bool = False,
    last: bool = False,
) -> Iterator[Row]:
    """Returns the rows of `fltui predict` as dictionaries. The data is read as they are taken."""
    blocks = predicted_blocks(load_model(run, client, size, best), source, last, warnings.warn)
    return (dict(zip(block, row, strict=True)) for block in blocks for row in _rows_of(block))


def _rows_of(block: Columns) -> Iterator[tuple[Any, ...]]:
    return zip(*(values.tolist() for values in block.values()), strict=True)


def predicted_blocks(
    loaded: LoadedModel, source: "str | Path | DataFrame", last: bool, warn: Callable[[str], None]
) -> Iterator[Columns]:
    """Yields the table of predictions in parts. With `last`, only each recording's last window is a sample."""
    for warning in loaded.warnings:
        warn(warning)
    if loaded.depends_on_batch:
        warn(DEPENDS_ON_BATCH)
    batch = _batch_size(loaded)
    within = _within_a_sample(loaded)
    at_once = batch * max(1, _ROWS_AT_ONCE // (batch * loaded.predictions_per_sample))
    done = 0
    for read in new_samples(loaded, source, last, warn):
        for start in range(0, len(read.x), at_once):
            samples = read.take(slice(start, start + at_once))
            with reporting_user_errors(*loaded.scenario.custom_code):
                parts = [loaded.model.predict(samples.x[n : n + batch]) for n in range(0, len(samples.x), batch)]
            yield _columns(loaded, samples, np.concatenate(parts).ravel(), done, within)
            done += len(samples.x)


def _batch_size(loaded: LoadedModel) -> int:
    """Rows and short windows are so small that a batch of the size that runs are scored in is mostly overhead."""
    spec = loaded.data.spec
    if spec["kind"] not in ("table", "signal") or loaded.depends_on_batch:
        return CPU_BATCH
    return min(max(_READINGS_IN_A_BATCH // math.prod(spec["shape"]), CPU_BATCH), _LARGEST_BATCH)


def _within_a_sample(loaded: LoadedModel) -> Columns:
    """Returns the columns that tell one sample's predictions apart."""
    task = loaded.data.task
    names = np.array(loaded.data.class_names, object)
    if task.reads == "words":
        return {"position": np.arange(loaded.predictions_per_sample)}
    columns = {}
    if task.spec.horizon or (task.reads == "values" and len(names) > 1):
        columns["name"] = names.repeat(task.spec.horizon or 1)
    if task.spec.horizon:
        columns["step"] = np.tile(np.arange(1, task.spec.horizon + 1), len(names))
    return columns


def _columns(loaded: LoadedModel, samples: NewSamples, predictions: np.ndarray, first: int, within: Columns) -> Columns:
    task = loaded.data.task
    count = len(samples.x)
    each = loaded.predictions_per_sample
    if task.has_classes:
        predictions = np.array(loaded.data.class_names, object)[predictions.astype(np.int64)]
    if samples.is_incomplete is not None and samples.is_incomplete.any():
        predictions = np.where(samples.is_incomplete.repeat(each), np.array(None), predictions)
    columns = {"sample": np.arange(first, first + count).repeat(each), "prediction": predictions}
    columns |= {heading: np.tile(values, count) for heading, values in within.items()}
    columns |= {heading: values.repeat(each) for heading, values in samples.places.items()}
    if task.reads == "words":
        return {heading: values[samples.x.ravel() != PADDING] for heading, values in columns.items()}
    return columns
