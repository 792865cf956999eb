"""The code that all figures share: their style, titles and legends, and rendering to a file."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fltui_core.analysis.experiments import Experiment
from fltui_core.analysis.score_notes import whose
from fltui_core.analysis.series import Series
from fltui_core.analysis.tables.model import CAVEAT_MARK, marked
from fltui_core.analysis.text import one_line, timing_sentence

WIDTH = 6.4  # inches
# Okabe and Ito's palette, which stays distinct with colour blindness, without its yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#888888")
MAX_BARS = 24
_LINE_HEIGHT = 0.17
_STYLE = {
    "text.parse_math": False,  # Users' dollar signs are not formulas.
    "svg.fonttype": "none",
    "svg.hashsalt": "fltui",
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-6, 8),
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 8,
}

Item = TypeVar("Item")


@dataclass(frozen=True)
class Drawing:
    """A matplotlib figure and its caption."""

    figure: Figure
    caption: str

    @property
    def title(self) -> str:
        return self.figure.texts[0].get_text()

    def render(self, file_format: str) -> bytes:
        if layout := self.figure.get_layout_engine():  # Once, or savefig would draw everything twice.
            layout.execute(self.figure)
            self.figure.set_layout_engine(None)
        file = io.BytesIO()
        self.figure.savefig(
            file, format=file_format, metadata={"Date" if file_format == "svg" else "CreationDate": None}
        )
        return file.getvalue()


@contextmanager
def styled() -> Iterator[None]:
    """Applies the report's style. Draw and render inside it, so that a user's matplotlibrc has no effect."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def canvas(
    title: str, experiments: Iterable[Experiment], height: float = 3.2, panels: int = 1, note: str = ""
) -> tuple[Figure, list[Axes]]:
    """Creates a figure and its axes.

    The subtitle says whether times were measured, emulated or modelled, so that the figure is clear outside the report.
    """
    shown = list(experiments)
    caveats = f"{CAVEAT_MARK} has caveats in the report." if any(experiment.caveats for experiment in shown) else ""
    heading = textwrap.fill(shorten(title, 160), 76)
    subtitle = textwrap.fill(f"{timing_sentence(experiment.timing for experiment in shown)} {note} {caveats}", 104)
    top = 0.12 + _LINE_HEIGHT * (heading.count("\n") + 1)
    margin = top + 0.13 * (subtitle.count("\n") + 1) + 0.03
    height += margin
    figure = Figure((WIDTH, height))
    figure.set_layout_engine("constrained", rect=(0, 0, 1, 1 - margin / height))
    figure.text(0.01, 1 - 0.07 / height, heading, va="top", fontsize=10, fontweight="bold")
    figure.text(0.01, 1 - top / height, subtitle, va="top", fontsize=7.5, color="#555555")
    return figure, list(figure.subplots(1, panels, sharey=True, squeeze=False)[0])


def add_legend(figure: Figure, entries: Sequence[tuple[Any, str]]) -> None:
    """Adds a legend below the axes, in as many columns as fit, and makes the figure taller to hold it."""
    texts = [textwrap.fill(text, 90) for _, text in entries]
    columns = max(1, min(len(texts), 106 // (max(map(len, texts)) + 8)))
    lines = -(-sum(text.count("\n") + 1 for text in texts) // columns)
    figure.set_figheight(figure.get_figheight() + _LINE_HEIGHT * lines)
    figure.legend([handle for handle, _ in entries], texts, loc="outside lower center", ncols=columns)


def name_of(label: str, experiment: Experiment, among: Iterable[Experiment]) -> str:
    """Returns `label` with its caveat mark, and with the experiment's timing if the figure mixes several timings."""
    mixed = any(other.timing != experiment.timing for other in among) and experiment.timing not in label
    return marked(f"{shorten(label)}, {experiment.timing}" if mixed else shorten(label), experiment)


def scored_name(label: str, experiment: Experiment, among: Sequence[Experiment], series: Series | None = None) -> str:
    """Returns what `name_of` does, and says whose score is drawn if the clients hold personal models."""
    split = (series or experiment.shown).split
    mark = whose(experiment, split)
    return name_of(label, experiment, among) + f" ({mark}{', own data' * (split == 'own')})" * bool(mark)


def axis_title(drawn: Iterable[Series]) -> str:
    """Names the metric that these series share, and their data if they share that too."""
    first, *others = dict.fromkeys(drawn)
    if others:
        return shorten(first.metric.heading, 50)
    return shorten(f"Test {first.label}" if first.split == "test" else first.heading, 50)


def data_note(drawn: Iterable[Series]) -> str:
    """Returns a warning if these series are not all scored on the same data."""
    return "Scores on own data and on the shared test set are not comparable." * (len(set(drawn)) > 1)


def shorten(text: str, limit: int = 100) -> str:
    """Cuts the middle out of a long text. It keeps both ends, since names often differ only at the end."""
    line = one_line(text)
    return line if len(line) <= limit else f"{line[: limit // 2]}…{line[-(limit // 2) + 1 :]}"


def label_rows(axes: Axes, names: Sequence[str]) -> None:
    """Labels each horizontal bar with a name, with the first at the top."""
    axes.set_yticks(range(len(names)), [textwrap.fill(name, 38) for name in names], fontsize=8)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def rows_height(names: Sequence[str]) -> float:
    return 0.7 + len(names) * (0.04 + 0.13 * max(2, *(len(textwrap.wrap(name, 38)) for name in names)))


def chunks(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    """Splits `items` into the fewest chunks of at most `size` items, as equal in length as possible."""
    count = -(-len(items) // size)
    return [items[len(items) * part // count : len(items) * (part + 1) // count] for part in range(count)]
