"""Chooses the keys that the footer shows, so that none is cut off. Help lists all of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from rich.cells import cell_len
from textual.binding import ActiveBinding, Binding


def fitted(
    active: dict[str, ActiveBinding], first_to_go: Sequence[str], key_text: Callable[[Binding], str], width: int
) -> dict[str, ActiveBinding]:
    """Hides bindings until the rest fit in `width`: those with the ids `first_to_go`, and then the last before quit."""
    widths: dict[str | None, int] = {}
    for _, binding, *_ in active.values():
        if binding.show:
            widths.setdefault(binding.id, cell_len(f"{key_text(binding)} {binding.description} "))
    last_first = [name for name in reversed(widths) if name != "quit"]
    for name in (*first_to_go, *last_first):
        if sum(widths.values()) < width:
            break
        widths.pop(name, None)
    return {
        key: each if each.binding.id in widths else each._replace(binding=replace(each.binding, show=False))
        for key, each in active.items()
    }
