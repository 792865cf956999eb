"""Writes a table as CSV, Markdown or LaTeX. Text from users is escaped in each format."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from itertools import compress

from fltui_core.analysis.tables.model import CAVEAT_MARK, Column, Table
from fltui_core.common.csv_text import cell
from fltui_core.store.reader import Row

_LATEX_PAGE_ROWS = 30
_LATEX_FLOAT_NOTES = 1200  # characters
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "{}$&#_%"}
    | {character: f"{{{character}}}" for character in "[]*-`'"}  # They would join a \\ or form a ligature.
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
        CAVEAT_MARK: r"\dag{}",
    }
)


def to_csv(table: Table) -> str:
    """Writes numbers at full precision, in the unit that the column's name gives.

    An averaged metric takes three columns: the mean, the standard deviation and the number of runs. If any
    experiment has personal models, a last column says which.
    """
    text = io.StringIO()
    writer = csv.writer(text)
    names = [c.key + suffix for c in table.columns for suffix in (("", "_std", "_runs") if c.averaged else ("",))]
    any_personal = any(experiment.scoring.personal for experiment, _ in table.rows)
    writer.writerow(map(cell, ["experiment", *names, "timing", "caveats", *["personal"] * any_personal]))
    for experiment, row in table.rows:
        values = [value for column in table.columns for value in _csv_values(column, row)]
        values += [experiment.timing, " ".join(experiment.caveats), *[experiment.scoring.personal] * any_personal]
        writer.writerow(map(cell, [experiment.label, *values]))
    return text.getvalue()


def _csv_values(column: Column, row: Row) -> tuple[object, ...]:
    value = row.get(column.key)
    if not column.averaged:
        return (value,)
    return (value.mean, value.std, value.runs) if value else (None, None, None)


def to_markdown(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_markdown, cells))} |"

    columns = table.shown_columns
    lines = [f"**{_markdown(table.title)}.** {_markdown(table.caption)}", "", line([c.title for c in columns])]
    lines.append(f"|{'|'.join('---:' if column.numeric else '---' for column in columns)}|")
    lines += map(line, table.cells())
    lines += [f"\n{_markdown(note)}" for note in table.footnotes()]
    return "\n".join(lines) + "\n"


def _markdown(text: str) -> str:
    """Escapes markup, links and whatever would begin a list."""
    return re.sub(r"[\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.|^[-+](?!\d)|(?<=\d)[.)](?= |$)", r"\\\g<0>", text)


def to_latex(table: Table) -> str:
    """Writes the table as LaTeX floats for `\\input`, with one float per page if it is long.

    Empty columns are left out, and a table that is wider than the line is shrunk to fit.
    """
    cells = table.cells()
    filled = [any(column) for column in zip(*cells, strict=True)]
    columns, cells = list(compress(table.shown_columns, filled)), [list(compress(row, filled)) for row in cells]
    notes = [rf"\par\smallskip\noindent{{\footnotesize {note.translate(_LATEX)}\par}}" for note in table.footnotes()]
    notes_fit = sum(map(len, notes)) < _LATEX_FLOAT_NOTES  # A float cannot break across pages.
    pages = [cells[start : start + _LATEX_PAGE_ROWS] for start in range(0, len(cells), _LATEX_PAGE_ROWS)]
    floats = []
    for page in pages:
        caption = f"{table.title}. {table.caption}" if page is pages[0] else f"{table.title}, continued."
        lines = [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{caption.translate(_LATEX)}}}",
            *([rf"\label{{tab:{table.name}}}"] if page is pages[0] else []),
            r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join('r' if column.numeric else 'l' for column in columns)}}}",
            r"\toprule",
            _latex_row([column.title for column in columns]),
            r"\midrule",
            *map(_latex_row, page),
            r"\bottomrule",
            r"\end{tabular}}\par",
        ]
        lines += [r"\raggedright", *notes] if page is pages[-1] and notes_fit else []
        floats.append("\n".join([*lines, r"\end{table}", ""]))
    after = "" if notes_fit else "\n".join([r"\clearpage", *notes, ""])
    return "% Needs \\usepackage{booktabs,graphicx}\n" + "\\clearpage\n".join(floats) + after


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(text.translate(_LATEX) for text in cells) + r" \\"


FORMATS: dict[str, Callable[[Table], str]] = {"csv": to_csv, "md": to_markdown, "tex": to_latex}
