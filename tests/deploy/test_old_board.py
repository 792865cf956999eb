import os
import shlex
import subprocess

import pytest

from tests.support.sshd import json_rows, write_inventory


@pytest.mark.slow
def test_python_3_8_with_torch_1_13_trains_for_a_current_server(sshd, fltui):
    python = os.environ.get("FLTUI_TEST_OLD_PYTHON")
    if not python:
        pytest.skip("set FLTUI_TEST_OLD_PYTHON to a Python 3.8 with torch 1.13.1, numpy and psutil")
    assert subprocess.check_output([python, "-V"], text=True).startswith("Python 3.8")
    write_inventory(sshd.device("old", python=shlex.quote(python)))

    (examined,) = json_rows(fltui("doctor", "--json"))
    assert examined["facts"]["torch"].startswith("1.13.1")

    with open("old.toml", "w") as scenario:
        scenario.write('rounds = 3\n[data]\ndataset = "digits"\n[train]\nthreads = 1\n')
    (run,) = json_rows(fltui("run", "old.toml", "--devices", "old", "--json"))
    assert (run["status"], run["timing"], run["rounds_completed"]) == ("completed", "measured", 3)
    assert run["accuracy"] > 0.8
