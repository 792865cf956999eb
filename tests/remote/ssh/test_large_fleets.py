"""A large fleet's links use OpenSSH where it works by itself, and otherwise paramiko as before."""

import pytest

from fltui_core.remote import large_fleets
from fltui_core.remote.access import Access, authenticate
from fltui_core.remote.shell import open_shell
from fltui_core.remote.ssh.channel import ChannelLink
from fltui_core.remote.ssh.openssh import OpenSshLink


@pytest.fixture(autouse=True)
def two_are_many(monkeypatch):
    monkeypatch.setattr(large_fleets, "FEWEST_BOARDS", 2)


def kinds_of_link(devices):
    access, failures = authenticate(devices, None)
    assert failures == {}
    kinds = []
    for device in devices:
        with open_shell(device, Access.loads(access.dumps()), "echo answered") as shell:
            shell.read_until(b"answered", 60)
            kinds.append(type(shell._link))
    return kinds


def test_only_boards_that_name_no_transport_move_and_only_if_they_are_many(sshd):
    devices = [sshd.loaded("a"), sshd.loaded("b", transport="paramiko"), sshd.loaded("c")]
    assert kinds_of_link(devices) == [OpenSshLink, ChannelLink, OpenSshLink]
    assert kinds_of_link(devices[:2]) == [ChannelLink, ChannelLink]


def test_a_key_file_that_only_paramiko_accepts_still_works(sshd):
    sshd.key.chmod(0o644)
    assert kinds_of_link([sshd.loaded("a"), sshd.loaded("b")]) == [ChannelLink, ChannelLink]
