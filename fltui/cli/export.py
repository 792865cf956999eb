"""`fltui export`."""

import csv
import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from fltui.cli import options
from fltui.cli.output import say
from fltui_core.analysis.csv_text import cell
from fltui_core.common.errors import InputError
from fltui_core.store.reader import open_run


def export(
    reference: options.RunArgument,
    table: Annotated[Literal["rounds", "clients", "samples", "scores"], typer.Option(help="Which table.")] = "rounds",
    form: Annotated[Literal["csv", "json"], typer.Option("--format", help="JSON is an array of rows.")] = "csv",
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the final weights instead: .pt, .safetensors or .npz.")
    ] = None,
    best: Annotated[bool, typer.Option("--best", help="With --model: those of the most accurate round.")] = False,
) -> None:
    """Write one of a run's tables to stdout, or its model to a file."""
    run = open_run(reference)
    if model:
        from fltui_core.store.models import export_model

        say(f"Wrote the model of round {export_model(run, model, best)} to {model}.")
        say(f"It expects {json.dumps(run.meta()['inputs']):.1000}")
        return
    if best:
        raise InputError("--best chooses the weights that --model FILE writes.")
    timing = {"timing": run.meta()["timing"]}
    rows = (row | timing for row in run.stream_table(table))
    if form == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow([*run.columns(table), *timing])
        writer.writerows(map(cell, row.values()) for row in rows)
    else:
        print("[", end="")
        sys.stdout.writelines(f"{',' * (index > 0)}\n{json.dumps(row)}" for index, row in enumerate(rows))
        print("\n]")
