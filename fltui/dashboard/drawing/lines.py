"""Represents a line of text as a list of (text, role) pairs, and lays lines out. Text is never parsed as markup."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells, set_cell_size

from fltui.text import printable

Line = list[tuple[str, str]]  # A role is one or more of the palette's names.
_NAME = "name"


def plain(text: str) -> str:
    """Makes untrusted text safe to show on one line, by escaping control codes and removing line breaks."""
    return text if text.isprintable() else " ".join(printable(text).split())


def say(text: str, role: str = "") -> Line:
    """Returns `text` as a line with one role."""
    return [(plain(text), role)]


def named(text: str, role: str = "") -> Line:
    """Returns a name as a line. Where it does not fit it loses its middle, since names often differ at the end."""
    return say(text, f"{role} {_NAME}")


def length(line: Line) -> int:
    return sum(cell_len(text) for text, _ in line)


def widest(texts: Iterable[str]) -> int:
    return max((cell_len(plain(text)) for text in texts), default=0)


def fit(line: Line, width: int) -> Line:
    """Pads `line`, or cuts it with an ellipsis, to exactly `width` cells."""
    spare = width - length(line)
    if spare >= 0:
        return [*line, (" " * spare, "")] if spare else line
    for place, (text, role) in enumerate(line):
        if _NAME in role.split() and (room := cell_len(text) + spare) >= 5:
            start = set_cell_size(text, (room - 1) // 3)
            end = set_cell_size(text[::-1], room - 1 - (room - 1) // 3)
            return [*line[:place], (f"{start}…{end[::-1]}", role), *line[place + 1 :]]
    if width <= 0:
        return []
    kept: Line = []
    for text, role in line:
        if cell_len(text) >= width:
            return [*kept, (set_cell_size(text, width - 1) + "…", role)]
        kept.append((text, role))
        width -= cell_len(text)
    return kept


def right(line: Line, width: int) -> Line:
    spare = width - length(line)
    return [(" " * spare, ""), *line] if spare > 0 else fit(line, width)


def spread(left: Line, end: Line, width: int) -> Line:
    """Aligns `left` to the left and `end` to the right. `end` is dropped if both do not fit."""
    spare = width - length(left) - length(end)
    return [*left, (" " * spare, ""), *end] if spare > 0 else fit(left, width)


def first_fitting(width: int, *choices: Line) -> Line:
    """Returns the first choice that fits in `width`, or the last choice if none does."""
    return next((line for line in choices if length(line) <= width), choices[-1])


def join(lines: Iterable[Line], separator: str = "  ") -> Line:
    return [span for line in lines if line for span in ((separator, "faint"), *line)][1:]


def tinted(line: Line, role: str) -> Line:
    """Adds `role` to every part of the line."""
    return [(text, f"{span_role} {role}") for text, span_role in line]


def wrap(text: str, width: int, role: str = "") -> list[Line]:
    """Wraps text at spaces where possible, keeping its line breaks and indentation."""
    rows = []
    width = max(width, 2)
    for paragraph in printable(text).expandtabs(4).splitlines():
        row, *words = paragraph.split(" ")
        for word in words:
            if cell_len(row) + 1 + cell_len(word) <= width:
                row += f" {word}"
            else:
                rows += chop_cells(row, width)
                row = word
        rows += chop_cells(row, width) or [""]
    return [say(row, role) for row in rows]


def centred(text: str, width: int, height: int) -> list[Line]:
    """Draws a muted message in the middle of an empty area."""
    rows = [[(" " * ((width - length(row)) // 2), ""), *row] for row in wrap(text, width - 2, "muted")]
    return [*([] for _ in range((height - len(rows)) // 2)), *rows]


def indented(lines: Sequence[Line], width: int, height: int) -> list[Line]:
    """Draws lines that are already wrapped, one cell from the edge."""
    return [[(" ", ""), *line] for line in lines]


def beside(*blocks: Sequence[Line], gap: int = 0) -> list[Line]:
    """Places blocks side by side. Within each block, all lines must have the same length."""
    blocks = tuple(block for block in blocks if block)
    blanks = [[(" " * length(block[0]), "")] for block in blocks]
    return [
        join((line or blank for line, blank in zip(row, blanks, strict=True)), " " * gap)
        for row in zip_longest(*blocks)
    ]


def box(
    title: Line,
    body: Sequence[Line],
    width: int,
    height: int,
    corner: Line | None = None,
    footer: Line | None = None,
    border: str = "border",
    heavy: bool = False,
) -> list[Line]:
    """Draws a border around `body`, which gets `width - 4` columns and `height - 2` rows.

    `corner` is a label at the top right.
    """
    top_left, top_right, bottom_left, bottom_right, across, down = "┏┓┗┛━┃" if heavy else "╭╮╰╯─│"

    def edge(start: str, label: Line | None, end_label: Line | None, end: str) -> Line:
        first = [(" ", ""), *fit(label, min(length(label), width - 4)), (" ", "")] if label else []
        room = width - 2 - length(first)
        last = [(" ", ""), *end_label, (" ", "")] if end_label and length(end_label) + 2 <= room else []
        return [(start, border), *first, (across * (room - length(last)), border), *last, (end, border)]

    rows = [*body[: max(0, height - 2)], *([] for _ in range(height - 2 - len(body)))]
    middle = [[(f"{down} ", border), *fit(row, width - 4), (f" {down}", border)] for row in rows]
    return [edge(top_left, title, corner, top_right), *middle, edge(bottom_left, footer, None, bottom_right)]


def shares(total: int, count: int) -> list[int]:
    """Splits `total` into `count` whole numbers that are as equal as possible."""
    return [(total + index) // count for index in range(count)]
