"""Alternates the peers' rounds with fltui's, so that changes in the machine's speed affect all equally."""

import sys
from collections.abc import Iterator
from pathlib import Path


def pipes_for(peer: str, rounds: int) -> list[Path]:
    """Returns the path of the named pipe of each of a peer's turns. A peer has the name of its module.

    Round 1 has none, because fltui runs it twice: it does a dry run of a user's algorithm first.
    """
    return [Path(f"turn-{round_}.{peer}") for round_ in range(2, rounds + 2)]


def turns(rounds: int) -> Iterator[None]:
    """Yields once for each of this peer's turns.

    A turn is a named pipe, which opens when fltui pauses (see pausing.py). Closing it lets fltui continue.
    """
    for pipe in pipes_for(Path(sys.argv[0]).stem, rounds):
        with pipe.open("wb"):
            yield
