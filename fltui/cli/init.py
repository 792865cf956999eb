"""`fltui init` and `fltui schema`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from fltui.cli.activity import doing
from fltui.cli.output import out, say
from fltui.text import printable
from fltui_core.common.errors import InputError


@doing("Writing the files")
def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The folder to write into.")] = Path()) -> None:
    """Write an inventory and the shipped scenarios into a folder.

    They are linked to their schemas, so that an editor can check them. Files that exist are kept.
    """
    from fltui_core.scenario.shipped import copy_shipped

    try:
        written = copy_shipped(folder, {kind: _schema_text(kind) for kind in ("scenario", "inventory")})
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}.") from None
    for path, is_new in written.items():
        out.print(printable(f"{'wrote' if is_new else 'kept '} {path}"), soft_wrap=True)
    say("Next: try `fltui run demo`, or add your boards with `fltui devices add`.")


def schema(kind: Annotated[Literal["scenario", "inventory"], typer.Argument(help="The kind of file.")]) -> None:
    """Print the JSON Schema of a scenario or an inventory, for an editor."""
    print(_schema_text(kind))


@doing("Building the schema")
def _schema_text(kind: str) -> str:
    from fltui_core.reports.schemas import inventory_schema, scenario_schema

    return json.dumps(scenario_schema() if kind == "scenario" else inventory_schema(), indent=2)
