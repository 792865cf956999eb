"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from fltui.cli import completion

RunArgument = Annotated[
    str,
    typer.Argument(
        metavar="RUN", help="A run's id, a unique prefix, its folder, or 'latest'.", autocompletion=completion.runs
    ),
]
DevicesOption = Annotated[
    str | None,
    typer.Option(
        "--devices",
        metavar="SELECTOR",
        help="Names, globs, types, tags or all, with counts: pi4:8,nano:2.",
        autocompletion=completion.devices,
    ),
]
InventoryOption = Annotated[
    Path | None, typer.Option("--inventory", metavar="FILE", help="The inventory, by default ./inventory.toml.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON, one object per line.")]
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
    str | None, typer.Option("--engine", metavar="sim|fleet|superlink", help="By default sim, or fleet with --devices.")
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a scenario key. May be repeated.")
]
MetricOption = Annotated[
    str | None,
    typer.Option("--metric", metavar="NAME", help="Show this metric in the headline's place: f1, or validation:f1."),
]
