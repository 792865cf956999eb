"""The guide leads from CSV files, through `advise`, to an ONNX file that runs without fltui."""

import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fltui_core

GUIDE = Path(__file__).parents[2] / "docs/guides/forecasting.md"
WITHOUT_FLTUI = """
import runpy, sys
sys.modules.update(dict.fromkeys(["fltui", "fltui_core", "torch"]))  # They can then not be imported.
runpy.run_path(sys.argv[1])
"""


def words(text):
    """Numbers vary with the machine, so only the words around them must agree."""
    return re.sub(r"[\s\d.,±]+", "", text)


@pytest.mark.slow
@pytest.mark.long
def test_the_guide_works_as_it_is_written(fltui):
    stdout = {}
    printed = ""
    for before, kind, block in re.findall(r"(?s)(.*?)```(\w+)\n(.*?)```", GUIDE.read_text()):
        if kind in ("toml", "python"):
            Path(re.findall(r"`(\S+)`:", before)[-1]).write_text(block)
        elif kind == "sh":
            printed = ""
            for program, *arguments in map(shlex.split, block.splitlines()):
                if program == "python":
                    command = [sys.executable, "-c", WITHOUT_FLTUI, *arguments]
                    done = subprocess.run(command, capture_output=True, text=True)
                    assert done.returncode == 0, done.stderr
                else:
                    done = fltui(*arguments)
                stdout[arguments[0]] = done.stdout
                printed += done.stderr + done.stdout
        else:
            shown = [line for line in block.splitlines() if "..." not in line]
            assert [line for line in shown if words(line) not in words(printed)] == [], printed

    scores = fltui_core.open_run("latest").last_scores("test")
    assert scores["rmse"] < scores["baseline/rmse"] / 3
    forecasts = dict(line.split(" ", 1) for line in stdout["forecast.py"].splitlines())
    predicted = pd.read_csv(io.StringIO(stdout["predict"]))
    assert list(forecasts) == ["temperature", "co2"]
    for name, values in forecasts.items():
        assert json.loads(values) == pytest.approx(list(predicted.prediction[predicted.name == name]), abs=0.006)
