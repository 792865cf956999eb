"""Reads image files as squares of one size."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from .bad_data import BadData
from .dataset import Dataset, Notes, Options
from .listing import Medium
from .media import as_dataset, list_files

# A damaged file of these kinds is an error. Pillow also claims endings such as .bin, which other files have too.
_USUAL_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_NEVER_OPENED = ("EPS",)  # Pillow would hand it to Ghostscript to run.
_SIXTEEN_BITS = 257  # 65,535 / 255


def read_images(path: Path, options: Options) -> Dataset:
    listing = list_files(path, options, Medium("image", "not an image", formats()), Notes())
    files = []
    images = []
    floating = []
    for file in listing.files:
        with listing.naming(file):
            found = _read_if_image(file.path, options.size)
        if not found:
            listing.skip([file.path], listing.medium.otherwise)
            continue
        pixels, is_floating = found
        files.append(file)
        images.append(pixels)
        if is_floating:
            floating.append(pixels)
    listing.require_some(files)
    scale = _scale_floating_point(floating)
    deep = any(image.dtype != np.uint8 for image in images)
    x = np.stack(images).astype(np.float32 if deep else np.uint8, copy=False)
    del images, floating
    dataset = as_dataset(x, files, "image", options, listing)
    dataset.pixel_scale = scale
    return dataset


def read_image(path: Path, size: int, pixel_scale: float = 1.0) -> np.ndarray:
    """Returns one image as the training data had it. `pixel_scale` multiplies it if it is in floating point."""
    pixels, is_floating = _read(path, size)
    return pixels * pixel_scale if is_floating else pixels


@lru_cache(maxsize=None)
def formats() -> dict[str, str]:
    """Returns the name of the format that each ending stands for."""
    return {
        suffix: name
        for suffix, name in Image.registered_extensions().items()
        if (name in Image.OPEN or name == "MPO") and name not in _NEVER_OPENED
    }


def _read_if_image(path: Path, size: int) -> tuple[np.ndarray, bool] | None:
    kind = formats().get(path.suffix.lower())
    try:
        return _read(path, size) if kind else None
    except BadData:
        if kind in _USUAL_FORMATS:
            raise
        return None


def _read(path: Path, size: int) -> tuple[np.ndarray, bool]:
    """Returns the largest central square, upright, in colour and resized, and whether it was in floating point."""
    Image.init()
    try:
        with Image.open(path, formats=[name for name in Image.OPEN if name not in _NEVER_OPENED]) as image:
            upright = ImageOps.exif_transpose(image) or image
            if upright.mode == "F" or upright.mode.startswith("I"):
                return _deep_pixels(upright, size), upright.mode == "F"
            return np.asarray(ImageOps.fit(_opaque(upright), (size, size))).transpose(2, 0, 1), False
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        problem = "cannot be read as an image"
        raise BadData(problem, "Replace or remove it.", f"{problem}: {error}") from None


def _deep_pixels(image: Image.Image, size: int) -> np.ndarray:
    """Keeps a 16-bit or floating-point image in floating point, since a thermal image uses little of its range."""
    grey = np.asarray(image, np.float32) / (1 if image.mode == "F" else _SIXTEEN_BITS)
    if not np.isfinite(grey).all():
        raise ValueError("it holds NaN or infinite values")
    square = np.asarray(ImageOps.fit(Image.fromarray(grey), (size, size))).clip(grey.min(), grey.max())
    return np.stack([square] * 3)


def _scale_floating_point(images: list[np.ndarray]) -> float | None:
    """Brings floating-point images to the range of the others if none exceeds 1, and returns the factor."""
    if not images:
        return None
    scale = 255.0 if max(np.abs(pixels).max() for pixels in images) <= 1 else 1.0
    for pixels in images:
        pixels *= scale
    return scale


def _opaque(image: Image.Image) -> Image.Image:
    """Lays a transparent image on white, or on black if nothing of it would show on white."""
    if image.mode not in ("RGBA", "LA", "PA") and "transparency" not in image.info:
        return image.convert("RGB")
    layer = image.convert("RGBA")
    on_white, on_black = (
        Image.alpha_composite(Image.new("RGBA", layer.size, colour), layer).convert("RGB")
        for colour in ("white", "black")
    )
    return on_black if np.asarray(on_white).min() == 255 else on_white
