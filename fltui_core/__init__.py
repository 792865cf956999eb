"""Everything fltui computes. Imports neither Typer nor Textual, and nothing heavy until it is needed."""

import importlib
import os
from typing import Any

# Flower calls out and installs packages unless told otherwise, and reads these on import.
os.environ.update(
    FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1", FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION="1"
)

# The library's public names, and where each lives. Everything else may change between releases.
_PUBLIC = {
    "Algorithm": "strategies.base",
    "FedAvg": "strategies.fedavg",
    "MaskedMean": "strategies.averaging",
    "WidthAlgorithm": "strategies.width",
    "run_scenario": "runs.starting",
    "FltuiError": "errors",
    "InputError": "errors",
    "Run": "runs.reader",
    "list_runs": "runs.reader",
    "load_scenario": "scenario.load",
    "open_run": "runs.reader",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_PUBLIC[name]}"), name)
