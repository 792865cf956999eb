import json
import os
import re
from pathlib import Path

import pytest

from tests.support.stores import finished_run, write_sweep


@pytest.fixture
def sweep():
    points = [(0.1, 0, 1), (0.1, 1, 3), (0.2, 0, 1)]
    runs = [
        finished_run(f"20260101-12000{index}-[red]", 3, scale=scale, scenario={"seed": seed, "train": {"lr": lr}})
        for index, (lr, seed, scale) in enumerate(points)
    ]
    return write_sweep([({}, run) for run in runs])


def test_compare_prints_experiments_side_by_side(fltui, sweep):
    rows = [re.split(r"\s{2,}", line.strip()) for line in fltui("compare", sweep.id).stdout.splitlines()]
    assert ["Learning rate", "0.1", "0.2"] in rows
    assert ["Training (s)", "15 ± 11", "7.500"] in rows
    assert ["Seeds", "0, 1", "0"] in rows and any(row[0].endswith("Rounds: 3. Times: measured.") for row in rows)
    assert not any(row[0] == "Epochs" for row in rows)


def test_compare_as_json(fltui, sweep):
    first, second = map(json.loads, fltui("compare", sweep.id, "--json", "--target", "99%").stdout.splitlines())
    assert (first["seeds"], first["settings"], first["timing"]) == ([0, 1], {"train.lr": 0.1}, "measured")
    assert second["metrics"]["train_s"] == {"mean": 7.5, "std": None, "runs": 1}
    assert second["boards"]["pi3-01"]["exchange_s"]["mean"] == 4
    assert second["metrics"]["target_time_s"] is second["metrics"]["gpu_pct"] is second["published"] is None


@pytest.mark.slow
def test_report_writes_pdf_figures_whatever_the_users_matplotlibrc(fltui):
    finished_run(rounds=2)
    Path("matplotlibrc").write_text("text.usetex: True\nbackend: TkAgg\n")
    done = fltui("report", "latest", "--figures", "pdf", env=os.environ | {"DISPLAY": ""})
    assert done.stdout == "report/report.html\n"
    assert Path("report/figures/accuracy.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "nothing"], "no run 'nothing'"),
        (["compare", "latest", "--target", "60"], "0.6 or 60%"),
        (["report", "latest", "--out", "page.html"], "expected a folder"),
    ],
)
def test_bad_input_is_refused(fltui, sweep, arguments, message):
    assert message in fltui(*arguments, status=2).stderr
