"""Setting up and caring for a shelf of boards from the Inventory page."""

import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest

from fltui.dashboard.background import DialogPrompter
from fltui_core.common import paths
from fltui_core.inventory.devices import load_inventory
from fltui_core.remote import login_shell
from fltui_core.remote.ssh.openssh import interactive_command
from tests.support.dashboard import dashboard
from tests.support.shelf import add_board, deploy_boards, fill_form, stand_in_pi
from tests.support.sshd import public_key, write_inventory
from tests.support.stores import RunWriter


def footer(user):
    return " ".join(user.screen.splitlines()[-1].split())


async def test_an_empty_folder_says_what_to_do_first_with_the_users_own_keys():
    paths.home().mkdir()
    (paths.home() / "keys.toml").write_text('add = "z"\n')
    async with dashboard(None) as user:
        await user.sees("There are no devices yet", "z Add a board", "Press z to begin")
        await user.until(lambda: footer(user) == "n Run z Add q Quit")
        write_inventory({"name": "[bold]a"})
        await user.sees("[bold]a linux ○ emulated", "d Doctor", without=["no devices yet", "Shell"])
        await user.press("D", "y")
        await user.sees("There are no devices yet", without=["d Doctor"])
    assert load_inventory().devices == []


async def test_read_only_offers_nothing_in_an_empty_folder():
    async with dashboard(None, read_only=True) as user:
        await user.sees("fltui devices add NAME")
        await user.press("a")
        await user.until(lambda: footer(user) == "q Quit")


async def test_a_mistake_in_the_form_keeps_what_was_typed():
    async with dashboard(None) as user:
        await user.sees("no devices yet")
        await fill_form(user, name="pi", host="127.0.0.1", type="[red]pi44")
        await user.sees("unknown type '[red]pi44'", "Host 127.0.0.1")
    assert not Path("inventory.toml").exists()


async def test_a_board_in_a_run_shows_that_runs_readings_and_doctor_asks_first():
    writer = RunWriter().add_rounds(1)
    write_inventory({"name": "pi4-01", "host": "localhost", "ssh_config": "never-read"})
    async with dashboard(writer.run) as user:
        await user.press("6")
        await user.sees("◆ in use", "°C", f"In use by run {writer.run.id}")
        await user.press("d")
        await user.sees("A run is using pi4-01")
    writer.finish()


@pytest.mark.slow
async def test_boards_are_added_trusted_checked_and_logged_in_to(start_sshd, tmp_path, monkeypatch):
    servers = {"pi": start_sshd(), "stranger": start_sshd()}
    Path("config").write_text("".join(server.host_block(name) for name, server in servers.items()))
    for server in servers.values():
        server.known_hosts.write_text("")
    python = stand_in_pi(tmp_path / "python", "Raspberry Pi 4 [bold]\x1b[2J")
    monkeypatch.setattr("fltui_core.remote.key_review.QUIET_S", 120)
    async with dashboard(None) as user:
        await user.sees("no devices yet")
        await fill_form(user, name="*", ssh_config="config", python=python, workdir=tmp_path / "work")
        await user.sees("? 2 new key")
        assert footer(user) == "/ Filter space Mark a Add d Doctor i Deploy p Profile s Shell n Run q Quit"
        await user.press("d")
        fingerprint = subprocess.check_output(["ssh-keygen", "-lf", servers["pi"].host_key], text=True).split()[1]
        await user.sees(fingerprint, "Trust 2 of 2 keys?")
        await user.press("down", "space", "y")
        await user.sees("Write them into the inventory?", "pi4: pi")
        await user.press("y")
        await user.sees("pi pi4 ● up", "stranger linux ? new key")
        await user.press("enter")
        await user.sees(r"Raspberry Pi 4 [bold]\x1b[2J", "lacks torch", "Fix:", without=["inventory says"])
        monkeypatch.setattr(DialogPrompter, "use_terminal", lambda *_: nullcontext(True))
        monkeypatch.setattr(login_shell, "interactive_command", lambda at: [*interactive_command(at), "touch ~/here"])
        await user.press("escape", "s")
        await user.until((servers["pi"].home / "here").exists)
    assert public_key(servers["pi"].host_key) in servers["pi"].known_hosts.read_text()
    assert servers["stranger"].known_hosts.read_text() == ""


@pytest.mark.slow
@pytest.mark.long
async def test_the_marked_board_is_deployed_to_and_a_failed_profile_says_why(sshd):
    async with dashboard(None) as user:
        await user.sees("no devices yet")
        await add_board(user, sshd, "board")
        await add_board(user, sshd, "broken", python="/no/such/python")
        await user.press("home", "space")
        await deploy_boards(user)
        assert any((sshd.home / "board").iterdir())
        await user.press("home", "space", "space", "p")
        await user.sees("power of 1 device?")
        await user.press("y")
        await user.sees("Profile: 0 of 1 device measured")
        await user.press("enter")
        await user.sees("/no/such/python", "Fix:")
