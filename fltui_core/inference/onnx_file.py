"""Writes a run's model as an ONNX file, once ONNX Runtime has given the same outputs as torch."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from pathlib import Path
from typing import Any

import onnxruntime
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

from fltui_core.common.errors import FltuiError, InputError
from fltui_core.common.files import replacing
from fltui_core.common.user_errors import user_traceback
from fltui_core.inference.loading import DEPENDS_ON_BATCH, LoadedModel, load_model
from fltui_core.inference.metadata import metadata_of
from fltui_core.inference.trained_model import TrainedModel, are_alike
from fltui_core.store.folder import writing_to
from fltui_core.store.reader import Run

INPUT = "samples"
_OPSET = 18  # the oldest that torch's exporter writes, so that older runtimes on boards can read the file
_TRACED_BATCH = 3
_CHECKED_BATCHES = (1, 8)
_ONLY_FATAL_LOGS = 4
_INSTEAD = "`fltui predict` runs the model as it is, and --model FILE.pt writes its weights."


def export_onnx(
    run: Run | str | Path,
    file: str | Path,
    *,
    client: int | None = None,
    size: float | str | None = None,
    best: bool = False,
) -> dict[str, Any]:
    """Writes the global model, a client's, that of one size, or the best round's. Returns the file's metadata."""
    return write_onnx(load_model(run, client, size, best), Path(file))


def write_onnx(loaded: LoadedModel, file: Path) -> dict[str, Any]:
    file = file.expanduser()
    if not file.parent.is_dir():
        raise InputError(f"{file.parent} is not a folder.", "Create it, or choose another place.")
    if loaded.depends_on_batch:
        raise InputError(
            f"{DEPENDS_ON_BATCH} No file can then give the answers that were scored.",
            'BatchNorm that keeps no statistics does that. For a built-in model, train with model.norm = "group".',
        )
    metadata = metadata_of(loaded)
    content = checked_onnx(loaded.model, metadata)
    with writing_to(file), replacing(file) as stream:
        stream.write(content)
    return metadata


def checked_onnx(model: TrainedModel, metadata: dict[str, Any]) -> bytes:
    try:
        with _quietly():
            content = _exported(model, metadata)
            batches = [model.made_up_samples(_CHECKED_BATCHES[-1])[:count] for count in _CHECKED_BATCHES]
            options = onnxruntime.SessionOptions()
            options.log_severity_level = _ONLY_FATAL_LOGS
            session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
            found = [session.run(None, {INPUT: samples.numpy()}) for samples in batches]
    except Exception as error:  # The exporter and the runtime raise many kinds of exception.
        raise InputError(f"The model cannot be written as ONNX: {_cause(error)}", _INSTEAD) from None
    for samples, outputs in zip(batches, found, strict=True):
        with torch.no_grad():
            expected = [tensor.numpy() for tensor in model(samples)]
        if not all(map(are_alike, expected, outputs)):
            raise FltuiError("ONNX Runtime gives other outputs than the model does, so no file was written.", _INSTEAD)
    return content


def _exported(model: TrainedModel, metadata: dict[str, Any]) -> bytes:
    with torch.no_grad():
        program = torch.onnx.export(
            model,
            (model.made_up_samples(_TRACED_BATCH),),
            dynamo=True,
            dynamic_shapes=({0: "batch"},),
            input_names=[INPUT],
            output_names=model.output_names,
            opset_version=_OPSET,
            verbose=False,
        )
    assert program
    ClearMetadataAndDocStringPass()(program.model)  # The exporter's notes have the paths of this machine's files.
    program.model.metadata_props.update({key: json.dumps(value) for key, value in metadata.items()})
    return bytes(program.model_proto.SerializeToString())


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own insides, and prints a whole graph when it fails."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(before)


def _cause(error: BaseException) -> str:
    """Returns the first line of the innermost error, after the lines of the user's files that led to it."""
    while error.__cause__:
        error = error.__cause__
    places = [line for line in user_traceback(error).splitlines() if line.startswith("  File ")]
    reason = str(error).strip().partition("\n")[0]
    return "\n".join([f"{reason:.300}", *places[-1:]])
