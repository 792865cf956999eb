"""Finds the class of each file in a folder of images or sounds, and whether it is for training or for testing."""

from __future__ import annotations

from pathlib import Path

from .bad_data import BadData
from .dataset import Notes
from .files import (
    TABLE_SUFFIXES,
    files_at,
    files_under,
    find_test_data,
    has_placeholders,
    matches,
    visible_in,
)
from .listing import Labelled, Listing, Medium
from .phrases import some_of
from .split_words import split_named

_INNER_FOLDERS = ("images", "audio", "data")
_OTHER_SOUNDS = (".mp3", ".m4a", ".aac", ".ogg", ".opus", ".wma", ".aif", ".aiff", ".au")


class ClassFolders(Listing):
    def __init__(self, folder: Path, test_files: str | None, medium: Medium, notes: Notes) -> None:
        super().__init__(folder, medium, notes)
        self._suffixes = medium.suffixes
        self._one_folder_each = f"Put each class's {medium.noun}s in a folder of its name."
        self._class_folders: list[list[Path]] = []
        test = find_test_data(folder, test_files) if test_files else None
        given = matches(test) if test else []
        self._given = {path.resolve() for path in given}
        self._find_splits()
        if test:
            named = files_at(test) if has_placeholders(test) else []
            self._take_test_files(given, {file.path: file.label for file in named})

    def _find_splits(self) -> None:
        root = self._folder
        while len(self._folders(root)) == 1 and _folders(self._folders(root)[0]):
            self._skip_loose_files(root)
            [root] = self._folders(root)
        self._skip_loose_files(root)
        entries = self._folders(root)
        named: dict[str | None, list[Path]] = {}
        for entry in sorted(entries, key=lambda entry: len(entry.name)):
            named.setdefault(split_named(entry.name)[0], []).append(entry)
        trains = [entry for entry in named.get("train", []) if _folders(entry)]
        tests = [entry for split in ("test", "validation") for entry in named.get(split, []) if _folders(entry)]
        if trains and (tests or not split_named(trains[0].name)[1]):  # "steam train" is a class.
            self._use_split_folders(entries, trains[0], tests[0] if tests else None)
            return
        if not trains and None not in named and len(named) > 1 and len(named.get("train", ())) == 1:
            raise BadData("its folder for training has no folders", self._one_folder_each)
        # No folder is named for training. The classes then lie beside the test folder, or in one folder beside it.
        others = [entry for entry in entries if entry not in tests]
        beside = [entry for entry in tests if _names(_unwrapped(entry)) & {other.name for other in others}]
        if len(others) == 1 and tests and _names(_unwrapped(others[0])) & _names(_unwrapped(tests[0])):
            self._use_split_folders(entries, others[0], tests[0])
        elif beside:
            self._skip_folders(beside[1:])
            self.test = self._classes_in(_unwrapped(beside[0]))
            self._use_classes([entry for entry in entries if entry not in beside])
        else:
            self._use_classes(entries)

    def _use_split_folders(self, entries: list[Path], train: Path, test: Path | None) -> None:
        self._skip_folders([entry for entry in entries if entry not in (train, test)])
        self.train = self._classes_in(_unwrapped(train))
        self.test = self._classes_in(_unwrapped(test)) if test else None

    def _use_classes(self, classes: list[Path]) -> None:
        """Reads folders of classes. A name within may still mark test data, as in cat/test/1.png or cat_test/1.png."""
        self._class_folders.append(classes)
        parts = {entry: split_named(entry.name) for entry in classes}
        trained = {rest for split, rest in parts.values() if split in (None, "train")}
        tested = {rest for split, rest in parts.values() if split in ("test", "validation")}
        by_split: dict[str | None, list[Labelled]] = {}
        for entry, (split, rest) in parts.items():
            if split == "test" and not rest:
                self.skip(files_under(entry), "named as test data, and in no class's folder")
                continue
            if not rest or rest not in trained & tested:  # "blood test" is a class, unless there is also "blood".
                split = None
                rest = entry.name
            for path in files_under(entry):
                own = split or split_named(path.relative_to(entry).with_suffix("").as_posix())[0]
                by_split.setdefault(None if own == "train" else own, []).append(Labelled(path, rest))
        self.train = by_split.pop(None, [])
        held_out = [by_split[split] for split in ("test", "validation") if split in by_split]
        if not self.train:  # A name that they all have tells no split.
            self.train = sorted(file for files in held_out for file in files)
            return
        # A few stray files would make a test set that says nothing.
        if self.test is None and held_out and self._labels(held_out[0]) >= self._labels(self.train):
            self.test = held_out.pop(0)
        unused = [file.path for files in held_out for file in files if not self._is_given(file.path)]
        self.skip(unused, "named as test or validation data, and not in the test set")

    def _take_test_files(self, given: list[Path], labels: dict[Path, str | None]) -> None:
        """Makes the files and folders that data.test names the test set. `labels` are those that its pattern gives."""
        known = {file.path.resolve(): file.label for file in (*self.train, *(self.test or ()))}
        classes = set(known.values())
        unused = [file.path for file in self.test or () if not self._is_given(file.path)]
        self.skip(unused, "named as test data, and not in data.test")
        self.train = [file for file in self.train if not self._is_given(file.path)]
        found = {}
        for entry in given:
            paths = files_under(entry) if entry.is_dir() else [entry]
            for path in paths:
                # Its class is the nearest folder that has a class's name, or else the one that it lies in.
                names = [folder.name for folder in path.parents if folder.name in classes]
                found[path] = labels.get(path) or known.get(path.resolve()) or [*names, path.parent.name][0]
        self.test = [Labelled(*file) for file in found.items()]

    def _labels(self, files: list[Labelled]) -> set[str]:
        return {file.label for file in files if file.path.suffix.lower() in self._suffixes}

    def _is_given(self, path: Path) -> bool:
        return bool(self._given) and not self._given.isdisjoint([path.resolve(), *path.resolve().parents])

    def _folders(self, folder: Path) -> list[Path]:
        return [entry for entry in _folders(folder) if not self._is_given(entry)]

    def _classes_in(self, root: Path) -> list[Labelled]:
        self._skip_loose_files(root)
        self._class_folders.append(_folders(root))
        return [Labelled(path, entry.name) for entry in _folders(root) for path in files_under(entry)]

    def _skip_folders(self, entries: list[Path]) -> None:
        files = [path for entry in entries for path in files_under(entry) if not self._is_given(path)]
        self.skip(files, "outside the folders that are read for training and testing")

    def _skip_loose_files(self, folder: Path) -> None:
        for path in visible_in(folder):
            if not path.is_dir():
                is_sample = path.suffix.lower() in self._suffixes
                self.skip([path], "in no class's folder" if is_sample else self.medium.otherwise)

    def _none_found(self, what: str) -> BadData:
        fix = self._one_folder_each
        suffixes = {path.suffix for path in self._folder.rglob("*")}
        own = sorted(suffix for suffix in suffixes if suffix.lower() in self._suffixes)
        if own:
            fix += f' Or say where their names give the class, as in "{self._folder.name}/{{label}}_*{own[0]}".'
        elif any(suffix.lower() in TABLE_SUFFIXES for suffix in suffixes):
            fix = 'To read tables, name them with a pattern, such as "logs/**/*.csv" or "logs/{label}/*.csv".'
        elif not {suffix.lower() for suffix in suffixes}.isdisjoint(_OTHER_SOUNDS):
            fix = "Sounds are read from WAV and FLAC files. Convert these, as with `ffmpeg -i 1.mp3 1.wav`."
        return BadData(f"has no {what} in folders.", fix)

    def finish_notes(self) -> None:
        files = [file.path for file in (*self.train, *(self.test or ()))]
        folders = {path.parent for path in files if path.suffix.lower() in self._suffixes}
        used = folders.union(*(folder.parents for folder in folders))
        for classes in self._class_folders:
            self._warn_of_folders(classes, used)
        super().finish_notes()

    def _warn_of_folders(self, classes: list[Path], used: set[Path]) -> None:
        empty = [self.name_of(entry) for entry in classes if entry not in used]
        if empty:
            self.notes.warn(f"Some folders give no {self.medium.noun}s.", f"They are {some_of(empty, 5)}.")
        inner = {tuple(sorted(_names(entry))) for entry in classes if entry in used}
        names = inner.pop() if len(inner) == 1 else ()
        if len(classes) > 1 and len(names) > 1 and not any(split_named(name)[0] for name in names):
            self.notes.warn(
                "Every class has the same folders in it. If those are the classes, name the outer folders train and "
                "test.",
                f"The classes are {some_of([entry.name for entry in classes], 5)}, "
                f"and each has the folders {some_of(names, 5)}.",
            )


def _folders(folder: Path) -> list[Path]:
    return [entry for entry in visible_in(folder) if entry.is_dir()]


def _names(folder: Path) -> set[str]:
    return {entry.name for entry in _folders(folder)}


def _unwrapped(split: Path) -> Path:
    """Returns the folder of classes in a split's folder, which archives often wrap in another of the same name."""
    inner = _folders(split)
    is_wrapped = len(inner) == 1 and inner[0].name.lower() in (split.name.lower(), *_INNER_FOLDERS)
    return inner[0] if is_wrapped and _folders(inner[0]) else split
