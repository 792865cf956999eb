"""Describes data that stays on the boards. The server knows it only from each board's summary."""

import hashlib
import json
import math
from collections.abc import Container, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from fltui_core.common import paths
from fltui_core.common.errors import InputError
from fltui_core.common.files import write_json
from fltui_core.common.words import some_of
from fltui_core.data.corpus import Samples
from fltui_core.data.custom import given_options
from fltui_core.data.description import DataDescription, require_shared_classes
from fltui_core.data.federated import FederatedData
from fltui_core.data.tasks import TaskChoice
from fltui_core.device.reading import label_twins
from fltui_core.device.reading.dataset import READING_VERSION, InputColumn, LeftOut, Notes, input_names
from fltui_core.device.reading.local_data import channel_sources
from fltui_core.device.reading.scales import Moments, combined
from fltui_core.device.reading.targets import MAX_TARGETS
from fltui_core.device.reading.values import key_of, sorted_names
from fltui_core.device.reading.word_warnings import warn_of_spelling
from fltui_core.inventory.devices import Device
from fltui_core.scenario.data import DataSettings
from fltui_core.scenario.datasets import ON_DEVICE

_Count = Annotated[int, Field(ge=0, lt=2**31)]
_Variances = list[Annotated[float, Field(ge=0)]]


class DataSummary(BaseModel, allow_inf_nan=False):
    """The sizes and statistics that one board reports about its data."""

    kind: Literal["image", "signal", "table", "next-word"]
    shape: list[Annotated[int, Field(ge=1, le=100_000)]] = Field(min_length=1, max_length=3)
    labels: list[_Count] = Field(min_length=1, max_length=100_000)  # in training: of each class or word, or in all
    validation_labels: list[_Count] = []
    test_labels: list[_Count] = []
    names: list[str] = []  # of the classes or targets
    sentences: _Count = 0  # the training samples of next-word data, whose labels count words
    tests: _Count
    validations: _Count = 0
    channels: tuple[_Variances, list[float], _Variances] | None = None  # each one's count of values, mean and variance
    moments: tuple[list[float], list[float]] | None = None  # Release 0.1.0 kept their means and mean squares instead.
    targets: tuple[list[float], _Variances] | None = None  # each one's mean, and variance
    columns: list[InputColumn] = []
    shifted: list[_Count] = []  # the channels that single precision cannot hold as they are
    pixel_scale: float | None = None
    sound: dict[Literal["rate", "samples"], _Count] | None = Field(None, min_length=2)
    split: Literal["", "random", "time", "blocks", "users"] = ""
    has_test_files: bool = False
    pauses: _Count = 0
    time_format: str | None = Field(None, max_length=100)
    last_value_errors: _Variances = []  # for a forecast: each target's mean squared error on the test set
    left_out: list[LeftOut] = []
    warnings: list[str] = Field([], max_length=100)
    leaks: dict[str, str] = {}  # why it left out each column that would give the answer away
    # For each column that may determine the label: the hashes of a category and of a class, and their rows together.
    tallies: dict[str, list[tuple[str, str, Annotated[int, Field(ge=1, lt=2**31)]]]] = {}
    sha256: str = Field(max_length=64)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        channels = 0 if self.kind == "next-word" else self.shape[0]
        sizes = {len(values) for values in self.channels or self.moments or ()}
        if sizes != {channels} or not self.samples or not self.tests or max(self.shifted, default=-1) >= channels:
            raise ValueError("its sizes disagree")
        if self.columns and (len(input_names(self.columns)) != channels or not all(c.inputs for c in self.columns)):
            raise ValueError("its columns disagree")
        if self.targets and not 0 < len(self.targets[0]) == len(self.targets[1]) <= MAX_TARGETS:
            raise ValueError("its targets disagree")
        counts = (self.names, self.validation_labels, self.test_labels, self.last_value_errors)
        if {len(values) for values in counts} - {0, len(self.targets[0] if self.targets else self.labels)}:
            raise ValueError("its classes disagree")
        return self

    @property
    def class_names(self) -> list[str]:
        """Returns the names of its classes, words or targets."""
        return self.names or list(map(str, range(len(self.targets[0] if self.targets else self.labels))))

    def moments_of(self, columns: list[InputColumn]) -> Moments:
        """Returns the moments of each input of the columns that all the boards have together."""
        if not self.channels:
            mean, mean_square = np.array(self.moments)
            return Moments(np.full(len(mean), self.samples), mean, np.maximum(mean_square - mean**2, 0))
        if not columns:
            return Moments(*np.array(self.channels))
        sources, is_here = np.array(channel_sources(self.columns, columns)).T
        count, mean, variance = np.array(self.channels)[:, sources]
        return Moments(count, mean * is_here, variance * is_here)

    @property
    def samples(self) -> int:
        return self.sentences or sum(self.labels)

    @property
    def target_text(self) -> str:
        if self.targets:
            return f"{len(self.targets[0])} real-valued target{'s' if len(self.targets[0]) > 1 else ''}"
        return f"{sum(map(bool, self.labels))} {'words' if self.sentences else 'classes'}"


def reading_of(settings: DataSettings, code: dict[str, str] | None = None) -> dict[str, Any]:
    """Returns what a board must know to read and split its data. It is empty for a scenario that sets none of it."""
    given = {"reads": TaskChoice(settings, code).reads, "normal": settings.normal, "validation": settings.validation}
    options = {key: value for key, value in given_options(settings).items() if key not in ("kind", "normal")}
    return {key: value for key, value in given.items() if value} | options


def save_summary(device: Device, reading: dict[str, Any], summary: DataSummary) -> None:
    write_json(_path(device, reading), summary.model_dump())


def load_summary(device: Device, reading: dict[str, Any]) -> DataSummary:
    try:
        return DataSummary.model_validate_json(_path(device, reading).read_bytes())
    except (OSError, ValueError):
        command = "fltui data survey --scenario FILE" if reading else "fltui data survey"
        raise InputError(f"The data on {device.name} is not known yet.", f"Run `{command}`.") from None


def _path(device: Device, reading: dict[str, Any]) -> Path:
    if not device.data:
        raise InputError(f"{device.name} has no data.", 'Give it one in the inventory: data = "~/data.npz"')
    identity = json.dumps([READING_VERSION, device.name, device.host, device.port, device.data, *reading.items()])
    return paths.home() / "on-device" / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.json"


def load_on_device(settings: DataSettings, devices: Sequence[Device], code: dict[str, str]) -> "OnDeviceData":
    """Describes the devices' data from the summaries that the last survey kept."""
    reading = reading_of(settings, code)
    summaries = [load_summary(device, reading) for device in devices]
    return OnDeviceData(summaries, [device.name for device in devices], settings, code)


class OnDeviceData(FederatedData):
    """Federated data that stays on the devices, where client i is device i."""

    def __init__(
        self, summaries: Sequence[DataSummary], devices: Sequence[str], settings: DataSettings, code: dict[str, str]
    ) -> None:
        summaries = _with_known_names(summaries)
        self._by_device = dict(zip(devices, summaries, strict=True))
        self._notes = notes_on_all(summaries)
        _require_alike(self._by_device, self._notes.leaks)
        self.summaries = summaries
        self.clients = len(summaries)
        self.public = None
        first = summaries[0]
        self._settings = settings
        self._pixel_scale = first.pixel_scale
        self._sound = {str(key): value for key, value in first.sound.items()} if first.sound else None
        self.validation_splits = {summary.split for summary in summaries}
        formats = {summary.time_format for summary in summaries}
        self._time_format = first.time_format if len(formats) == 1 else None
        choice = TaskChoice(settings, code)
        choice.check(ON_DEVICE, first.kind, bool(first.targets))
        if settings.horizon and not all(summary.last_value_errors for summary in summaries):
            raise InputError("A board's summary does not describe a forecast.", "Run `fltui data survey` again.")
        if settings.validation and not any(summary.validations for summary in summaries):
            raise InputError(f"data.validation: {settings.validation:g} of each board's data is less than one sample.")
        self.class_names = first.class_names
        if not first.targets and not settings.normal:
            self.class_names = sorted_names(name for summary in summaries for name in summary.class_names)
        self._places = {name: place for place, name in enumerate(self.class_names)}
        self._columns = [column for column in _common_columns(summaries) if column.name not in self._notes.leaks]
        if first.columns and not self._columns:
            raise InputError("The boards have no column to learn from.", " ".join(self._reading_warnings()[:3]))
        for names in (self.class_names, *(column.categories or [] for column in self._columns)):
            warn_of_spelling(self._notes, "On the boards", names)
        shape = [len(input_names(self._columns)) or first.shape[0], *first.shape[1:]]
        self.test = self.validation = Samples(np.zeros((0, *shape), np.float32), np.zeros(0, np.int64))

        targets = [
            Moments(np.full(len(of.targets[0]), of.samples), *np.array(of.targets)) for of in summaries if of.targets
        ]
        self._describe(
            ON_DEVICE, first.kind, shape, self._common_scales(), choice, combined(targets) if targets else None
        )
        if self._reads == "classes" and all(summary.test_labels for summary in summaries):
            counts = self.description.class_counts
            require_shared_classes("The boards' data", self.class_names, counts["train"], counts["test"])
        self._task_warnings = [] if first.targets else choice.warnings("the devices", first.kind, self.class_names)
        common = {
            "classes": self.class_names if self._has_classes else [],
            "columns": list(map(asdict, self._columns)),
            "shifts": [[channel, *shift] for channel, shift in self._shifts.items()],
            "fill": self.spec["mean"],
        }
        self.reading = reading_of(settings, code) | {"common": common}

    def _common_scales(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the mean and the divisor of each input, and chooses units for those that a board shifted."""
        self._shifts = {}
        moments = combined([summary.moments_of(self._columns) for summary in self.summaries])
        mean, std = moments.mean, moments.std
        for summary in self.summaries:
            sources = [source for source, _ in channel_sources(summary.columns, self._columns)] or range(len(mean))
            shifted = (channel for channel, source in enumerate(sources) if source in summary.shifted)
            self._shifts |= {channel: (float(mean[channel]), float(std[channel])) for channel in shifted}
        mean[list(self._shifts)] = 0
        std[list(self._shifts)] = 1
        return mean, std

    @cached_property
    def description(self) -> DataDescription:
        sizes = {"train": "samples", "validation": "validations", "test": "tests"}
        labels = (
            {"train": "labels", "validation": "validation_labels", "test": "test_labels"} if self._has_classes else {}
        )
        # Each board chooses its own split. The plan names the one that a user would least expect.
        splits = {"" if summary.has_test_files else summary.split for summary in self.summaries}
        split = next(name for name in ("users", "blocks", "time", "random", "") if name in splits)
        return self._description(
            {split: sum(getattr(summary, key) for summary in self.summaries) for split, key in sizes.items()},
            {split: np.sum([self._counts(of, key) for of in self.summaries], 0) for split, key in labels.items()},
            left_out=self._notes.left_out
            + [
                replace(entry, reason=f"on {device}: {entry.reason}")
                for device, summary in self._by_device.items()
                for entry in summary.left_out
            ],
            examples=self._notes.examples,
            split_in_time=split in ("time", "blocks"),
            split=split,
            pauses=sum(summary.pauses for summary in self.summaries),
            last_value=self._last_value(self._pooled_errors()) if self._settings.horizon else {},
        )

    def _pooled_errors(self) -> np.ndarray:
        errors = [summary.last_value_errors for summary in self.summaries]
        return np.asarray(np.average(errors, 0, [summary.tests for summary in self.summaries]))

    @cached_property
    def sample_bytes(self) -> float:
        channels, *others = self.spec["shape"]
        if not self._settings.window:
            return 4 * channels * math.prod(others)
        if self._settings.horizon:  # Its targets are doubles, and it has a place in each of two series.
            return self._stride * (4 * channels + 8 * len(self.class_names)) + 8
        return 4 * channels * min(self._stride, self._settings.window)

    def _reading_warnings(self) -> list[str]:
        devices_by_warning: dict[str, list[str]] = {}
        for device, summary in self._by_device.items():
            for warning in summary.warnings:
                devices_by_warning.setdefault(warning, []).append(device)
        found = [f"On {some_of(devices, 4)}: {warning}" for warning, devices in devices_by_warning.items()]
        return found + self._notes.warnings

    def digests(self) -> dict[str, str]:
        return {"data": hashlib.sha256(" ".join(summary.sha256 for summary in self.summaries).encode()).hexdigest()}

    def shard(self, client: int) -> Samples:
        """Returns no samples, since the real ones never come here."""
        return self.test

    def size(self, client: int) -> int:
        return self.summaries[client].samples

    def label_counts(self, client: int) -> np.ndarray:
        return self._counts(self.summaries[client], "labels") if self.task.has_classes else np.zeros(0, int)

    def _counts(self, summary: DataSummary, key: str) -> np.ndarray:
        """Returns one of a board's counts of labels, for the classes of all the boards."""
        counts = np.zeros(len(self.class_names), int)
        for name, count in zip(summary.class_names, getattr(summary, key), strict=False):
            counts[self._places[name]] = count
        return counts

    def held_out(self, client: int) -> None:
        return None


def notes_on_all(summaries: Sequence[DataSummary]) -> Notes:
    """Finds the columns that would give the answer away, which all the boards must leave out.

    A time on one board is a time on all. A category must determine the label on all the boards together.
    """
    notes = Notes()
    for column in _common_columns(summaries):
        holders = [summary for summary in summaries if any(each.name == column.name for each in summary.columns)]
        if all(column.name in summary.tallies for summary in holders):
            tallies = (label_twins.Tally(*tally) for summary in holders for tally in summary.tallies[column.name])
            if label_twins.determines_label(column.name, not column.categories, label_twins.added_up(tallies)):
                notes.leave_out_leak(column.name, label_twins.REASON)
    for summary in summaries:
        notes.leaks |= summary.leaks
    return notes


def _with_known_names(summaries: Sequence[DataSummary]) -> list[DataSummary]:
    """Puts a category's name in the place of its hash, wherever another board has sent the name."""
    names = {(each.name, key_of(name)): name for each in _common_columns(summaries) for name in each.categories or ()}

    def named(column: InputColumn) -> InputColumn:
        categories = [names.get((column.name, name), name) for name in column.categories or ()]
        return replace(column, categories=categories or None)

    return [summary.model_copy(update={"columns": list(map(named, summary.columns))}) for summary in summaries]


def _common_columns(summaries: Sequence[DataSummary]) -> list[InputColumn]:
    """Returns the columns in the first board's order, with the categories of all the boards."""
    firsts: dict[str, InputColumn] = {}
    words: dict[str, list[str]] = {}
    for summary in summaries:
        for column in summary.columns:
            firsts.setdefault(column.name, column)
            words.setdefault(column.name, []).extend(column.categories or [])
    return [replace(column, categories=sorted_names(words[name]) or None) for name, column in firsts.items()]


def _require_alike(summaries: dict[str, DataSummary], left_out: Container[str]) -> None:
    def columns_of(summary: DataSummary) -> set[str]:
        used = [column for column in summary.columns if column.name not in left_out]
        return {f"'{column.name}' ({'words' if column.categories else column.unit or 'numbers'})" for column in used}

    def form_of(summary: DataSummary) -> str:
        shape = [len(columns_of(summary)) if summary.columns else summary.shape[0], *summary.shape[1:]]
        scale = f" times {summary.pixel_scale:g}" if summary.pixel_scale else ""
        return f"{summary.kind} {'x'.join(map(str, shape))}{scale}"

    (first_device, first), *others = summaries.items()
    for device, summary in others:
        if different := columns_of(first) ^ columns_of(summary):
            raise InputError(
                f"{first_device} and {device} do not both have {some_of(sorted(different), 5)}.",
                "Name such columns in data.drop, or in data.categories to read them as words on every board.",
            )
    sounds = {
        f"{each.sound['samples']:,} samples at {each.sound['rate']:,} Hz" for each in summaries.values() if each.sound
    }
    if len(sounds) > 1:
        raise InputError(
            f"The boards' sounds differ: {', '.join(sorted(sounds))}.", "Set data.duration and data.sample_rate."
        )
    forms = set(map(form_of, summaries.values()))
    if len(forms) > 1:
        raise InputError(f"The boards' samples differ: {', '.join(sorted(forms))}.", "`fltui data survey` says whose.")
    targets = {summary.target_text if summary.targets else "classes" for summary in summaries.values()}
    if len(targets) > 1:
        raise InputError(
            f"The boards' labels differ: {', '.join(sorted(targets))}.",
            "`fltui data survey` says whose. If some boards' targets happen to be whole numbers, set data.task.",
        )
