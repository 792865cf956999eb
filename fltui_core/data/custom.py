"""Reads the user's own data into a corpus."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any, cast

from fltui_core.common.errors import InputError
from fltui_core.common.user_errors import reporting_user_errors
from fltui_core.data.corpus import Corpus, corpus_of
from fltui_core.data.hub import Tokenizer
from fltui_core.data.texts import encode_texts
from fltui_core.device import user_code
from fltui_core.device.reading.dataset import MAX_CLASSES, Dataset, Options
from fltui_core.device.reading.functions import from_function
from fltui_core.device.reading.source import read_source
from fltui_core.device.reading.targets import BadData
from fltui_core.scenario.data import DataSettings
from fltui_core.scenario.datasets import DatasetInfo, Kind
from fltui_core.scenario.references import is_code, read_code, short_name


def given_options(settings: DataSettings) -> dict[str, Any]:
    """Returns the fields of `Options` that the scenario sets."""
    given = settings.model_dump(include={option.name for option in fields(Options)}, exclude_none=True)
    if isinstance(settings.test, str):
        given["test_files"] = given.pop("test")
    if isinstance(settings.label, str):
        return given | {"label": [settings.label]}
    return given | ({"reads": "values"} if len(settings.label or ()) > 1 else {})


def read_custom(
    settings: DataSettings, reads: str | None = None, tokenizer: Tokenizer | None = None
) -> tuple[DatasetInfo, Corpus]:
    """Reads and checks the user's dataset, and splits off a test set if it has none.

    `reads` says how the task reads labels. Without it, real-valued labels are targets and others are classes.
    """
    options = Options(**{"reads": reads, **given_options(settings)})
    try:
        dataset = _read(settings.dataset, options)
        if options.text:
            vocabulary = encode_texts(dataset, tokenizer)
            corpus = replace(corpus_of(dataset), vocabulary=vocabulary)
        else:
            corpus = corpus_of(dataset)
        count = len(dataset.names)
        fewest = 1 if reads == "normal" or corpus.has_values else 2
        if not fewest <= count <= MAX_CLASSES:
            raise BadData(f"has {count:,} classes; there must be 2 to {MAX_CLASSES:,}")
    except BadData as error:
        raise InputError(f"{settings.dataset}: {error.quoting}", error.fix) from None
    name = short_name(settings.dataset)
    shape = corpus.train.stored()[0].shape[1:]
    return DatasetInfo(name, cast(Kind, dataset.kind), shape, count, "", has_users=bool(corpus.users)), corpus


def _read(source: str, options: Options) -> Dataset:
    if not is_code(source):
        return read_source(Path(source), options)
    with reporting_user_errors(short_name(source)):
        returned = user_code.load(source, user_code.install(read_code([source])))()
    return from_function(returned, Path(source.rpartition(":")[0]), options)
