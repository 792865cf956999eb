"""Finds the scenarios that the user can choose from for a new run."""

from pathlib import Path

from fltui_core.common.documents import read_toml
from fltui_core.common.errors import InputError
from fltui_core.scenario.shipped import shipped_scenarios


def available_scenarios() -> dict[str, str]:
    """Returns each scenario's description, keyed by the name that `fltui run` accepts.

    Files in the current folder and under scenarios/ come first, then the shipped ones, beginning with the demo.
    """
    files = {file.name: file for file in sorted(Path().glob("*.toml"))}
    for file in sorted(Path("scenarios").rglob("*.toml")):
        files[file.relative_to("scenarios").with_suffix("").as_posix()] = file
    shipped = dict(sorted(shipped_scenarios().items(), key=lambda item: "/" in item[0]))
    descriptions = {}
    for name, file in (files | shipped | files).items():
        try:
            document = read_toml(file)
        except InputError as error:
            descriptions[name] = error.message
            continue
        if file.parent != Path() or document.keys() & {"data", "extends"}:
            descriptions[name] = str(document.get("description", ""))
    return descriptions
