"""Alternates a peer's rounds with fltui's, so that changes in the machine's speed affect both equally."""

from collections.abc import Iterator
from pathlib import Path


def pipes_for(rounds: int) -> list[Path]:
    """Returns the path of each turn's named pipe.

    Round 1 has none, because fltui runs it twice: it does a dry run of a user's algorithm first.
    """
    return [Path(f"turn-{round_}") for round_ in range(2, rounds + 2)]


def turns(rounds: int) -> Iterator[None]:
    """Yields once for each of the peer's turns.

    A turn is a named pipe, which opens when fltui pauses (see pausing.py). Closing it lets fltui continue.
    """
    for pipe in pipes_for(rounds):
        with pipe.open("wb"):
            yield
