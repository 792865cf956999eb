"""Finds the files that a path or a pattern stands for. It needs only the standard library."""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any, Collection, NamedTuple, Sequence

from .bad_data import BadData
from .patterns import PLACEHOLDER, PathPattern
from .split_words import WORD, joined, splits_named

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".data", ".parquet", ".xlsx")
SOUND_SUFFIXES = (".wav", ".wave", ".flac")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")  # the usual ones
FUNCTION = re.compile(r"(.+\.py):([A-Za-z_]\w*)", re.DOTALL)
TABLE_KEYS = (
    *("columns", "inputs", "drop", "categories", "missing", "missing_values", "real_values"),
    *("time", "time_format", "window", "stride"),
)
_MAY_BE_OTHER_WORDS = ("val", "valid")  # as in a person's name, or beside invalid.csv
_LITTER = ("thumbs.db", "desktop.ini", "__macosx")


class TableFile(NamedTuple):
    path: Path
    name: str  # as messages show it
    user: str  # It is empty if the files' names do not tell users apart.
    split: str | None = None  # train, test, validation or unused, if the files and not a share give the split
    label: str | None = None  # that of all its rows, if its path gives one
    frame: Any = None  # its rows, if the user's function has read them into a DataFrame


def _is_visible(name: str) -> bool:
    """Returns False for the files that operating systems and office programs leave in folders."""
    return not name.startswith((".", "~$")) and name.lower() not in _LITTER


def visible_in(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(filter(_is_visible, os.listdir(folder)))]


def files_under(folder: Path) -> list[Path]:
    files = []
    for entry in visible_in(folder):
        files += files_under(entry) if entry.is_dir() else [entry]
    return files


def is_pattern(path: Path) -> bool:
    return bool(re.search(rf"[*?]|\[.+\]|{PLACEHOLDER}", missing_part(path)))


def has_placeholders(path: Path) -> bool:
    return bool(re.search(PLACEHOLDER, missing_part(path)))


def missing_part(path: Path) -> str:
    """Returns the end of a path that does not exist as it is written. Only that can be a pattern."""
    return "/".join(path.parts[len(existing_part(path).parts) :])


def existing_part(path: Path) -> Path:
    return next(part for part in (path, *path.parents) if os.path.exists(part))


def matches(path: Path) -> list[Path]:
    """Returns the files and folders that a path or a pattern stands for."""
    root = existing_part(path)
    if not is_pattern(path):
        return [path] if root == path else []
    if not has_placeholders(path) and path.suffix.lower() not in SOUND_SUFFIXES:
        return _glob(root, missing_part(path))
    pattern = pattern_in(path)
    found = _glob(root, pattern.glob)
    return [entry for entry in found if pattern.fits(_name(entry, root) + ("/" if entry.is_dir() else ""))]


def _glob(root: Path, pattern: str) -> list[Path]:
    try:
        found = sorted(root.glob(pattern), key=lambda entry: entry.parts)
    except ValueError:  # The pattern is malformed, as a**b is.
        return []
    depth = len(root.parts)
    return [entry for entry in found if all(map(_is_visible, entry.parts[depth:]))]


def _name(path: Path, root: Path) -> str:
    return "/".join(path.parts[len(root.parts) :])


def pattern_in(path: Path) -> PathPattern:
    """Returns the pattern that the names of `files_at(path)` fit."""
    return PathPattern(missing_part(path) or "*")


def files_at(path: Path) -> list[TableFile]:
    """Returns the files of any kind that a file, a folder or a pattern stands for, with what their paths say.

    They are in order of name, with 2 before 10.
    """
    root = path.parent if os.path.isfile(path) else existing_part(path)
    pattern = pattern_in(path)
    found = {}
    for file in _paths_at(path):
        name = _name(file, root)
        fields = pattern.read(name)
        if fields:
            found[name] = TableFile(file, name, fields.user, label=fields.label)
    return [found[name] for name in sorted(found, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))]


def _paths_at(path: Path) -> list[Path]:
    return [file for entry in matches(path) for file in (files_under(entry) if entry.is_dir() else [entry])]


def files_beside(path: Path) -> list[str]:
    """Returns the names of the files that have a pattern's depth and ending, and do not fit it."""
    root = existing_part(path)
    pattern = pattern_in(path)
    any_name = "/".join(part if part == "**" else "*" for part in missing_part(path).split("/"))
    alike = [_name(file, root) for file in _glob(root, any_name) if file.suffix.lower() == path.suffix.lower()]
    return [name for name in alike if path.suffix and not pattern.fits(name)]


def files_by_pattern(path: Path, test: str | None, suffixes: Collection[str]) -> list[TableFile]:
    """Returns the files with these endings, whose labels and users only placeholders give, each with its split."""
    pattern = pattern_in(path)
    files = [file for file in files_at(path) if file.path.suffix.lower() in suffixes]
    # A label or a user may be called "test", so only the rest of a name can tell its split.
    rests = [os.path.splitext(fields.rest)[0] for fields in filter(None, (pattern.read(file.name) for file in files))]
    named = _split_by_name([TableFile(path, rest, rest) for rest in dict.fromkeys(rests)])
    splits = {file.name: file.split for file in named}
    files = [file._replace(split=splits[rest]) for file, rest in zip(files, rests)]
    if not test or not files:
        return files
    within = {file.path.resolve(): file for file in files}
    tests = []
    for file in files_at(find_test_data(path, test)):
        if file.path.suffix.lower() in suffixes:
            known = within.pop(file.path.resolve(), None) or pattern.read(file.name) or file
            tests.append(file._replace(label=file.label or known.label, user=file.user or known.user, split="test"))
    if not tests:
        raise BadData("data.test names no file of the same kind as data.dataset", "Correct it.")
    if not within:
        raise _none_to_train_on()
    return [_beside_test_files(file, file.split) for file in within.values()] + tests


def _none_to_train_on() -> BadData:
    return BadData("data.test names every file, which leaves none to train on", "Narrow its pattern.")


def _beside_test_files(file: TableFile, named_as: str | None) -> TableFile:
    return file._replace(split="unused" if named_as in ("test", "validation") else "train")


def find_test_data(dataset: Path, test: str) -> Path:
    """Returns the path or pattern that data.test names. A relative one starts from the data's folder, or above it."""
    folder = existing_part(dataset)
    folder = folder if folder.is_dir() else folder.parent
    for start in (folder, folder.parent):
        path = start / Path(test).expanduser()
        if matches(path):
            return path
    raise BadData(f"data.test: no file matches {test}", "Name the test files, or give the share to hold out, as 0.2.")


def table_files(path: Path, test: str | None = None) -> list[TableFile]:
    """Returns the tables that a file, a pattern or a folder of tables stands for, or nothing for any other data.

    `test` names the tables of the test set, which may be among those or elsewhere.
    """
    if has_placeholders(path):
        return files_by_pattern(path, test, TABLE_SUFFIXES)
    files = _tables_at(path)
    if files and test:
        return with_test_files(files, find_test_data(path, test))
    return _split_by_name(files)


def is_one_file(files: list[TableFile], path: Path) -> bool:
    return [file.path for file in files] == [path]


def _tables_at(path: Path) -> list[TableFile]:
    """Returns the tables, each with its name as its user."""
    root = existing_part(path)
    if has_placeholders(path):
        tables = [file for file in files_at(path) if file.path.suffix.lower() in TABLE_SUFFIXES]
        return [file._replace(user=file.user or os.path.splitext(file.name)[0]) for file in tables]
    if is_pattern(path):
        found = [file for file in matches(path) if file.is_file()]
    elif os.path.isdir(path):
        entries = visible_in(path)
        found = [] if any(entry.is_dir() for entry in entries) else entries
    else:
        found = [path]
        root = path.parent
    paths = [file for file in found if file.suffix.lower() in TABLE_SUFFIXES]
    names = [file.relative_to(root).as_posix() for file in paths]
    stems = [file.relative_to(root).with_suffix("").as_posix() for file in paths]
    if len(set(stems)) < len(stems):  # The same name with two endings must not become one user.
        stems = names
    return list(map(TableFile, paths, names, stems))


def _split_by_name(files: list[TableFile]) -> list[TableFile]:
    """Holds out the files that are named as test data, if there are others to train on."""
    parts = splits_named([file.user for file in files])
    splits = [split for split, _ in parts]
    if None not in splits and "train" in splits and len(set(splits)) > 1:
        has_users = len({user for _, user in parts}) > 1 and all(user for _, user in parts)
        return [file._replace(user=user if has_users else "", split=split) for file, (split, user) in zip(files, parts)]
    if "train" not in splits and "test" not in splits:
        stems = {joined(file.user) for file in files}
        for place, file in enumerate(files):
            is_unsure = not set(_MAY_BE_OTHER_WORDS).isdisjoint(WORD.findall(file.user.lower()))
            if is_unsure and parts[place][1] not in stems:
                splits[place] = None
    if set(splits) <= {None, "train"} or set(splits).isdisjoint([None, "train"]):
        return files
    return _with_users([file._replace(split=split or "train") for file, split in zip(files, splits)])


def with_test_files(files: list[TableFile], test: Path) -> list[TableFile]:
    """Returns the files as training data, beside the tables at `test`."""
    tests = _tables_at(test)
    if not tests:
        raise BadData("data.test names no table", f"A table's name ends in {', '.join(TABLE_SUFFIXES)}.")
    held_out = {file.path.resolve() for file in tests}
    others = [file for file in files if file.path.resolve() not in held_out]
    if not others:
        raise _none_to_train_on()
    # Where a file has a name within the data, that is the one which tells its user.
    within = {file.path.resolve(): file for file in files}
    tests = [within.get(file.path.resolve(), file)._replace(split="test", label=file.label) for file in tests]
    others = [_beside_test_files(file, named.split) for file, named in zip(others, _split_by_name(others))]
    return _with_users(others + tests)


def _with_users(files: list[TableFile]) -> list[TableFile]:
    """Gives each test file the user of the training file whose name is otherwise the same."""
    rests = [rest for _, rest in splits_named([file.user for file in files])]
    trained = {joined(rest): rest for file, rest in zip(files, rests) if file.split == "train" and rest}
    users = []
    for file, rest in zip(files, rests):
        users.append((rest if file.split == "train" else trained.get(joined(rest), rest)) or file.user)
    trained_users = {user for file, user in zip(files, users) if file.split == "train"}
    if len(trained_users) < 2:
        return [file._replace(user="") for file in files]
    if not any(file.split != "train" and user in trained_users for file, user in zip(files, users)):
        # One test set serves all the users, as test.csv does beside north.csv and south.csv.
        users = [user if file.split == "train" else "" for file, user in zip(files, users)]
    return [file._replace(user=user) for file, user in zip(files, users)]


def doubtful_test_files(files: Sequence[TableFile]) -> list[str]:
    """Returns the files whose name may have the word "test" by chance, as test_rig.csv does beside main_rig.csv."""
    parts = splits_named([os.path.splitext(file.name)[0] for file in files])
    trained = {joined(rest) for file, (_, rest) in zip(files, parts) if file.split == "train"}
    if any(split == "train" for split, _ in parts):
        return []
    held_out = ((file.name, rest) for file, (_, rest) in zip(files, parts) if file.split in ("test", "validation"))
    return [name for name, rest in held_out if WORD.search(rest) and rest not in trained]


def has_a_file_for_each_user(dataset: str, test: object = None) -> bool:
    """`test` is the scenario's data.test, which has not been checked yet."""
    if not os.path.isabs(dataset):
        return False
    path = Path(dataset)
    if has_placeholders(path):
        return "{user}" in missing_part(path)
    try:
        return len({file.user for file in table_files(path, test if isinstance(test, str) else None)}) > 1
    except (OSError, ValueError):  # Reading the data reports why.
        return False


def commonest_kind(path: Path) -> tuple[str, ...]:
    """Returns the endings of sounds, of images or of tables: whichever a pattern or a folder has most of, if any."""
    counts = Counter(file.suffix.lower() for file in _paths_at(path))
    # In a folder of classes, tables are only notes on the images or sounds, however many there are.
    kinds = [(), IMAGE_SUFFIXES, SOUND_SUFFIXES, *([TABLE_SUFFIXES] if is_pattern(path) else [])]
    return max(kinds, key=lambda kind: sum(counts[suffix] for suffix in kind))
