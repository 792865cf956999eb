"""Reads starting weights from a file, without ever running code from it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from fltui_core.common.errors import InputError
from fltui_core.device.wire import Arrays


def with_weights(initial: Arrays, path: Path, strict: bool) -> Arrays:
    """Returns `initial` with its values replaced by those in the file.

    If the file lacks a tensor or has it in another shape, that is an error when `strict` is true. Otherwise the tensor
    keeps its initial values.
    """
    given = {name.removeprefix("module."): tensor for name, tensor in _read(path).items()}
    fitting = [name for name, values in initial.items() if name in given and tuple(given[name].shape) == values.shape]
    if not fitting or (strict and len(fitting) < len(initial)):
        name = next(name for name in initial if name not in fitting)
        found = f"has the shape {tuple(given[name].shape)} there" if name in given else "is not there"
        raise InputError(
            f"model.weights: {path} fits {len(fitting)} of the model's {len(initial)} tensors: "
            f"{name}, of shape {initial[name].shape}, {found}.",
            "Set model.strict = false to start the others afresh." if fitting else "It is another model's file.",
        )
    return initial | {name: given[name].detach().double().numpy().astype(initial[name].dtype) for name in fitting}


def _read(path: Path) -> Mapping[str, torch.Tensor]:
    try:
        if path.suffix == ".npz":
            with np.load(path, allow_pickle=False) as file:
                return {name: torch.tensor(file[name]) for name in file}
        read: Any = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        inner = next((read[key] for key in ("state_dict", "model_state_dict", "model") if key in read), read)
        return {name: tensor for name, tensor in inner.items() if isinstance(tensor, torch.Tensor)}
    except OSError as error:
        raise InputError(f"model.weights: {path}: {error.strerror or error}") from None
    except Exception:  # Each format raises different exceptions.
        raise InputError(
            f"model.weights: {path} is not a plain state dict.", "Save it with torch.save(model.state_dict(), ...)."
        ) from None
