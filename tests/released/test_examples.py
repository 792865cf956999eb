"""The released examples that no other test runs."""

import runpy

import pytest

from fltui_core import run_scenario


@pytest.mark.parametrize(
    ("example", "runs"),
    [("own-algorithm/stock", 1), ("own-model/scalable", 1), ("own-data/function", 1), ("own-data/files", 3)],
)
def test_it_runs_unchanged(examples, example, runs):
    if example == "own-data/files":
        runpy.run_path("own-data/bars.py", run_name="__main__")
    ended = run_scenario(f"{example}.toml", {"rounds": 1})
    assert [run.summary()["status"] for run in ended] == ["completed"] * runs
