"""Boards with the Python and torch of JetPack 4, and of its usual containers."""

import shlex
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from fltui_core.deploy.deployment import start_agent
from fltui_core.deploy.doctor import examine_all
from fltui_core.remote.access import Access
from fltui_core.remote.board import Busy
from tests.support.algorithms import run_every_algorithm
from tests.support.sshd import complaint, json_rows, wait_until, write_inventory

pytestmark = pytest.mark.slow


@pytest.mark.long
def test_it_trains_for_a_current_server_after_nothing_but_deploy(sshd, fltui, old_python, tmp_path):
    (tmp_path / "bin").mkdir()
    for program in ["/bin/sh", "/bin/rm", "/bin/sync"]:
        (tmp_path / "bin" / Path(program).name).symlink_to(program)
    (tmp_path / "bin/python3").symlink_to(old_python.path)
    write_inventory(sshd.device("old", python=None, env={"PATH": str(tmp_path / "bin"), "LC_ALL": "C"}))
    assert f"torch {old_python.torch}" in fltui("deploy").stdout
    (examined,) = json_rows(fltui("doctor", "--json"))
    assert examined["facts"]["python"].startswith(old_python.version)

    Path("old.toml").write_text('rounds = 3\n[data]\ndataset = "digits"\n[train]\nthreads = 1\n')
    (run,) = json_rows(fltui("run", "old.toml", "--devices", "old", "--json"))
    assert (run["status"], run["timing"], run["rounds_completed"]) == ("completed", "measured", 3)
    assert run["accuracy"] > 0.8
    if old_python.version == "3.6":
        run_every_algorithm("old")


def test_in_a_container_it_is_still_a_jetson_and_still_locked(sshd, old_python, monkeypatch, tmp_path):
    if subprocess.run("unshare --pid --fork --mount-proc true", shell=True, capture_output=True).returncode:
        pytest.skip("needs root, for private process and mount namespaces")
    monkeypatch.setattr("fltui_core.remote.board._NAMING_FILES", "'NVIDIA Jetson Nano Developer Kit'")

    def container(name):
        (tmp_path / name).mkdir(exist_ok=True)
        start = f"unshare --pid --fork --mount-proc env -i TMPDIR={tmp_path / name} {shlex.quote(old_python.path)}"
        return sshd.loaded(name, python=start)

    (examined,) = examine_all([container("first")])
    assert examined.details["facts"]["detected_type"] == "nano" and "would train on its CPU" in complaint(examined)

    def is_free():
        try:
            start_agent(container("second"), Access(), print, "two").close()
        except Busy as busy:
            assert "in use by run one of" in busy.message
            return False
        return True

    with closing(start_agent(container("first"), Access(), print, "one")):
        assert not is_free()
    wait_until(is_free)


def test_it_reads_its_tables_and_images_as_the_server_would(sshd, fltui, old_python):
    python = old_python.path
    Path("t.csv").write_text(
        "t;a;b;row;kind;label\n"
        + "".join(f"{n + 1}.03.2031 8:00;{n},5;{'xy'[n % 2]};{n};{'uvw'[n % 3]};{n % 3}\n" for n in range(30))
    )
    for number in range(10):
        Path(f"pictures/{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.new(("I;16", "LA")[number % 2], (4, 4), 20 * number).save(f"pictures/{number % 2}/{number}.png")
    for data, keys in [("t.csv", 'time = "t"\nwindow = 2'), ("pictures", "size = 4")]:
        path = str(Path(data).absolute())
        write_inventory(sshd.device("old", python=shlex.quote(python), data=path), sshd.device("new", data=path))
        Path("s.toml").write_text(f'engine = "fleet"\n[data]\ndataset = "on-device"\n{keys}')
        old, new = json_rows(fltui("data", "survey", "--scenario", "s.toml", "--json"))
        assert old["data"] == new["data"]
