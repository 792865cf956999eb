"""`fltui init`."""

from pathlib import Path
from typing import Annotated

import typer

from fltui.cli.output import out, say
from fltui.text import printable
from fltui_core.common.errors import InputError


def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write.")] = Path()) -> None:
    """Write an inventory and the shipped scenarios. Files that exist are kept."""
    from fltui_core.scenario.shipped import copy_shipped

    try:
        written = copy_shipped(folder)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}.") from None
    for path, is_new in written.items():
        out.print(printable(f"{'wrote' if is_new else 'kept '} {path}"), soft_wrap=True)
    say("Next: put your boards in inventory.toml, or try `fltui run demo`.")
