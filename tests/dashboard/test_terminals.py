"""Odd terminals, odd text, the command itself, and snapshots of the layout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from fltui.dashboard.app import Dashboard
from fltui.dashboard.drawing import density
from fltui.dashboard.drawing.axes import ChartAxis, metric_axis
from fltui.dashboard.drawing.chart import ChartLine, chart
from fltui.dashboard.drawing.curves import curves
from fltui.dashboard.drawing.device_detail import detail_panels
from fltui.dashboard.drawing.lanes import lane_rows
from fltui.dashboard.drawing.lines import length
from fltui.dashboard.drawing.overview import Overview, overview
from fltui.dashboard.drawing.plot import PlotOptions
from fltui_core.common import paths
from fltui_core.common.errors import InputError
from fltui_core.device.scoring.metrics import Metric
from fltui_core.watch.device_detail import DeviceDetailReader
from fltui_core.watch.overlay import OverlayReader
from fltui_core.watch.watcher import RunWatcher
from tests.support.dashboard import dashboard
from tests.support.stores import RunWriter, finished_run, mixed_fleet, personal_run, regression_run, write_sweep

SNAPSHOTS = Path(__file__).with_name("snapshots")
FINITE = st.floats(allow_nan=False, allow_infinity=False)
HOSTILE = "[b]木\x1b[2J[/x]"


def troubled_run(count=4):
    writer = RunWriter(devices=mixed_fleet(count), planned=20, sample_s=2).add_rounds(3)
    writer.flags["pi3-01"] = "throttled"
    writer.lost.add("nano-01")
    return writer.add_rounds(3).finish("stopped")


def hostile_run():
    options = {"devices": {HOSTILE: "pi3", "树莓派-02": "pi4"}, "class_names": [HOSTILE] * 10}
    writer = RunWriter(scenario={"name": HOSTILE}, **options).add_rounds(2)
    writer.add_event(f"{HOSTILE} failed", "error", HOSTILE, f"\x1b]0;title\x07\n\t{HOSTILE}")
    return writer.finish("failed", error=HOSTILE)


@pytest.mark.parametrize(
    ("name", "count", "size", "keys", "last_to_appear"),
    [
        ("fleet-4", 4, (80, 24), "", "q Quit"),
        ("fleet-64", 64, (80, 24), "", "q Quit"),
        ("fleet-16-wide", 16, (180, 50), "", "q Quit"),
        ("timeline", 16, (80, 24), "2", "[ Previous round"),
        ("device", 4, (120, 40), "enter", "Labels"),
    ],
)
async def test_layout(name, count, size, keys, last_to_appear):
    """After a deliberate change, run with UPDATE_SNAPSHOTS=1 and read the diff."""
    async with dashboard(troubled_run(count), size) as user:
        await user.press(*keys.split())
        await user.sees(last_to_appear, "q Quit")
        await user.pilot.pause(0.2)
        snapshot = SNAPSHOTS / f"{name}.txt"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            snapshot.write_text(user.screen, encoding="utf-8")
        await user.until(lambda: user.screen == snapshot.read_text(encoding="utf-8"))


@pytest.mark.slow
async def test_hostile_text_shows_as_text_on_every_page_and_any_resize_is_survived():
    async with dashboard(hostile_run(), (160, 50)) as user:
        for key in ("1", "enter", "2", "3", "4", "enter", "escape", "5"):
            await user.press(key)
            await user.until(lambda: user.screen.count(r"[b]木\x1b[2J[/x]") >= 2 - len(user.app.screen_stack[1:]))
            assert "\x1b" not in user.screen and "\x07" not in user.screen
            assert {strip.cell_length for strip in user.app.screen._compositor.render_strips()} == {160}
            for size in ((1, 1), (9, 5), (160, 50)):
                await user.pilot.resize_terminal(*size)
        await user.sees("q Quit")


def test_every_drawing_keeps_within_any_size():
    watcher = RunWatcher(run := hostile_run())
    frame = watcher.frame(1.5)
    detail = DeviceDetailReader(watcher, HOSTILE).read(frame, None)
    overlay = OverlayReader().read([run, regression_run(), personal_run()], None, {})

    @given(st.integers(1, 260), st.integers(1, 80), st.sampled_from(density.DENSITIES))
    def check(width, height, asked):
        shapes = [density.choose(asked, [2], 0, width, height, density.DrawOptions.of(frame)).shape]
        for shape, item in zip([*shapes, lane_rows(frame.timeline, 9, width, height)], (0, 1), strict=True):
            lines = shape.draw((frame.devices[0], frame.timeline.lanes[HOSTILE])[item], True)
            assert [length(line) for line in lines] == [shape.width] * shape.height
        panels = detail_panels(frame.devices[0], detail, False, "whole run", width, height)
        panels += overview(Overview.of(frame, frame.notices), width, max(7, height))
        panels += curves(overlay, PlotOptions("bytes", cursor=2e6), width, height)
        assert max(map(length, panels)) <= max(width, 6)

    check()


@given(st.lists(st.tuples(st.floats(-10, 1e12), FINITE), min_size=1, max_size=20), st.integers(2, 30))
def test_a_chart_draws_any_finite_points_inside_its_frame(points, height):
    lines = chart([ChartLine(points, "")], 60, height, ChartAxis(), metric_axis(Metric("logged")))
    text = ["".join(text for text, _ in line) for line in lines]
    assert len(text) == height and max(map(cell_len, text)) == 60
    assert any("\u2800" < glyph <= "\u28ff" for glyph in "".join(text))


@pytest.mark.slow
async def test_ascii_and_no_color_keep_every_state_readable(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with dashboard(troubled_run(), (140, 40), ascii_only=True) as user:
        await user.sees("X lost", "T throttled S slowest")
        for key, text in (
            ("enter", "Labels"),
            ("2", "<< download"),
            ("3", "against"),
            ("5", "Mark"),
            ("?", "Everywhere"),
        ):
            await user.press(key)
            await user.sees(text)
            assert user.screen.isascii() and "??" not in user.screen
            styles = {segment.style for strip in user.app.screen._compositor.render_strips() for segment in strip}
            assert all(len(set(style.color.get_truecolor())) == 1 for style in styles if style and style.color)


async def test_keys_can_be_rebound_and_help_follows():
    run = finished_run(rounds=2)
    (paths.home() / "keys.toml").write_bytes('\ufeffpause = "z"\r\ntimeline = "f2, T"\r\n'.encode())
    async with dashboard(run) as user:
        await user.press("T")
        await user.sees("Round 2 took")
        await user.press("question_mark")
        await user.sees("z Play/pause")


@pytest.mark.parametrize(
    ("line", "advice"), [('paus = "z"', "'pause'"), ('pause = "spce"', "'space'"), ("pause = 1", "in quotes")]
)
def test_a_mistake_in_the_keys_is_named(line, advice):
    paths.home().mkdir()
    (paths.home() / "keys.toml").write_text(line)
    with pytest.raises(InputError, match=advice):
        Dashboard(None)


def test_piped_it_prints_plain_text(fltui):
    assert "no run" in fltui("dashboard", status=2).stderr
    sweep = write_sweep([({}, troubled_run())])
    printed = fltui("dashboard", sweep.id, "--ascii").stdout
    assert "pi3-01 is throttled and held up the last 6 rounds." in printed
    assert printed.isascii() and "\x1b" not in printed
    assert "There is no run 'nope'" in fltui("dashboard", "nope", status=2).stderr


def test_looking_at_a_run_imports_nothing_heavy():
    troubled_run()
    script = """
import asyncio, sys
import fltui.cli.app
from fltui_core.store.reader import open_run
from tests.support.dashboard import dashboard
async def look():
    async with dashboard(open_run()) as user:
        for key, text in (("enter", "CPU"), ("2", "took"), ("3", "against"), ("4", "So far"), ("5", "6/20 ")):
            await user.press(key)
            await user.sees(text)
asyncio.run(look())
print({"torch", "flwr", "numpy", "paramiko", "pydantic"} & sys.modules.keys())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=SNAPSHOTS.parents[2])
    assert done.stdout == "set()\n", done.stderr
