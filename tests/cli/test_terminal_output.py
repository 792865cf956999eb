"""Tables and sentences fit a narrow terminal, and only a terminal is told what a command is doing."""

import io
import sys
import threading

import pytest
from rich.cells import cell_len
from typer.testing import CliRunner

from fltui.cli import output
from fltui.cli.activity import doing
from fltui.cli.app import app
from fltui.cli.layout import Column, fitted, wrapped
from tests.support.runs import write_scenario
from tests.support.stores import finished_run

WIDTH = 74  # that of the dashboard's dialog in a terminal of 80 columns
ERASE = "\r\x1b[K"


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_figure_is_never_parted():
    assert wrapped("about 1.2 s to 13.4 min, or 0.91 ± 0.02 with 12 MB", 8).splitlines() == [
        *("about", "1.2 s to 13.4 min,", "or", "0.91 ± 0.02", "with", "12 MB")
    ]


def test_a_wide_table_is_printed_in_parts_that_name_their_rows():
    figures = [Column(f"cost {n}", [f"{n}00.5 min"], is_numeric=True) for n in range(1, 7)]
    blocks = fitted([Column("device", ["树莓派-01"]), *figures], 40)
    assert [[column.cells[0] for column in block] for block in blocks] == [
        ["树莓派-01", f"{n}00.5 min", f"{n + 1}00.5 min"] for n in (1, 3, 5)
    ]
    numbered = fitted([Column("key", ["k" * 30]), *figures], 40)
    assert {(block[0].header, block[0].cells[0]) for block in numbered} == {("row", "1")}


@pytest.mark.parametrize(
    "command",
    [
        *(pytest.param(f"plan {name}.toml", marks=pytest.mark.slow) for name in ("small", "sweep")),
        "runs",
        "compare first second",
        "data list",
    ],
)
def test_narrow_output_fits_and_keeps_every_figure(command, monkeypatch, tmp_path):
    tables = {"algorithm": {"name": "sheterofl"}, "clients": {"devices": "pi3:1,nano:1"}, "evaluate": {"target": 0.5}}
    limits = {"computation": "100%", "communication": "100%", "memory": True}
    if "sweep" in command:
        (tmp_path / write_scenario(**tables, sweep={"train.weight_decay": [0, 1e-4]})).rename("sweep.toml")
    else:
        write_scenario(**tables, constraints=limits)
    finished_run("20260101-120000-first", 2, sample_s=None, scale=100)
    finished_run("20260101-120001-second", 2, sample_s=None, timing="modelled")
    monkeypatch.setattr("fltui_core.launch.forking.allow_forking", lambda: None)

    def printed(width):
        monkeypatch.setattr(output.out, "_force_terminal", True)
        monkeypatch.setattr(output.out, "_color_system", None)
        monkeypatch.setattr(output.out, "_width", width)
        return CliRunner().invoke(app, command.split(), catch_exceptions=False).stdout

    narrow = printed(WIDTH)
    assert max(map(cell_len, narrow.splitlines())) <= WIDTH
    figures = [word for word in printed(250).split() if word[0].isdigit()]
    assert figures and set(figures) <= set(narrow.split())


def test_an_activity_makes_way_for_messages_and_results_and_needs_no_thread(monkeypatch):
    screen = Terminal()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(sys, "stdout", screen)
    threads = threading.active_count()
    with doing("Planning"):
        assert threading.active_count() <= threads
        output.say("a warning")
        output.print_text("the result")
    assert screen.getvalue().split(ERASE) == ["", "Planning... ", "a warning\n", "Planning... ", "the result\n"]


@pytest.mark.parametrize(
    ("stream", "options", "is_shown"), [(Terminal, [], True), (Terminal, ["--json"], False), (io.StringIO, [], False)]
)
def test_an_activity_is_shown_only_to_a_person(stream, options, is_shown, monkeypatch):
    screen = stream()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen)
    app(["runs", *options], standalone_mode=False)
    assert ("Reading the runs" in screen.getvalue()) == is_shown
