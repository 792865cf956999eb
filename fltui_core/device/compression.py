"""Smaller payloads. Weights travel down rounded, and only their change travels up.

The server adds that change to its exact weights, so rounding does not build up from round to round. Only single
precision is compressed. Other types, and small arrays such as biases and norms, travel as they are.
"""

from __future__ import annotations

import numpy as np

from .wire import Arrays

_BLOCK = 256  # values that share one int8 scale
_FP16_MAX = float(np.finfo(np.float16).max)


class OutOfRange(ValueError):
    """A finite value is too large for the codec."""


def compress(arrays: Arrays, method: str, base: Arrays | None = None) -> Arrays:
    """Returns `arrays`, or their change from `base`, in the form that travels.

    Each name begins with its encoding, so that no tensor's own name or type can be mistaken for one.
    """
    if method == "none":
        return arrays
    packed = {}
    for name, array in arrays.items():
        if not _shrinks(array, method):
            packed[f"raw:{name}"] = array
            continue
        with np.errstate(all="ignore"):  # A diverged model must arrive as such, to be recognised.
            values = array if base is None else array - base[name]
            if method == "fp16":
                packed[f"fp16:{name}"] = _to_fp16(name, values)
            else:
                packed[f"int8:{name}"], packed[f"scales:{name}"] = _to_int8(values)
    return packed


def expand(packed: Arrays, method: str, base: Arrays | None = None) -> Arrays:
    """Undoes `compress`."""
    if method == "none":
        return packed
    arrays = {}
    for key, array in packed.items():
        encoding, _, name = key.partition(":")
        if encoding == "raw":
            arrays[name] = array
        elif encoding != "scales":
            with np.errstate(all="ignore"):
                values = array.astype(np.float32) if encoding == "fp16" else _from_int8(array, packed[f"scales:{name}"])
                arrays[name] = values if base is None else base[name] + values
    return arrays


def _to_fp16(name: str, values: np.ndarray) -> np.ndarray:
    halved = values.astype(np.float16)
    if np.isinf(halved).any() and np.isfinite(values).all():
        raise OutOfRange(
            f"'{name}' holds values beyond {_FP16_MAX:,.0f}, which fp16 cannot carry. "
            'Set network.compression to "int8" or "none", or lower train.lr if the model is diverging.'
        )
    return halved


def _to_int8(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    blocks = _in_blocks(values)
    scales = np.abs(blocks).max(axis=1, keepdims=True) / np.float32(127)
    # A subnormal scale is rounded so coarsely that a step could pass 127, and wrap around.
    steps = np.rint(blocks / np.where(scales > 0, scales, 1)).clip(-127, 127).astype(np.int8)
    return steps.reshape(-1)[: values.size].reshape(values.shape), scales


def _from_int8(steps: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return (_in_blocks(steps) * scales).reshape(-1)[: steps.size].reshape(steps.shape)


def compressed_size(arrays: Arrays, method: str) -> int:
    def size(array: np.ndarray) -> int:
        if not _shrinks(array, method):
            return array.nbytes
        return 2 * array.size if method == "fp16" else array.size + 4 * -(-array.size // _BLOCK)

    return sum(map(size, arrays.values()))


def _shrinks(array: np.ndarray, method: str) -> bool:
    return method != "none" and array.dtype == np.float32 and array.size >= _BLOCK


def _in_blocks(array: np.ndarray) -> np.ndarray:
    return np.pad(array.reshape(-1), (0, -array.size % _BLOCK)).reshape(-1, _BLOCK)
