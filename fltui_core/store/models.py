"""The global models that a run keeps for export: its most accurate, and its last. Needs torch only to write a .pt."""

import json
from pathlib import Path

import numpy as np

from fltui_core.common.errors import InputError
from fltui_core.common.files import replacing
from fltui_core.device.wire import Arrays
from fltui_core.store.folder import writing_to
from fltui_core.store.reader import Row, Run
from fltui_core.store.states import read_state, write_state

_BEST = "SELECT round, accuracy FROM rounds WHERE accuracy IS NOT NULL ORDER BY accuracy DESC, round LIMIT 1"


class SavedModels:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._best: tuple[int, float] = next(((row["round"], row["accuracy"]) for row in run.query(_BEST)), (0, -1.0))

    def wants(self, accuracy: float | None, is_last: bool) -> bool:
        return is_last or (accuracy is not None and accuracy > self._best[1])

    def keep(self, round_: int, accuracy: float | None, arrays: Arrays) -> None:
        """Before the round is committed. The best so far stays, in case this round is repeated."""
        write_state(_path(self._run, round_), arrays)
        kept = {_path(self._run, own) for own in (self._best[0], round_)}
        for path in set(self._run.path.glob("models/*.npz")) - kept:
            path.unlink()
        if accuracy is not None and accuracy > self._best[1]:
            self._best = (round_, accuracy)


def export_model(run: Run, file: Path, best: bool = False) -> int:
    """Writes a plain state dict in the format that the suffix names. Returns the round that it is from."""
    if file.suffix not in (".pt", ".pth", ".safetensors", ".npz"):
        raise InputError(f"--model {file}: end the name with .pt, .safetensors or .npz, to choose the format.")
    summary = run.summary()
    round_ = next((row["round"] for row in run.query(_BEST)), 0) if best else summary["rounds_completed"]
    if not best and summary["status"] != "completed":
        raise InputError(f"{run.id} is {summary['status']}, so it has no final model.", "Add --best, or finish it.")
    if not round_:
        raise InputError(f"{run.id} has no evaluated round, so it has no best model.")
    if not _keeps_model(run.meta()):
        raise InputError(f"{run.id} keeps no global model: FedProto has none, and a Flower app saves its own.")
    arrays = read_state(_path(run, round_))
    with writing_to(file), replacing(file) as stream:
        if file.suffix == ".npz":
            np.savez(stream, allow_pickle=False, **arrays)
        elif file.suffix == ".safetensors":
            from safetensors.numpy import save

            stream.write(save(arrays, {key: json.dumps(own) for key, own in run.meta()["inputs"].items()}))
        else:
            import torch

            torch.save({name: torch.tensor(values) for name, values in arrays.items()}, stream)
    return round_


def _keeps_model(meta: Row) -> bool:
    """Release 0.1.0 did not record this."""
    return bool(meta.get("keeps_model", meta["scenario"]["algorithm"]["name"] not in ("fedproto", "flower-app")))


def _path(run: Run, round_: int) -> Path:
    return run.path / "models" / f"round-{round_:06}.npz"
