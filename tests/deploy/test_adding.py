"""From an empty folder to an inventory whose types are right, with no editor."""

import shutil
from pathlib import Path

import pytest

from fltui_core.common.errors import InputError
from fltui_core.deploy.adding import add_devices
from fltui_core.deploy.board_facts import Hardware, Survey
from fltui_core.deploy.diagnosis import board_problems, found_types
from fltui_core.inventory.devices import Device, load_inventory
from fltui_core.remote.device_commands import DeviceResult
from fltui_core.remote.ssh import config_hosts
from tests.support.shelf import stand_in_pi
from tests.support.sshd import json_rows


@pytest.fixture
def config(tmp_path):
    if not shutil.which("ssh"):
        pytest.skip("needs ssh")
    (tmp_path / "my conf").mkdir()
    (tmp_path / "my conf/a.conf").write_text('host=pi-01 "pi-02" # pi-99\n  HostName 127.0.0.1\n')
    (tmp_path / "late.conf").write_text("Host pi-late\n")
    (tmp_path / "config").write_text(
        f'Include "{tmp_path}/my conf/*.conf" {tmp_path}/missing\n'
        "Host pi-03\n  Port 2203\nHost pi-02\n  Port 2202\n"
        "Host pi-* !pi-gate\n  User pi\n  ProxyJump me@pi-gate\n"
        f"Host pi-gate\n  HostName 127.0.0.2\n  Include {tmp_path}/late.conf\n"
        "Host nano-*\n  User nvidia\nHost *\n  HostName 127.0.0.1\n"
    )
    return {"ssh_config": "config"}


def test_a_pattern_imports_the_boards_and_not_their_jump_host(config):
    with pytest.raises(InputError, match="Did you mean 'pi-01'"):
        add_devices(None, "pi01", config)
    assert not Path("inventory.toml").exists()
    added = add_devices(None, "pi-*,!pi-03,!pi-late", config | {"tags": ["a, b", "a"]})
    assert added.accounts == {
        "pi-01": "pi@127.0.0.1 via me@127.0.0.2",
        "pi-02": "pi@127.0.0.1 port 2202 via me@127.0.0.2",
    }
    assert added.notes == ["Left out, since others jump through it: pi-gate."]
    again = add_devices(None, "pi-0?", config)
    assert again.notes == ["Left out, since inventory.toml has them already: pi-01, pi-02."]
    assert [(device.name, device.host, device.tags) for device in load_inventory().devices] == [
        *(("pi-01", "pi-01", ["a", "b"]), ("pi-02", "pi-02", ["a", "b"]), ("pi-03", "pi-03", []))
    ]
    with pytest.raises(InputError, match="already has pi-01"):
        add_devices(None, "pi-0?", config)


def test_hosts_that_only_a_wildcard_covers_must_be_named(config):
    with pytest.raises(InputError, match=r"as in nano-\[01:08\]"):
        add_devices(None, "nano*", config)
    added = add_devices(None, "nano-[1:2]", config)
    assert added.accounts == dict.fromkeys(["nano-1", "nano-2"], "nvidia@127.0.0.1")
    assert "one machine" in added.notes[0]


def test_a_file_that_is_included_inside_another_host_block_is_named(config):
    Path("late.conf").write_text("Host orin\n  Port 2\n")
    with pytest.raises(InputError, match="move that Include to the top"):
        add_devices(None, "or*", config)


def test_a_relative_include_starts_at_the_users_ssh_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "[home]").mkdir()
    monkeypatch.setattr(config_hosts, "usual_config", lambda: folder / "config")
    (folder / "boards").write_text("Host a\n")
    Path("elsewhere").write_text("Include boards\nHost b\n")
    assert [line.aliases for line in config_hosts.host_lines(Path("elsewhere"))] == [["a"], ["b"]]
    (folder / "boards").write_text("Include boards\n")
    with pytest.raises(InputError, match="loop"):
        list(config_hosts.host_lines(Path("elsewhere")))


def test_paths_still_lead_to_their_files_from_another_folder(config):
    Path("lab").mkdir()
    [device] = add_devices(Path("lab/shelf.toml"), "pi-01", config).devices
    assert Path(device.ssh_config).samefile("config")
    assert 'ssh_config = "../config"' in Path("lab/shelf.toml").read_text()


@pytest.mark.parametrize(
    ("written", "board", "mode", "found"),
    [
        ("linux", "pi4", None, "pi4"),
        ("linux", "agx-orin", "MODE_15W", "agx-orin-15w"),
        ("agx-orin", "agx-orin", "MAXN", "agx-orin-maxn"),
        ("agx-orin-15w", "agx-orin", None, None),
        ("pi4", None, None, None),
        ("my-own", "pi4", None, None),
        ("linux", 'pi4"\nhost = "x', None, None),
    ],
)
def test_the_type_that_is_written_back(written, board, mode, found):
    hardware = Hardware(type=board, power_mode=mode)
    survey = Survey(hardware=hardware, interpreters=["python3"], workdir="w", free_memory=4e9, free_disk=9e9)
    problems = board_problems(Device(name="a", type=written), survey, True, None)
    assert found_types([DeviceResult("a", problems)]).get("a") == found


@pytest.mark.slow
def test_the_commands_add_a_board_find_its_type_and_remove_it(sshd, fltui, tmp_path):
    entry = sshd.device("pi", python=stand_in_pi(tmp_path / "python"))
    options = [f"--{key.replace('_', '-')}={value}" for key, value in entry.items() if key != "name"]
    assert f"{sshd.user}@127.0.0.1 port {sshd.port}" in fltui("devices", "add", "pi", *options, "--env", "A=b=c").stdout
    [row] = json_rows(fltui("doctor", "--write-types", "--json", status=1))
    assert not any("inventory says" in problem["message"] for problem in row["problems"])
    assert [(device.type, device.env) for device in load_inventory().devices] == [("pi4", {"A": "b=c"})]
    assert "after `remove`" in fltui("devices", "--inventory", "other.toml", "remove", "pi", status=2).stderr
    fltui("devices", "remove", "pi4")
    assert load_inventory().devices == []
