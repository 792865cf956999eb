"""Browsing, comparing, starting, stopping and deleting runs, and caring for devices."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from fltui.dashboard import commands
from fltui.dashboard.commands import RunRequest
from fltui_core.scenario.shipped import copy_shipped
from fltui_core.store.reader import list_runs
from tests.support import fork_server
from tests.support.dashboard import dashboard
from tests.support.stores import RunWriter, finished_run, write_sweep


async def test_marked_runs_are_overlaid_on_any_axis():
    finished_run("20260101-100000-simulated", 4, timing="modelled", sample_s=None)
    finished_run("20260101-110000-unmarked", 2)
    async with dashboard(finished_run(rounds=3), (100, 30)) as user:
        await user.press("5")
        await user.sees("simulated")
        await user.press("space", "down", "space", "c")
        await user.sees("A demo 3 60.4%", "B simulated 4 69.4%", without=["unmarked"])
        await user.press("a")
        await user.sees("against time", "mix measured and modelled times")
        await user.press("a", "m")
        await user.sees("Test loss against bytes", "8 MB")
        await user.press("a")
        await user.sees("against energy", "Energy is not known throughout B")
        await user.press("u")
        await user.sees("A demo", without=["simulated"])


async def test_a_sweep_opens_as_its_page_and_its_runs_can_be_overlaid():
    runs = [finished_run(f"20260102-00000{seed}-study", 2, sweep_values={"seed": seed}) for seed in (0, 1)]
    write_sweep([({"seed": 0}, runs[0]), ({"seed": 1}, runs[1]), ({"seed": 2}, None)])
    async with dashboard(finished_run(rounds=1)) as user:
        await user.press("5")
        await user.sees("2/3", "└ seed=2 ◌ queued")
        await user.press("enter")
        await user.sees("experiment", "r Resume")
        await user.press("5", "c")
        await user.sees("A seed=1", "B seed=0", without=["demo"])


async def test_stopping_and_deleting_ask_first():
    writer = RunWriter().add_rounds(1)
    async with dashboard(run := writer.run) as user:
        await user.press("5")
        await user.sees(run.id)
        await user.press("D")
        await user.sees("must be stopped")
        await user.press("x")
        await user.sees(f"Stop {run.id}?")
        await user.press("enter")
        await user.sees(without=["Stop 2026"])
        assert not run.stop_requested()
        await user.press("x", "y")
        await user.until(run.stop_requested)
        writer.finish("stopped")
        await user.sees("12:00 ■ stopped")
        await user.press("D", "n")
        assert run.path.exists()
        await user.press("D", "y")
        await user.sees("There are no runs yet", "No run is open")
    assert not run.path.exists()


async def test_read_only_removes_every_action_that_changes_anything():
    copy_shipped(Path(), {})
    writer = RunWriter().add_rounds(1)
    async with dashboard(writer.run, (120, 30), read_only=True) as user:
        for page, shown, keys in (
            ("1", "Sort", "xyoen"),
            ("5", "Compare", "xyrDoen"),
            ("6", "not checked", "adipsDyn"),
        ):
            await user.press(page)
            await user.sees("read-only", shown)
            await user.press(*keys, "colon")
            changes = ["Stop", "Resume", "Delete", "New", "Report", "Export", "Doctor", "Deploy", "Add", "Shell"]
            await user.sees("Dark or light", without=changes)
            await user.press("escape")
        assert not writer.run.stop_requested()
        assert "Delete" not in user.screen and not user.app.view.device_command


@pytest.mark.slow
async def test_a_real_run_is_planned_started_stopped_and_resumed(monkeypatch):
    def forked(command, env, **_):
        done = fork_server.run_fltui(command[command.index("fltui") + 1 :], env)
        return subprocess.CompletedProcess(command, done.returncode, done.stdout, done.stderr)

    monkeypatch.setattr(commands, "subprocess", SimpleNamespace(**vars(subprocess) | {"run": forked}))
    async with dashboard(None, (120, 36)) as user:
        await user.sees("There are no devices yet")
        await user.press("n")
        await user.sees("Handwritten digits")
        await user.type("demo")
        await user.press("tab")
        await user.type("pi4:1")
        await user.press("tab", "enter", "down", "enter", "tab")
        await user.type("ronds=900")
        await user.press("enter")
        await user.sees("Did you mean 'rounds'?")
        await user.click_on("Start")
        user.app.screen.query_one("#overrides").focus().value = "rounds=900 name=my first run"
        await user.press("enter")
        await user.sees("900 rounds on sim", "In all")
        assert list_runs() == []
        await user.until(lambda: not user.app.screen.query_one("#start").disabled)
        await user.click_on("Start")
        await user.sees("● running my first run", "modelled times")
        [run] = list_runs()
        try:
            await user.until(lambda: run.summary()["rounds_completed"])
            await user.press("5")
            await user.sees("▌ my first run", "● running ─")
            await user.press("x", "y")
            await user.sees("■ stopped ─")
            await user.until(lambda: not run.is_alive())
            done = run.summary()["rounds_completed"]
            await user.press("r", "y")
            await user.sees("▌ my first run", "● running ─")
            await user.until(lambda: run.summary()["rounds_completed"] > done)
        finally:
            run.request_stop()
            run.wait(120)
    assert run.summary()["resumes"] == 1


@pytest.mark.parametrize(
    ("typed", "overrides"),
    [
        ("", []),
        (" rounds=5  algorithm.levels=[1.0, 0.5] ", ["rounds=5", "algorithm.levels=[1.0, 0.5]"]),
        ("--set rounds=5 --set train.lr=0.1", ["rounds=5", "train.lr=0.1"]),
        ("name=a; rm -rf $HOME", ["name=a; rm -rf $HOME"]),
    ],
)
def test_overrides_are_split_before_each_key(typed, overrides):
    assert RunRequest("demo", None, None, typed, None).overrides == overrides
