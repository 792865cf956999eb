"""Lists names in a message, and matches what a user typed into a filter."""

from collections.abc import Sequence


def some_of(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def has_every_word(query: str, *texts: str | None) -> bool:
    known = " ".join(filter(None, texts)).lower()
    return all(word in known for word in query.lower().split())
