"""Reads a cell's text as a number or a name, and says what other text looks like."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections import Counter
from decimal import Decimal
from typing import Callable, Iterable, Sequence

from .phrases import some_of

EITHER = "either"  # A file's decimal mark is ",", "." or this: it is split by semicolons, and shows neither mark.

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_WIDE = re.compile(r"[\xa0\u2000-\u200a\u202f\u3000\uff01-\uffee]+")
_INVISIBLE = re.compile(r"[\xad\u200b\u200e\u200f\u2060\ufeff]")
_SPACED = re.compile(r"[-+]?\d{1,3}([\s'’]\d{3})+([.,]\d+)?")
_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_POINT = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d+)?") for mark, other in (",.", ".,")}
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_EXACT = re.compile(r"[-+]?(\d{1,100}\.?\d{0,100}|\.\d{1,100})([eE][-+]?\d{1,2})?")

_NUMBER = r"[-+−]?\d*[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?"
_WITH_UNIT = re.compile(rf"({_NUMBER})\s*(?!(?:st|nd|rd|th|[eE][-+]?\d+)$)((?:[^\W\d_]|[%‰°℃℉$€£¥]).{{0,11}})")
_WITH_CURRENCY = re.compile(rf"([-+−]?)([$€£¥])\s*({_NUMBER})")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_OR_TIME = re.compile(
    rf"\d{{1,4}}([-/.])\d{{1,2}}\1\d{{1,4}}([\sT,].*)?|\d{{4}}[-/](0?\d|1[0-2]|Q\d|W\d\d)|(.*[\sT])?\d{{1,2}}:\d\d(:\d\d)?(?![:\d]).*"
    rf"|\d{{8}}T\d+Z?|(\w+,? )?(\d{{1,2}}\w{{0,2}}[-/. ]+{_MONTH}\b|{_MONTH}[-/. ]+\d).*",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(
    r"(?!\d+\s*[-–]\s*\d+$).*[\w#-]\d{4}.*|([\da-f]{2}[:-]){5}\w\w|(\d+\.){3}\d+|[\da-f-]{12,}", re.I
)


class Ambiguous(ValueError):
    """A point or a comma could mark either decimals or thousands. The argument is its name."""


def normalised(text: object) -> str:
    """Returns text in one Unicode form, with plain spaces and no full-width or invisible characters.

    It is not NFKC, which would turn 10² into 102.
    """
    plain = str(text)
    if _NOT_ASCII.search(plain):
        plain = _WIDE.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), _INVISIBLE.sub("", plain))
        plain = unicodedata.normalize("NFC", plain)
    return plain.strip()


def decimal_mark(cells: Sequence[str], split_by_semicolons: bool) -> str:
    """Returns the decimal mark of a file, judging by a sample of its cells."""
    commas = [cell for cell in cells if _COMMA.fullmatch(cell) or ("," in cell and _GROUPED["."].fullmatch(cell))]
    points = [cell for cell in cells if _POINT.fullmatch(cell)]
    sure_comma, sure_point = (not all(map(_AMBIGUOUS.fullmatch, found)) for found in (commas, points))
    if split_by_semicolons:
        return "," if sure_comma or (commas and not sure_point) else "." if sure_point else EITHER
    return "," if sure_comma and not sure_point else "."


def with_point(text: str, decimal: str) -> str:
    """Rewrites a number with a decimal point and no thousands separators. Other text is returned as it is."""
    number = text.replace("−", "-")
    if _SPACED.fullmatch(number):
        return re.sub(r"[\s'’]", "", number).replace(",", ".")
    if _AMBIGUOUS.fullmatch(number):
        if decimal not in (EITHER, number[-4]):
            raise Ambiguous("point" if number[-4] == "." else "comma")
        return number.replace(",", ".")
    for mark, pattern in _GROUPED.items():
        if pattern.fullmatch(number):
            return number.replace(mark, "").replace(",", ".")
    return number.replace(",", ".") if _COMMA.fullmatch(number) or _EXACT.fullmatch(number) else text


def as_number(text: str, decimal: str) -> float | None:
    """Returns the number in a cell, or None if it holds other text. Raises Ambiguous rather than guess."""
    if decimal != ",":
        try:
            return float(text)
        except ValueError:
            pass
    try:
        return float(with_point(text, decimal))
    except Ambiguous:
        raise
    except ValueError:
        return None


def number_and_unit(text: str) -> tuple[str, str] | None:
    """Splits text such as `40%`, `9.8 m/s2` or `$5` into its number and its unit."""
    priced = _WITH_CURRENCY.fullmatch(text)
    if priced:
        return priced[1] + priced[3], priced[2]
    measured = _WITH_UNIT.fullmatch(text)
    return (measured[1], measured[2]) if measured and not looks_like_a_time(text) else None


def looks_like_a_time(text: str) -> bool:
    return bool(_DATE_OR_TIME.fullmatch(text[:100]))


def looks_like_an_identifier(text: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(text[:100]))


def words_of(heading: str) -> list[str]:
    """Splits a heading such as `frame.timeStamp (s)` into its words, in lower case."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold())


def canonical_names(words: Sequence[str], decimal: str = ".") -> list[str]:
    """Returns each word's name. The spellings of one number, such as 1, 01 and 1.0, get one name, losing no digit."""
    numbers = [_plain_number(word, decimal) for word in words]
    if None not in numbers:
        return [number or word for word, number in zip(words, numbers)]
    # Among other words, 02e0 is hexadecimal, and a code such as 0316 keeps its zero unless 316 occurs too.
    numbers = [None if re.fullmatch(r"\d+[eE]\d+", word) else number for word, number in zip(words, numbers)]
    spellings = Counter(numbers)
    return [
        number if number and (spellings[number] > 1 or not word.isdecimal()) else word
        for word, number in zip(words, numbers)
    ]


def _plain_number(word: str, decimal: str) -> str | None:
    if not word[-1:].isdecimal() and not word.endswith("."):
        return None
    try:
        number = with_point(word, decimal)
    except Ambiguous:
        return None
    if not _EXACT.fullmatch(number):
        return None
    plain = f"{Decimal(number):f}"
    trimmed = plain.rstrip("0").rstrip(".") if "." in plain else plain
    return "0" if trimmed == "-0" else trimmed


def key_of(name: str) -> str:
    """Returns a hash by which boards can match a name without sending it."""
    return "#" + hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:12]


def are_numbers(names: Iterable[str]) -> bool:
    return all(map(_EXACT.fullmatch, names))


def sorted_names(names: Iterable[str]) -> list[str]:
    """Returns the distinct names in order: of their values if all are numbers, and otherwise of their text."""
    distinct = sorted(set(names))
    return sorted(distinct, key=Decimal) if are_numbers(distinct) else distinct


def case_pairs(names: Iterable[str]) -> list[tuple[str, str]]:
    """Returns the pairs of names that differ only in case."""
    return _pairs(names, str.casefold)


def alike_names(names: Iterable[str]) -> str:
    """Lists the names that are probably one name typed in two ways. It is empty if there are none."""
    pairs = _pairs(names, lambda name: re.sub(r"(?<=\w)[\s_-]+(?=[^\W\d])|[.,;:!]+$", "", name.casefold()))
    return some_of([f"{first!r:.40} and {second!r:.40}" for first, second in pairs], 3)


def _pairs(names: Iterable[str], key: Callable[[str], str]) -> list[tuple[str, str]]:
    seen: dict[str, str] = {}
    pairs = [(seen.setdefault(key(name), name), name) for name in names]
    return [(first, name) for first, name in pairs if first != name]
