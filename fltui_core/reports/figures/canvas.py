"""The code that all figures share: their style, titles and legends, and rendering to a file."""

import csv
import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fltui_core.common.csv_text import cell
from fltui_core.reports.tables.model import CAVEAT_MARK, marked
from fltui_core.results.experiments import Experiment
from fltui_core.results.labels import joined, shared_parts
from fltui_core.results.series import Series
from fltui_core.results.text import one_line, timing_sentence
from fltui_core.store.reader import Row

MAX_BARS = 24
_LINE_HEIGHT = 0.17
_SETTINGS = {
    "text.parse_math": False,  # Users' dollar signs are not formulas.
    "svg.fonttype": "none",
    "svg.hashsalt": "fltui",
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-6, 8),
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.markersize": 4,
}
_FOR_PAPER = {
    "svg.fonttype": "path",  # so that the file needs no font
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # The first matches Times, and comes with matplotlib.
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "axes.linewidth": 0.6,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.4,
    "legend.labelspacing": 0.3,
}

Item = TypeVar("Item")


@dataclass(frozen=True)
class Style:
    """The sizes of figures for the screen, or for one column of a two-column paper."""

    for_paper: bool
    width: float  # inches
    height: float  # of a plot
    line: int  # the characters of a legend that fit across
    row_name: int  # the characters of a bar's name that fit on a line
    most_cells: int  # that are drawn as shapes. A larger heat map is a bitmap.


SCREEN = Style(False, 6.4, 3.2, 106, 38, 700)
PAPER = Style(True, 3.33, 2.1, 76, 24, 20_000)
_style = ContextVar("style", default=SCREEN)
current_style = _style.get


class Sheet(Figure):
    """A figure with the words that say what it shows. On a screen they are drawn above it, and in a paper below."""

    title = ""
    subtitle = ""


@dataclass(frozen=True)
class Drawing:
    """A figure, a remark on how to read it, and the values that it draws."""

    figure: Sheet
    remark: str
    data: Sequence[Row]

    @property
    def title(self) -> str:
        return self.figure.title

    @property
    def caption(self) -> str:
        words = [f"{self.title}.", self.remark, self.figure.subtitle] if current_style().for_paper else [self.remark]
        return one_line(" ".join(words))

    def render(self, file_format: str) -> bytes:
        if layout := self.figure.get_layout_engine():  # Once, or savefig would draw everything twice.
            layout.execute(self.figure)
            self.figure.set_layout_engine(None)
        file = io.BytesIO()
        self.figure.savefig(
            file, format=file_format, metadata={"Date" if file_format == "svg" else "CreationDate": None}
        )
        return file.getvalue()

    def to_csv(self) -> bytes:
        text = io.StringIO()
        columns = list(dict.fromkeys(key for row in self.data for key in row))
        rows: list[list[Any]] = [columns, *([row.get(key) for key in columns] for row in self.data)]
        csv.writer(text).writerows([cell(_without_nan(value)) for value in row] for row in rows)
        return text.getvalue().encode(errors="backslashreplace")


def _without_nan(value: object) -> object:
    return None if isinstance(value, float) and math.isnan(value) else value


@contextmanager
def styled(chosen: Style = SCREEN) -> Iterator[None]:
    """Applies a style. Draw and render inside it, so that a user's matplotlibrc has no effect."""
    token = _style.set(chosen)
    try:
        with style.context(["default", _SETTINGS, _FOR_PAPER if chosen.for_paper else {}]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            yield
    finally:
        _style.reset(token)


def canvas(
    title: str,
    experiments: Iterable[Experiment],
    height: float | None = None,
    panels: int = 1,
    note: str = "",
    share_y: bool = True,
) -> tuple[Sheet, list[Axes]]:
    """Creates a figure and its axes. Panels are side by side on a screen, and one above another in a paper.

    The subtitle says whether times were measured, emulated or modelled, so that the figure is clear outside the report.
    """
    shown = list(experiments)
    chosen = current_style()
    caveats = f"{CAVEAT_MARK} has caveats in the report." if any(experiment.caveats for experiment in shown) else ""
    figure = Sheet((chosen.width, height or chosen.height))
    figure.title = shorten(title, 160)
    figure.subtitle = f"{timing_sentence(experiment.timing for experiment in shown)} {note} {caveats}"
    if chosen.for_paper:
        # A ranking's title gives a limit without that word.
        unsaid = [part for part in _shared_parts(shown) if part.replace(" limit", "") not in title]
        figure.title = ", ".join([figure.title, *unsaid])
        figure.set_figheight(panels * figure.get_figheight())
        figure.set_layout_engine("constrained", w_pad=0.02, h_pad=0.02)
    else:
        _add_heading(figure)
    grid = (panels, 1) if chosen.for_paper else (1, panels)
    return figure, list(figure.subplots(*grid, sharey=share_y, squeeze=False).flat)


def _add_heading(figure: Sheet) -> None:
    heading = textwrap.fill(figure.title, 76)
    subtitle = textwrap.fill(figure.subtitle, 104)
    top = 0.12 + _LINE_HEIGHT * (heading.count("\n") + 1)
    margin = top + 0.13 * (subtitle.count("\n") + 1) + 0.03
    height = figure.get_figheight() + margin
    figure.set_figheight(height)
    figure.set_layout_engine("constrained", rect=(0, 0, 1, 1 - margin / height))
    figure.text(0.01, 1 - 0.07 / height, heading, va="top", fontsize=10, fontweight="bold")
    figure.text(0.01, 1 - top / height, subtitle, va="top", fontsize=7.5, color="#555555")


def _shared_parts(experiments: Iterable[Experiment]) -> list[str]:
    """Returns the parts that all of several titles have. A paper's caption gives them once."""
    return shared_parts([each.title_parts for each in dict.fromkeys(experiments)])


def add_legend(figure: Figure, entries: Sequence[tuple[Any, str]]) -> None:
    """Adds a legend below the axes, in as many columns as fit, and makes the figure taller to hold it."""
    room = current_style().line
    texts = [textwrap.fill(text, room - 16) for _, text in entries]
    columns = max(1, min(len(texts), room // (max(map(len, texts)) + 9)))
    lines = math.ceil(sum(text.count("\n") + 1 for text in texts) / columns)
    figure.set_figheight(figure.get_figheight() + _LINE_HEIGHT * lines)
    figure.legend([handle for handle, _ in entries], texts, loc="outside lower center", ncols=columns)


def add_heat_map(figure: Figure, axes: Axes, values: Any, most: float | None, **colour_bar: Any) -> None:
    """Draws a matrix with its first row at the top. Cells are filled shapes, since viewers blur a small bitmap."""
    rows, columns = values.shape
    is_large = values.size > current_style().most_cells
    edges = ([edge - 0.5 for edge in range(count + 1)] for count in (columns, rows))
    cells = axes.pcolormesh(*edges, values, cmap="Blues", vmin=0, vmax=most, rasterized=is_large)
    bar = figure.colorbar(cells, aspect=30, **colour_bar)
    bar.outline.set_visible(False)
    if bar.solids and current_style().for_paper:
        bar.solids.set(rasterized=False, edgecolor="face")
    axes.set_ylim(rows - 0.5, -0.5)


def name_of(experiment: Experiment, among: Sequence[Experiment] = (), name: str | None = None) -> str:
    """Returns `name` with the experiment's caveat mark, and with its timing if the figure mixes several timings.

    By default the name is the experiment's title. In a paper, that leaves out the parts that the caption gives.
    """
    if name is None:
        in_caption = _shared_parts(among) if current_style().for_paper else []
        name = joined([part for part in experiment.title_parts if part not in in_caption])
    mixed = any(other.timing != experiment.timing for other in among) and experiment.timing not in name
    return marked(f"{shorten(name)}, {experiment.timing}" if mixed else shorten(name), experiment)


def scored_name(name: str, experiment: Experiment, series: Series) -> str:
    """Adds to a name whose score is drawn, if that needs saying."""
    mark = experiment.view.mark(series.split)
    if not mark:
        return name
    return f"{name} ({mark}, own data)" if series.split == "own" else f"{name} ({mark})"


def axis_title(drawn: Iterable[Series]) -> str:
    """Names the metric that these series share, and their data if they share that too."""
    first, *others = dict.fromkeys(drawn)
    if others:
        return shorten(first.metric.heading, 50)
    return shorten(f"Test {first.label}" if first.split == "test" else first.heading, 50)


def data_note(drawn: Iterable[Series]) -> str:
    """Returns a warning if these series are not all scored on the same data."""
    return "Scores on own data and on the shared test set are not comparable." if len(set(drawn)) > 1 else ""


def shorten(text: str, limit: int = 100) -> str:
    """Cuts the middle out of a long text. It keeps both ends, since names often differ only at the end."""
    line = one_line(text)
    return line if len(line) <= limit else f"{line[: limit // 2]}…{line[-(limit // 2) + 1 :]}"


def label_rows(axes: Axes, names: Sequence[str]) -> None:
    """Labels each horizontal bar with a name, with the first at the top."""
    axes.set_yticks(range(len(names)), [textwrap.fill(name, current_style().row_name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0, labelsize=8)


def rows_height(names: Sequence[str]) -> float:
    chosen = current_style()
    fewest = 1 if chosen.for_paper else 2
    lines = max(fewest, *(len(textwrap.wrap(name, chosen.row_name)) for name in names))
    return (0.5 if chosen.for_paper else 0.7) + len(names) * (0.04 + 0.13 * lines)


def chunks(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    """Splits `items` into the fewest chunks of at most `size` items, as equal in length as possible."""
    count = math.ceil(len(items) / size)
    return [items[len(items) * part // count : len(items) * (part + 1) // count] for part in range(count)]
