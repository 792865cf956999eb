"""The old stacks that boards have. `.ci/run` installs them, and sets the variables that name their interpreters."""

import os
from typing import NamedTuple

import pytest

STACKS = {"3.6": ("1.10.2", "FLTUI_TEST_OLDEST_PYTHON"), "3.8": ("1.11.0", "FLTUI_TEST_OLD_PYTHON")}


class OldPython(NamedTuple):
    path: str
    version: str
    torch: str


@pytest.fixture(params=["3.6", pytest.param("3.8", marks=[pytest.mark.slow, pytest.mark.long])])
def old_python(request):
    torch, variable = STACKS[request.param]
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to a Python {request.param} with torch {torch} and the readers' libraries")
    return OldPython(os.environ[variable], request.param, torch)
