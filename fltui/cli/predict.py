"""Implements `fltui predict`."""

import csv
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Annotated

import typer

from fltui.cli import completion, options, references
from fltui.cli.activity import doing, end_activity
from fltui.cli.output import is_redirected_to_file, warn
from fltui_core.common.csv_text import cell
from fltui_core.common.errors import InputError


@doing("Loading PyTorch and applying the model")
def predict(
    *,
    reference: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN]",
            help=f"A run's name, its id or the id's beginning, or its folder. {options.NEWEST_OF_NAME} "
            "The default is the latest run.",
            autocompletion=completion.runs,
        ),
    ] = None,  # Only a list can be left out before another argument.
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
    if reference and len(reference) > 1:
        raise InputError("predict takes one run and one FILE.", "Put a pattern in quotes, as in 'new/*.csv'.")
    run = references.one_run(reference[0] if reference else None)
    from fltui_core.inference.loading import load_model
    from fltui_core.inference.predictions import predicted_blocks

    writer = csv.writer(sys.stdout, lineterminator="\n")
    is_in_the_way = not is_redirected_to_file()
    with redirect_stdout(sys.stderr):  # What a user's model prints must not end up in the table.
        loaded = load_model(run, client, size, best)
        blocks = predicted_blocks(loaded, source, last, warn)
        for number, block in enumerate(blocks):
            if number == 0:
                if is_in_the_way:
                    end_activity()
                writer.writerow(block)
            columns = [_escaped(part.tolist()) if part.dtype == object else part.tolist() for part in block.values()]
            writer.writerows(zip(*columns, strict=True))
    sys.stdout.flush()  # Here a closed pipe ends the command quietly, which it would not as Python exits.


def _escaped(values: list[object]) -> Iterator[object]:
    """Most values repeat, so each is looked at once."""
    return map({value: cell(value) for value in set(values)}.get, values)
