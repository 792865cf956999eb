"""Everything fltui computes. Imports neither Typer nor Textual, and nothing heavy until it is needed."""

import importlib
import os
import time
from typing import Any

from fltui_core.device import QUIET_FLOWER

os.environ.update(QUIET_FLOWER)  # Flower reads these on import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime would report its use to Microsoft.
IMPORTED_AT = time.time()  # Code whose file is newer than this may not be the code that runs.

# The library's public names, and where each lives. Everything else may change between releases.
_PUBLIC = {
    "Algorithm": "algorithms.base",
    "Assignment": "policies.assignment",
    "FedAvg": "algorithms.fedavg",
    "MaskedMean": "algorithms.averaging",
    "Pace": "algorithms.paces",
    "Reply": "algorithms.messages",
    "RoundPolicy": "policies.round_policy",
    "Selection": "policies.selection",
    "WidthAlgorithm": "algorithms.width",
    "run_scenario": "studies.starting",
    "advise": "reports.advising",
    "compare": "reports.notebook",
    "write_report": "reports.report",
    "load_federated": "data.federated",
    "predict": "inference.predictions",
    "export_onnx": "inference.onnx_file",
    "FltuiError": "common.errors",
    "InputError": "common.errors",
    "Run": "store.reader",
    "list_runs": "store.reader",
    "load_scenario": "planning.scenarios",
    "open_run": "store.reader",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_PUBLIC[name]}"), name)
