"""Finds the scenario and the inventory in a bundle, and checks that the data here is the bundle's."""

import json
from collections.abc import Iterator
from pathlib import Path

from fltui_core.common.documents import read_toml
from fltui_core.device.reading.files import matches
from fltui_core.scenario.load import Override
from fltui_core.store.bundles import STUDY

_INPUT_KEYS = ("data.dataset", "data.test", "model.weights", "model.name")


def inputs_from_here(folder: Path) -> Iterator[Override]:
    """A bundle holds no data or weights. Those that nobody has put into it are looked for in the current folder."""
    study = read_toml(folder / STUDY)
    for key in _INPUT_KEYS:
        _, is_path, name = str(study.get(key)).partition("./")
        if is_path and not matches(folder / name):
            yield key, study[key]


def data_fingerprints(folder: Path) -> set[str]:
    records = json.loads((folder / "versions.json").read_bytes()).values()
    fingerprints = [record["fingerprint"] for record in records if record["fingerprint"]]
    return {fingerprint["data"] for fingerprint in fingerprints if fingerprint.get("data")}
