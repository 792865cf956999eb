"""Implements `fltui devices add`, which adds boards by their address or from an SSH config. It contacts no board."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fltui_core.common.documents import Document
from fltui_core.common.errors import DeviceError, InputError, suggest
from fltui_core.common.words import some_of
from fltui_core.inventory.devices import LOCAL_PATH_KEYS, Device, expand_range
from fltui_core.inventory.editing import InventoryEditor, editing
from fltui_core.remote.parallel import in_parallel
from fltui_core.remote.ssh.config_hosts import HostLine, has_wildcard, host_lines, matches, usual_config
from fltui_core.remote.ssh.target import Target, resolve

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Addition:
    """The devices that were added to the inventory at `path`."""

    path: Path
    devices: list[Device]
    accounts: dict[str, str]  # by name: where `ssh` will log in. An emulated device has none.
    notes: list[str]  # on hosts that were left out, and on likely mistakes


def add_devices(inventory: Path | None, name: str, keys: Document, emulated: bool = False) -> Addition:
    """Adds devices with these inventory `keys`, of which the empty ones are left out. Creates the file if need be.

    Without a host, `name` is a list of patterns, and the hosts of the SSH config that match it are added.
    """
    notes: list[str] = []
    with editing(inventory, create=True) as editor:
        keys = _as_written(keys, editor.path.parent, emulated)
        if emulated or "host" in keys:
            entries = [{"name": name} | keys]
        else:
            config = keys.get("ssh_config") or editor.defaults.ssh_config
            file = editor.path.parent / Path(config).expanduser() if config else usual_config()
            aliases = _new_hosts(name, file, editor, notes)
            entries = [{"name": alias, "host": alias} | keys for alias in aliases]
        devices = [device for entry in entries for device in editor.preview(entry)]
        _require_selectable(devices)
        real = [device for device in devices if not device.emulated]
        targets = dict(zip((device.name for device in real), in_parallel(_resolve, real), strict=True))
        if has_wildcard(name) and (jump_hosts := _jump_hosts(targets)):
            notes.append(f"Left out, since others jump through it: {some_of(jump_hosts, _NAMES_SHOWN)}.")
            entries = [entry for entry in entries if entry["name"] not in jump_hosts]
            devices = [device for device in devices if device.name not in jump_hosts]
        editor.add(entries)
    accounts = {device.name: targets[device.name].account for device in devices if not device.emulated}
    return Addition(editor.path, devices, accounts, [*notes, *_shared_hosts(editor.devices, devices, accounts)])


def _as_written(typed: Document, folder: Path, emulated: bool) -> Document:
    """Returns the keys as the inventory has them. There, a path on this machine starts at the inventory's folder."""
    tags = (tag.strip() for listed in typed.get("tags") or () for tag in listed.split(","))
    typed = typed | {"tags": list(dict.fromkeys(filter(None, tags)))}
    keys = {key: value for key, value in typed.items() if value not in (None, "", [], {})}
    if emulated and "host" in keys:
        raise InputError("An emulated device has no host.", "Leave out either --emulated or --host.")
    if with_port := re.fullmatch(r"([^:\[\]]+):(\d+)", keys.get("host", "")):
        raise InputError("The port cannot be part of the host.", f"Give {with_port[1]} and the port {with_port[2]}.")
    for text in [*keys.values(), *keys.get("tags", []), *keys.get("env", {}).values()]:
        if isinstance(text, str) and not text.isprintable():
            raise InputError(f"{text!r:.80} has a control code, or is not UTF-8.")
    for key in (*LOCAL_PATH_KEYS, "data") if emulated else LOCAL_PATH_KEYS:
        if key not in keys:
            continue
        path = os.path.expanduser(keys[key])
        if key in ("identity_file", "ssh_config") and not os.path.isfile(path):
            raise InputError(f"There is no file {keys[key]}.", f"Correct the {key.replace('_', ' ')}.")
        if not os.path.isabs(path):
            keys[key] = os.path.relpath(os.path.abspath(path), folder.resolve())
    return keys


def _require_selectable(devices: Sequence[Device]) -> None:
    for device in devices:
        if re.search(r"[*?\[\]]|:\s*-?\d+$", device.name):
            raise InputError(
                f"'{device.name}' cannot be a name, since --devices would read it as a pattern or a count.",
                "For several boards, write a range such as pi4-[01:08], or give no host to search the SSH config.",
            )


def _new_hosts(listed: str, file: Path, editor: InventoryEditor, notes: list[str]) -> list[str]:
    """Returns the hosts of the SSH config that match the `listed` patterns, and are not in the inventory yet."""
    if not file.exists():
        raise InputError(f"No host was given, and there is no {file} to find it in.", "Give the board's host.")
    patterns = [
        pattern for term in listed.replace(",", " ").split() for pattern in expand_range(term, where="The name")
    ]
    lines = list(host_lines(file))
    written = dict.fromkeys(alias for line in lines for alias in line.aliases if matches(alias, patterns))
    # A name that only a line such as `Host pi4-*` covers cannot be listed, but it can be asked for.
    asked = [name for name in patterns if not has_wildcard(name) and name[0] != "!" and matches(name, patterns)]
    found = [alias for alias in dict.fromkeys([*written, *asked]) if _is_configured(alias, lines)]
    if unused := [alias for alias in written if alias not in found]:
        notes.append(
            f"Left out, since ssh does not apply their settings: {some_of(unused, _NAMES_SHOWN)}. "
            "Their file is included inside another Host block, so move that Include to the top."
        )
    missing = [name for name in asked if name not in found]
    if missing or not found:
        wanted = some_of(missing, _NAMES_SHOWN) or listed
        raise InputError(f"No host in {file} matches '{wanted}'.", " ".join(notes) or _advice(wanted, lines))
    present = {word for device in editor.devices for word in (device.name, device.host)}
    if old := [alias for alias in found if alias in present]:
        if old == found:
            raise InputError(
                f"{editor.path} already has {some_of(old, _NAMES_SHOWN)}.",
                "To replace a device, first remove it with `fltui devices remove`.",
            )
        notes.append(f"Left out, since {editor.path} has them already: {some_of(old, _NAMES_SHOWN)}.")
    return [alias for alias in found if alias not in present]


def _is_configured(alias: str, lines: Sequence[HostLine]) -> bool:
    return any(line.applies_to(alias) for line in lines if "*" not in line.patterns)


def _advice(wanted: str, lines: Sequence[HostLine]) -> str:
    for line in lines:
        for pattern in line.patterns:
            if pattern != "*" and has_wildcard(pattern) and matches(pattern, [wanted]):
                example = re.sub(r"[*?]+", "[01:08]", pattern)
                return f"`Host {pattern}` does not say which hosts there are. Name them, as in {example}."
    hint = suggest(wanted, (alias for line in lines for alias in line.aliases))
    return f"{hint} To add a board that is not there, give its host.".strip()


def _resolve(device: Device) -> Target:
    try:
        return resolve(device)
    except DeviceError as error:
        raise InputError(f"Cannot add '{device.name}': {error.message}", error.fix) from None


def _jump_hosts(targets: dict[str, Target]) -> list[str]:
    """Returns the names of the targets that others jump through."""
    hops = set()
    for target in targets.values():
        while target.jump:
            target = target.jump
            hops.add(target.route)
    return [name for name, target in targets.items() if target.route in hops]


def _shared_hosts(old: Sequence[Device], new: Sequence[Device], accounts: dict[str, str]) -> Iterator[str]:
    """Yields a note for each machine that a new device shares with another."""
    sharing = defaultdict(list)
    for device in new:
        if not device.emulated:
            sharing[accounts[device.name]].append(device.name)
    account_at = {(device.host, device.port, device.ssh_config): accounts.get(device.name) for device in new}
    for device in old:
        if account := account_at.get((device.host, device.port, device.ssh_config)):
            sharing[account].append(device.name)
    for names in sharing.values():
        if len(names) > 1:
            yield f"These are one machine, so they will slow each other down: {some_of(names, _NAMES_SHOWN)}."
