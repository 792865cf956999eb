"""The scenarios that a new run can be picked from."""

from pathlib import Path

from fltui_core.common.documents import read_toml
from fltui_core.common.errors import InputError
from fltui_core.scenario.shipped import shipped_scenarios


def available_scenarios() -> dict[str, str]:
    """Descriptions by the name that `fltui run` takes: first the files here and under scenarios/, then the shipped."""
    files = {file.name: file for file in sorted(Path().glob("*.toml"))}
    for file in sorted(Path("scenarios").rglob("*.toml")):
        files[file.relative_to("scenarios").with_suffix("").as_posix()] = file
    offers = {}
    for name, file in (files | shipped_scenarios() | files).items():
        try:
            document = read_toml(file)
        except InputError as error:
            offers[name] = error.message
            continue
        if file.parent != Path() or document.keys() & {"data", "extends"}:
            offers[name] = str(document.get("description", ""))
    return offers
