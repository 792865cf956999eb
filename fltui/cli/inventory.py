"""`fltui devices add` and `fltui devices remove`, which edit the inventory."""

from typing import Annotated, Literal

import typer

from fltui.cli import completion
from fltui.cli.activity import doing
from fltui.cli.options import InventoryOption, JsonOption
from fltui.cli.output import print_json, print_table, say
from fltui_core.common.errors import InputError
from fltui_core.common.words import counted, some_of

_NAMES_SHOWN = 12


@doing("Reading the inventory")
def add(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="A name, or a range such as 'pi4-[01:08]'. Without --host, a pattern such as 'pi4-*'."
        ),
    ],
    host: Annotated[
        str | None, typer.Option("--host", metavar="HOST", help="What you type after ssh. It may have a range too.")
    ] = None,
    user: Annotated[str | None, typer.Option("--user", metavar="USER", help="The user to log in as.")] = None,
    port: Annotated[int | None, typer.Option(metavar="N", help="The SSH port.")] = None,
    identity_file: Annotated[
        str | None, typer.Option("--key", "--identity-file", metavar="FILE", help="Your private key, as for ssh -i.")
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            "--type", metavar="TYPE", help="The type of board, such as pi4. `doctor --write-types` can find it."
        ),
    ] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tags", "--tag", metavar="A,B", help="Words to select it by.")
    ] = None,
    ssh_config: Annotated[str | None, typer.Option(metavar="FILE", help="Use this, and not ~/.ssh/config.")] = None,
    known_hosts: Annotated[str | None, typer.Option(metavar="FILE", help="Keep its host key in this file.")] = None,
    transport: Annotated[
        Literal["paramiko", "openssh"] | None,
        typer.Option(metavar="NAME", help="Connect with paramiko or with openssh."),
    ] = None,
    python: Annotated[str | None, typer.Option(metavar="CMD", help="The command that starts its Python.")] = None,
    torch: Annotated[str | None, typer.Option(metavar="VERSION", help="The version of torch to install.")] = None,
    workdir: Annotated[str | None, typer.Option(metavar="DIR", help="Where fltui keeps its files there.")] = None,
    data: Annotated[str | None, typer.Option(metavar="PATH", help="The data that the board holds.")] = None,
    power_command: Annotated[str | None, typer.Option(metavar="CMD", help="A command that prints its watts.")] = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="VAR=VALUE", help="Set a variable there. You can repeat this.")
    ] = None,
    emulated: Annotated[bool, typer.Option("--emulated", help="Add a process here, slowed to its type.")] = False,
    inventory: InventoryOption = None,
    json: JsonOption = False,
) -> None:
    """Add a board to the inventory, or the hosts of your SSH config that match a pattern."""
    from fltui_core.deploy.adding import add_devices

    keys = {
        "host": host,
        "user": user,
        "port": port,
        "type": kind,
        "tags": tags,
        "identity_file": identity_file,
        "ssh_config": ssh_config,
        "known_hosts": known_hosts,
        "transport": transport,
        "python": python,
        "torch": torch,
        "workdir": workdir,
        "data": data,
        "power_command": power_command,
        "env": _variables(env or []),
    }
    added = add_devices(inventory, name, keys, emulated)
    if json:
        for device in added.devices:
            print_json({"device": device.name, "type": device.type, "account": added.accounts.get(device.name)})
    else:
        rows = [(device.name, device.type, added.accounts.get(device.name, "emulated")) for device in added.devices]
        print_table(("Device", "Type", "Login"), rows)
    for note in added.notes:
        say(note, "yellow")
    say(f"Added {counted(len(added.devices), 'devices')} to {added.path}.")
    if added.accounts:
        say("Next: `fltui doctor --write-types` logs in, checks each board and finds its type.")


@doing("Reading the inventory")
def remove(
    selector: Annotated[
        str,
        typer.Argument(metavar="SELECTOR", help="Names, globs, types, tags or all.", autocompletion=completion.devices),
    ],
    inventory: InventoryOption = None,
) -> None:
    """Take devices out of the inventory. It changes nothing on the boards; `fltui clean` does that."""
    from fltui_core.inventory.devices import load_inventory
    from fltui_core.inventory.editing import remove_devices
    from fltui_core.inventory.selector import select

    loaded = load_inventory(inventory)
    names = [device.name for device in select(loaded, selector)]
    remove_devices(inventory, names)
    say(f"Removed {some_of(names, _NAMES_SHOWN)} from {loaded.path}.")


def _variables(assignments: list[str]) -> dict[str, str]:
    variables = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--env {assignment}: write it as VAR=VALUE.")
        variables[name] = value
    return variables
