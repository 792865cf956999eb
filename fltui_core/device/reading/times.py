"""Collects the columns that data.time names, and turns them into numbers that sort as the times do."""

from __future__ import annotations

import re
from typing import Sequence

import numpy as np
import pandas as pd

from . import values
from .columns import Cells
from .markers import Markers
from .targets import BadData

_NO_TIME = np.iinfo(np.int64).min  # how NumPy stores "not a time"
_CLOCK = (
    r"(?P<hour>\d{1,2})(?:[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?)?\s*(?P<half>[AaPp])?\.?[Mm]?\.?"
)
# A time of day follows a date. Alone it needs colons, since 10.03.04 could be a date.
_DATE_AND_CLOCK = re.compile(rf"^(?P<date>.*?)(?:(?:^(?=\d+:)|(?:,?\s+|T)(?=\d\d?[:.]\d\d)){_CLOCK})?$")
_DATE_FORMATS = (
    *("%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d"),
    *("%d/%b/%Y", "%d/%B/%Y", "%b/%d/%Y", "%B/%d/%Y", "%d/%b/%y", "%Y/%b/%d", "%b/%Y", "%B/%Y"),
)
_ISO = "ISO8601"
# Workbooks and pandas keep a date as its midnight, and a time of day as a moment of some day or as a length of time.
_MIDNIGHT = re.compile(r"[ T]00:00:00(?:\.0+)?(?:Z|[-+]\d\d:\d\d)?$")
_ANY_DAY = re.compile(r"^(?:\d{4}-\d\d-\d\d[ T]|0 days )(?=\d+:)")
_STATE_IT = 'State its form in the scenario, as in data.time_format = "%d/%m/%Y %H:%M".'


class TimeColumns:
    """The time of each row: one or more columns of numbers, or else a date and a time of day in one or two columns."""

    def __init__(self, markers: Markers, time_format: str | None) -> None:
        self._markers = markers
        self._format = time_format
        self._missing: list[np.ndarray] = []
        self._numbers: list[list[np.ndarray]] = []  # by block, then by column
        self._readings: dict[str, list[np.ndarray]] | None = None  # by block, for each format that fits every row
        self._heading = self._example = ""
        self.has_dates = False

    def add(self, columns: Sequence[Cells]) -> None:
        distinct = [cells.distinct() for cells in columns]
        if len(distinct) == 2:  # Of a date and a time of day, each counts only for its own part.
            for (_, found), surplus in zip(distinct, (_MIDNIGHT, _ANY_DAY)):
                found[:] = [surplus.sub("", text) for text in found]
        texts = [np.array(found, object)[codes] for codes, found in distinct]
        words = [word for word in self._markers.words if not values.are_numbers([word])]
        missing = np.logical_or.reduce([pd.Series(column).isin(words).to_numpy() for column in texts])
        self._missing.append(missing)
        self._markers.seen.update(set(words).intersection(np.concatenate([column[missing] for column in texts])))
        if missing.all():
            return
        texts = [column[~missing] for column in texts]
        columns = [Cells(cells.heading, cells.series[~missing], cells.decimal, "") for cells in columns]
        are_numbers = all(_is_number(text[0], cells.decimal) for text, cells in zip(texts, columns))
        if self._numbers or (are_numbers and self._readings is None and not self._format):
            self._numbers.append([_numbers(text, cells) for text, cells in zip(texts, columns)])
        else:
            self._add_dates(texts, columns[0])

    def _add_dates(self, texts: list[np.ndarray], cells: Cells) -> None:
        if len(texts) == 2 and texts[1][0].isdecimal() and not self._format:  # The second column holds the hour.
            texts = [texts[0], texts[1] + ":00"]
        codes, found = pd.factorize(texts[0] if len(texts) == 1 else np.array(list(map(" ".join, zip(*texts))), object))
        times = _Times(pd.Series(found, dtype=object))
        if self._readings is None:
            self._heading = cells.heading
            self._example = found[0]
            self._readings = {form: [] for form in self._formats_for(times)}
        fewest_errors = np.ones(len(found), bool)
        for form in list(self._readings):
            parsed = times.parse(form, as_given=bool(self._format))
            failed = parsed == _NO_TIME
            if failed.any():
                del self._readings[form]
                fewest_errors = min(fewest_errors, failed, key=np.count_nonzero)
            else:
                self._readings[form].append(parsed[codes])
        if not self._readings:
            problem = f", which does not match {self._format}" if self._format else ", which is not a date or a time"
            odd = fewest_errors.argmax()
            raise cells.error(codes == odd, found[odd], problem, f"Correct it. {_STATE_IT}")

    def _formats_for(self, times: _Times) -> Sequence[str]:
        first = _Times(times.texts[:1])
        self.has_dates = bool(self._format or first.parts["date"].iloc[0])
        if self._format or not self.has_dates:
            return [self._format or _DATE_FORMATS[0]]
        is_iso = re.match(r"\d{4}-\d\d|\d{8}T", times.texts[0]) and first.parse(_ISO, False)[0] != _NO_TIME
        return [_ISO] if is_iso else _DATE_FORMATS

    def is_missing(self) -> np.ndarray:
        return np.concatenate(self._missing)

    @property
    def is_time_of_day(self) -> bool:
        return self._readings is not None and not self.has_dates

    @property
    def format(self) -> str | None:
        """Returns the data.time_format that these rows settled, where fewer rows might leave day and month open."""
        form = next(iter(self._readings or ()), _ISO)
        return self._format or (self._as_written(form) if "%m" in form and not form.startswith("%Y") else None)

    def _as_written(self, form: str) -> str:
        mark = re.search(r"\d([-/. ])\d", self._example)
        return form.replace("/", mark[1] if mark else "/")

    def sort_keys(self) -> list[np.ndarray]:
        """Returns arrays to sort by, the most significant first, for the rows whose time is not missing."""
        if self._readings is None:
            return [np.concatenate(blocks) for blocks in zip(*self._numbers)]
        readings = {form: np.concatenate(blocks) for form, blocks in self._readings.items()}
        form, first = next(iter(readings.items()))
        others = [other for other, times in readings.items() if not np.array_equal(times, first)]
        if others:
            choices = " or ".join(f'"{self._as_written(choice)}"' for choice in (form, *others))
            problem = "and no row shows the order of its day, month and year"
            raise BadData(
                f"'{self._heading}' holds dates, {problem}",
                f"Set data.time_format to {choices}.",
                quoting=f"'{self._heading}' holds {self._example!r:.40}, {problem}",
            )
        return [first]


def _is_number(text: str, decimal: str) -> bool:
    try:
        return values.as_number(text, decimal) is not None
    except values.Ambiguous:
        return True


def _numbers(texts: np.ndarray, cells: Cells) -> np.ndarray:
    try:
        return texts.astype(np.int64)  # Nanoseconds have more digits than a double keeps.
    except (ValueError, OverflowError):
        pass
    numbers = np.empty(len(texts))
    for row, text in enumerate(texts):
        try:
            number = values.as_number(text, cells.decimal)
        except values.Ambiguous:
            number = None
        if number is None or not np.isfinite(number):
            raise cells.error(texts == text, text, ", which is not a plain number like the other times", "Correct it.")
        numbers[row] = number
    return numbers


class _Times:
    """Different texts that may be dates and times."""

    def __init__(self, texts: pd.Series) -> None:
        self.texts = texts
        self._parts: pd.DataFrame | None = None

    @property
    def parts(self) -> pd.DataFrame:
        if self._parts is None:
            self._parts = self.texts.str.extract(_DATE_AND_CLOCK)
        return self._parts

    def parse(self, form: str, as_given: bool) -> np.ndarray:
        """Returns microseconds, or _NO_TIME where a text does not fit. A form may describe only the date."""
        if form == _ISO or (as_given and re.search("%[HIsXcT]", form)):
            return _microseconds(self.texts, form)
        dates = self.parts["date"].fillna("?")
        if not as_given:
            dates = dates.str.replace(r"[-/.,\s]+", "/", regex=True).str.rstrip("/").replace("", "1970/01/01")
        days = _microseconds(dates, form)
        hour, minute, second = (
            self.parts[name].fillna("0").str.replace(",", ".").astype(float).to_numpy()
            for name in ("hour", "minute", "second")
        )
        half = self.parts["half"].fillna("").str.lower().to_numpy()
        hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
        fits = (days != _NO_TIME) & (hour <= 24) & (minute < 60) & (second < 61)
        return np.where(fits, days + np.round(1e6 * (3600 * hour + 60 * minute + second)).astype(np.int64), _NO_TIME)


def _microseconds(texts: pd.Series, form: str) -> np.ndarray:
    try:
        times = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise BadData(f"data.time_format: {error}") from None
    return times.dt.tz_localize(None).to_numpy("datetime64[us]").view(np.int64)
