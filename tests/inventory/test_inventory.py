from pathlib import Path

import pytest

from fltui_core import InputError
from fltui_core.inventory.devices import Inventory, load_inventory
from fltui_core.inventory.selector import select, select_for_simulation
from fltui_core.scenario.shipped import SHIPPED_INVENTORY

SHELF = """
[defaults]
user = "pi"
env = { A = "1" }

[[devices]]
name = "pi4-[08:11]"
host = "10-[1:4].invalid"
type = "pi4"
tags = ["rack-a"]
identity_file = "keys/lab"
env = { THREADS = 2 }

[[devices]]
name = "hub"
type = "sensor-hub"
user = "me"
tags = ["rack-a"]

[types.sensor-hub]
memory = "512MB"
"""


def load(text):
    Path("inventory.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_inventory()


def test_ranges_defaults_and_local_paths():
    first, *_, last, hub = load(SHELF).devices
    assert (first.name, first.host, last.name, last.host) == ("pi4-08", "10-1.invalid", "pi4-11", "10-4.invalid")
    assert (first.user, first.env, hub.user, hub.emulated) == ("pi", {"A": "1", "THREADS": "2"}, "me", True)
    assert first.identity_file == str(Path.cwd() / "keys/lab")


def test_a_file_saved_on_windows_reads_like_a_clean_one():
    assert load(b"\xef\xbb\xbf" + SHELF.replace("\n", "\r\n").encode()) == load(SHELF)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("host =", "hots =", "devices[0].hots: unknown key. Did you mean 'host'?"),
        ('"pi4"', '"pi-4"', "devices[0].type: unknown type 'pi-4'. Did you mean 'pi4'?"),
        ("[1:4]", "[1:3]", "its range makes 3 hosts, but the name makes 4"),
        ("[08:11]", "[11:08]", "runs backwards"),
        ("[08:11]", "[08-11]", "as [08:11]"),
        ("[08:11]", "[1:999999999]-[1:999999999]", "limit of 4,096"),
        ("[08:11]", "[1:4096]-[1:4096]", "limit of 4,096"),
        ('"hub"', '"pi4-09"', "two devices are named 'pi4-09'"),
        ("10-[1:4].invalid", "-oProxyCommand=x", "cannot hold spaces or start with '-'"),
        ("THREADS", '"A;B"', "not a name for an environment variable"),
        ('"512MB"', "512", "types.sensor-hub.memory: expected a number"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_reason(old, new, expected):
    with pytest.raises(InputError, match=r"^inventory\.toml: ") as error:
        load(SHELF.replace(old, new))
    assert expected in str(error.value)


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        ("all", "pi4-08 pi4-09 pi4-10 pi4-11 hub"),
        ("hub, pi4:2", "hub pi4-08 pi4-09"),
        ("pi4-1*", "pi4-10 pi4-11"),
        ("pi4-08,rack-a:2", "pi4-08 pi4-09 pi4-10"),
        ("pi4,pi4-09,", "pi4-08 pi4-09 pi4-10 pi4-11"),
    ],
)
def test_selectors(selector, names):
    assert [device.name for device in select(load(SHELF), selector)] == names.split()


@pytest.mark.parametrize(
    ("selector", "expected"),
    [("pi4:8,nano:2,hub", "--devices pi4:4,hub"), ("rack_a", "Did you mean 'rack-a'"), ("pi4:0", "at least 1")],
)
def test_a_selector_that_does_not_fit_gets_one_that_does(selector, expected):
    with pytest.raises(InputError, match=expected):
        select(load(SHELF), selector)


def test_simulation_makes_up_the_devices_that_the_inventory_lacks():
    assert [device.name for device in select_for_simulation(Inventory(), "pi3:2,nano:1")] == [
        "pi3-01",
        "pi3-02",
        "nano-01",
    ]
    assert len({device.name for device in select_for_simulation(load(SHELF), "pi4:12")}) == 12


def test_the_shipped_inventory_contacts_nobody():
    devices = load_inventory(SHIPPED_INVENTORY).devices
    assert devices
    assert all(device.emulated for device in devices)
