"""The files of a set of images or sounds, and a record of those that are left out."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import Collection, Iterator, NamedTuple

from .bad_data import BadData
from .dataset import Notes
from .files import visible_in
from .phrases import some_of


class Medium(NamedTuple):
    noun: str  # image or sound
    otherwise: str  # why another kind of file is left out
    suffixes: Collection[str]


class Labelled(NamedTuple):
    path: Path
    label: str
    user: str = ""
    is_test: bool = False


class Listing:
    """`train` and `test` list the files. `test` is None if a share of the training files is to be held out."""

    def __init__(self, folder: Path, medium: Medium, notes: Notes) -> None:
        self.train: list[Labelled] = []
        self.test: list[Labelled] | None = None
        self.medium = medium
        self.notes = notes
        self._folder = folder
        self._skipped: dict[str, list[str]] = {}

    @property
    def files(self) -> list[Labelled]:
        return [*self.train, *(file._replace(is_test=True) for file in self.test or ())]

    def require_some(self, usable: list[Labelled]) -> None:
        """Raises BadData if no file could be used for training, or none of a test set."""
        parts = {file.is_test for file in usable}
        if False not in parts:
            raise self._none_found(f"{self.medium.noun}s")
        if self.test is not None and True not in parts:
            raise self._none_found(f"test {self.medium.noun}s")

    def _none_found(self, what: str) -> BadData:
        return BadData(f"has no {what} that can be used.", "Check the pattern, and that the files are not empty.")

    @contextmanager
    def naming(self, file: Labelled) -> Iterator[None]:
        """Puts the file before an error. Its name is often a user's, so the message that may travel gives its place."""
        try:
            yield
        except BadData as error:
            number = visible_in(file.path.parent).index(file.path) + 1
            place = f"file {number}, in order of name, in a folder of the class '{file.label}'"
            raise BadData(f"{place} {error}", error.fix, f"{self.name_of(file.path)} {error.quoting}") from None

    def skip(self, paths: list[Path], reason: str) -> None:
        self._skipped.setdefault(reason, []).extend(map(self.name_of, paths))

    def name_of(self, path: Path) -> str:
        return str(path.relative_to(self._folder) if self._folder in path.parents else path)

    def finish_notes(self) -> None:
        for reason, names in self._skipped.items():
            note_left_out(self.notes, names, reason)


def note_left_out(notes: Notes, names: list[str], reason: str) -> None:
    notes.leave_out("files", names, reason)
    if any(not name.lower().endswith((".txt", ".md")) and "." in name for name in names):
        notes.warn(f"Some files are left out ({reason}): {len(names):,} in all.", f"They are {some_of(names, 3)}.")
