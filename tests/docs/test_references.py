"""The references say what the code does."""

import re
from pathlib import Path

import pytest

from fltui_core.device import QUIET_FLOWER
from scripts import write_command_reference, write_key_reference, write_library_reference

ROOT = Path(__file__).parents[2]
SOURCE = "\n".join(file.read_text() for package in ("fltui", "fltui_core") for file in (ROOT / package).rglob("*.py"))


@pytest.mark.parametrize(
    "script",
    [write_command_reference, write_key_reference, write_library_reference],
    ids=lambda script: script.PAGE.name,
)
def test_a_generated_page_is_current(script):
    assert script.PAGE.read_text() == script.page(), f"Run scripts/{Path(script.__file__).name}."


def test_every_environment_variable_is_described():
    described = set(re.findall(r"`(\w+)`", (ROOT / "docs/reference/environment.md").read_text()))
    ours = set(re.findall(r"\bFLTUI_[A-Z]+\b", SOURCE))
    others = set(re.findall(r'(?:environ\[|environ\.get\(|environ\.setdefault\(|getenv\(|envvar=)"(\w+)"', SOURCE))
    assert "SSH_AUTH_SOCK" in others
    assert (others | set(QUIET_FLOWER)) - described == set()
    assert ours == {name for name in described if name.startswith("FLTUI_")}


def test_every_page_that_the_source_names_exists():
    named = set(re.findall(r"docs/[\w/-]+\.md", SOURCE))
    assert named and [name for name in named if not (ROOT / name).exists()] == []
