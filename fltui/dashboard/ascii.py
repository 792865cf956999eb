"""Converts everything on screen to ASCII, including Textual's built-in widgets."""

import sys

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

_LOOKALIKES = {
    "+": "╭╮╰╯┌┐└┘├┤┏┓┗┛✓",
    "-": "─–▔╴╶",
    "=": "━▄▅╸╺■",
    "|": "│▏▕▎▊‖",
    "#": "┃▬▆▇█●▪▉▋▍▐▀",
    "_": "▁",
    ".": "▂▃·◌",
    "~": "…≈±",
    "<": "◂←",
    ">": "▸▶›▌→",
    "v": "↓",
    "^": "↑",
    "o": "○",
    "X": "✗",
    "S": "◆",
    "T": "▼",
    "H": "▲",
    "V": "ϟ",
    "L": "»",
    "G": "«",
    "/": "⊘",
    "F": "▯",
    "'": "°",
    "%": "░",
}
_UPPER_DOTS = 0x09
_MIDDLE_DOTS = 0x36
_LOWER_DOTS = 0xC0


def _braille(dots: int) -> str:
    upper, middle, lower = (bool(dots & rows) for rows in (_UPPER_DOTS, _MIDDLE_DOTS, _LOWER_DOTS))
    return ":" if upper and lower else "'" if upper else "." if lower else "-" if middle else " "


class _Table(dict[int, str]):
    def __missing__(self, code: int) -> str:
        return chr(code) if code < 128 else "?" * cell_len(chr(code))


_TABLE = _Table({ord(glyph): plain for plain, glyphs in _LOOKALIKES.items() for glyph in glyphs})
_TABLE.update({0x2800 + dots: _braille(dots) for dots in range(256)})


def needs_ascii() -> bool:
    return "utf" not in sys.stdout.encoding.lower()


def to_ascii(text: str) -> str:
    """Replaces each character with a similar ASCII one, keeping the text's width."""
    return text if text.isascii() else text.translate(_TABLE).ljust(cell_len(text))[: cell_len(text)]


class AsciiFilter(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(to_ascii(text), style) for text, style, _ in segments]
