"""Chooses the reader for a path."""

from __future__ import annotations

import os
import re
from pathlib import Path

from . import files
from .arrays import from_arrays, read_npz, with_test_file
from .bad_data import BadData
from .dataset import Dataset, Notes, Options
from .functions import call_on_board, from_function
from .keys import refuse_other_kind, refuse_sound_keys, refuse_table_keys
from .listing import note_left_out
from .phrases import some_of


def read_source(path: Path, options: Options) -> Dataset:
    """Reads an .npz file, tables, images, sounds, or what a board's function returns. Raises BadData if it cannot."""
    function = files.FUNCTION.fullmatch(str(path))
    if function:
        return from_function(call_on_board(Path(function[1]), function[2]), Path(function[1]), options)
    try:
        dataset = _read_files(path, options)
        if files.has_placeholders(path):
            _note_pattern(path, options, dataset.notes)
    except OSError as error:
        raise BadData(str(error.strerror), quoting=f"{error.filename}: {error.strerror}") from None
    return dataset


def _read_files(path: Path, options: Options) -> Dataset:
    if options.user and files.has_placeholders(path) and "{user}" in str(path):
        raise BadData("both {user} and data.user say whose each sample is", "Remove data.user, or write * for {user}.")
    # A pattern with placeholders may stand for folders, in which a few tables lie among the images or sounds.
    kind = files.commonest_kind(path) if files.has_placeholders(path) else None
    tables = files.table_files(path, options.test_files) if kind in (None, files.TABLE_SUFFIXES) else []
    if tables:
        return _read_tables(tables, path, options)
    has_many = files.is_pattern(path) or path.is_dir()
    if has_many and kind is None:
        kind = files.commonest_kind(path)
    if files.is_pattern(path) and not kind:
        raise _nothing_matches(path)
    if has_many or os.path.exists(path):
        refuse_table_keys(options)
    if kind == files.SOUND_SUFFIXES:
        from .sounds import read_sounds

        return read_sounds(path, options)
    refuse_sound_keys(options)
    if has_many:
        from .images import read_images

        return read_images(path, options)
    if path.suffix.lower() == ".npz" or not os.path.exists(path):
        _refuse_other_braces(path)
        return from_arrays(with_test_file(read_npz(path), path, options), options)
    raise BadData(
        f"expected a table ({', '.join(files.TABLE_SUFFIXES)}), an .npz file, a folder or a pattern of images or "
        "sounds, or a function as in data.py:load"
    )


def _read_tables(tables: list[files.TableFile], path: Path, options: Options) -> Dataset:
    from .tables import read_tables

    refuse_sound_keys(options)
    dataset = read_tables(tables, options, is_one_file=files.is_one_file(tables, path))
    refuse_other_kind(options, dataset.kind)
    return dataset


def _nothing_matches(path: Path) -> BadData:
    if files.matches(path):
        endings = ", ".join((*files.TABLE_SUFFIXES, *files.SOUND_SUFFIXES, *files.IMAGE_SUFFIXES))
        return BadData("no table, sound or image matches this pattern", f"Their names must end in {endings}.")
    _refuse_other_braces(path)
    problem = "no file matches this pattern"
    others = files.files_beside(path)
    fix = "Write the whole name, with its ending, and * for any part that varies."
    return BadData(problem, fix, quoting=f"{problem}, among {some_of(others, 3)}" if others else problem)


def _refuse_other_braces(path: Path) -> None:
    for name in re.findall(r"\{([^{}/]*)\}", files.missing_part(path)):
        if name not in ("label", "user"):
            raise BadData(f"{{{name}}} is not a placeholder", "Write {label}, {user}, or * for any other part.")


def _note_pattern(path: Path, options: Options, notes: Notes) -> None:
    """Tells of the files that a pattern with placeholders misses, and of the names that it divides by a guess."""
    missed = files.files_beside(path)
    if missed and options.test_files:
        tests = {file.path.resolve() for file in files.files_at(files.find_test_data(path, options.test_files))}
        missed = [name for name in missed if (files.existing_part(path) / name).resolve() not in tests]
    note_left_out(notes, missed, "the name does not fit the pattern")
    pattern = files.pattern_in(path)
    for file in files.files_at(path):
        fields = pattern.read(file.name)
        if fields and fields.is_guess:
            read_as = " and ".join(repr(text) for text in (fields.label, fields.user) if text)
            notes.warn(
                "Some names fit the pattern in several ways, and the shortest label and user are taken. To be sure, "
                "write more of the name in the pattern, as in {label}_*_*.wav or {label}_[0-9]*.wav.",
                f"{file.name} gives {read_as}.",
            )
            return
