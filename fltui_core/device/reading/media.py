"""Labels and splits images or sounds, whose classes come from their folders or from a pattern of their paths."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from . import values
from .arrays import from_arrays
from .bad_data import BadData
from .class_folders import ClassFolders
from .dataset import Dataset, Notes, Options
from .files import existing_part, files_by_pattern, is_pattern, visible_in
from .keys import refuse_other_kind
from .listing import Labelled, Listing, Medium
from .word_warnings import warn_of_spelling


def list_files(path: Path, options: Options, medium: Medium, notes: Notes) -> Listing:
    if options.split == "time":
        raise BadData(f'data.split is "time", and {medium.noun}s have no times', "Name the latest files in data.test.")
    if not is_pattern(path) and not (options.normal and not any(entry.is_dir() for entry in visible_in(path))):
        return ClassFolders(path, options.test_files, medium, notes)
    listing = Listing(existing_part(path), medium, notes)
    by_split: dict[str | None, list[Labelled]] = {}
    for file in files_by_pattern(path, options.test_files, medium.suffixes):
        is_trained = file.split in (None, "train")
        # The training data for anomaly detection usually has no labels, and is all normal.
        label = file.label or (options.normal[0] if options.normal and file.split == "train" else None)
        if not label and (is_trained or file.split == "test"):
            key = "data.dataset" if is_trained or not options.test_files else "data.test"
            raise BadData(
                f"nothing says which class each {medium.noun} has",
                f'Write {{label}} in {key} where the paths give it, as in "clips/{{label}}_*{file.path.suffix}".',
            )
        by_split.setdefault(None if is_trained else file.split, []).append(Labelled(file.path, label or "", file.user))
    listing.train = by_split.pop(None, [])
    split = "test" if "test" in by_split else "validation"
    # A few stray files that are named as test data would make a test set that says nothing.
    if split in by_split and (options.test_files or _labels(by_split[split]) >= _labels(listing.train)):
        listing.test = by_split.pop(split)
    unused = [file.path for files in by_split.values() for file in files]
    listing.skip(unused, "named as test or validation data, and not in the test set")
    return listing


def _labels(files: list[Labelled]) -> set[str]:
    return {file.label for file in files}


def as_dataset(x: np.ndarray, files: list[Labelled], kind: str, options: Options, listing: Listing) -> Dataset:
    """Takes a sample for each of the files, among which those for testing come last."""
    refuse_other_kind(options, kind)
    labels = [file.label for file in files]
    # Folders of images are numbered in order of their text, as the models of stored runs expect.
    y = np.array(labels) if isinstance(listing, ClassFolders) and kind == "image" else _as_targets(labels, options)
    if len(set(labels)) == 1 and not (options.on_board or options.normal):
        example = f"clips/{{label}}_*{files[0].path.suffix}"
        raise BadData(
            f"has 1 class, '{labels[0]}'",
            f'Give each class a folder, or say where the paths give it, as in data.dataset = "{example}".',
        )
    arrays = {"x": x, "y": y}
    users = values.sorted_names(values.normalised(file.user) for file in files if file.user)
    if users:
        places = {name: place for place, name in enumerate(users)}
        arrays["user"] = np.array([places.get(values.normalised(file.user), -1) for file in files])
    if listing.test is not None:
        count = sum(not file.is_test for file in files)
        parts = {"train": slice(count), "test": slice(count, None)}
        arrays = {f"{key}_{part}": array[rows] for key, array in arrays.items() for part, rows in parts.items()}
        if users and min(arrays["user_train"].min(), arrays["user_test"].min()) < 0:
            del arrays["user_test"]  # One test set serves all the users.
        if users and arrays["user_train"].min() < 0:
            del arrays["user_train"]
    dataset = from_arrays(arrays, replace(options, kind=kind))
    dataset.users = [users[int(number)] for number in dataset.users]
    listing.finish_notes()
    dataset.notes = listing.notes
    warn_of_spelling(dataset.notes, "Among the classes", dataset.names)
    warn_of_spelling(dataset.notes, "Among the users", dataset.users)
    return dataset


def _as_targets(labels: list[str], options: Options) -> np.ndarray:
    """Returns numbers if all the labels are, so that 2 comes before 10, 07 is 7, and amounts can be regressed."""
    distinct = sorted(set(labels))
    names = dict(zip(distinct, values.canonical_names(list(map(values.normalised, distinct)))))
    texts = np.array([names[label] for label in labels])
    if not values.are_numbers(names.values()) or max(map(len, names.values())) > 15:
        return texts
    are_whole = not any("." in name for name in names.values())
    return texts.astype(np.float64) if are_whole or options.reads in (None, "values") else texts
