"""Lets a class observe every operator that torch runs, and makes operators on tensors without values quick."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode


class _Outline(NamedTuple):
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    dtype: torch.dtype


_SEQUENCES = list, tuple
_NUMBERS = {int, float, bool}
_UNKNOWN = object()
_ITSELF = object()  # stands for the first argument, which an operator that works in place returns
_results: dict[tuple[Any, ...], Any] = {}


class OperatorObserver(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise torch imports its compiler, which takes more than a second.

    def observe(self, operator: Any, args: Sequence[Any], result: Any) -> None:
        """Is called after each operator. A subclass overrides it."""

    def __torch_dispatch__(self, operator: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if _can_be_remembered(operator, args, kwargs):
            result = _run_without_values(operator, args, kwargs)
        else:
            result = operator(*args, **kwargs)
        self.observe(operator, args, result)
        return result


def tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, _SEQUENCES):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def _can_be_remembered(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """Returns whether the operator has tensors without values, and leaves their shapes and storage as they are."""
    if "device" in kwargs or not _keeps_storage(operator):
        return False
    for argument in args:
        if tensors := tensors_in(argument):
            return tensors[0].is_meta
    return False


@cache
def _keeps_storage(operator: Any) -> bool:
    return not (operator.is_view or torch.Tag.inplace_view in operator.tags or "unsafe" in operator.__name__)


def _run_without_values(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Runs an operator on meta tensors. torch works out their shapes in Python, slowly, so each answer is kept."""
    key = operator, _outlined(args), _outlined(list(kwargs.items())) if kwargs else ()
    target = kwargs.get("out", args[0])
    outline = _results.get(key, _UNKNOWN)
    if outline is not _UNKNOWN:
        return _rebuilt(outline, target)
    result = operator(*args, **kwargs)
    _results[key] = _ITSELF if result is target else _outlined(result)
    return result


def _outlined(value: Any) -> Any:
    if isinstance(value, _SEQUENCES):  # Most items are numbers, and asking whether one is a tensor is slow.
        return tuple([item if type(item) in _NUMBERS else _outlined(item) for item in value])
    return _Outline(value.shape, value.stride(), value.dtype) if isinstance(value, Tensor) else value


def _rebuilt(outline: Any, target: Any) -> Any:
    if isinstance(outline, _Outline):
        return torch.empty_strided(outline.shape, outline.stride, dtype=outline.dtype, device="meta")
    if isinstance(outline, tuple):
        return tuple(_rebuilt(item, target) for item in outline)
    return target if outline is _ITSELF else outline
