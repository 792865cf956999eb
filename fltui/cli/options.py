"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from fltui.cli import completion
from fltui.cli.activity import note_json

RUN_HELP = "A run or a sweep: its name, its id or the id's beginning, its folder, or 'latest'."
NEWEST_OF_NAME = "A name that several share means the latest of them."

RunArgument = Annotated[
    str, typer.Argument(metavar="RUN", help=f"{RUN_HELP} {NEWEST_OF_NAME}", autocompletion=completion.runs)
]
OptionalRunArgument = Annotated[
    str, typer.Argument(metavar="[RUN]", help=f"{RUN_HELP} {NEWEST_OF_NAME}", autocompletion=completion.runs)
]
DevicesOption = Annotated[
    str | None,
    typer.Option(
        "--devices",
        metavar="SELECTOR",
        help="Choose devices by name, pattern, type or tag, or give all. Counts are allowed: pi4:8,nano:2.",
        autocompletion=completion.devices,
    ),
]
InventoryOption = Annotated[
    Path | None, typer.Option("--inventory", metavar="FILE", help="Read this inventory, and not ./inventory.toml.")
]
JsonOption = Annotated[bool, typer.Option("--json", callback=note_json, help="Print only JSON, one object per line.")]
AcceptNewOption = Annotated[bool, typer.Option("--accept-new", help="Trust host keys that are not known yet.")]
ScenarioArgument = Annotated[
    str,
    typer.Argument(
        metavar="SCENARIO",
        help="A file, a shipped scenario's name, or a Flower app's folder.",
        autocompletion=completion.scenarios,
    ),
]
EngineOption = Annotated[
    str | None,
    typer.Option(
        "--engine", metavar="NAME", help="Use sim, fleet or superlink. The default is sim, or fleet with --devices."
    ),
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a scenario key. You can repeat this.")
]
MetricOption = Annotated[
    str | None,
    typer.Option("--metric", metavar="NAME", help="Show this metric in the headline's place: f1, or validation:f1."),
]
