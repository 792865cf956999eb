"""The inventory's boards are read without a run, and left alone when reading them would do harm."""

import json
import os
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import pytest

from fltui_core.device.flower.flower_programs import free_port
from fltui_core.inventory.devices import Device
from fltui_core.probes.vitals import Vitals, VitalsLink
from fltui_core.remote.access import Access
from fltui_core.watch import live_devices
from fltui_core.watch.live_devices import LiveDevices
from tests.support.sshd import make_key, wait_until
from tests.support.stores import RunWriter


@pytest.fixture
def root(tmp_path):
    files = {"proc/stat": "cpu  100 0 100 700 100 0 0 0 50 0", "proc/meminfo": "MemTotal: 800 kB\nMemFree: 1 kB\n"}
    files["proc/meminfo"] += "MemAvailable: 200 kB"
    for zone, (kind, value) in enumerate([("CPU-therm", 61500), ("GPU-therm", -256000), ("PMIC-Die", 100000)]):
        files |= {f"sys/class/thermal/thermal_zone{zone}/{name}": v for name, v in (("type", kind), ("temp", value))}
    for name, text in files.items():
        (file := tmp_path / "a root" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n")
    return tmp_path / "a root"


@pytest.fixture
def clock(monkeypatch):
    """Each read is a poll, and pauses pass only when the test moves `now`."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now, sleep=lambda _: None)
    monkeypatch.setattr(live_devices, "time", clock)
    monkeypatch.setattr(live_devices, "POLL_S", 0)
    return clock


def test_the_readings_of_a_made_up_board(root, tmp_path):
    device = Device(name="here", env={"TMPDIR": str(tmp_path), "SSH_CONNECTION": "a 1 b 22"})
    with closing(VitalsLink(device, Access(), str(root))) as link:
        assert link.read() == Vitals(None, 75, 61.5)
        (root / "proc/stat").write_text("cpu  130 0 110 750 110 0 0 0 90 0\n")
        (tmp_path / "fltui-claim-22-x-99999999.json").write_text(json.dumps({"holder": "a run that has died"}))
        (tmp_path / f"fltui-claim-23-x-{os.getpid()}.json").write_text(json.dumps({"holder": "another board's"}))
        assert link.read() == Vitals(40, 75, 61.5)
        (tmp_path / f"fltui-claim-22-x-{os.getpid()}.json").write_text(json.dumps({"holder": "run é\\n of ana"}))
        (root / "proc/meminfo").unlink()
        (root / "sys/class/thermal/thermal_zone0/temp").write_text("garbled\n")
        assert link.read() == Vitals(holder="run é\\n of ana")


def test_a_board_in_a_run_on_this_machine_is_never_contacted(monkeypatch):
    monkeypatch.setattr(live_devices, "_Watch", None)
    writer = RunWriter().add_rounds(1)
    [found] = LiveDevices(Access()).read([Device(name="pi4-01", host="localhost")])
    newest = [row for row in writer.run.table("samples") if row["device"] == "pi4-01"][-1]
    assert found.state == "in use"
    assert found.vitals == (newest["cpu_pct"], newest["mem_pct"], newest["temp_c"], f"run {writer.run.id}")
    writer.finish()


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["paramiko", "openssh"])
def test_each_state_and_when_a_board_is_tried_again(sshd, root, tmp_path, monkeypatch, clock, transport):
    attempts = []
    monkeypatch.setattr(
        live_devices, "VitalsLink", lambda device, access: attempts.append(device.name) or link(device, access)
    )
    link = partial(VitalsLink, root=str(root))
    board = partial(sshd.loaded, transport=transport)
    devices = [
        board("up"),
        board("down", port=free_port()),
        board("new key", known_hosts=str(tmp_path / "none")),
        board("no login", identity_file=str(make_key(tmp_path / "wrong"))),
        Device(name="emulated"),
    ]
    live = LiveDevices(Access())
    wait_until(lambda: [found.state for found in live.read(devices)] == [device.name for device in devices])
    (root / "sys/class/thermal/thermal_zone0/temp").write_text("83000\n")
    wait_until(lambda: live.read(devices)[0].vitals.temp_c == 83)
    assert sorted(attempts) == ["down", "new key", "no login", "up"]
    assert sshd.logins() == 1 and not (tmp_path / "none").exists()
    clock.now += 3600
    wait_until(lambda: live.read(devices) and attempts[4:] == ["down"])
    sshd.stop()
    wait_until(lambda: live.read(devices)[0].state == "down")
    assert live.read(devices)[0].vitals == Vitals()
    assert attempts.count("no login") == 1
