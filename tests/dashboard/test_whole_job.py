"""Whole jobs, done from the dashboard alone, with the real commands behind it."""

import csv
from pathlib import Path

import pytest

from fltui_core.store.reader import list_runs
from fltui_core.store.sweeps import list_sweeps
from tests.support.dashboard import dashboard
from tests.support.shelf import add_board, deploy_boards
from tests.support.stores import finished_run

pytestmark = [pytest.mark.slow, pytest.mark.long]

RACE = """
rounds = 1
data.dataset = "digits"
clients.count = 2
model.width = 0.25
train = { epochs = 1, batch_size = 64 }
sweep = { seed = [0, 1, 2], "algorithm.name" = ["fedavg", "fedprox"] }
"""


async def plan(user, scenario, overrides):
    await user.press("n")
    await user.sees("Handwritten digits")
    await user.type(scenario)
    await user.press("tab", "tab", "tab")
    await user.type(overrides)
    await user.press("enter")
    await user.until(lambda: not user.app.screen.query_one("#advise").disabled)


async def test_from_an_empty_folder_to_a_report(sshd):
    async with dashboard(None) as user:
        await user.sees("no devices yet")
        await add_board(user, sshd)
        await deploy_boards(user)
        await user.press("space")
        await plan(user, "demo", "rounds=2 train.epochs=1 model.width=0.25")
        await user.sees("2 rounds on fleet", "board")
        assert list_runs() == [] and not user.app.screen.query_one("#plan").max_scroll_x
        await user.press("enter", "enter")
        await user.sees("✓ completed", "round 2/2", "measured times", "o Report")
        await user.press("o")
        await user.sees("Report on")
        await user.press("enter")
        await user.sees("Wrote report/report.html")
    [run] = list_runs()
    assert [device["host"] is not None for device in run.devices()] == [True]
    assert "Test accuracy" in Path("report/report.html").read_text()


async def test_an_export_asks_before_it_replaces_a_file_and_a_failed_one_loses_nothing():
    table = Path("demo-rounds.csv")
    table.write_text("mine")
    async with dashboard(finished_run(rounds=2)) as user:
        await user.press("e")
        await user.sees("demo.onnx")
        await user.press("down", "down", "down", "tab")
        await user.type("--tabel x")
        await user.press("enter")
        await user.sees("demo-rounds.csv exists")
        await user.press("y")
        await user.sees("No such option")
        assert table.read_text() == "mine"
        await user.press("ctrl+u", "enter")
        await user.sees("demo-rounds.csv exists")
        await user.press("y")
        await user.sees("Wrote demo-rounds.csv")
    assert [row["round"] for row in csv.DictReader(table.read_text().splitlines())] == ["1", "2"]


async def test_advice_is_asked_for_read_and_written_as_a_scenario():
    Path("mine.toml").write_text(RACE)
    async with dashboard(None) as user:
        await user.sees("no devices yet")
        await plan(user, "mine.toml", "train.lr=0.05")
        await user.click_on("Advise")
        await user.sees("How long may it take?")
        await user.press("enter")
        await user.sees("✓ completed sweep", "A FedAvg 3/3", "B FedProx 3/3", "confidence", "Test accuracy against")
        await user.press("v")
        await user.sees("The weakest device")
        await user.press("escape", "e")
        await user.sees("mine-advised.toml")
        await user.press("enter")
        await user.sees("Wrote mine-advised.toml")
    [sweep] = list_sweeps()
    assert sweep.id in Path("mine-advised.toml").read_text()
