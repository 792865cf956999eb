import csv
import io
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fltui_core.common.csv_text import cell
from fltui_core.reports.tables import formats, results
from fltui_core.reports.tables.model import Column, Table
from fltui_core.results.comparison import compare
from fltui_core.results.text import one_line
from tests.support.stores import finished_run, mixed_fleet

AWKWARD = ["[a] \\input{b} $x^2$ & 5% #1 a_b ~ <i>|</i> é", "*a* -- `b` ''c'' \"d\"\n\n\\end{table}\x00"]


@pytest.fixture
def table_of():
    [experiment] = compare([finished_run(rounds=1, sample_s=None).id]).experiments

    def build(*texts):
        experiment.label_parts = experiment.title_parts = texts[:1]
        return Table("t", "Title", "About.", [Column("x", "X")], [(experiment, {"x": text}) for text in texts], texts)

    return build


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\r1", "\n=1"])
def test_a_formula_becomes_text(text):
    assert cell(text) == f"'{text}"


@pytest.mark.parametrize("value", [-1, -0.5, None, "", "a=b", "pi4-01"])
def test_other_cells_pass(value):
    assert cell(value) == value


def test_csv_has_full_numbers_blanks_timing_and_caveats():
    runs = [
        finished_run(f"20260101-12000{seed}-a", 3, scenario={"seed": seed, "name": "=a,\nb"}, scale=seed, resumes=1)
        for seed in (1, 3)
    ]
    [row] = csv.DictReader(io.StringIO(formats.to_csv(next(results.overall(compare([run.id for run in runs]))))))
    assert (row["experiment"], row["timing"], row["caveats"][:10]) == ("'=a,\nb", "measured", "Resumes: 1")
    assert [float(row[f"train_s{part}"]) for part in ("", "_std", "_runs")] == pytest.approx([15, 7.5 * 2**0.5, 2])
    assert row["gpu_pct"] == row["converge_rounds"] == ""


def test_markdown_renders_any_text_as_itself(table_of):
    parser = MarkdownIt().enable(["table", "strikethrough"])

    @given(st.sampled_from([*AWKWARD, "1. a", "1.", "---", "+"]) | st.text("\\`*_[]()<>|&;~$#!-+=:.1a \n", min_size=1))
    def check(text):
        line = one_line(text)
        tokens = parser.parse(formats.to_markdown(table_of(text)))
        inline = [token.children for token in tokens if token.type == "inline"][4:]
        assert {child.type for children in inline for child in children} == {"text"}
        expected = [line, line, "measured", *filter(None, [line])]
        assert ["".join(child.content for child in children) for children in inline] == expected

    check()


def test_latex_escapes_what_would_be_a_command(table_of):
    latex = formats.to_latex(table_of(AWKWARD[0]))
    assert r"{[}a{]} \textbackslash{}input\{b\} \$x\textasciicircum{}2\$ \& 5\% \#1 a\_b \textasciitilde{}" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_latex_compiles_and_fits_the_page(table_of):
    boards = results.boards(compare([finished_run("20260102-1-a", 2, devices=mixed_fleet(80), sample_s=None).id]))
    body = formats.to_latex(table_of(*AWKWARD)) + formats.to_latex(boards) + formats.to_latex(table_of(*AWKWARD * 40))
    Path("a.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-no-shell-escape", "a.tex"], capture_output=True, text=True, input=""
    )
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout and "too large" not in done.stdout
