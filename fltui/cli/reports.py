"""`fltui compare` and `fltui report`."""

import textwrap
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.cells import cell_len

from fltui.cli import completion
from fltui.cli.options import JsonOption, MetricOption
from fltui.cli.output import out, print_json, print_table, say
from fltui_core.common.errors import InputError

if TYPE_CHECKING:
    from fltui_core.reports.tables.model import Table
    from fltui_core.results.comparison import Comparison

RunsArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="RUN...",
        help="Runs or sweeps: ids, unique prefixes, run folders, bundles or 'latest'.",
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
    typer.Option("--name", metavar="OLD=NEW", help='Show a method by another name, as in "fedprox=Ours". Repeatable.'),
]
_HEADING_WIDTH = 12


class FigureFormat(StrEnum):
    SVG = "svg"
    PDF = "pdf"


def compare(
    runs: RunsArgument,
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
                out.print(sentence, soft_wrap=True)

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
        from fltui_core.reports.report import write_ablation

        files = write_ablation(comparison, keys, folder.expanduser())
        say(f"Wrote {', '.join(map(str, files))}")
    elif not as_json:
        say("For the figure, and the table as CSV, Markdown and LaTeX, add --out DIR.")


def _print_grid(table: "Table") -> None:
    """Prints a table's numeric columns in as many blocks as the terminal needs, each beside the rows' names."""
    out.print(table.title, style="bold", soft_wrap=True)
    columns = list(zip([column.title for column in table.shown_columns], *table.cells(), strict=True))
    names = columns[: sum(not column.numeric for column in table.shown_columns)]
    room = out.width - sum(max(map(cell_len, column)) + 2 for column in names)
    for block in _blocks(columns[len(names) :], room + 2):
        headers, *rows = zip(*names, *block, strict=True)
        print_table(headers, rows, right=headers[len(names) :])
        out.print()
    for note in (table.caption, *table.footnotes()):
        out.print(note, soft_wrap=True)


def _print_table(table: "Table") -> None:
    from fltui_core.results.text import one_line

    out.print(f"\n{one_line(table.title)}", style="bold", soft_wrap=True)
    cells = table.cells()
    shown = [(place, column) for place, column in enumerate(table.shown_columns) if any(row[place] for row in cells)]
    rows = [[row[place] or None for place, _ in shown] for row in cells]
    print_table([column.title for _, column in shown], rows, [column.title for _, column in shown if column.numeric])


def report(
    runs: RunsArgument,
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
    """Write one self-contained HTML page, with its tables as CSV, Markdown and LaTeX and its figures as files."""
    if folder.suffix.lower() in (".html", ".htm") and not folder.is_dir():
        raise InputError(
            f"--out {folder}: expected a folder.", f"--out {folder.with_suffix('')} puts report.html there."
        )
    comparison = _read(runs, target, metric, names)
    from fltui_core.reports.report import write_report
    from fltui_core.results.text import one_line

    page = write_report(comparison, folder.expanduser(), figures.value, style, by or ())
    for sentence in (*comparison.missing, *map(one_line, comparison.notes)):
        say(sentence, "yellow")
    if with_caveats := sum(bool(experiment.caveats) for experiment in comparison.experiments):
        say(
            f"Experiments with caveats, which head the report: {with_caveats} of {len(comparison.experiments)}.",
            "yellow",
        )
    print(page)


def _read(runs: list[str], target: str | None, metric: str | None, names: list[str] | None) -> "Comparison":
    from fltui_core.results import comparison, convergence
    from fltui_core.results.names import parse_names

    goal = None if target is None else convergence.parse_target(target)
    return comparison.compare(runs, goal, metric, parse_names(names or ()))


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
