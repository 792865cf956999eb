"""Says what was understood of a dataset, for `fltui plan`, and what about it a user should be warned of."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from fltui_core.common.errors import InputError
from fltui_core.common.words import some_of
from fltui_core.device.reading.dataset import READING_VERSION, LeftOut


@dataclass(frozen=True)
class DataDescription:
    """The `data` field of `fltui plan --json`, as docs/guides/own-data.md describes it."""

    task: str
    kind: str
    shape: list[int]
    inputs: list[str]
    classes: list[str]
    targets: list[str]
    train: int
    validation: int
    test: int
    class_counts: dict[str, list[int]]  # by split
    left_out: list[LeftOut]
    users: int = 0
    client_users: list[str] = field(default_factory=list)  # each client's user, where a client is one
    public: int = 0
    split_in_time: bool = False
    split: str = ""  # how the test set was drawn, if it was: "random", "time", "blocks" or "users"
    test_users: list[str] = field(default_factory=list)  # those that were held out whole
    pauses: int = 0
    horizon: int = 0
    last_value: dict[str, float] = field(default_factory=dict)  # its `rmse` and `loss` on the test set
    sound: dict[str, int] | None = None
    test_files: list[str] = field(default_factory=list)  # the tables that are the test set, if any are
    examples: dict[str, str] = field(default_factory=dict)  # what the terminal adds to a warning, from the data itself
    reading_version: int = READING_VERSION
    unused: int = field(init=False)

    def __post_init__(self) -> None:
        unused = sum(entry.count for entry in self.left_out if entry.what in ("rows", "samples"))
        object.__setattr__(self, "unused", unused)


def without_names(description: dict[str, Any]) -> dict[str, Any]:
    """Returns a description's document as a run stores it, with no cell and no name of a user or a file."""
    if not description:  # A Flower app has none.
        return description
    left_out = [asdict(LeftOut(**entry).without_names()) for entry in description["left_out"]]
    names = ("inputs", "client_users", "test_users", "test_files")
    return description | {key: [] for key in names} | {"examples": {}, "left_out": left_out}


def class_warnings(description: DataDescription) -> Iterator[str]:
    """Yields a sentence for classes that are tested and never trained, and one for the reverse, unless by chance."""
    if not description.classes:
        return
    counts = list(zip(description.classes, *(description.class_counts[key] for key in ("train", "test")), strict=True))
    if untrained := {name: tests for name, trains, tests in counts if tests and not trains}:
        yield (
            f"No client trains on {some_of([*map(repr, untrained)], 5)}, so the model cannot learn to be right about "
            f"{sum(untrained.values()):,} of the {description.test:,} test samples."
        )
    untested = some_of([repr(name) for name, trains, tests in counts if trains and not tests], 5)
    if untested and description.split == "users":
        yield f"The users that are tested on have no {untested}, so the score says nothing of that. Raise data.test."
    elif untested and description.split_in_time:
        fix = ' Raise data.test, or set data.split = "users".' if description.split else ""
        yield f"The test data is the latest part, and has no {untested}, so the score says nothing of that.{fix}"


def require_shared_classes(dataset: str, names: Sequence[str], train: Sequence[int], test: Sequence[int]) -> None:
    """Raises InputError if the counts of each class show that training and test data name their classes differently."""
    trained = [name for name, count in zip(names, train, strict=True) if count]
    tested = [name for name, count in zip(names, test, strict=True) if count]
    by_folded_name = {name.casefold(): name for name in trained}
    untrained = sorted(set(tested) - set(trained))
    twins = [name for name in untrained if len(name) > 1 and name.casefold() in by_folded_name]
    if twins:
        name = twins[0]
        raise InputError(
            f"{dataset}: the test class {name!r:.40} and the training class {by_folded_name[name.casefold()]!r:.40} "
            "differ only in case.",
            "Spell each class in one way.",
        )
    if len(untrained) == len(tested):
        raise InputError(
            f"{dataset}: no test class is in the training data. "
            f"The test data has {some_of(tested, 5)}, and the training data has {some_of(trained, 5)}.",
            "Name the classes alike in both. If the split is in time or by user, choose another with data.split.",
        )
