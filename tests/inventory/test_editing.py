"""Editing an inventory changes what was asked for, and leaves every other byte alone."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fltui_core.common.errors import InputError
from fltui_core.deploy.adding import add_devices
from fltui_core.inventory.devices import load_inventory
from fltui_core.inventory.editing import editing, remove_devices, set_types

FILE = Path("inventory.toml")
SHELF = """\
# Our shelf
[defaults]
user = 'pi'

# top row
[[devices]]
name = "pi-[08:11]"   # bought in May
host = "192.0.2.[8:11]"

# our own type
[types.hub]
gflops = 1.5

  [[devices]]
  name = "old"
  type = "pi3"  # I think
  [devices.env]
  A = "1"
# the end
"""


def listed():
    return [(device.name, device.host, device.type) for device in load_inventory().devices]


def add(*entries):
    with editing(None, create=True) as editor:
        editor.add(entries)


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_new_entry_comes_after_every_old_byte(start, newline):
    FILE.write_bytes(before := (start + SHELF.replace("\n", newline)).encode())
    add({"name": 'a "b" \\', "type": "hub"})
    added = '\n[[devices]]\nname = "a \\"b\\" \\\\"\ntype = "hub"\n'
    assert FILE.read_bytes() == before + added.replace("\n", newline).encode()


def test_types_are_set_in_place():
    FILE.write_text(SHELF)
    set_types(None, {"old": "pi5"} | {f"pi-{n:02}": "pi4" for n in range(8, 12)})
    assert FILE.read_text() == SHELF.replace('"pi3"', '"pi5"').replace('[8:11]"\n', '[8:11]"\ntype = "pi4"\n')


def test_a_range_is_split_where_its_devices_differ():
    FILE.write_text(SHELF)
    set_types(None, {"pi-08": "pi3", "pi-09": "pi4", "pi-10": "pi4"})
    assert listed()[:4] == [
        ("pi-08", "192.0.2.8", "pi3"),
        ("pi-09", "192.0.2.9", "pi4"),
        ("pi-10", "192.0.2.10", "pi4"),
        ("pi-11", "192.0.2.11", "linux"),
    ]
    assert '"pi-[09:10]"' in FILE.read_text()
    assert [line.partition("#")[2] for line in FILE.read_text().splitlines() if "#" in line] == [
        line.partition("#")[2] for line in SHELF.splitlines() if "#" in line
    ]


def test_removing_keeps_the_comments_around_an_entry():
    FILE.write_text(SHELF)
    remove_devices(None, ["old", "pi-08"])
    assert [name for name, _, _ in listed()] == ["pi-09", "pi-10", "pi-11"]
    assert FILE.read_text().endswith("[types.hub]\ngflops = 1.5\n\n# the end\n")


def test_a_grid_in_a_list_of_inline_tables():
    FILE.write_text('devices = [\n  { name = "r[1:2]-[1:2]" },  # a grid\n]')
    add({"name": "new"})
    set_types(None, {"r1-2": "pi4"})
    remove_devices(None, ["r2-1"])
    assert [(name, kind) for name, _, kind in listed()] == [
        *(("r1-1", "linux"), ("r1-2", "pi4"), ("r2-2", "linux"), ("new", "linux"))
    ]
    assert "# a grid" in FILE.read_text()


def test_a_layout_that_would_be_misread_is_left_alone():
    FILE.write_text(text := '[[devices]]\nname = "a"\npower_command = """\n[ -e x ] && cat x\n"""\n')
    with pytest.raises(InputError, match="cannot edit"):
        remove_devices(None, ["a"])
    with pytest.raises(InputError, match="cannot edit"):
        set_types(None, {"a": "pi4"})
    assert FILE.read_text() == text


def test_a_link_and_permissions_are_kept_and_a_failed_write_loses_nothing(tmp_path, monkeypatch):
    (real := tmp_path / "shared.toml").write_text(SHELF)
    real.chmod(0o600)
    FILE.symlink_to(real)
    add({"name": "a"})
    assert FILE.is_symlink() and real.stat().st_mode & 0o777 == 0o600
    before = real.read_text()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        add({"name": "b"})
    assert real.read_text() == before and not list(tmp_path.glob(".*.draft"))


def test_simultaneous_additions_all_arrive():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: add({"name": f"d{number}"}), range(4)))
    assert len(listed()) == 4


@pytest.mark.parametrize(
    ("name", "keys", "said"),
    [
        ("pi-[11:12]", {}, "already has pi-11."),
        ("all", {}, "cannot be selected"),
        ("a,b", {}, "cannot be selected"),
        ("", {}, "at least 1 character"),
        ("pi*", {}, "as a pattern or a count"),
        ("pi:3", {}, "as a pattern or a count"),
        ("pi[1-3]", {}, "write the range [1-3] as [1:3]"),
        ("a", {"type": "pi44"}, "Did you mean 'pi4'?"),
        ("a", {"port": 70000}, "less than or equal to 65535"),
        ("a", {"host": "-oProxyCommand=x"}, "start with '-'"),
        ("a", {"host": "127.0.0.1:2222"}, "and the port 2222"),
        ("a", {"identity_file": "nokey"}, "There is no file nokey"),
        ("a", {"tags": ["\x1b[2J"]}, "control code"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(name, keys, said):
    FILE.write_text(SHELF)
    with pytest.raises(InputError) as refusal:
        add_devices(None, name, keys, emulated="host" not in keys)
    assert said in str(refusal.value)
    assert FILE.read_text() == SHELF


def test_a_table_is_never_written_as_an_inventory():
    with pytest.raises(InputError, match=r"population\.file"):
        add_devices(Path("boards.csv"), "a", {}, emulated=True)
    assert not Path("boards.csv").exists()
