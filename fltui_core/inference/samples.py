"""Samples that have no labels, in the form that a `TrainedModel` takes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from fltui_core.device.reading.bad_data import BadData
from fltui_core.device.reading.files import TableFile


@dataclass(frozen=True)
class NewSamples:
    x: np.ndarray
    places: dict[str, np.ndarray] = field(default_factory=dict)  # where each came from, such as its `file`
    is_incomplete: np.ndarray | None = None  # It marks those that training would have dropped.

    def take(self, rows: slice) -> "NewSamples":
        places = {heading: values[rows] for heading, values in self.places.items()}
        return NewSamples(self.x[rows], places, None if self.is_incomplete is None else self.is_incomplete[rows])


@contextmanager
def advising(fix: str) -> Iterator[None]:
    """Replaces a reader's advice to change the scenario, for which it is too late."""
    try:
        yield
    except BadData as error:
        raise BadData(str(error), fix, error.quoting) from None


@contextmanager
def naming(file: TableFile, files: Sequence[TableFile]) -> Iterator[None]:
    """Puts the file's name in front of an error in it, if it is one of several."""
    try:
        yield
    except BadData as error:
        if len(files) == 1:
            raise
        raise BadData(f"{file.name}: {error.quoting}", error.fix) from None
