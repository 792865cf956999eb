"""`compare --by` gives the score over one or two keys, and averages over nothing but seeds."""

import csv
import re
from pathlib import Path

import pytest
from scipy import stats

from fltui_core import compare, list_runs
from fltui_core.common.errors import InputError
from fltui_core.reports.figures.ablation import drawings
from fltui_core.reports.report import write_ablation
from fltui_core.reports.tables.ablation import table
from tests.results.test_verdicts import AHEAD, BEHIND, stored, unfinished
from tests.support.scored_runs import REGRESSION
from tests.support.sshd import json_rows


def point(name, lr, scores):
    return stored(name, scores, {"sweep_values": {"algorithm.name": name, "train.lr": lr}}, train={"lr": lr})


def by(*keys, **options):
    return compare(list_runs(), **options).by(*keys)


def grid(*keys):
    found = table(by(*keys))
    return [[column.title for column in found.shown_columns], *found.cells()]


@pytest.fixture
def study():
    point("fedavg", 0.1, AHEAD)
    point("fedavg", 0.01, BEHIND)
    point("fedprox", 0.01, [0.5, 0.6])
    point("fedprox", 0.1, AHEAD[:2])
    unfinished("fedprox", 2, train={"lr": 0.1})
    point("fjord", 0.1, [0.5, 0.6, 0.7])
    stored("fedavg", [0.1], {"sweep_values": {"baseline": "smallest model"}}, model={"width": 0.25})
    stored("fedavg", [0.2], {"is_trial": True}, train={"lr": 5})


def test_two_keys_make_a_grid_that_shows_what_is_missing_or_diverged(study):
    assert grid("algorithm.name", "train.lr") == [
        ["Method", "learning rate 0.01", "learning rate 0.1"],
        ["FedAvg", "0.713 [0.685, 0.742] (3 seeds)", "0.91 [0.88, 0.95] (3 seeds)"],
        ["FedProx", "0.55 (2 seeds)", "diverged under 1 of its 3 seeds"],
        ["FjORD", "not run", "0.60 [0.35, 0.85] (3 seeds)"],
    ]
    ablation = by("algorithm.name", "train.lr")
    cell = ablation.cells[1]
    assert (cell.low, cell.high) == pytest.approx(stats.ttest_1samp(AHEAD, 0).confidence_interval())
    assert "smallest model are left out" in ablation.notes[-1] and "not run" in ablation._repr_html_()
    [drawing] = drawings(ablation)
    assert [text.get_text() for text in drawing.figure.legends[0].texts] == ["FedAvg", "FedProx †", "FjORD"]
    assert drawing.figure.axes[0].get_xlabel() == "Learning rate"


def test_another_swept_key_gets_rows_of_its_own(study, fltui):
    rows = json_rows(fltui("compare", *(run.id for run in list_runs()), "--by", "train.lr", "--json"))
    found = [(row["others"]["algorithm.name"], row["by"]["train.lr"], row["runs"]) for row in rows]
    assert found == [
        ("fedavg", 0.01, 3),
        ("fedavg", 0.1, 3),
        ("fedprox", 0.01, 2),
        ("fedprox", 0.1, None),
        ("fjord", 0.1, 3),
    ]
    assert grid("train.lr")[1][:2] == ["FedAvg", "0.01"]


def test_a_key_may_be_a_table_and_what_changes_with_a_key_is_named():
    stored("fjord", AHEAD, constraints={"computation": "60s"})
    stored("fjord", BEHIND, constraints={"memory": True}, train={"momentum": 0.5})
    assert [row[0] for row in grid("constraints")] == ["Limits", "computation limit 60s", "memory limit"]
    assert by("constraints").notes == ["These settings differ too, and may explain a gap: momentum."]


def test_a_users_own_method_is_no_other_code_until_its_file_is_edited():
    stored("fedavg", AHEAD, train={"lr": 0.1})
    stored("/lab/mine.py:Mine", BEHIND, {"code": "first"}, train={"lr": 0.1})
    assert by("algorithm.name").notes == []
    stored("/lab/mine.py:Mine", AHEAD, {"code": "second"}, train={"lr": 0.2})
    assert by("train.lr").notes == ["These settings differ too, and may explain a gap: code version."]


def test_a_repeated_experiment_is_not_averaged_with_the_first():
    for lr in (0.1, 0.1, 0.2):
        point("fedavg", lr, [0.5])
    assert [row[:2] for row in grid("train.lr")[1:]] == [["", "0.1"], ["", "0.2"], ["(repeat 2)", "0.1"]]


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        (["lr"], "no such key.*train.lr"),
        (["train.epochs"], "the same value.*differ in train.lr"),
        (["train.momentum"], "tuning chose it"),
        (["seed"], "what the intervals come from"),
        (["train.lr", "train.lr"], "two different ones"),
        (["train.lr", "train"], "part of the other"),
        (["train.lr"], "cannot hold accuracy and RMSE"),
    ],
)
def test_a_key_that_makes_no_table_is_refused_with_the_reason(keys, error):
    tuned = {"tuning": {"grid": {"train.momentum": [0, 0.9]}, "rounds": 1}}
    stored("fedavg", [0.5], tuned, train={"lr": 0.1})
    stored("fedavg", [0.5], tuned, scoring=REGRESSION, train={"lr": 0.2, "momentum": 0.9})
    with pytest.raises(InputError) as raised:
        by(*keys)
    assert re.search(error, str(raised.value), re.DOTALL)


@pytest.mark.slow
def test_the_files_keep_full_numbers_and_leave_a_report_beside_them(study):
    write_ablation(compare(list_runs()), ["algorithm.name"], Path("out"))
    files = write_ablation(compare(list_runs()), ["train.lr"], Path("out"))
    assert {file.suffix for file in files} == {".csv", ".md", ".tex", ".svg", ".pdf"}
    first = next(csv.DictReader(Path("out/tables/ablation.csv").read_text().splitlines()))
    assert (first["train.lr"], float(first["mean"])) == ("0.01", pytest.approx(sum(BEHIND) / 3, abs=1e-15))
