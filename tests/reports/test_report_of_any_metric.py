"""A report's tables and figures follow the metric, and show the scores of each class."""

import csv
from pathlib import Path

import pytest

from fltui_core.reports.figures import confusion, curves
from fltui_core.reports.figures.canvas import styled
from fltui_core.reports.report import write_report
from fltui_core.reports.tables import classes
from fltui_core.results.comparison import compare
from tests.reports.test_report import Page, words_in
from tests.support.scored_runs import CLASSIFICATION, PERSONAL, REGRESSION, edit, on_server, scored

NAMES = ["=cat", "<b>$^$</b> a/b"]


def of(*runs, **options):
    return compare([run.id for run in runs], **options)


def figures():
    return {path.stem: words_in(path.read_bytes()) for path in Path("out/figures").iterdir()}


def csv_rows(name):
    return list(csv.DictReader(Path(f"out/tables/{name}.csv").read_text().splitlines()))


@pytest.fixture
def classified():
    """Of the first class, `1 + seed` samples are right and one is wrong. The second class has no samples."""

    def write(seed, scoring=CLASSIFICATION):
        series = on_server(accuracy=[0.5], loss=[1.0]) | on_server(scoring.split, accuracy=[0.5])
        series |= on_server(**{f"recall/{NAMES[0]}": [0.5 + seed / 8], f"recall/{NAMES[1]}": [None]})
        run = scored(scoring, series, scenario={"seed": seed}, class_names=NAMES)
        cells = f"(1, '{NAMES[0]}', '{NAMES[0]}', {1 + seed}), (1, '{NAMES[0]}', '{NAMES[1]}', 1)"
        return edit(run, f"INSERT INTO confusion VALUES {cells}")

    return write


@pytest.mark.filterwarnings("error")
def test_mixed_tasks_get_figures_of_their_own_and_class_names_stay_text(classified):
    regression = scored(REGRESSION, on_server(rmse=[3.0], r2=[-1.0], loss=[2.0]))
    page = Page(write_report(of(classified(0), regression), Path("out")))
    drawn = figures()
    assert {"accuracy", "accuracy-over-time", "rmse", "rmse-over-time", "loss", "loss-2"} <= drawn.keys()
    assert "regression" not in drawn["accuracy"] and "classification" not in drawn["rmse"]
    assert [(row["accuracy"], row["rmse"], row["r2"]) for row in csv_rows("scores")] == [
        ("0.5", "", ""),
        ("", "3.0", "-1.0"),
    ]
    assert "b" not in page.tags and NAMES[1] in page.text and NAMES[1] in drawn["confusion"]
    assert [row["class"] for row in csv_rows("per-class")] == ["'=cat", NAMES[1]]
    assert r"\textless{}b\textgreater{}\$\textasciicircum{}\$" in Path("out/tables/per-class.tex").read_text()


def test_the_accuracy_columns_stay_in_csv_only_and_a_metrics_name_is_no_path():
    series = on_server(rmse=[3.0], **{"../Odd name": [1.0]}) | {(0, "own", "rmse"): [3.0]}
    page = Page(write_report(of(scored(REGRESSION, series), metric="../Odd name"), Path("out")))
    assert {"odd-name", "odd-name-over-time"} <= figures().keys()
    assert "accuracy" not in page.text.lower()
    promised = {"results": "accuracy", "totals": "best_accuracy", "device-models": "own_accuracy", "runs": "accuracy"}
    assert [csv_rows(name)[0][column] for name, column in promised.items()] == [""] * 4


def test_seeds_are_averaged_by_class_and_summed_in_the_confusion_matrix(classified):
    comparison = of(classified(0), classified(2))
    by_class, by_target = classes.tables(comparison)
    assert ([row[1:3] for row in by_class.cells()], by_target.rows) == ([["=cat", "0.62 ± 0.18"], [NAMES[1], ""]], [])
    with styled():
        [drawing] = confusion.matrices(comparison)
    counts = {text.get_position(): text.get_text() for text in drawing.figure.axes[0].texts}
    assert (counts, "summed over 2 seeds" in drawing.caption) == ({(0, 0): "4", (1, 0): "2"}, True)


def test_each_target_of_a_regression_has_a_row():
    series = on_server(**{"rmse": [2.0], "r2/life": [-0.5], "rmse/life": [4.0], "r2/wear": [1.0], "rmse/wear": [0.0]})
    _, table = classes.tables(of(scored(REGRESSION, series, class_names=["wear", "life"])))
    assert [row[1:-1] for row in table.cells()] == [["wear", "0", "1.000"], ["life", "4.000", "-0.500"]]


def test_personal_models_have_a_labelled_curve_and_no_scores_by_class(classified):
    comparison = of(classified(0, PERSONAL))
    assert (
        list(confusion.matrices(comparison))
        == []
        == [row for table in classes.tables(comparison) for row in table.rows]
    )
    [drawing] = curves.by_round(comparison)
    assert drawing.figure.legends[0].texts[0].get_text() == "FedAvg (personal, own data)"
    assert drawing.figure.axes[0].get_ylabel() == "Own-data accuracy"


def test_the_mean_curve_ends_with_the_first_seed_to_stop():
    seeds = [[8.0, 4.0], [6.0, 2.0, 1.0, 0.0]]
    runs = [scored(REGRESSION, on_server(rmse=each), scenario={"seed": len(each), "rounds": 9}) for each in seeds]
    [drawing] = curves.by_round(of(*runs))
    assert [line.get_xydata().tolist() for line in drawing.figure.axes[0].lines] == [
        [[1, 7], [2, 3]],
        [[2, 4]],
        [[2, 2], [3, 1], [4, 0]],
    ]
