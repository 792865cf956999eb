"""The help text: the keys that work on this page, and what the glyphs mean."""

from collections.abc import Mapping, Sequence

from fltui.dashboard.drawing import gauges, words
from fltui.dashboard.drawing.lines import Line, beside, fit, join, length, say, widest

COLUMN = 36


def help_text(keys: Mapping[str, Sequence[tuple[str, str]]], width: int, height: int) -> list[Line]:
    """Draws the help. `keys` maps each heading to its (key, description) pairs."""
    lines = []
    for heading, pairs in keys.items():
        indent = widest(key for key, _ in pairs) + 1
        entries = [[(f"{key:>{indent}}  ", "accent bold"), *say(does)] for key, does in pairs]
        across = max(1, width // max(COLUMN, *map(length, entries)))
        entries = [fit(entry, width // across) for entry in entries]
        depth = -(-len(entries) // across)
        lines += [say(heading, "bold"), *beside(*(entries[i : i + depth] for i in range(0, len(entries), depth))), []]
    states = [words.state(name) for name in words.STATES]
    marks = [[*fit(words.marks((name,), True), 17), (meaning, "muted")] for name, (_, meaning) in words.MARKS.items()]
    return [
        *lines,
        say("States and marks", "bold"),
        *([join(states)] if width >= length(join(states)) else [join(states[:5]), join(states[5:])]),
        *marks,
        [],
        say("A round's bar", "bold"),
        gauges.phase_legend(),
        [],
        say("Times and energy", "bold"),
        [("measured  ", "measured"), ("on real devices", "muted")],
        [("emulated  ", "emulated"), ("with processes on this machine, slowed to their types", "muted")],
        [("modelled  ", "modelled"), ("on a virtual clock, from device profiles", "muted")],
    ]
