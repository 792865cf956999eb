"""Builds a timm or transformers model from its configuration, with no network. Its weights come from the server."""

from __future__ import annotations

import importlib
import json
import math
import re
from typing import Any, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import Context
from .network import Network
from .plain import Plain
from .spec import ModelSpec

LORA_SCALE = 2  # An adapter adds this times B A. It is the same at every rank, so that adapters can be cut and padded.
_GPT2_LINEAR = "Conv1D"  # a linear layer whose weight is transposed
_ATTENTION = re.compile(r"(.*\.)?((query|value)(_proj)?|qkv|in_proj|c_attn|[qv](_lin|_proj)?)")


def library_model(spec: ModelSpec) -> nn.Module:
    """Returns the library's own module, with random weights."""
    described = json.loads(spec.pretrained)
    if described["library"] == "timm":
        return importlib.import_module("timm").create_model(**{**described["config"], "num_classes": spec.classes})
    transformers = importlib.import_module("transformers")
    config = transformers.AutoConfig.for_model(**described["config"], num_labels=spec.classes)
    return transformers_class(spec.kind).from_config(config, dtype=torch.float32, trust_remote_code=False)


def transformers_class(kind: str) -> Any:
    name = "AutoModelForImageClassification" if kind == "image" else "AutoModelForSequenceClassification"
    return getattr(importlib.import_module("transformers"), name)


def lora_config(module: nn.Module, spec: ModelSpec, **options: Any) -> Any:
    """Returns peft's settings, which put adapters on the top share of the blocks."""
    described = json.loads(spec.pretrained)
    layers = {name: layer for name, layer in module.named_modules() if not _is_within(name, described["head"])}
    names = _layers_to_adapt(layers, described.get("adapters"))
    block_of = {name: re.sub(r"(.*\.\d+)\..*", r"\1", name) for name in names}
    blocks = list(dict.fromkeys(block_of.values()))
    top = blocks[-max(1, math.floor(spec.top_share * len(blocks) + 0.5)) :]
    pattern = "|".join(re.escape(name) for name in names if block_of[name] in top)
    settings = importlib.import_module("peft").LoraConfig
    if any(type(layers[name]).__name__ == _GPT2_LINEAR for name in names):
        options["fan_in_fan_out"] = True
    return settings(r=spec.rank, lora_alpha=LORA_SCALE * spec.rank, target_modules=pattern, **options)


def _layers_to_adapt(layers: dict[str, nn.Module], wanted: str | None) -> list[str]:
    """Returns attention's queries and values, or else the convolutions, unless every linear layer is `wanted`."""
    linear = [name for name, layer in layers.items() if _is_linear(layer)]
    if wanted == "linear" and linear:
        return linear
    convolutions = [name for name, layer in layers.items() if isinstance(layer, nn.Conv2d) and layer.groups == 1]
    return list(filter(_ATTENTION.fullmatch, linear)) or convolutions or linear


def _is_linear(layer: nn.Module) -> bool:
    return isinstance(layer, nn.Linear) or type(layer).__name__ == _GPT2_LINEAR


def _is_within(layer: str, head: list[str]) -> bool:
    """Returns whether a layer is one of the head's, or inside one. Some of timm's classifiers have several layers."""
    return any(layer == part or layer.startswith(f"{part}.") for part in head)


def plain_name(name: str) -> str:
    """Returns a tensor's name without what peft adds, so that a weight has one name whether or not it is adapted."""
    return name.replace(".base_layer.", ".").replace(".default.", ".")


class _Reached(Exception):
    """Ends a forward pass at the head. Its argument is the head's input."""


class Pretrained(Plain):
    """A pretrained model, of which everything, the head, or LoRA adapters with the head train."""

    def __init__(self, context: Context, seed: int | None = None) -> None:
        self._described = json.loads(context.spec.pretrained)
        super().__init__(context, seed)

    def create_module(self) -> nn.Module:
        spec = self.context.spec
        module = library_model(self.context.spec)
        if spec.trains == "all":
            return module
        if spec.trains == "lora":
            importlib.import_module("peft").inject_adapter_in_model(lora_config(module, spec), module)
        for name, parameter in module.named_parameters():
            parameter.requires_grad_(".lora_" in name or _is_within(name.rpartition(".")[0], self._described["head"]))
        return module

    def layers_to_keep_in_eval(self) -> list[nn.Module]:
        """A frozen BatchNorm keeps its statistics. Dropout stays on only where more than the head trains."""
        if self.context.spec.trains == "lora":
            return [layer for layer in self.module.modules() if isinstance(layer, nn.modules.batchnorm._BatchNorm)]
        return [self.module] if self.context.spec.trains == "head" else []

    def forward(self, x: Tensor) -> Tensor:
        """Returns the outputs for samples, or for the features that `extract` made of them."""
        return self._from_features(x) if x.dim() == 2 and x.is_floating_point() else self.run(x)

    def run(self, x: Tensor) -> Tensor:
        if not x.is_floating_point():
            if "end" in self._described:
                x = self._ended_once(x)
            present = x != self._described["padding"]
            present[:, 0] = True
            return self.module(input_ids=x, attention_mask=present.long()).logits
        outputs = self.module(self._as_pretrained(x), **self._described.get("forward", {}))
        return getattr(outputs, "logits", outputs)

    def _ended_once(self, ids: Tensor) -> Tensor:
        """Gives each text exactly one end token, as its last. T5 and BART classify from it, and refuse other texts."""
        padding = self._described["padding"]
        end = self._described["end"]
        positions = torch.arange(ids.shape[1], device=ids.device)
        last = ((ids != padding) * positions).amax(1, keepdim=True)
        return ids.masked_fill(ids == end, padding).masked_fill(positions == last, end)

    def _as_pretrained(self, images: Tensor) -> Tensor:
        """Gives images that have the data's normalisation the size and the normalisation that the model expects."""
        scale, offset, mean, std = (
            images.new_tensor(self._described[key]).view(-1, 1, 1) for key in ("scale", "offset", "mean", "std")
        )
        images = ((images * scale + offset)[:, : len(mean)] - mean) / std
        size = (self._described["size"],) * 2
        if images.shape[2:] == size:
            return images
        shrinks = max(images.shape[2:]) > size[0]
        return functional.interpolate(images, size, mode="bilinear", align_corners=False, antialias=shrinks)

    @torch.no_grad()
    def extract(self, x: Tensor) -> Tensor:
        """Returns what the head's first layer is given for these samples."""

        def stop(_layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            raise _Reached(inputs[0])

        hook = self._first_of_head.register_forward_pre_hook(stop)
        try:
            self.run(x)
        except _Reached as reached:
            return reached.args[0].clone()
        finally:
            hook.remove()
        raise ValueError(f"{self.context.spec.name} never runs its head")

    def _from_features(self, features: Tensor) -> Tensor:
        if len(self._described["head"]) == 1:
            return self._first_of_head(features)
        # What joins the head's layers is in the library's forward pass, so that runs on the least input that it takes.
        spec = self.context.spec
        blank = features.new_zeros(1, 1).long() if spec.vocabulary else features.new_zeros(1, *spec.shape)
        hook = self._first_of_head.register_forward_pre_hook(lambda _layer, _inputs: features)
        try:
            return self.run(blank)
        finally:
            hook.remove()

    @property
    def _first_of_head(self) -> nn.Module:
        return self.layers()[self._described["head"][0]]

    def public_name(self, name: str) -> str:
        return plain_name(name)

    def exported(self) -> dict[str, np.ndarray]:
        """Returns the state dict of the library's own module, with any adapters merged into its weights."""
        arrays = {plain_name(name): values for name, values in super().exported().items() if ".lora_" not in name}
        for name, layer in self.layers().items():
            if hasattr(layer, "lora_A"):
                update = layer.get_delta_weight("default").detach().cpu().numpy()  # type: ignore[operator]
                arrays[f"{name}.weight"] = arrays[f"{name}.weight"] + update
        return arrays

    def load_exported(self, arrays: Mapping[str, np.ndarray], processor: str) -> Network:
        """The exported weights hold the adapters already, so the adapters are set to add nothing."""
        adapters = {name: np.zeros_like(values) for name, values in self.arrays().items() if ".lora_" in name}
        return super().load_exported({**arrays, **adapters}, processor)
