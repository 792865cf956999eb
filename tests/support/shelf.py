"""Loopback boards, and the steps by which a user adds and deploys them in the dashboard."""

import shlex
import subprocess
import sys

from textual.widgets import Input


def stand_in_pi(folder, model="Raspberry Pi 4 Model B"):
    """Returns a `python` for the inventory that has no torch, so it starts quickly, and that reports this model."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    script = folder / "as-a-pi"
    script.write_text(f'#!/bin/sh\nexec {folder}/bin/python "$1" "$2" {shlex.quote(model)}\n')
    script.chmod(0o755)
    return str(script)


async def fill_form(user, /, **fields):
    """Opens the form for adding devices, types into the fields with these inventory keys, and submits it."""
    await user.press("a")
    await user.sees("Add devices")
    for key, value in fields.items():
        user.app.screen.query_one(f"#{key}", Input).focus()
        await user.pilot.pause()
        await user.type(str(value))
    await user.press("enter")


async def add_board(user, sshd, name="board", **keys):
    """Adds a board on `sshd` from the Inventory page. It uses this Python, so a deployment installs nothing."""
    await fill_form(user, **sshd.device(name, **keys))
    await user.sees("Added 1 device", f" {name} ", "d Doctor", without=["Add devices"])


async def deploy_boards(user, count=1):
    """Deploys to the marked devices, or to all, of which there are `count`."""
    await user.press("i")
    await user.sees("Install the agent")
    await user.press("y")
    await user.sees(f"Deploy: {count} of {count} device")
