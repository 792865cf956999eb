"""Help and the command palette, both made from the key bindings that are active."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from textual.app import App, SystemCommand
from textual.binding import ActiveBinding
from textual.screen import Screen

from fltui.dashboard.pages.base import Replaying

_REPLAY = {getattr(binding, "id", None) for binding in Replaying.BINDINGS}
_MOVES = ("up", "down", "left", "right")


def described(app: App[Any], screen: Screen[Any]) -> dict[str, list[tuple[str, str]]]:
    """Under each heading, pairs of keys and what they do."""
    groups: dict[str, dict[str, list[str]]] = {"This page": {}, "Replay": {}, "Everywhere": {}}
    for node, binding, *_ in _own(screen):
        heading = "Everywhere" if node is app else "Replay" if binding.id in _REPLAY else "This page"
        groups[heading].setdefault(binding.tooltip or binding.description, []).append(app.get_key_display(binding))
    return {name: [(" ".join(keys), does) for does, keys in group.items()] for name, group in groups.items() if group}


def commands(app: App[Any], screen: Screen[Any]) -> Iterator[SystemCommand]:
    offered = {active.binding.id: active for active in reversed(_own(screen))}
    for node, binding, *_ in offered.values():
        if binding.id not in (*_MOVES, "palette"):
            title = f"{binding.description}: {binding.tooltip.lower()}" if binding.tooltip else binding.description
            key = app.get_key_display(binding).replace("[", r"\[")
            yield SystemCommand(title, f"key {key}", partial(app.run_action, binding.action, node))


def _own(screen: Screen[Any]) -> list[ActiveBinding]:
    """Textual's own bindings, which have no id, need no explaining."""
    return [active for active in screen.active_bindings.values() if active.binding.id]
