"""Defines the `fltui` command from its subcommands, and turns errors into messages and exit statuses."""

import io
import pkgutil
import sys

import typer

from fltui.cli import data, devices, inventory
from fltui.cli.output import say
from fltui_core.common.errors import FltuiError

# Each command's module in this package, and its function, in the order of `fltui --help`.
COMMANDS = {
    "demo": "run:demo",
    "init": "init:init",
    "schema": "init:schema",
    "plan": "plan:plan",
    "pool": "pool:pool",
    "run": "run:run",
    "advise": "advise:advise",
    "resume": "run:resume",
    "runs": "runs:runs",
    "show": "runs:show",
    "logs": "runs:logs",
    "stop": "stop_and_remove:stop",
    "rm": "stop_and_remove:rm",
    "export": "export:export",
    "predict": "predict:predict",
    "dashboard": "dashboard:dashboard",
    "doctor": "devices:doctor",
    "deploy": "devices:deploy",
    "exec": "devices:execute",
    "clean": "devices:clean",
    "profile": "devices:profile",
    "compare": "reports:compare",
    "report": "reports:report",
}

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
data.app.command()(devices.survey)
app.add_typer(data.app, name="data")
devices_app = typer.Typer(callback=devices.devices, invoke_without_command=True, subcommand_metavar="[add | remove]")
devices_app.command()(inventory.add)
devices_app.command()(inventory.remove)
app.add_typer(devices_app, name="devices")


@app.callback()
def fltui() -> None:
    """Federated learning on real edge devices. Start with `fltui demo`."""


for name, function in COMMANDS.items():
    app.command(name)(pkgutil.resolve_name(f"fltui.cli.{function}"))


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
