"""Copies a run's record without what should not be published: errors that may quote the data, and local folders."""

import re
from collections.abc import Callable
from dataclasses import replace

from fltui_core.common.local_paths import with_texts
from fltui_core.store.error_texts import MAY_QUOTE_DATA, error_without_text
from fltui_core.store.reader import Row
from fltui_core.store.record import RunRecord
from fltui_core.store.tuning import TuningResult

SECRET = re.compile(r"(^|[-_.])(api[-_]?key|key|token|secret|password|passwd|credentials?)$", re.IGNORECASE)


def without_error_texts(record: RunRecord, instead: str = MAY_QUOTE_DATA) -> RunRecord:
    tuning = record.tuning.with_errors_replaced(instead) if record.tuning else None
    return replace(record, error=error_without_text(record.error, instead), tuning=tuning)


def stored_errors(record: RunRecord) -> Row:
    """Returns the parts of a record that hold errors, as its database stores them."""
    return {"error": record.error, "tuning": record.tuning.to_document() if record.tuning else None}


def with_short_paths(record: RunRecord, shorten: Callable[[str], str]) -> RunRecord:
    tuning = TuningResult.from_document(with_texts(record.tuning.to_document(), shorten)) if record.tuning else None
    return replace(record, scenario=with_texts(record.scenario, shorten), tuning=tuning)
