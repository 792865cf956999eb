"""Holds overlapping windows as places in the series that they are cut from, so that each reading is kept once."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, Sequence, TypeVar, Union

import numpy as np

_BLOCK_VALUES = 1_000_000

Holder = TypeVar("Holder", bound=type)


class WindowView:
    """Stands for an array of samples x channels x time. Indexing chooses samples, and `np.asarray` copies them out.

    With `is_flat`, a sample is one row that holds its channels one after another, as a forecast's targets do.
    """

    def __init__(self, series: np.ndarray, starts: np.ndarray, length: int, is_flat: bool = False) -> None:
        self.series = series  # channels x rows
        self.starts = starts
        self.length = length
        self.is_flat = is_flat
        self._whole: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        if self.is_flat:
            return len(self), len(self.series) * self.length
        return len(self), len(self.series), self.length

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype:
        return self.series.dtype

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, samples: np.ndarray | slice) -> WindowView:
        return WindowView(self.series, self.starts[samples], self.length, self.is_flat)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        channels, rows = self.series.shape
        across, along = self.series.strides
        # This is `sliding_window_view`, which Python 3.6's NumPy lacks.
        shape = (max(rows - self.length + 1, 0), channels, self.length)
        every = np.lib.stride_tricks.as_strided(self.series, shape, (along, across, along), writeable=False)
        return np.ascontiguousarray(every[self.starts], dtype).reshape(self.shape)

    def whole(self) -> np.ndarray:
        """Returns all the samples as an ordinary array, which is made once."""
        if self._whole is None:
            self._whole = np.asarray(self)
        return self._whole

    def blocks(self) -> Iterator[np.ndarray]:
        """Yields the samples as ordinary arrays, a few at a time."""
        step = max(1, _BLOCK_VALUES // (len(self.series) * self.length))
        for start in range(0, len(self), step):
            yield np.asarray(self[start : start + step])

    def over(self, series: np.ndarray) -> WindowView:
        """Returns the windows at the same places of another series."""
        return WindowView(series, self.starts, self.length, self.is_flat)

    def compact(self) -> WindowView:
        """Returns the same samples, over a copy of only those rows that they cover."""
        firsts = np.unique(self.starts)
        lengths = np.minimum(np.diff(firsts, append=self.series.shape[1] + self.length), self.length)
        places = np.cumsum(lengths) - lengths
        rows = np.repeat(firsts - places, lengths) + np.arange(lengths.sum())
        starts = places[firsts.searchsorted(self.starts)].astype(np.int32)
        return WindowView(self.series.take(rows, axis=1), starts, self.length, self.is_flat)


Stored = Union[np.ndarray, WindowView]


def joined(parts: Sequence[Stored]) -> Stored:
    """Returns the samples of all the parts, which must be views of one series if they are views."""
    views = [part for part in parts if isinstance(part, WindowView)]
    if not views:
        return np.concatenate(parts)
    first = views[0]
    return WindowView(first.series, np.concatenate([view.starts for view in views]), first.length, first.is_flat)


def times_covered(starts: np.ndarray, length: int, rows: int) -> np.ndarray:
    """Returns, for each row of a series, how many windows it lies in. They must all begin at different rows."""
    edges = np.zeros(rows + 1, np.int32)
    edges[starts] += 1
    edges[starts + length] -= 1
    return np.cumsum(edges[:-1], dtype=np.int32)


def by_channel(x: Stored) -> np.ndarray:
    """Returns the array that holds the inputs' values, with the channels along its second axis. It is no copy."""
    return x.series.T if isinstance(x, WindowView) else x


def packed(shard: Mapping[str, Stored]) -> dict[str, np.ndarray]:
    """Returns a shard as plain arrays that can travel. They hold no row that its windows do not cover."""
    arrays = {}
    for name, values in shard.items():
        if isinstance(values, WindowView):
            view = values.compact()
            arrays[name] = view.series
            arrays[f"{name}_starts"] = view.starts
            arrays[f"{name}_form"] = np.array([view.length, view.is_flat], np.int32)
        else:
            arrays[name] = values
    return arrays


def unpacked(shard: Mapping[str, Any], name: str) -> Any:
    """Returns a shard's `x` or `y`, as it was before it was packed."""
    if f"{name}_starts" not in shard:
        return shard[name]
    length, is_flat = shard[f"{name}_form"].tolist()
    return WindowView(shard[name], shard[f"{name}_starts"], length, bool(is_flat))


class _WholeArray:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, holder: Any, owner: type | None = None) -> Any:
        if holder is None:
            return self
        values = vars(holder)[self._name]
        return values.whole() if isinstance(values, WindowView) else values

    def __set__(self, holder: Any, values: Stored) -> None:
        vars(holder)[self._name] = values


def may_hold_windows(cls: Holder) -> Holder:
    """Lets a class be given views as its `x` and `y`, and still show ordinary arrays there, as users' code expects.

    Those are copied out on first use. fltui's own code avoids that by reading `vars()`, which has the views.
    """
    for name in ("x", "y"):
        setattr(cls, name, _WholeArray(name))
    return cls
