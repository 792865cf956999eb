"""A peer's rounds alternate with fltui's, so that a machine whose speed wanders slows both alike."""

from collections.abc import Iterator
from pathlib import Path


def pipes_for(rounds: int) -> list[Path]:
    """None for round 1, which fltui plays twice: it rehearses a user's algorithm."""
    return [Path(f"turn-{round_}") for round_ in range(2, rounds + 2)]


def turns(rounds: int) -> Iterator[None]:
    """Each turn is a named pipe, which opens when fltui pauses (see pausing.py) and lets it go on by closing."""
    for pipe in pipes_for(rounds):
        with pipe.open("wb"):
            yield
