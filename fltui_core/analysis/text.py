"""Text helpers that all report formats share."""

from collections.abc import Iterable

_TIMINGS = {
    "measured": "measured on the devices",
    "emulated": "emulated by slowed local processes",
    "modelled": "modelled on a virtual clock",
}


def one_line(text: str) -> str:
    """Collapses white space to single spaces, and escapes control codes, which XML and TeX do not accept."""
    line = " ".join(text.split())
    return line if line.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def timing_sentence(timings: Iterable[str]) -> str:
    """Returns a sentence that says whether the times are measured, emulated or modelled."""
    kinds = list(dict.fromkeys(timings))
    if len(kinds) == 1:
        return f"Times are {_TIMINGS[kinds[0]]}."
    return f"Times are {' or '.join(kinds)}, as marked."
