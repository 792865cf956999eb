"""What makes a sweep a race: its candidates and its seeds, as the manifest holds them. `studies/race.py` runs it."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

# After the name of a validation metric, this marks the mean of the clients' models, each on its own validation data.
# A run with a global headline has it too, so that it can race against personal models.
ON_OWN_DATA = "/own"


@dataclass(frozen=True)
class Candidate:
    name: str
    values: dict[str, Any] = field(default_factory=dict)  # those that the sweep gives its runs, but for the seed
    written: dict[str, Any] = field(default_factory=dict)  # its scenario by dotted key, before tuning and any default
    fits_with: list[str] = field(
        default_factory=list
    )  # If any are named, it meets the limits only if one of them does.


@dataclass
class Race:
    candidates: list[Candidate]
    seeds: list[int]  # all that it may run, in order
    left_out: dict[str, list[str]] = field(default_factory=dict)  # the methods that are no candidates, by the reason
    deadline: float | None = None  # when its process is to stop, in seconds since 1970
    spent_s: float = 0.0  # the wall-clock time in which its processes have trained `spent_rounds`
    spent_rounds: int = 0

    def to_publish(self) -> Self:
        """Returns what judging the race needs, without the settings, which name this machine's files."""
        candidates = [Candidate(each.name, fits_with=each.fits_with) for each in self.candidates]
        return replace(self, candidates=candidates, deadline=None)

    def to_document(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        candidates = [Candidate(**each) for each in document["candidates"]]
        return replace(cls(**document), candidates=candidates)
