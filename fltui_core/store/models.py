"""The global models that a run keeps for export: its best, and its last. Needs torch only to write a .pt file."""

import json
from pathlib import Path

import numpy as np

from fltui_core.common.errors import InputError
from fltui_core.common.files import replacing
from fltui_core.device.link.wire import Arrays
from fltui_core.store.best_round import BestRound
from fltui_core.store.folder import writing_to
from fltui_core.store.reader import Run
from fltui_core.store.states import read_state, write_state


class SavedModels:
    def __init__(self, run: Run) -> None:
        self._run = run

    def write(self, round_: int, arrays: Arrays) -> None:
        write_state(_path(self._run, round_), arrays)

    def prune(self, round_: int, best_before: int | None) -> None:
        """Deletes the models from before a round. Call it only after that round is committed.

        The best model before this round is kept too, in case the round is repeated.
        """
        kept = {_path(self._run, number) for number in (best_before or 0, round_)}
        for path in set(self._run.path.glob("models/*.npz")) - kept:
            path.unlink()


def export_model(run: Run, file: Path, best: bool = False) -> int:
    """Writes the final or the best global model, and returns the round that it is from."""
    check_format(file)
    round_ = chosen_round(run, best)
    write_model(run, read_model(run, round_), file)
    return round_


def chosen_round(run: Run, best: bool) -> int:
    """Returns the final or the best round, and raises InputError if the run has none."""
    validates = run.scoring().validates
    if best and not validates:
        raise InputError(
            f"--best: {run.id} has no validation data, and a round chosen on the test set would score too well.",
            "Leave out --best to get the last round's model, or run again with data.validation = 0.1.",
        )
    advice = "Add --best, or finish it." if validates else "Finish it with `fltui resume`."
    round_ = BestRound(run).round if best else final_round(run, advice)
    if not round_:
        raise InputError(f"{run.id} has no evaluated round, so it has no best model.")
    return round_


def read_model(run: Run, round_: int) -> Arrays:
    require_global_model(run)
    return read_state(_path(run, round_))


def require_global_model(run: Run) -> None:
    if not run.record().keeps_model:
        raise InputError(
            f"{run.id} keeps no global model: either each client has its own, or a Flower app saves it.",
            "For one client's model, add --client N.",
        )


def final_round(run: Run, advice: str) -> int:
    summary = run.summary()
    if summary["status"] != "completed":
        raise InputError(f"{run.id} is {summary['status']}, so it has no final model.", advice)
    if run.record().may_go_on:
        raise InputError(f"{run.id} is a tuning trial that stopped early, so it has no final model.")
    return int(summary["rounds_completed"])


def check_format(file: Path) -> None:
    if file.suffix not in (".pt", ".pth", ".safetensors", ".npz"):
        raise InputError(f"--model {file}: end the name with .onnx, .pt, .safetensors or .npz, to choose the format.")


def description_file(file: Path) -> Path:
    """Returns the file that says how to prepare a model's inputs. Only safetensors has room for that beside weights."""
    return file if file.suffix == ".safetensors" else file.with_name(f"{file.name}.json")


def write_model(run: Run, arrays: Arrays, file: Path) -> None:
    """Writes a plain state dict, in the format that the file's suffix names, and how to prepare its inputs."""
    inputs = run.record().inputs or {}
    beside = description_file(file)
    if beside != file:
        with writing_to(beside), replacing(beside) as stream:
            stream.write(json.dumps(inputs, indent=1).encode())
    with writing_to(file), replacing(file) as stream:
        if file.suffix == ".npz":
            np.savez(stream, allow_pickle=False, **arrays)
        elif file.suffix == ".safetensors":
            from safetensors.numpy import save

            stream.write(save(arrays, {key: json.dumps(value) for key, value in inputs.items()}))
        else:
            import torch

            torch.save({name: torch.tensor(values) for name, values in arrays.items()}, stream)


def _path(run: Run, round_: int) -> Path:
    return run.path / "models" / f"round-{round_:06}.npz"
