"""Smaller payloads. Weights travel down rounded, and only their change travels up.

The server adds that change to its exact weights, so rounding does not build up from round to round. Integer arrays
and small ones, such as biases and norms, travel as they are.
"""

from __future__ import annotations

import numpy as np

from .wire import Arrays

_SCALES = "#scales"
_BLOCK = 256  # Values that share one int8 scale.


def compress(arrays: Arrays, method: str, base: Arrays | None = None) -> Arrays:
    """`arrays`, or their change from `base`, in the form that travels."""
    packed = {}
    for name, array in arrays.items():
        if not _shrinks(array, method):
            packed[name] = array
            continue
        values = array if base is None else array - base[name]
        with np.errstate(all="ignore"):  # A diverged model must arrive as such, to be recognised.
            if method == "fp16":
                packed[name] = values.astype(np.float16)
                continue
            blocks = _in_blocks(values)
            scales = np.abs(blocks).max(axis=1, keepdims=True) / np.float32(127)
            steps = np.rint(blocks / np.where(scales > 0, scales, 1)).astype(np.int8)
        packed[name], packed[name + _SCALES] = steps.reshape(-1)[: array.size].reshape(array.shape), scales
    return packed


def expand(packed: Arrays, method: str, base: Arrays | None = None) -> Arrays:
    arrays = {}
    for name, array in packed.items():
        if name + _SCALES in packed:
            with np.errstate(all="ignore"):
                values = (_in_blocks(array) * packed[name + _SCALES]).reshape(-1)[: array.size].reshape(array.shape)
        elif method == "fp16" and array.dtype == np.float16:
            values = array.astype(np.float32)
        else:
            if not name.endswith(_SCALES):
                arrays[name] = array
            continue
        arrays[name] = values if base is None else base[name] + values
    return arrays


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
