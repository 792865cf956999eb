"""Chooses how new data is read, from how a run read its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fltui_core.common.errors import InputError
from fltui_core.data import texts
from fltui_core.data.custom import given_options
from fltui_core.data.hub import tokenizer_for
from fltui_core.device.reading import files
from fltui_core.device.reading.bad_data import BadData
from fltui_core.device.reading.dataset import InputColumn, Options
from fltui_core.device.reading.files import TableFile
from fltui_core.device.reading.phrases import counted
from fltui_core.inference import new_media
from fltui_core.inference.loading import LoadedModel
from fltui_core.inference.new_rows import NewRows
from fltui_core.inference.new_windows import NewWindows
from fltui_core.inference.samples import NewSamples, naming

if TYPE_CHECKING:
    from pandas import DataFrame

Warn = Callable[[str], None]

_TEXT_COLUMN = "text"  # for a built-in dataset, whose scenario names none
_FRAME = "the DataFrame"


def new_samples(loaded: LoadedModel, source: "str | Path | DataFrame", last: bool, warn: Warn) -> Iterator[NewSamples]:
    """Yields the samples in a file, a folder, a pattern or a DataFrame. Raises InputError if they do not suit."""
    if last and "window" not in loaded.data.preparation():
        raise InputError("--last chooses among the windows of a table, and this run cut none.")
    count = 0
    try:
        for samples in _read(loaded, _files_in(source), last, warn):
            count += len(samples.x)
            yield samples
        if not count:
            raise BadData("holds no samples")
    except BadData as error:
        raise InputError(
            f"{source if isinstance(source, str | Path) else _FRAME}: {error.quoting}", error.fix
        ) from None
    except OSError as error:
        raise InputError(f"{error.filename or 'A temporary file'}: {error.strerror}") from None


def _files_in(source: "str | Path | DataFrame") -> list[TableFile]:
    if not isinstance(source, str | Path):
        return [TableFile(Path(".csv"), _FRAME, "", frame=source)]
    path = Path(source).expanduser().absolute()
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise BadData("is not a file or a folder", "Save what the pipe gives to a file.")
    found = files.files_at(path)
    if not found:
        raise BadData("holds no files" if path.is_dir() else "no such file, and none matches it as a pattern")
    return found


def _read(loaded: LoadedModel, found: list[TableFile], last: bool, warn: Warn) -> Iterator[NewSamples]:
    preparation = loaded.data.preparation()
    if len(found) == 1 and found[0].path.suffix.lower() == ".npz" and not last:
        return new_media.arrays(loaded, found[0].path)
    if "columns" in preparation or loaded.data.spec["kind"] == "text":
        tables = found if found[0].frame is not None else _only(found, files.TABLE_SUFFIXES, "table", warn)
        return _tables(loaded, tables, last, warn)
    if "sound" in preparation:
        return new_media.sounds(preparation["sound"], _only(found, files.SOUND_SUFFIXES, "sound", warn))
    if new_media.reads_image_files(loaded):
        return new_media.images(loaded, _only(found, new_media.image_suffixes(), "image", warn))
    shape = " x ".join(map(str, loaded.data.spec["shape"]))
    raise BadData(
        "this run learnt from arrays, so it has no rules for reading other files",
        f'Save the samples as N x {shape} numbers, with np.savez("new.npz", x=samples).',
    )


def _only(found: list[TableFile], suffixes: Sequence[str], noun: str, warn: Warn) -> list[TableFile]:
    chosen = [file for file in found if file.path.suffix.lower() in suffixes]
    if not chosen:
        raise BadData(f"this run reads {noun}s, and there is none", f"Their names end in {', '.join(suffixes[:8])}.")
    if len(chosen) < len(found):
        warn(f"Files that are not {noun}s are left out: {len(found) - len(chosen):,} in all.")
    return chosen


def _tables(loaded: LoadedModel, tables: list[TableFile], last: bool, warn: Warn) -> Iterator[NewSamples]:
    preparation = loaded.data.preparation()
    options = Options(**given_options(loaded.scenario.data))
    options = replace(options, time_format=preparation.get("time_format"))
    encode = None
    if loaded.data.spec["kind"] == "text":
        options = replace(options, text=options.text or _TEXT_COLUMN)
        columns = [InputColumn(str(options.text))]
        encode = texts.encoder(loaded.data.words, tokenizer_for(loaded.scenario.model))
    else:
        columns = [InputColumn(**column) for column in preparation["columns"]]
    if options.window:
        yield from NewWindows(tables, options, columns, warn).samples(last)
        return
    rows = NewRows(options, columns, warn)
    incomplete = 0
    for file in tables:
        with naming(file, tables):
            for block in rows.blocks(file):
                places = {"file": np.full(len(block.x), file.name, object)} if len(tables) > 1 else {}
                incomplete += int(block.is_incomplete.sum())
                yield NewSamples(encode(list(block.x)) if encode else block.x, places, block.is_incomplete)
    if incomplete:
        warn(
            f"The prediction is blank for {counted(incomplete, 'rows')} with a missing value, as training dropped such."
        )
