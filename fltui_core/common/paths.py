"""The folders where fltui keeps its files on this machine."""

import os
from pathlib import Path

import platformdirs

SHIPPED = Path(__file__).parents[1] / "shipped"


def home() -> Path:
    """Returns the folder that holds runs, sweeps and measured profiles."""
    return _folder("FLTUI_HOME", platformdirs.user_data_dir("fltui"))


def data_home() -> Path:
    """Returns the folder that holds one subfolder for each dataset."""
    return _folder("FLTUI_DATA", platformdirs.user_data_path("fltui") / "data")


def _folder(variable: str, default: str | Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()
