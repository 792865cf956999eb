"""Figures, tables and the setup paragraph for a paper."""

import csv
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from fltui_core.common.local_paths import ShortPaths
from fltui_core.reports.figures import clients, curves
from fltui_core.reports.figures.canvas import PAPER, styled
from fltui_core.reports.report import write_report
from fltui_core.reports.setup import setup_paragraph
from fltui_core.reports.tables import latex
from fltui_core.results.comparison import compare
from fltui_core.results.labels import short_names
from tests.support.stores import MODEL_BYTES, SMALL_FLEET, finished_run

EIGHT = ("fjord", "sheterofl", "fedrolex", "fedepth", "inclusivefl", "depthfl", "fedproto", "fed-et")


def study(*methods, seeds=(0,), **tables):
    runs = [
        finished_run(
            f"20260101-{seed}-{name}",
            3,
            timing="modelled",
            sample_s=None,
            pace=0.2 + 0.1 * seed,
            scenario={"name": "study", "seed": seed, "algorithm": {"name": name}, **tables},
        )
        for name in methods
        for seed in seeds
    ]
    return compare([run.id for run in runs])


def looks_in(comparison):
    with styled(PAPER):
        figure = next(curves.by_round(comparison.to_publish(for_paper=True))).figure
    lines = zip(figure.legends[0].texts, figure.axes[0].lines, strict=True)
    assert not figure.texts and figure.get_figwidth() == PAPER.width
    return {text.get_text(): (line.get_color(), line.get_marker()) for text, line in lines}


def test_a_name_with_a_comma_stays_whole_where_the_caption_takes_the_shared_parts():
    runs = [finished_run(f"20260101-1-{site}", 1, scenario={"name": f"lab, {site}"}) for site in ("north", "south")]
    assert list(looks_in(compare([run.id for run in runs]))) == ["lab, north", "lab, south"]


def test_a_method_has_its_published_name_and_one_look_in_every_figure():
    everyone = study(*EIGHT)
    looks = looks_in(everyone)
    two = looks_in(compare([each.first.run.id for each in everyone.experiments[1::5]]))
    assert list(two) == ["SHeteroFL", "FedProto (personal)"] and two.items() <= looks.items()
    assert [len(set(part)) for part in zip(*looks.values(), strict=True)] == [8, 8]


def test_each_figure_has_its_data_and_the_paper_compiles():
    comparison = study("fedavg", "sheterofl", seeds=(0, 1))
    write_report(comparison, Path("out"), style="paper")
    figures = list(Path("out/figures").glob("*.pdf"))
    for figure in figures:
        assert b"/FontFile2" in figure.read_bytes() and not re.search(rb"/Type3|/Subtype /Image", figure.read_bytes())
        assert len(figure.with_suffix(".csv").read_text().splitlines()) > 1
    last = list(csv.DictReader(Path("out/figures/accuracy-against-traffic.csv").read_text().splitlines()))[2]
    score = comparison.experiments[0].overall["accuracy"]
    assert (last["experiment"], float(last["bytes"])) == ("FedAvg", 3 * 2 * len(SMALL_FLEET) * MODEL_BYTES)
    assert (float(last["mean"]), float(last["std"])) == pytest.approx((score.mean, score.std))
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], cwd="out", capture_output=True, text=True)
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout
    assert Path("out/paper.aux").read_text().count(r"\newlabel{fig:") == len(figures)


def test_a_paper_with_many_floats_compiles():
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    Path("one.tex").write_text(r"\begin{figure}[t]\rule{1in}{3in}\caption{A}\end{figure}")
    Path("paper.tex").write_text(latex.document(["one.tex"] * 150))
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_a_label_names_every_limit_that_differs():
    limits = [{"constraints.computation": "60%"}, {"constraints.communication": "36%"}]
    assert short_names(limits) == ["computation=60%", "communication=36%"]


def test_the_spread_over_clients_is_of_their_last_scores():
    series = {(client, "own", "accuracy"): {1: 0.0, 2: 0.2 * client} for client in range(4)}
    run = finished_run(rounds=2, series=series | {(None, "test", "accuracy"): {2: 0.5}})
    [drawing] = clients.spreads(compare([run.id]))
    assert [row["value"] for row in drawing.data] == pytest.approx([0, 0.2, 0.4, 0.6])


def test_the_setup_says_what_is_shared_and_whose_each_difference_is():
    data = {"dataset": "cifar10", "partition": "dirichlet", "alpha": 0.1, "partitions": 64}
    runs = study("fedavg", seeds=(0, 1), data=data, train={"lr": 0.05}).experiments
    runs += study("fedprox", seeds=(0, 1), data=data, train={"optimizer": "adam"}).experiments
    paragraph = setup_paragraph(runs)
    for words in (
        "We ran FedAvg and FedProx on CIFAR-10 (Krizhevsky, 2009).",
        "64 clients with labels skewed by a Dirichlet draw (α = 0.1), of which 4 took part.",
        "SGD with a learning rate of 0.05 for FedAvg; Adam with a learning rate of 0.01 for FedProx.",
        "1 × simulated pi3, 1 × simulated pi4",
        "the seeds 0 and 1.",
        "Times are modelled on a virtual clock.",
    ):
        assert words in paragraph


@pytest.mark.parametrize("style", ["screen", pytest.param("paper", marks=[pytest.mark.slow, pytest.mark.long])])
def test_no_file_names_a_folder_of_this_machine(style):
    runs = [
        finished_run(
            f"20260101-1-{site}",
            1,
            scenario={
                "data": {"dataset": f"/home/my lab/{site}/t.csv"},
                "model": {"name": "/home/my lab/net.py:build"},
            },
            warnings=[f"/home/my lab/{site}/t.csv has a gap. See /var/log/gaps.txt."],
        )
        for site in ("north", "south")
    ]
    write_report(compare([run.id for run in runs]), Path("out"), "svg", style)
    contents = [file.read_bytes() for file in Path("out").rglob("*.*")]
    assert not [content for content in contents if re.search(b"/home|my lab|/var/", content)]
    assert "north/t.csv" in Path("out/tables/experiments.csv").read_text()


def test_a_shortened_path_stays_apart_from_others_and_from_built_in_names():
    short = ShortPaths(["/a/mnist", "/a/x/*.csv", "/a/one/t.csv", "/b/one/t.csv", "/a/u.csv"], ["mnist"]).short
    assert sorted(short.values()) == ["./mnist", "a/one/t.csv", "b/one/t.csv", "u.csv", "x/*.csv"]


def test_compare_leads_with_the_result_and_leaves_out_what_says_nothing(fltui):
    comparison = study("fedavg", "fedprox", seeds=(0, 1))
    printed = fltui("compare", *(run.run.id for each in comparison.experiments for run in each.runs)).stdout
    assert printed.startswith("Digits: FedAvg and FedProx have the same") and not re.search(r"± 0(\.0+)?\s", printed)
    assert "Seeds: 0, 1. Status: completed. Rounds: 3. Times: modelled." in printed
