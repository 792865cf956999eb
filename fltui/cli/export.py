"""Implements `fltui export`."""

import csv
import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from fltui.cli import completion, options, references
from fltui.cli.activity import doing
from fltui.cli.output import is_redirected_to_file, say, warn
from fltui_core.common.csv_text import cell
from fltui_core.common.errors import InputError
from fltui_core.common.units import format_duration
from fltui_core.common.words import counted
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep

TableName = Literal["rounds", "clients", "samples", "scores", "metrics", "confusion"]


def export(
    reference: Annotated[
        str | None,
        typer.Argument(
            metavar="[RUN]",
            help=f"{options.RUN_HELP} {options.NEWEST_OF_NAME} The default is the latest run, "
            "or for a bundle or TensorBoard the sweep or the single run that you started last.",
            autocompletion=completion.runs,
        ),
    ] = None,
    table: Annotated[TableName, typer.Option(help="Write this table.")] = "rounds",
    form: Annotated[
        Literal["csv", "json", "tensorboard"],
        typer.Option("--format", help="JSON is an array of rows. TensorBoard's event files go into --out."),
    ] = "csv",
    model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the model instead: .onnx, or its weights as .pt, .safetensors, .npz."),
    ] = None,
    best: Annotated[
        bool, typer.Option("--best", help="With --model: that of the round with the best validation score.")
    ] = False,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the final predictions on the test set instead, as CSV.")
    ] = None,
    client: Annotated[
        int | None, typer.Option(metavar="N", help="With --model or --predictions: of the model that this client uses.")
    ] = None,
    size: Annotated[
        str | None, typer.Option(metavar="LEVEL|NAME", help="With --model: the model of this level or architecture.")
    ] = None,
    adapter: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the final LoRA adapters and head instead, for peft.")
    ] = None,
    conditions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write what the devices did over time instead, as a conditions file."),
    ] = None,
    bundle: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Pack a sweep or a run into a zip file, to hand it on.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="For --format tensorboard. Default: ./tensorboard")
    ] = None,
) -> None:
    """Write out a run's tables, its model or a whole study.

    By default it writes the table of rounds to stdout, as CSV.
    """
    for_tracker = form == "tensorboard"
    if folder and not for_tracker:
        raise InputError("--out is the folder for --format tensorboard.", "A table goes to stdout: add > FILE.")
    about_models = model or predictions or adapter or best or size or client is not None
    if sum(map(bool, (bundle, for_tracker, conditions, about_models))) > 1:
        raise InputError("--bundle, --conditions and --format tensorboard each need a command of their own.")
    if bundle or for_tracker:
        _export_study(references.run_or_sweep(reference), bundle, folder or Path("tensorboard"))
        return
    run = references.one_run(reference, if_sweep="Name one of its runs, or add --bundle FILE.")
    if conditions:
        _export_conditions(run, conditions.expanduser())
        return
    if best and not model:
        raise InputError("--best chooses the weights that --model FILE writes.")
    if best and (predictions or adapter or client is not None):
        raise InputError("--best keeps only the global model. Predictions and clients' models are of the last round.")
    if client is not None and not (model or predictions or adapter):
        raise InputError("--client chooses whose model --model FILE or --predictions FILE uses.")
    if size and (not model or predictions or adapter):
        raise InputError("--size chooses the model that --model FILE writes, and nothing else.")
    if model and model.suffix.lower() == ".onnx":
        _export_onnx(run, model, client, size, best)
    elif model:
        _export_weights(run, model, client, size, best)
    if predictions or adapter:
        _export_rebuilt(run, client, predictions, adapter)
    if not about_models:
        with doing("Writing the table" if is_redirected_to_file() else ""):
            _print_table(run, table, form)


@doing("Gathering the runs")
def _export_study(target: Run | Sweep, bundle: Path | None, folder: Path) -> None:
    if bundle:
        from fltui_core.reports.bundle import write_bundle

        count = write_bundle(target, bundle.expanduser(), warn)
        say(f"Packed {counted(count, 'runs')} into {bundle}.\nNext: fltui report {bundle}, or fltui run {bundle}")
    else:
        from fltui_core.reports.tensorboard import write_events

        runs = target.runs() if isinstance(target, Sweep) else [target]
        write_events(runs, folder.expanduser())
        say(f"Wrote {counted(len(runs), 'runs')} to {folder}.\nNext: tensorboard --logdir {folder}")


@doing("Reading what the devices did")
def _export_conditions(run: Run, file: Path) -> None:
    from fltui_core.results.replay.recording import Recording

    recording = Recording(run)
    recording.write(file)
    say(f"Wrote {counted(len(recording.rows), 'rows')} to {file}, which covers {format_duration(recording.seconds)}.")
    for warning in recording.warnings:
        warn(warning)
    say(f"Next: fltui run SCENARIO {recording.replay_options(file)}")


@doing("Loading PyTorch and converting the model")
def _export_onnx(run: Run, file: Path, client: int | None, size: str | None, best: bool) -> None:
    from fltui_core.inference.loading import load_model
    from fltui_core.inference.onnx_file import write_onnx

    loaded = load_model(run, client, size, best)
    metadata = write_onnx(loaded, file)
    shape = " x ".join(map(str, loaded.model.shape))
    say(f"Wrote the model {_whose(client, size)} round {metadata['round']} to {file}, and checked it in ONNX Runtime.")
    say(f"Input, as {loaded.model.input_type} of shape N x {shape}: {metadata['input']}\nOutput: {metadata['output']}")
    for warning in loaded.warnings:
        warn(warning)


@doing("Writing the model")
def _export_weights(run: Run, file: Path, client: int | None, size: str | None, best: bool) -> None:
    from fltui_core.store.models import description_file

    if client is None and size is None:
        _export_global_model(run, file, best)
    else:
        from fltui_core.launch.final_models import FinalModels

        final = FinalModels(run, client, size, best)
        final.write_model(file)
        say(f"Wrote the model {_whose(client, size)} round {final.round} to {file}.")
    say(f"It expects {json.dumps(run.record().inputs):.1000}\nAll of that is in {description_file(file)}.")


def _whose(client: int | None, size: str | None) -> str:
    if client is not None:
        return f"of client {client} after"
    return f"of size {size} after" if size else "of"


def _export_global_model(run: Run, file: Path, best: bool) -> None:
    from fltui_core.store.best_round import BestRound
    from fltui_core.store.models import export_model

    say(f"Wrote the model of round {export_model(run, file, best)} to {file}.")
    if best:
        say(f"That round had the best {BestRound(run).metric.label} on the validation data.")
    if run.scoring().personal:
        say("Warning: the clients use personal models, and not this one. Add --client N to get one.", "yellow")


@doing("Loading PyTorch and rebuilding the model")
def _export_rebuilt(run: Run, client: int | None, predictions: Path | None, adapter: Path | None) -> None:
    from fltui_core.launch.final_models import FinalModels

    final = FinalModels(run, client)
    if adapter:
        final.write_adapter(adapter)
        say(f"Wrote the adapters and the head of round {final.round} to {adapter}.")
    if predictions:
        say(f"Wrote {final.write_predictions(predictions):,} predictions of round {final.round} to {predictions}.")


def _print_table(run: Run, table: str, form: str) -> None:
    rows = run.stream_table(table)
    if form == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(run.columns(table))
        writer.writerows(map(cell, row.values()) for row in rows)
    else:
        print("[", end="")
        sys.stdout.writelines(f"{',' if index else ''}\n{json.dumps(row)}" for index, row in enumerate(rows))
        print("\n]")
