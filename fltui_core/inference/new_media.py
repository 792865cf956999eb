"""Reads new arrays, images and sounds as a run's samples."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from fltui_core.device.reading import images as image_files
from fltui_core.device.reading.arrays import read_npz, shaped
from fltui_core.device.reading.bad_data import BadData
from fltui_core.device.reading.files import FUNCTION, IMAGE_SUFFIXES, TableFile
from fltui_core.device.reading.targets import as_words
from fltui_core.inference.loading import LoadedModel
from fltui_core.inference.samples import NewSamples, naming
from fltui_core.models.builder import CPU_BATCH
from fltui_core.models.pretrained import DIGITS_WHITE


def arrays(loaded: LoadedModel, path: Path) -> Iterator[NewSamples]:
    """Reads `x`, or else `x_test`, whole."""
    found = read_npz(path, "test")
    name = "x" if "x" in found else "x_test"
    spec = loaded.data.spec
    if spec["vocabulary"]:
        x = as_words(name, found[name])
        if x.max() >= spec["vocabulary"]:
            raise BadData(f"{name} holds the word number {x.max()}, and the model knows 0 to {spec['vocabulary'] - 1}")
    else:
        x = shaped(name, found[name], spec["kind"])
    if list(x.shape[1:]) != list(spec["shape"]):
        raise BadData(f"the samples of {name} have the shape {x.shape[1:]}, and the model takes {tuple(spec['shape'])}")
    may_be_missing = loaded.scenario.data.missing == "fill"
    is_wrong = (np.isinf(x) if may_be_missing else ~np.isfinite(x)).reshape(len(x), -1).any(1)
    if is_wrong.any():
        raise BadData(f"sample {is_wrong.argmax()} of {name} holds NaN or infinite values")
    yield NewSamples(x)


def sounds(sound: dict[str, int], found: Sequence[TableFile]) -> Iterator[NewSamples]:
    from fltui_core.device.reading.sounds import read_sound

    return _one_from_each(found, lambda path: read_sound(path, sound["rate"], sound["samples"]))


def reads_image_files(loaded: LoadedModel) -> bool:
    """Returns False for images that came as arrays, since nothing says how those were made from files."""
    dataset = loaded.scenario.data.dataset
    return loaded.data.spec["kind"] == "image" and not (dataset.lower().endswith(".npz") or FUNCTION.fullmatch(dataset))


def white_of(loaded: LoadedModel) -> int:
    return DIGITS_WHITE if loaded.scenario.data.dataset == "digits" else 255


def image_suffixes() -> list[str]:
    return list(dict.fromkeys([*IMAGE_SUFFIXES, *image_files.formats()]))


def images(loaded: LoadedModel, found: Sequence[TableFile]) -> Iterator[NewSamples]:
    channels, size, _ = loaded.data.spec["shape"]
    scale = loaded.data.preparation().get("pixel_scale", 1.0)

    def read(path: Path) -> np.ndarray:
        pixels = image_files.read_image(path, size, scale)
        if channels == 1:  # Some built-in datasets are grey.
            pixels = pixels.mean(0, keepdims=True)
        return pixels * (white_of(loaded) / 255)

    return _one_from_each(found, read)


def _one_from_each(found: Sequence[TableFile], read: Callable[[Path], np.ndarray]) -> Iterator[NewSamples]:
    for start in range(0, len(found), CPU_BATCH):
        batch = found[start : start + CPU_BATCH]
        samples = []
        for file in batch:
            with naming(file, found):
                samples.append(read(file.path))
        yield NewSamples(np.stack(samples), {"file": np.array([file.name for file in batch], object)})
