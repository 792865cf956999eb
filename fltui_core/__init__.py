"""Everything fltui computes. Imports neither Typer nor Textual, and nothing heavy until it is needed."""

import os

# Flower calls out and installs packages unless told otherwise, and reads these on import.
os.environ.update(
    FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1", FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION="1"
)
