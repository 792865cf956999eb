"""Reads the rows of new tables into the inputs that a run learnt from, a block at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fltui_core.device.reading import values
from fltui_core.device.reading.bad_data import BadData
from fltui_core.device.reading.cells import OpenTable, heading_key, open_table
from fltui_core.device.reading.columns import MISSING, Cells, NumberColumn, WordColumn
from fltui_core.device.reading.dataset import InputColumn, Options
from fltui_core.device.reading.files import TableFile
from fltui_core.device.reading.frames import FrameTable
from fltui_core.device.reading.markers import Markers, sure_markers
from fltui_core.device.reading.phrases import some_of, suggest
from fltui_core.device.reading.scanning import numbered_if_repeated, word_markers_for
from fltui_core.inference.samples import advising

_MOST_WORDS = 10**8  # in one block, so no limit
_TO_FILL = 'Fill it in or remove the row. A run with data.missing = "fill" predicts such rows too.'


class Block(NamedTuple):
    x: np.ndarray  # rows x inputs, with NaN for what is missing; or a text for each row
    is_incomplete: np.ndarray  # It marks the rows that training would have dropped.
    cells: dict[str, Cells]  # by heading


class NewRows:
    """`others` are the further columns that a file must have, and `optional` those that it may."""

    def __init__(
        self,
        options: Options,
        columns: Sequence[InputColumn],
        warn: Callable[[str], None],
        others: Sequence[str] = (),
        optional: Sequence[str] = (),
    ) -> None:
        self._options = options
        self._columns = columns
        self._warn = warn
        self._needed = [*(column.name for column in columns), *others]
        self._optional = optional
        self._with_markers: set[str] = set()
        self.markers = Markers(options.missing_values)
        self.word_markers = word_markers_for(options, self.markers)

    def blocks(self, file: TableFile) -> Iterator[Block]:
        table = self._open(file)
        found = _places(table)
        names = [*self._needed, *(name for name in self._optional if heading_key(name) in found)]
        places = {name: found[heading_key(name)] for name in names}
        numeric = [column.name for column in self._columns if not (column.categories or self._options.text)]
        last = len(table.headings) - 1
        for block in table.blocks([place for name, place in places.items() if name not in numeric]):
            if len(block):
                cells = {
                    name: Cells(name, block[place], table.decimal, table.row_end if place == last else "")
                    for name, place in places.items()
                }
                yield self._texts(cells) if self._options.text else self._inputs(cells)

    def _open(self, file: TableFile) -> OpenTable:
        """Opens a table by its own headings, or else by data.columns, with or without the labels' among them."""
        given = list(self._options.columns or ())
        labels = {*map(heading_key, self._options.label_columns)}
        unlabelled = [name for name in given if heading_key(name) not in labels]
        # Without a heading to look for, a file of one column is not split at the spaces in that heading.
        ways = [(self._needed[0], None), (None, None), *((None, columns) for columns in (given, unlabelled) if columns)]
        headings = []
        problem = None
        for heading, columns in ways:
            try:
                table = (
                    open_table(file.path, heading, columns) if file.frame is None else FrameTable(file.frame, columns)
                )
            except BadData as error:
                problem = problem or error
                continue
            if not self._lacking(table):
                return table
            headings.append((self._lacking(table), table.headings))
        if problem and not any(len(lacking) < len(self._needed) for lacking, _ in headings):
            raise problem
        lacking, present = min(headings, key=lambda pair: len(pair[0]))
        if not present:
            raise BadData("is empty")
        spare = [name for name in present if heading_key(name) not in map(heading_key, self._needed)]
        nearest = suggest(lacking[0], spare)
        hint = nearest if nearest.startswith("Did") else f"Its columns are {some_of(present, 12)}."
        raise BadData(f"has no column {some_of([*map(repr, lacking)], 12)}, which the model needs.", hint)

    def _lacking(self, table: OpenTable) -> list[str]:
        found = _places(table)
        return [name for name in self._needed if heading_key(name) not in found]

    def _texts(self, cells: dict[str, Cells]) -> Block:
        texts = cells[self._columns[0].name]
        column = WordColumn(self.word_markers, _MOST_WORDS, numbers_mark=False)
        column.add(texts)
        return Block(column.texts(), self._dropped([(texts, column.is_missing())]), cells)

    def _inputs(self, cells: dict[str, Cells]) -> Block:
        read = [self._read(column, cells[column.name]) for column in self._columns]
        named = zip(self._columns, read, strict=True)
        is_incomplete = self._dropped([(cells[column.name], each.is_missing()) for column, each in named])
        parts = []
        for column, each in zip(self._columns, read, strict=True):
            if isinstance(each, WordColumn):
                parts.append(_one_hot(column.categories or [], each, cells[column.name], is_incomplete))
            else:
                parts.append(each.numbers())
        return Block(np.column_stack(parts), is_incomplete, cells)

    def _read(self, column: InputColumn, cells: Cells) -> NumberColumn | WordColumn:
        if column.categories:
            words = WordColumn(self.word_markers, _MOST_WORDS)
            words.add(cells)
            return words
        numbers = NumberColumn(self.markers, column.unit)
        with advising("Write it as the training data did, or leave the cell blank if the reading is missing."):
            numbers.add(cells)
        self._warn_of_markers(numbers, cells)
        return numbers

    def _warn_of_markers(self, column: NumberColumn, cells: Cells) -> None:
        keeps_all = self._options.missing_values is not None and not self._options.missing_values
        if keeps_all or cells.heading in self._with_markers:
            return
        for found in sure_markers(cells.heading, column.numbers(), column.low, column.high):
            if found.value not in self._options.real_values:
                self._with_markers.add(cells.heading)
                self._warn(
                    f"'{cells.heading}' holds {found.value:g} on line {cells.series.index[found.first_row]}, which is "
                    "taken for a reading. If it marks a missing one, leave such cells blank."
                )

    def _dropped(self, missing: list[tuple[Cells, np.ndarray]]) -> np.ndarray:
        """Marks the rows that data.missing drops, given each column's missing cells, or refuses them."""
        for cells, is_missing in missing:
            if self._options.missing in (None, "refuse") and is_missing.any():
                line = cells.series.index[int(is_missing.argmax())]
                raise BadData(f"line {line}: '{cells.heading}' is blank or missing", _TO_FILL)
        is_incomplete = np.logical_or.reduce([is_missing for _, is_missing in missing])
        return is_incomplete if self._options.missing == "drop" else np.zeros_like(is_incomplete)


def _places(table: OpenTable) -> dict[str, int]:
    return {heading_key(name): place for place, name in enumerate(numbered_if_repeated(table.headings)) if name}


def _one_hot(categories: list[str], column: WordColumn, cells: Cells, is_dropped: np.ndarray) -> np.ndarray:
    """Returns rows x categories. A rare category of a board's data is known only by its hash."""
    places = {values.canonical_names([name])[0]: place for place, name in enumerate(categories)}
    places |= {name: place for place, name in enumerate(categories)}
    codes = column.codes()
    by_code = np.zeros((len(column.words) + 1, len(categories)))
    by_code[MISSING] = np.nan
    for code, word in enumerate(column.words):
        spellings = [word, *values.canonical_names([word], cells.decimal)]
        known = [places[key] for key in (*spellings, *map(values.key_of, spellings)) if key in places]
        if known:
            by_code[code, known[0]] = 1
            continue
        is_at = (codes == code) & ~is_dropped
        if is_at.any():
            raise cells.error(is_at, word, ", which the training data did not have", suggest(word, categories))
    return by_code[codes]
