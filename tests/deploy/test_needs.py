"""What a scenario needs on its boards, and whether a board can have it."""

from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

from fltui_core.deploy import requirements
from fltui_core.deploy.board_facts import Hardware, Platform, Survey, TrainingCheck
from fltui_core.deploy.diagnosis import board_problems
from fltui_core.deploy.doctor import examine_all
from fltui_core.device.reading.cells import open_table
from fltui_core.device.setup import imports, survey
from fltui_core.inventory.devices import Device
from fltui_core.scenario.learning import ModelSettings
from tests.support.sshd import complaint, json_rows, write_inventory
from tests.support.wheels import stand_in

JETPACKS = {
    4: ("3.6.9", "1.10.0"),
    5: ("3.8.10", "2.1.0a0+41361538.nv23.6"),
    6.0: ("3.10.12", "2.2.0a0+81ea7a4"),
    6.2: ("3.10.12", "2.9.1"),
}


def jetson(jetpack):
    """Returns a board that has only torch and NumPy, and its trial."""
    python, torch = JETPACKS[jetpack]
    platform = Platform(python=python, system="Linux", machine="aarch64", bits=64, glibc=31, tag="linux_aarch64")
    board = Mock(device=Device(name="jetson", host="127.0.0.1"))
    board.call.return_value = {"versions": {"torch": torch, "numpy": "1.19.4"}}
    return board, TrainingCheck(status=0, output="", platform=platform, torch=torch, processor="cuda")


@pytest.mark.parametrize(
    ("jetpack", "name", "reason"),
    [
        (4, "timm:resnet18", "needs Python 3.8 or later, and it has 3.6.9"),
        (5, "hf:some/model", "needs Python 3.10 or later, and it has 3.8.10"),
        (6.0, "hf:some/model", "or later, and it has the pre-release 2.2.0a0"),
    ],
)
def test_a_library_that_cannot_run_there_is_refused_before_anything_is_installed(jetpack, name, reason):
    board, trial = jetson(jetpack)
    needs = ModelSettings(name=name, train="lora").requirements
    _, [problem] = requirements.supply(board, trial, Hardware(jetson=True), needs, None)
    assert reason in problem.message and [problem] == requirements.problems(board, trial, needs, jetson=True)
    assert {call.args[0] for call in board.call.call_args_list} == {"installed"}


@pytest.mark.parametrize(
    ("jetpack", "name", "lacked"),
    [(5, "timm:resnet18", "peft>=0.13, torchvision."), (6.2, "hf:some/model", "peft>=0.18.")],
)
def test_a_board_may_have_an_earlier_peft_than_this_machine(jetpack, name, lacked):
    needs = ModelSettings(name=name, train="lora").requirements
    [problem] = requirements.problems(*jetson(jetpack), needs, jetson=True)
    assert problem.message.startswith("It lacks") and problem.message.endswith(lacked)


@pytest.mark.parametrize(("jetpack", "pandas"), [(4, "pandas>=1.1.5"), (5, "pandas>=2")])
def test_a_table_needs_a_pandas_that_the_boards_python_can_have(jetpack, pandas):
    needs = requirements.of(Mock(device=Device(name="jetson", data="~/readings.csv")), [])
    assert [problem.message for problem in requirements.problems(*jetson(jetpack), needs)] == [f"It lacks {pandas}."]


def test_parquet_is_read_with_the_pyarrow_of_python_3_6(monkeypatch):
    pd.DataFrame({"a": [1.5, 2.5], "label": [0, 1]}).to_parquet("t.parquet")
    monkeypatch.delattr("pyarrow.parquet.ParquetFile.__enter__")
    [block] = open_table(Path("t.parquet"), "label", None).blocks([])
    assert block.to_numpy().tolist() == [[1.5, 0], [2.5, 1]]


def test_markers_are_those_of_the_board_and_not_of_a_mac(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    needs = ["einops; sys_platform == 'linux'", "appnope; sys_platform == 'darwin'"]
    assert [problem.message for problem in requirements.problems(*jetson(5), needs)] == ["It lacks einops."]


def test_a_package_is_imported_by_the_names_of_its_modules():
    assert [imports.modules_of(name) for name in ("scikit-learn", "tomli-w")] == [["sklearn"], ["tomli_w"]]


def test_doctor_imports_the_packages_that_a_board_has(bare_board, bare_python):
    for name in ("torch", "numpy", "psutil"):
        (bare_python / f"{name}.py").write_text(stand_in("2.5.0"))
    (bare_python / "timm.py").write_text("import torchvision")
    (bare_python / "timm.egg-info").write_text("Name: timm\nVersion: 1.0.30\n")
    said = complaint(examine_all([Device(**bare_board())], needs=["timm==1.0.*"])[0])
    assert "timm cannot be imported" in said and "No module named 'torchvision'" in said


@pytest.mark.slow
@pytest.mark.long
def test_doctor_loads_the_users_files_that_run_on_the_board(sshd, fltui, old_python):
    Path("mine.py").write_text("from fltui_core import FedAvg\nclass Mine(FedAvg):\n    trainer = 'own.py:Own'\n")
    Path("own.py").write_text("from fltui_trainer import Trainer\nimport scipy\nclass Own(Trainer): pass\n")
    Path("s.toml").write_text("data.dataset = 'digits'\nalgorithm.name = 'mine.py:Mine'\n")
    write_inventory(sshd.device("old", python=old_python.path))
    [row] = json_rows(fltui("doctor", "--scenario", "s.toml", "--json", status=1))
    said = row["problems"][0]["message"]
    assert f"own.py cannot be imported in Python {old_python.version}" in said and "No module named 'scipy'" in said


def test_wifi_power_saving_is_reported_for_a_connected_interface(tmp_path, monkeypatch):
    for name, state in [("wlan0", "up"), ("wlan1", "up"), ("wlan2", "down")]:
        (tmp_path / f"sys/class/net/{name}/wireless").mkdir(parents=True)
        (tmp_path / f"sys/class/net/{name}/operstate").write_text(state)
    (tmp_path / "iw").write_text('#!/bin/sh\n[ "$2" = wlan1 ] && echo "Power save: off" || echo "Power save: on"\n')
    (tmp_path / "iw").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    facts = {"hardware": Hardware(), "interpreters": ["python3"], "workdir": "w", "free_memory": None}
    found = Survey(**facts, free_disk=10**10, sleeping_wifi=survey.sleeping_wifi(tmp_path))
    [problem] = board_problems(Device(name="pi", type="linux"), found, True, None)
    assert "power saving is on for wlan0" in problem.message and problem.severity == "warning"
