"""Lists names in a message, and matches what a user typed into a filter."""

from collections.abc import Sequence


def some_of(names: Sequence[str], most: int) -> str:
    """Joins the first `most` names with commas, and says how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def has_every_word(query: str, *texts: str | None) -> bool:
    """Whether every word of `query` occurs somewhere in `texts`, ignoring case."""
    known = " ".join(filter(None, texts)).lower()
    return all(word in known for word in query.lower().split())
