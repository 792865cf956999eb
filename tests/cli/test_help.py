"""The help groups the commands by job, and gives each an example that works."""

import shlex
from importlib.metadata import version
from itertools import takewhile

import pytest
import typer
from typer.testing import CliRunner

from fltui.cli.app import app
from fltui.cli.catalogue import COMMANDS

ROOT = typer.main.get_command(app)


def every_command(group=ROOT, path=""):
    for name, command in getattr(group, "commands", {}).items():
        yield f"{path}{name}", command
        yield from every_command(command, f"{path}{name} ")


def parse(words):
    """Parses a command line without running it, and returns the names of the commands in it."""
    command, context, names = ROOT, None, []
    while True:
        context = command.make_context("fltui", list(words), parent=context)
        if not (words and words[0] in getattr(command, "commands", {})):
            assert not context.args
            return " ".join(names)
        names.append(words[0])
        command, words = command.commands[words[0]], words[1:]


def test_the_help_lists_every_command_under_its_job():
    assert {name for name, _ in every_command()} == set(COMMANDS)
    shown = CliRunner().invoke(app, ["-h"]).stdout
    panels = {panel.split(" ─")[0]: panel for panel in shown.split("╭─ ")[1:]}
    assert list(panels) == ["Options", *dict.fromkeys(command.job for command in COMMANDS.values())]
    for name, command in COMMANDS.items():
        assert f"│ {name.split()[0]} " in panels[command.job]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_examples_that_parse(name):
    _, *examples = dict(every_command())[name].epilog.split("\n\n")
    assert examples
    for example in examples:
        program, *words = takewhile(lambda word: word != ">", shlex.split(example))
        assert program == "fltui" and len(example) <= 78
        assert f"{parse(words)} ".startswith(f"{name} ")


@pytest.mark.parametrize("name", ["predict", "devices", "devices add", "data", "data list"])
def test_h_shows_the_examples_as_they_are_typed(name):
    shown = CliRunner().invoke(app, [*name.split(), "-h"]).stdout
    assert set(COMMANDS[name].examples) <= {line.strip() for line in shown.splitlines()}


def test_the_version():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"fltui {version('fltui')}\n"
