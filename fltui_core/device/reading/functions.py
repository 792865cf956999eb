"""Reads what a user's `load` function returns: arrays, or a table as a pandas DataFrame."""

from __future__ import annotations

import os
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any, Mapping

from .arrays import KEYS, from_arrays, with_test_file
from .bad_data import BadData
from .dataset import Dataset, Options
from .files import TableFile, find_test_data, with_test_files
from .keys import refuse_other_kind, refuse_sound_keys, refuse_table_keys


def from_function(returned: Any, file: Path, options: Options) -> Dataset:
    """`file` is the one that defines the function."""
    refuse_sound_keys(options)
    files = _frames(returned, file)
    if not files:
        if not isinstance(returned, Mapping):
            raise BadData(
                f"must return a pandas DataFrame or a dictionary with {', '.join(KEYS)}, "
                f"and it returned {type(returned).__name__}"
            )
        refuse_table_keys(options)
        return from_arrays(with_test_file(returned, file, options), options)
    from .tables import read_tables

    if options.test_files and len(files) > 1:
        raise BadData("returns a test set of its own", "Remove data.test.")
    if options.test_files:
        files = with_test_files(files, find_test_data(file, options.test_files))
    dataset = read_tables(files, options, is_one_file=len(files) == 1)
    refuse_other_kind(options, dataset.kind)
    return dataset


def _frames(returned: Any, file: Path) -> list[TableFile]:
    """Returns the tables of a DataFrame or of a dictionary with `train` and `test`, and nothing for anything else."""
    pandas = sys.modules.get("pandas")  # If it has not been imported, no DataFrame has been made.
    if pandas and isinstance(returned, pandas.DataFrame):
        return [TableFile(file, "the DataFrame", "", frame=returned)]
    if not (pandas and isinstance(returned, Mapping) and set(returned) == {"train", "test"}):
        return []
    if not all(isinstance(frame, pandas.DataFrame) for frame in returned.values()):
        raise BadData("must return a pandas DataFrame for each of train and test")
    return [TableFile(file, f"the {split} DataFrame", "", split, frame=returned[split]) for split in ("train", "test")]


def call_on_board(file: Path, name: str) -> Any:
    """Calls a function in a file of this board, from the file's folder. An error's text may quote the data."""
    file = file.absolute()
    if not file.is_file():
        raise BadData("No such file on this board", "Copy it there, beside the data.")
    folder = os.getcwd()
    os.chdir(file.parent)
    sys.path.append(str(file.parent))
    try:
        defined = runpy.run_path(str(file))
        if name in defined:
            return defined[name]()
    except MemoryError:
        raise
    except ImportError as error:
        fix = "`fltui deploy` installs pandas. Install any other library for the Python that `fltui doctor` names."
        raise BadData(f"it cannot import {error.name or 'a library that it needs'}", fix) from None
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        fix = "To see the whole error, call the function on the board, from its folder."
        raise BadData(f"line {line} raised {type(error).__name__}", fix) from None
    finally:
        sys.path.remove(str(file.parent))
        os.chdir(folder)
    raise BadData(f"it defines no '{name}'")
