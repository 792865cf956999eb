"""The layers that hold tensors. Each declares its tensors' axes, which is all that width methods need to know."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .axis import Axis, Dim, size_at
from .spec import ModelSpec

_NORM_MOMENTUM = 0.1
_EPSILON = 1e-5
_PUBLISHED_EPSILON = 1e-12  # ALBERT's
_NORM_GROUPS = 2  # as Hsieh et al. (2020) use in federated learning
_WIDEST_VECTOR = 16  # floats, with AVX-512


def memory_format(processor: str) -> torch.memory_format:
    """Returns the layout for images. oneDNN's convolutions and pooling are much faster on channels-last images."""
    fast = processor == "cpu" and torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    return torch.channels_last if fast else torch.contiguous_format


def _as_image(signal: Tensor) -> Tensor:
    """Reshapes a signal to an image that is one row high, because only two-dimensional kernels have the fast layout."""
    return signal.unsqueeze(2).contiguous(memory_format=memory_format(signal.device.type))


class Context:
    """The settings that a model's layers share. Lowering `width` runs the narrower model nested inside this one."""

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.width = spec.width


class Declared(NamedTuple):
    """A tensor's dimensions, and its initial values: uniform within `centre` +- `spread`."""

    dims: tuple[Dim, ...]
    centre: float
    spread: float


class Layer(nn.Module):
    """A layer that declares its tensors. They take no memory until the network loads values into them."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self.declared: dict[str, Declared] = {}

    def declare(
        self, name: str, dims: tuple[Dim, ...], centre: float = 0.0, spread: float = 0.0, trained: bool = True
    ) -> None:
        """Registers an empty parameter, or a buffer if it is not `trained`, with its axes and initial values."""
        self.declared[name] = Declared(dims, centre, spread)
        empty = torch.empty([size_at(dim, self.context.spec.width) for dim in dims], device="meta")
        if trained:
            self.register_parameter(name, nn.Parameter(empty))
        else:
            self.register_buffer(name, empty)

    def running(self, name: str) -> Tensor:
        """Returns the part of the tensor `name` that is used at the context's current width."""
        tensor = getattr(self, name)
        if self.context.width != self.context.spec.width:
            for position, dim in enumerate(self.declared[name].dims):
                if isinstance(dim, Axis):
                    tensor = dim.narrow(tensor, position, self.context.width)
        return tensor


class _Affine(Layer):
    """Starts from PyTorch's default initialisation, and applies HeteroFL's scaler to hidden outputs."""

    def __init__(self, context: Context, dims: tuple[Dim, ...], bias: bool, scaled: bool) -> None:
        super().__init__(context)
        spread = math.prod(size_at(dim, context.spec.width) for dim in dims[1:]) ** -0.5
        self.declare("weight", dims, spread=spread)
        if bias:
            self.declare("bias", dims[:1], spread=spread)
        self.scaler = context.spec.scaler if scaled and isinstance(dims[0], Axis) else None

    def transform(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        x = self.transform(x, self.running("weight"), self.running("bias") if "bias" in self.declared else None)
        return x if self.scaler in (None, self.context.width) else x * (self.scaler / self.context.width)


class Dense(_Affine):
    """A fully connected layer."""

    def __init__(self, context: Context, inputs: Dim, outputs: Dim) -> None:
        super().__init__(context, (outputs, inputs), bias=True, scaled=True)

    def transform(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return functional.linear(x, weight, bias)


class Conv(_Affine):
    """A convolution that is 2D for images and 1D for signals. By default it pads the input to keep its size."""

    def __init__(
        self,
        context: Context,
        inputs: Dim,
        outputs: Dim,
        kernel: int,
        stride: int = 1,
        padding: int | None = None,
        bias: bool = False,
        depthwise: bool = False,
        scaled: bool = True,
    ) -> None:
        window = (kernel,) * (len(context.spec.shape) - 1)
        super().__init__(context, (outputs, 1 if depthwise else inputs, *window), bias, scaled)
        self.stride = stride
        self.padding = kernel // 2 if padding is None else padding
        self.depthwise = depthwise

    def transform(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        groups = len(weight) if self.depthwise else 1
        stride = self.stride
        if stride > 1 and weight.shape[-1] == 1 and not self.padding and weight.shape[1] < _WIDEST_VECTOR:
            # With fewer channels than a vector, oneDNN's strided 1x1 kernel overruns a buffer and spoils gradients.
            x = x[:, :, ::stride, ::stride] if x.dim() == 4 else x[:, :, ::stride]
            stride = 1
        if x.dim() == 4:
            return torch.conv2d(x, weight, bias, stride, self.padding, 1, groups)
        row = torch.conv2d(_as_image(x), weight.unsqueeze(2), bias, (1, stride), (0, self.padding), 1, groups)
        return row.squeeze(2)


class HalveSignal(nn.Module):
    """Halves the length of a one-dimensional signal by max pooling."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(_as_image(x), (1, 2)).squeeze(2) if x.shape[2] > 1 else x


class BatchNorm(Layer):
    """Batch normalisation with one set of running statistics, or one set for each width.

    With static normalisation, it keeps none until it is calibrated.
    """

    def __init__(self, context: Context, axis: Axis) -> None:
        super().__init__(context)
        spec = context.spec
        self.declare("weight", (axis,), centre=1.0)
        self.declare("bias", (axis,))
        self.suffixes = {width: f"_{index}" for index, width in enumerate(spec.norm_widths)} or {spec.width: ""}
        if not spec.static_norm:
            for width, suffix in self.suffixes.items():
                dim = axis.size(width) if spec.norm_widths else axis  # Per-width statistics are never sliced.
                self.declare(f"mean{suffix}", (dim,), trained=False)
                self.declare(f"variance{suffix}", (dim,), centre=1.0, trained=False)
        self.calibrated: tuple[Tensor, Tensor] | None = None
        self.calibration_share = 0.0  # while calibrating: this batch's share of the samples seen so far

    def statistics(self) -> tuple[Tensor, Tensor]:
        """Returns the mean and the variance that it tests with. Under static normalisation, it has them from now on."""
        if not self.context.spec.static_norm:
            suffix = self.suffixes[self.context.width]
            return getattr(self, f"mean{suffix}"), getattr(self, f"variance{suffix}")
        if not self.calibrated:
            weight = self.running("weight")
            self.calibrated = torch.zeros_like(weight), torch.ones_like(weight)
        return self.calibrated

    def forward(self, x: Tensor) -> Tensor:
        if x.dim() == 3:
            return self.forward(_as_image(x)).squeeze(2)
        mean: Tensor | None = None
        variance: Tensor | None = None
        from_batch = True
        momentum = _NORM_MOMENTUM
        if not self.context.spec.static_norm:
            mean, variance = self.statistics()
            from_batch = self.training
        elif self.calibration_share or self.calibrated:
            mean, variance = self.statistics()
            from_batch = False
        if self.calibration_share:
            from_batch = True
            momentum = self.calibration_share
        if mean is not None and x.numel() == x.shape[1]:
            from_batch = False  # One value per channel has no variance.
        weight, bias = self.running("weight"), self.running("bias")
        return torch.batch_norm(x, weight, bias, mean, variance, from_batch, momentum, _EPSILON, x.is_cuda)


class GroupNorm(Layer):
    """Normalises each sample by itself, in groups of channels, so it keeps no statistics of the data."""

    def __init__(self, context: Context, axis: Axis) -> None:
        super().__init__(context)
        self.declare("weight", (axis,), centre=1.0)
        self.declare("bias", (axis,))

    def forward(self, x: Tensor) -> Tensor:
        channels = x.shape[1]
        groups = math.gcd(channels, _NORM_GROUPS) if channels > _NORM_GROUPS else 1
        return torch.group_norm(x.contiguous(), groups, self.running("weight"), self.running("bias"), _EPSILON)


def norm(context: Context, axis: Axis) -> Layer:
    """Returns the normalisation that follows a convolution: BatchNorm, unless the spec asks for GroupNorm."""
    return (GroupNorm if context.spec.group_norm else BatchNorm)(context, axis)


class LayerNorm(Layer):
    def __init__(self, context: Context, dim: Dim) -> None:
        super().__init__(context)
        self.declare("weight", (dim,), centre=1.0)
        self.declare("bias", (dim,))

    def forward(self, x: Tensor) -> Tensor:
        epsilon = _PUBLISHED_EPSILON if self.context.spec.activation else _EPSILON
        return functional.layer_norm(x, x.shape[-1:], self.running("weight"), self.running("bias"), epsilon)


class Embedding(Layer):
    def __init__(self, context: Context, entries: int, dim: Dim) -> None:
        super().__init__(context)
        self.declare("weight", (entries, dim), spread=0.02 * 3**0.5)  # BERT's standard deviation of 0.02

    def forward(self, ids: Tensor) -> Tensor:
        return functional.embedding(ids, self.running("weight"))


def conv_norm(
    context: Context, inputs: Dim, outputs: Axis, kernel: int, stride: int = 1, depthwise: bool = False
) -> nn.Sequential:
    return nn.Sequential(Conv(context, inputs, outputs, kernel, stride, depthwise=depthwise), norm(context, outputs))
