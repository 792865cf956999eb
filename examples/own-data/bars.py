"""A made-up dataset: is the bright bar in a noisy image level or upright? Running this writes it in every format."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image

NAMES = np.array(["level", "upright"])


def draw(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(seed)
    images, labels = random.integers(100, size=(count, 8, 8), dtype=np.uint8), random.integers(2, size=count)
    for image, label in zip(images, labels, strict=True):
        (image.T if label else image)[random.integers(8)] = 255
    return images, labels


def load(seed: int = 0) -> dict[str, np.ndarray]:
    x, y = draw(500, seed)
    return {"x_train": x[:400], "y_train": y[:400], "x_test": x[400:], "y_test": y[400:]}


def write(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for seed, name in enumerate(("bars", "board-1", "board-2")):
        np.savez(folder / f"{name}.npz", **load(seed))
    images, labels = draw(500, 0)
    with (folder / "bars.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["label", *(f"pixel {number}" for number in range(64))])
        table.writerows([NAMES[label], *image.flat] for image, label in zip(images, labels, strict=True))
    for number, (image, name) in enumerate(zip(images, NAMES[labels], strict=True)):
        (folder / "images" / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / "images" / name / f"{number}.png")


if __name__ == "__main__":
    write(Path(__file__).with_name("made"))
