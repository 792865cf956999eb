"""Reads images that are kept in one folder for each class, perhaps under train/ and test/."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from fltui_core.common.errors import InputError

DEFAULT_SIDE = 32
_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_TEST_FOLDERS = ("test", "val", "valid", "validation")


def read_images(folder: Path, side: int | None) -> dict[str, np.ndarray]:
    inside = {entry.name.lower(): entry for entry in _visible(folder) if entry.is_dir()}
    test = next((inside[name] for name in _TEST_FOLDERS if name in inside), None)
    train = inside.get("train", folder)
    parts = {"_train": train, "_test": test} if "train" in inside and test else {"": train}
    arrays = {}
    for suffix, root in parts.items():
        found = [(path, entry.name) for entry in _visible(root) if entry.is_dir() for path in _images_under(entry)]
        if not found:
            raise InputError(f"{root} has no images in folders.", "Put each class's images in a folder of its name.")
        arrays[f"x{suffix}"] = np.stack([_pixels(path, side or DEFAULT_SIDE) for path, _ in found])
        arrays[f"y{suffix}"] = np.array([label for _, label in found])
    return arrays


def _visible(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))


def _images_under(folder: Path) -> list[Path]:
    found = (_images_under(entry) if entry.is_dir() else [entry] for entry in _visible(folder))
    return [path for paths in found for path in paths if path.suffix.lower() in _SUFFIXES]


def _pixels(path: Path, side: int) -> np.ndarray:
    """Returns the image's largest central square, upright, in colour and resized to `side`, with channels first."""
    try:
        with Image.open(path) as image:
            upright = ImageOps.exif_transpose(image).convert("RGB")
            square = ImageOps.fit(upright, (side, side))
            return np.asarray(square).transpose(2, 0, 1)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot be read as an image: {error}", "Replace or remove it.") from None
