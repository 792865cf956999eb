"""`fltui predict` and `fltui export --model FILE.onnx`, on real runs."""

import io
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import fltui_core
from tests.support.finished import OnnxFile, predicted, readings, write_tables
from tests.support.runs import finished, start, write_scenario
from tests.support.sshd import write_inventory

pytestmark = pytest.mark.slow
SMALL = {"model": {"name": "mlp-small"}, "rounds": 2}


def test_the_table_on_stdout_holds_no_formula_and_the_bundle_no_category(fltui):
    test = readings(60, seed=1)
    run = finished(start(data=write_tables(readings(), test, label="fuel"), clients={"count": 2}, **SMALL))
    Path("seen.csv").unlink()
    rows = pd.read_csv(io.StringIO(fltui("predict", "latest", "unseen.csv").stdout))
    assert "=wood" not in set(rows.prediction)
    assert (rows.prediction.str.lstrip("'") == test.fuel).mean() == pytest.approx(run.summary()["score"])
    test.drop(columns="rpm").to_csv("new.csv")
    refused = fltui("predict", "latest", "new.csv", status=2)
    assert "has no column 'rpm'" in refused.stderr and not refused.stdout

    fltui("export", "latest", "--bundle", "run.zip")
    with zipfile.ZipFile("run.zip") as bundle:
        assert not [name for name in bundle.namelist() if b"state=hot" in bundle.read(name)]


@pytest.mark.long
def test_a_closed_pipe_ends_it_quietly():
    finished(start(data=write_tables(readings(), readings(40_000), label="load"), clients={"count": 2}, **SMALL))
    command = [sys.executable, "-m", "fltui", "predict", "latest", "unseen.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"sample,prediction\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.long
def test_data_that_stays_on_the_boards():
    """One board's rare word reaches the server only as a hash, and is recognised all the same."""
    tests = []
    for number, name in enumerate("ab"):
        Path(name).mkdir()
        train, test = readings(seed=number), readings(30, seed=9 + number)
        if name == "a":
            train.loc[:1, "fuel"] = test.loc[0, "fuel"] = "secret"
        for part, table in {"train": train, "test": test}.items():
            table["rpm"] += 1e11
            table.to_csv(f"{name}/{part}.csv", index=False)
        tests.append(test)
    write_inventory(*({"name": name, "type": "linux", "data": str(Path(name).absolute())} for name in "ab"))
    data = {"dataset": "on-device", "label": "load", "drop": ["state"]}
    [run] = fltui_core.run_scenario(write_scenario(engine="fleet", data=data, **SMALL))
    test = pd.concat(tests, ignore_index=True)
    errors = predicted(run, test).prediction - test.load
    assert (errors**2).mean() ** 0.5 == pytest.approx(run.summary()["score"], rel=1e-4)
    assert len(OnnxFile(run).metadata["inputs"]) == 6
    assert b"secret" not in Path("model.onnx").read_bytes() + (run.path / "reading.json").read_bytes()
