"""Measures the time and peak memory that reading many files takes, at a usual size and at ten times that.

Run: python -m benchmarks.recordings
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from PIL import Image

from benchmarks.tables import LOAD

ROWS = 100  # of a table in a file, and of a DataFrame for each file that the others have
USUAL_FILES = {"wav": 1000, "png": 1000, "csv": 200, "DataFrame": 1000}
READERS = {"wav": "sounds", "png": "images"}
PATTERN = "{user}/{label}_*"


def write(form: str, count: int, folder: Path) -> str:
    """Writes the data, and returns its data.dataset."""
    random = np.random.default_rng(0)
    if form == "DataFrame":
        frame = pd.DataFrame(random.normal(size=(count * ROWS, 6))).assign(label=random.integers(10, size=count * ROWS))
        frame.to_pickle(folder / "frame.pickle")
        function = f"import pandas\ndef load():\n    return pandas.read_pickle({str(folder / 'frame.pickle')!r})\n"
        (folder / "data.py").write_text(function)
        return str(folder / "data.py:load")
    first = folder / f"first.{form}"
    if form == "wav":
        soundfile.write(first, random.uniform(-0.5, 0.5, 4000), 8000)
    elif form == "png":
        Image.fromarray(random.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(first)
    else:
        pd.DataFrame(random.normal(size=(ROWS, 3)).round(3), columns=list("xyz")).to_csv(first, index=False)
    for number in range(count):
        path = folder / f"user{number % 9}" / f"{number % 10}_{number}.{form}"
        path.parent.mkdir(exist_ok=True)
        path.hardlink_to(first)
    return str(folder / f"{PATTERN}.{form}")


def main() -> None:
    for form, usual in USUAL_FILES.items():
        libraries = f"import fltui_core.device.reading.{READERS.get(form, 'tables')}\n"
        for count in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as folder:
                keys = {"window": 20} if form == "csv" else {}
                command = [sys.executable, "-c", libraries + LOAD, write(form, count, Path(folder)), repr(keys)]
                seconds, memory = map(float, subprocess.check_output(command).split())
            size = f"{count * ROWS:,} rows" if form == "DataFrame" else f"{count:,} files"
            print(f"{form}, {size}: {seconds:.1f} s, {memory / 1e6:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
