"""Implements `fltui predict`."""

import csv
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Annotated

import typer

from fltui.cli import options
from fltui.cli.output import say
from fltui_core.common.csv_text import cell
from fltui_core.common.errors import InputError
from fltui_core.store.sweeps import Sweep, open_run_or_sweep


def predict(
    reference: options.RunArgument,
    source: Annotated[
        str, typer.Argument(metavar="FILE", help="New data, as a file, a folder or a pattern. It needs no labels.")
    ],
    last: Annotated[
        bool, typer.Option("--last", help="Use only the last window of each recording, to forecast what follows.")
    ] = False,
    best: Annotated[bool, typer.Option("--best", help="Use the round with the best validation score.")] = False,
    client: Annotated[int | None, typer.Option(metavar="N", help="Use the model that this client uses.")] = None,
    size: Annotated[
        str | None, typer.Option(metavar="LEVEL|NAME", help="Use the model of this level or architecture.")
    ] = None,
) -> None:
    """Apply a run's model to new data, and write its predictions to stdout as CSV."""
    run = open_run_or_sweep(reference)
    if isinstance(run, Sweep):
        raise InputError(f"{run.id} is a sweep.", "Name one of its runs, which `fltui runs` lists.")
    from fltui_core.inference.loading import load_model
    from fltui_core.inference.predictions import predicted_blocks

    writer = csv.writer(sys.stdout, lineterminator="\n")
    with redirect_stdout(sys.stderr):  # What a user's model prints must not end up in the table.
        loaded = load_model(run, client, size, best)
        blocks = predicted_blocks(loaded, source, last, lambda warning: say(f"Warning: {warning}", "yellow"))
        for number, block in enumerate(blocks):
            if number == 0:
                writer.writerow(block)
            columns = [_escaped(part.tolist()) if part.dtype == object else part.tolist() for part in block.values()]
            writer.writerows(zip(*columns, strict=True))
    sys.stdout.flush()  # Here a closed pipe ends the command quietly, which it would not as Python exits.


def _escaped(values: list[object]) -> Iterator[object]:
    """Most values repeat, so each is looked at once."""
    return map({value: cell(value) for value in set(values)}.get, values)
