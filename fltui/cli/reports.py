"""`fltui compare` and `fltui report`."""

import textwrap
from collections.abc import Iterable
from enum import StrEnum
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.cells import cell_len

from fltui.cli import completion, options, references
from fltui.cli.activity import doing, end_activity
from fltui.cli.options import JsonOption, MetricOption
from fltui.cli.output import out, print_json, print_table, print_text, say
from fltui_core.common.errors import InputError

if TYPE_CHECKING:
    from fltui_core.reports.tables.model import Table
    from fltui_core.results.comparison import Comparison

RunsArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[RUN]...",
        help=f"{options.RUN_HELP} {options.NEWEST_OF_NAME} A bundle will do too. "
        "The default is the sweep or the single run that you started last.",
        autocompletion=completion.runs,
    ),
]
TargetOption = Annotated[
    str | None,
    typer.Option(
        "--target",
        metavar="SCORE",
        help="Give the cost of reaching this score, in the place of evaluate.target: 0.6, 60% or 12.5.",
    ),
]
ByOption = Annotated[
    list[str] | None,
    typer.Option(
        "--by", metavar="KEY", help="Give the score over this swept key, such as train.lr. Repeat it for two."
    ),
]
NameOption = Annotated[
    list[str] | None,
    typer.Option(
        "--name", metavar="OLD=NEW", help='Show a method by another name, as in "fedprox=Ours". You can repeat this.'
    ),
]
_HEADING_WIDTH = 12


class FigureFormat(StrEnum):
    SVG = "svg"
    PDF = "pdf"


@doing("Comparing the runs")
def compare(
    runs: RunsArgument = None,
    target: TargetOption = None,
    metric: MetricOption = None,
    by: ByOption = None,
    folder: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="With --by, also write its table and its figure there.")
    ] = None,
    names: NameOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say which method did best, then print the runs side by side, averaged over seeds."""
    from fltui_core.reports.tables import protocol, ranking, side_by_side
    from fltui_core.results.text import one_line

    if folder and not by:
        raise InputError("--out writes the table and the figure of --by.", "For all the others, use: fltui report")
    comparison = _read(runs, target, metric, names)
    if by:
        _compare_by(comparison, by, folder, as_json)
        return
    if as_json:
        for sentence in (*comparison.missing, *map(one_line, comparison.notes)):
            say(sentence, "yellow")
        for row in comparison.to_json():
            print_json(row)
        return
    rankings = list(ranking.tables(comparison.rankings))
    differences = list(protocol.differences(comparison.rivals, all_pairs=False))
    said: set[str] = set()

    def say_once(sentences: Iterable[str]) -> None:
        for sentence in map(one_line, sentences):
            if sentence and sentence not in said:
                said.add(sentence)
                print_text(sentence)

    say_once(comparison.verdicts)
    said.update(one_line(group.recommendation()) for group in comparison.rivals)
    for table in rankings:
        if table.rows:
            _print_table(table)
            say_once(table.notes)
    if comparison.verdicts:
        out.print()
    titles, *columns = zip(*side_by_side.lines(comparison), strict=True)
    has_rows = len(titles) > 1
    blocks = _blocks(columns, out.width - max(map(cell_len, titles))) if has_rows else []
    for block in blocks:
        headers, *rows = zip(titles, *block, strict=True)
        print_table(headers, [[cell or None for cell in row] for row in rows if any(row[1:])], right=headers[1:])
        out.print()
    say_once([side_by_side.in_common(comparison), *side_by_side.notes(comparison)])
    for table in differences:
        _print_table(table)
        say_once([table.about, *table.notes])


def _compare_by(comparison: "Comparison", keys: list[str], folder: Path | None, as_json: bool) -> None:
    from fltui_core.reports.tables import ablation
    from fltui_core.results.text import one_line

    found = comparison.by(*keys)
    if as_json:
        for sentence in found.notes:
            say(one_line(sentence), "yellow")
        for row in found.to_json():
            print_json(row)
    else:
        _print_grid(ablation.table(found))
    if folder:
        with doing("Drawing the figure"):
            from fltui_core.reports.report import write_ablation

            files = write_ablation(comparison, keys, folder.expanduser())
        say(f"Wrote {', '.join(map(str, files))}")
    elif not as_json:
        say("For the figure, and the table as CSV, Markdown and LaTeX, add --out DIR.")


def _print_grid(table: "Table") -> None:
    print_text(table.title, "bold")
    headers = [column.title for column in table.shown_columns]
    names = sum(not column.numeric for column in table.shown_columns)
    print_table(headers, table.cells(), right=headers[names:], keys=names)
    out.print()
    for note in (table.caption, *table.footnotes()):
        print_text(note)


def _print_table(table: "Table") -> None:
    from fltui_core.results.text import one_line

    print_text(f"\n{one_line(table.title)}", "bold")
    cells = table.cells()
    shown = [(place, column) for place, column in enumerate(table.shown_columns) if any(row[place] for row in cells)]
    rows = [[row[place] or None for place, _ in shown] for row in cells]
    names = list(takewhile(lambda pair: not pair[1].numeric, shown))
    numeric = [column.title for _, column in shown if column.numeric]
    print_table([column.title for _, column in shown], rows, numeric, keys=len(names) or 2)


@doing("Reading the runs")
def report(
    runs: RunsArgument = None,
    folder: Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write into.")] = Path("report"),
    target: TargetOption = None,
    metric: MetricOption = None,
    figures: Annotated[
        FigureFormat, typer.Option("--figures", case_sensitive=False, help="The format of the figures' own files.")
    ] = FigureFormat.SVG,
    style: Annotated[
        Literal["screen", "paper"], typer.Option(help="With paper, each figure is a column-wide PDF with its data.")
    ] = "screen",
    by: ByOption = None,
    names: NameOption = None,
) -> None:
    """Write a report, as one HTML page with tables and figures.

    Its tables are also written as CSV, Markdown and LaTeX, and its figures as files.
    """
    if folder.suffix.lower() in (".html", ".htm") and not folder.is_dir():
        raise InputError(
            f"--out {folder}: expected a folder.", f"--out {folder.with_suffix('')} puts report.html there."
        )
    comparison = _read(runs, target, metric, names)
    with doing("Drawing the figures and writing the report"):
        from fltui_core.reports.report import write_report
        from fltui_core.results.text import one_line

        page = write_report(comparison, folder.expanduser(), figures.value, style, by or ())
    end_activity()
    for sentence in (*comparison.missing, *map(one_line, comparison.notes)):
        say(sentence, "yellow")
    if with_caveats := sum(bool(experiment.caveats) for experiment in comparison.experiments):
        say(
            f"Experiments with caveats, which head the report: {with_caveats} of {len(comparison.experiments)}.",
            "yellow",
        )
    print(page)


def _read(runs: list[str] | None, target: str | None, metric: str | None, names: list[str] | None) -> "Comparison":
    from fltui_core.results import comparison, convergence
    from fltui_core.results.names import parse_names

    goal = None if target is None else convergence.parse_target(target)
    chosen = [references.run_or_sweep(reference) for reference in runs] if runs else [references.run_or_sweep(None)]
    return comparison.compare(chosen, goal, metric, parse_names(names or ()))


def _blocks(columns: list[tuple[str, ...]], room: int) -> list[list[tuple[str, ...]]]:
    """Splits the columns into blocks that fit in `room`, and wraps each heading to the width of its cells."""
    blocks: list[list[tuple[str, ...]]] = []
    left = 0
    for heading, *cells in columns:
        width = max(min(cell_len(heading), _HEADING_WIDTH), *map(cell_len, cells))
        if width + 2 > left:
            blocks.append([])
            left = room
        blocks[-1].append((textwrap.fill(heading, width), *cells))
        left -= width + 2
    return blocks
