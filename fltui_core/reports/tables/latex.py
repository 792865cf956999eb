"""Writes tables and figures as LaTeX floats. Text from users is escaped."""

import textwrap
from collections.abc import Sequence
from itertools import compress

from fltui_core.reports.tables.model import CAVEAT_MARK, Table

PACKAGES = "% Needs \\usepackage{booktabs,graphicx}\n"
_PAGE_ROWS = 30
_WAITING_FLOATS = 12  # LaTeX gives up if too many floats wait for a place at once.
_FLOAT_NOTES = 1200  # characters
_COLUMN_CHARACTERS = 62  # that fit across one column of a paper, in small type
_LONG_CELL = 28  # characters
_ESCAPES = str.maketrans(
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
        "×": r"$\times$",
        "α": r"$\alpha$",
        "β": r"$\beta$",
        "η": r"$\eta$",
        "λ": r"$\lambda$",
        "μ": r"$\mu$",
        "τ": r"$\tau$",
        "δ": r"$\delta$",
        "ε": r"$\varepsilon$",
        CAVEAT_MARK: r"\dag{}",
    }
)


def latex_text(text: str) -> str:
    return text.translate(_ESCAPES)


def to_latex(table: Table) -> str:
    """Writes the table as floats for `\\input`, with one float per page if it is long.

    Empty columns are left out, and a table that is wider than the line is shrunk to fit. For a paper, headings and long
    cells are wrapped, and a table that is still wide spans both columns.
    """
    cells = table.cells()
    for_paper = any(experiment.for_paper for experiment, _ in table.rows)
    filled = [any(column) for column in zip(*cells, strict=True)]
    if for_paper and table.shown_columns[-1].key == "timing" and len({row[-1] for row in cells}) == 1:
        filled[-1] = False  # The caption says what kind of times they are.
    columns = list(compress(table.shown_columns, filled))
    cells = [list(compress(row, filled)) for row in cells]
    widths = [
        max(*map(len, column.title.split() or [""]), *(min(len(row[place]), _LONG_CELL) for row in cells), 8)
        for place, column in enumerate(columns)
    ]
    kind = "table*" if for_paper and sum(widths) + 2 * len(widths) > _COLUMN_CHARACTERS else "table"
    alignment = "".join("r" if column.numeric else "l" for column in columns)

    def line(texts: Sequence[str], edge: str = "t") -> str:
        wrapped = zip(texts, widths, alignment, strict=True)
        shown = (_wrapped(*cell, edge) for cell in wrapped) if for_paper else map(latex_text, texts)
        return " & ".join(shown) + r" \\"

    notes = [rf"\par\smallskip\noindent{{\footnotesize {latex_text(note)}\par}}" for note in table.footnotes()]
    room = 2 * _FLOAT_NOTES if for_paper else _FLOAT_NOTES
    notes_fit = sum(map(len, notes)) < room  # A float cannot break across pages.
    pages = [cells[start : start + _PAGE_ROWS] for start in range(0, len(cells), _PAGE_ROWS)]
    floats = []
    for page in pages:
        caption = f"{table.title}. {table.caption}" if page is pages[0] else f"{table.title}, continued."
        lines = [
            rf"\begin{{{kind}}}[htbp]",
            r"\centering\small" if for_paper else r"\centering",
            rf"\caption{{{latex_text(caption)}}}",
        ]
        if page is pages[0]:
            lines.append(rf"\label{{tab:{table.name}}}")
        lines += [
            r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            line([column.title for column in columns], "b"),
            r"\midrule",
            *map(line, page),
            r"\bottomrule",
            r"\end{tabular}}\par",
        ]
        if page is pages[-1] and notes_fit:
            lines += [r"\raggedright", *notes]
        floats.append("\n".join([*lines, rf"\end{{{kind}}}", ""]))
    after = "" if notes_fit else "\n".join([r"\clearpage", *notes, ""])
    return PACKAGES + "\\clearpage\n".join(floats) + after


def _wrapped(text: str, width: int, alignment: str, edge: str) -> str:
    lines = list(map(latex_text, textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)))
    if len(lines) < 2:
        return "".join(lines)
    return rf"\begin{{tabular}}[{edge}]{{@{{}}{alignment}@{{}}}}" + r"\\ ".join(lines) + r"\end{tabular}"


def figure_float(file: str, caption: str) -> str:
    """Returns a float that shows a figure at the size at which it was drawn, or at the line's width if that is less."""
    name = file.rpartition("/")[2].rpartition(".")[0]
    lines = [
        r"\begin{figure}[htbp]",
        r"\centering",
        rf"\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{\includegraphics{{{file}}}}}",
        rf"\caption{{{latex_text(caption)}}}",
        rf"\label{{fig:{name}}}",
        r"\end{figure}",
    ]
    return PACKAGES + "\n".join(lines) + "\n"


def document(parts: Sequence[str]) -> str:
    """Returns a two-column document that shows these files, which hold text or floats."""
    head = [r"\documentclass[twocolumn]{article}", r"\usepackage[margin=0.75in,columnsep=0.33in]{geometry}"]
    head += [r"\usepackage{booktabs,graphicx}", r"\begin{document}"]
    body = []
    for number, part in enumerate(parts, 1):
        ending = r"\clearpage" if number % _WAITING_FLOATS == 0 else ""
        body.append(rf"\input{{{part}}}{ending}")
    return "\n".join([*head, *body, r"\end{document}", ""])
