"""deploy on boards that have only Python, with real pip and real virtual environments."""

import subprocess
from contextlib import closing

import psutil
import pytest

from fltui_core.common.errors import DeviceError
from fltui_core.deploy.board_facts import deployed_runtime, survey
from fltui_core.deploy.deployment import deploy_all, start_agent
from fltui_core.deploy.provision import provision
from fltui_core.inventory.devices import Device
from fltui_core.remote.access import Access
from fltui_core.remote.board import Board
from fltui_core.remote.device_commands import ProgressListener
from tests.support.sshd import complaint, json_rows, wait_until, write_inventory
from tests.support.wheels import CRASHES, HAS_CUDA, add_wheel, stand_in

pytestmark = pytest.mark.slow


def deploy(entry, **options):
    return deploy_all([Device(**entry)], **options)[0]


def installed(entry, *names):
    """The versions that the agent would import."""
    with Board(Device(**entry), Access(), print) as board:
        python = deployed_runtime(board).python
    code = f"for name in {names}: print(__import__(name).__version__)"
    return subprocess.check_output([python, "-c", code], text=True).split()


def environments(sshd):
    return list(sshd.home.glob(".fltui/envs/fltui-env-*"))


def provision_as_jetson(entry, wheels=None):
    with Board(Device(**entry), Access(), print) as board:
        found = survey(board)
        found.hardware.jetson = True
        return provision(board, found, wheels)


@pytest.mark.long
def test_an_apps_dependencies_are_installed_once_and_then_pass_the_doctor(bare_board, index, fltui, tmp_path):
    for name, version in [("torch", "2.9.1"), ("flwr", "1.42.0"), ("flwr", "2.0.0"), ("einops", "0.8")]:
        index.add(name, version)
    (tmp_path / "pyproject.toml").write_text(
        'project.dependencies = ["flwr[simulation]", "einops"]\n'
        'tool.flwr.app.components = { serverapp = "a:server", clientapp = "a:client" }\n'
    )
    write_inventory(bare_board())
    fltui("deploy", "--app", tmp_path)
    assert installed(bare_board(), "flwr", "einops", "torch") == ["1.42.0", "0.8", "2.9.1"]
    index.requests.clear()
    for command in ("deploy", "doctor"):
        fltui(command, "--app", tmp_path)
    assert index.requests == []


@pytest.mark.parametrize("online", [True, False])
@pytest.mark.long
def test_a_board_with_a_table_gets_pandas_and_keeps_a_numpy_that_its_torch_can_use(bare_board, index, online):
    index.add("torch", "2.1.0")
    index.add("pandas", "2.2.0", requires=["numpy"])
    index.add("openpyxl", "3.1")
    assert deploy(board := bare_board(online=online, data="~/readings.xlsx")).ok
    assert installed(board, "pandas", "openpyxl", "numpy") == ["2.2.0", "3.1", "1.26.4"]


@pytest.mark.parametrize("online", [True, False])
@pytest.mark.parametrize(
    ("needs", "expected", "warning"),
    [
        (["torchvision"], ["2.9.1", "0.24.1"], None),
        (["torchvision==0.23.0"], ["2.8.0", "0.23.0"], None),
        (["torch==2.10.0", "torchvision==0.25.0"], ["2.9.1", "0.24.1"], "illegal instruction"),
    ],
    ids=["any torch", "a torch that trains", "a torch that crashes"],
)
@pytest.mark.long
def test_an_app_gets_another_torch_only_if_it_asks_and_that_trains(bare_board, index, online, needs, expected, warning):
    index.add("torch", "2.9.1")
    board = bare_board(online=online)
    assert deploy(board).ok
    index.add("torch", "2.8.0")
    index.add("torch", "2.10.0", behaviour=CRASHES)
    for torch, vision in [("2.8.0", "0.23.0"), ("2.9.1", "0.24.1"), ("2.10.0", "0.25.0")]:
        index.add("torchvision", vision, requires=[f"torch=={torch}"])
    outcome = deploy(board, needs=needs)
    assert outcome.ok and installed(board, "torch", "torchvision") == expected
    said = " ".join(problem.message for problem in outcome.problems)
    assert (warning in said and "asks for torch==2.10.0" in said) if warning else not said


@pytest.mark.long
def test_a_package_that_breaks_training_leaves_the_environment_in_use_as_it_was(bare_board, index, sshd):
    index.add("torch", "2.9.1", behaviour="import numpy")
    assert deploy(bare_board()).ok
    index.add("numpy", "3.0", behaviour="raise ImportError('built for another torch')")
    index.add("einops", "0.8", requires=["numpy>=3"])
    assert "built for another torch" in complaint(deploy(bare_board(), needs=["einops"]))
    assert installed(bare_board(), "torch", "numpy") == ["2.9.1", "2.1.0"] and len(environments(sshd)) == 1


@pytest.mark.long
def test_a_card_moved_to_another_pi_keeps_its_environment_if_that_still_trains(bare_board, index, monkeypatch):
    def deploy_on(model):
        monkeypatch.setattr("fltui_core.remote.board._NAMING_FILES", f"'Raspberry Pi {model}'")
        index.requests.clear()
        return deploy(bare_board())

    index.add("torch", "2.9.1")
    index.add("torch", "2.10.0", behaviour=f"import os\nif 'Zero' in os.getenv('FLTUI_BOARD', ''): exec({CRASHES!r})")
    assert deploy_on("5 Model B").problems == []
    assert deploy_on("4 Model B").problems == [] and index.requests == []
    assert installed(bare_board(), "torch") == ["2.10.0"]
    moved = deploy_on("Zero 2 W")
    assert moved.ok and "was rejected" in moved.problems[0].message and "SIGILL" in moved.problems[0].message
    assert installed(bare_board(), "torch") == ["2.9.1"]


@pytest.mark.long
def test_a_login_python_that_crashes_is_named_and_passed_over(bare_board, index, sshd, tmp_path):
    index.add("torch", "2.9.1")
    (tmp_path / "python3").write_text("#!/bin/sh\nkill -ILL $$\n")
    (tmp_path / "python3").chmod(0o755)
    for file in (".profile", ".zprofile"):
        (sshd.home / file).write_text(f"export PATH={tmp_path}:$PATH\n")
    entry = bare_board()
    outcome = deploy(entry | {"env": index.env})
    assert outcome.ok and f"{tmp_path}/python3, crashed" in outcome.problems[0].message


def test_from_a_bare_python_through_deploy_to_clean(bare_board, index, sshd, fltui):
    index.add("torch", "2.9.1", requires=["sympy"])
    index.add("sympy", "1.14")
    write_inventory(bare_board("pi-1"), bare_board("pi-2"))  # they share a home folder
    before = set(sshd.home.rglob("*"))

    problem = json_rows(fltui("doctor", "--json", "--devices", "pi-1", status=1))[0]["problems"][0]
    assert "lacks torch, numpy, psutil" in problem["message"] and "fltui deploy" in problem["fix"]
    assert set(sshd.home.rglob("*")) == before

    first = fltui("deploy", "--json")
    assert sum(row["bytes_sent"] for row in json_rows(first)) > 0 and "installing torch" in first.stderr
    assert installed(bare_board(), "torch", "numpy", "sympy") == ["2.9.1", "2.1.0", "1.14"]
    assert len(environments(sshd)) == 1

    index.requests.clear()
    repeat = json_rows(fltui("deploy", "--json", "--devices", "pi-1"))
    assert repeat == [{"device": "pi-1", "ok": True, "problems": [], "bytes_sent": 0}]
    assert index.requests == []

    logins = sshd.logins()
    with closing(start_agent(Device(**bare_board()), Access(), pytest.fail)) as link:
        assert link.read(1), link.exit_reason()
        assert sshd.logins() == logins + 1
        assert "is using it" in fltui("clean", status=1).stdout
    wait_until(
        lambda: not any(str(sshd.home) in "".join(p.info["cmdline"] or []) for p in psutil.process_iter(["cmdline"]))
    )
    assert fltui("clean").stdout.count("freed") == 1
    assert set(sshd.home.rglob("*")) == before


@pytest.mark.long
def test_a_torch_that_crashes_gives_way_to_an_older_one_with_its_numpy(bare_board, index, sshd):
    index.add("torch", "2.4.1", behaviour=CRASHES)
    index.add("torch", "2.4.0", behaviour=CRASHES)
    index.add("torch", "2.2.2")
    with closing(start_agent(Device(**bare_board()), Access(), print)) as link:  # a run deploys what is missing
        assert link.read(1), link.exit_reason()
    assert installed(bare_board(), "torch", "numpy") == ["2.2.2", "1.26.4"]
    assert "torch-2.4.0-py3-none-any.whl" not in index.downloads
    assert len(environments(sshd)) == 1


@pytest.mark.long
def test_a_failed_or_interrupted_deploy_leaves_the_old_one(bare_board, index, sshd):
    index.add("torch", "2.9.1")
    index.add("torch", "2.8.0", behaviour=CRASHES)
    assert deploy(bare_board()).ok

    said = complaint(deploy(bare_board(torch="2.8.0")))
    assert "pinned torch 2.8.0" in said and "illegal instruction" in said
    assert len(environments(sshd)) == 1

    cut_power = ProgressListener(progress=lambda _, text: text == "installing torch" and sshd.stop())
    assert "connection was lost" in complaint(deploy(bare_board(torch="2.8.0"), watcher=cut_power))
    sshd.start()
    again = deploy(bare_board())
    assert (again.problems, again.details["bytes_sent"]) == ([], 0)
    assert installed(bare_board(), "torch") == ["2.9.1"]


@pytest.mark.long
def test_a_board_with_no_internet_gets_wheels_downloaded_here(bare_board, index):
    index.add("torch", "2.9.1")
    assert deploy(bare_board(online=False)).problems == []
    assert installed(bare_board(), "torch", "psutil") == ["2.9.1", "7.0.0"]


@pytest.mark.long
def test_wheels_from_a_folder(bare_board, index, tmp_path):
    folder = tmp_path / "my wheels"
    for name, version in [("torch", "2.1.0a0+nv23.6"), ("numpy", "1.24.4"), ("numpy", "2.1.0")]:
        add_wheel(folder, name, version)
    assert "No wheel of torch==2.9.1" in complaint(deploy(bare_board(torch="2.9.1"), wheels=folder))
    resumed = deploy(bare_board(), wheels=folder)
    assert resumed.ok and resumed.details["bytes_sent"] < 5000  # It needs no pip.
    assert installed(bare_board(), "torch", "numpy") == ["2.1.0a0+nv23.6", "1.24.4"]
    assert set(index.downloads) == {"psutil-7.0.0-py3-none-any.whl"}  # which the folder lacked


@pytest.mark.long
def test_a_vendors_torch_and_numpy_are_left_alone(bare_board, bare_python, index):
    index.add("torch", "2.9.1")
    (bare_python / "torch.py").write_text(stand_in("2.5.0a0+nv24.8", HAS_CUDA))
    (bare_python / "numpy.py").write_text(stand_in("1.21.5"))
    with pytest.raises(DeviceError, match="never replaces"):
        provision_as_jetson(bare_board(torch="2.9.1"))
    assert provision_as_jetson(bare_board()).processor == "cuda"
    assert installed(bare_board(), "torch", "numpy", "psutil") == ["2.5.0a0+nv24.8", "1.21.5", "7.0.0"]
    assert index.downloads == ["psutil-7.0.0-py3-none-any.whl"]
    assert not list(bare_python.glob("psutil*"))


@pytest.mark.parametrize("torch", [None, "", HAS_CUDA + CRASHES])
@pytest.mark.long
def test_a_jetson_never_falls_back_to_the_cpu(bare_board, bare_python, index, torch):
    index.add("torch", "2.9.1")
    for name in ("numpy", "psutil", "torch")[: 2 + (torch is not None)]:
        (bare_python / f"{name}.py").write_text(stand_in("2.5.0", torch or ""))
    with pytest.raises(DeviceError, match="NVIDIA's torch"):
        provision_as_jetson(bare_board())
    assert index.requests == []


@pytest.mark.long
def test_a_torch_that_only_the_login_shell_finds_is_used(bare_board, index, sshd, tmp_path):
    for name in ("torch", "numpy", "psutil"):
        (tmp_path / f"{name}.py").write_text(stand_in("2.5.0"))
    script = f"echo Welcome; export PYTHONPATH={tmp_path} https_proxy=http://me:secret@127.0.0.1:1\n"
    for file in (".profile", ".zprofile"):
        (sshd.home / file).write_text(script)
    assert deploy(bare_board()).summary.startswith("torch 2.5.0 trains")
    assert (index.requests, environments(sshd)) == ([], [])
    assert "secret" not in next(sshd.home.glob(".fltui/envs/*.json")).read_text()
    with closing(start_agent(Device(**bare_board()), Access(), print)) as link:
        assert link.read(1), link.exit_reason()


@pytest.mark.long
def test_with_python_set_nothing_is_installed(bare_board, index):
    assert "fltui installs nothing" in complaint(deploy(bare_board(python="python3")))
    assert index.requests == []
