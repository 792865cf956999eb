"""The tutorial works as it is written."""

import re
import shlex
from pathlib import Path

import pytest

import fltui_core

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def words(text):
    """Numbers vary with the machine, so only the words around them must agree."""
    return re.sub(r"[\s\d.,±]+|\b(ms|s)\b", "", text)


def options_that_reach(sshd):
    """Returns what `devices add` needs for the test's server. A user's ~/.ssh/config would hold most of it."""
    entry = sshd.device("board-01")
    del entry["name"]
    return [f"--{key.replace('_', '-')}={value}" for key, value in entry.items()]


@pytest.mark.slow
@pytest.mark.long
def test_the_tutorial_prints_what_it_shows(fltui, sshd, monkeypatch):
    printed = ""
    for before, kind, block in re.findall(r"(?s)(.*?)```(\w+)\n(.*?)```", TUTORIAL.read_text()):
        if kind == "toml":
            Path(re.findall(r"`(\S+\.toml)`:", before)[-1]).write_text(block)
        elif kind == "sh":
            printed = ""
            for program, *arguments in map(shlex.split, block.splitlines()):
                if program == "cd":
                    monkeypatch.chdir(*arguments)
                    continue
                if arguments[:2] == ["devices", "add"]:
                    arguments += options_that_reach(sshd)  # The later --host replaces the tutorial's.
                done = fltui(*arguments)
                printed += done.stderr + done.stdout
        elif kind == "text":
            # The verdict of three seeds may go either way on another processor, so its lines are shortened.
            shown = [line for line in block.splitlines() if "..." not in line]
            assert [line for line in shown if words(line) not in words(printed)] == [], printed

    assert Path("paper/figures/accuracy-over-time.pdf").read_bytes().startswith(b"%PDF")
    assert fltui_core.load_scenario("slow-board-advised.toml").algorithm.name in ("fedavg", "fjord")
