"""Defines the `fltui` command from its subcommands, and turns errors into messages and exit statuses."""

import io
import pkgutil
import sys
from typing import Annotated

import click
import typer
from typer.core import TyperGroup

from fltui.cli import data, devices
from fltui.cli.catalogue import COMMANDS
from fltui.cli.output import say
from fltui_core.common.errors import FltuiError


class _InCatalogueOrder(TyperGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in COMMANDS if name in self.commands]


app = typer.Typer(
    cls=_InCatalogueOrder,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="For a command's options and examples, add -h to it, as in: fltui run -h",
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"fltui {version('fltui')}")
        raise typer.Exit


@app.callback()
def fltui(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Federated learning on real edge devices. Start with `fltui demo`."""


def _add_commands() -> None:
    parents = {"data": data.app, "devices": devices.app}
    for name, command in COMMANDS.items():
        heading = "Examples:" if len(command.examples) > 1 else "Example:"
        epilog = "\n\n".join([heading, *command.examples])  # Typer starts a line only at a new paragraph.
        parent, _, last_word = name.rpartition(" ")
        if command.function is None:
            app.add_typer(parents[name], name=name, epilog=epilog, rich_help_panel=command.job)
            continue
        function = pkgutil.resolve_name(f"fltui.cli.{command.function}")
        if parent:
            parents[parent].command(last_word, epilog=epilog)(function)
        else:
            app.command(name, epilog=epilog, rich_help_panel=command.job)(function)


_add_commands()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # An ASCII terminal cannot show every name.
    try:
        app(prog_name="fltui")
    except FltuiError as error:
        say(f"Error: {error}", "red")
        sys.exit(error.exit_status)
    except OSError as error:
        say(f"Error: {error}", "red")
        sys.exit(1)
