"""Copies a study's records without what identifies a lab: its hosts, its boards' names, its folders and its keys."""

import itertools
import json
import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from fltui_core.common.local_paths import ShortPaths, paths_in, with_texts
from fltui_core.inventory.devices import Device, Inventory, TypeSettings
from fltui_core.inventory.selector import select_for_simulation
from fltui_core.results.redaction import SECRET, stored_errors, without_error_texts
from fltui_core.scenario.datasets import DATASETS
from fltui_core.store.migrations.warnings import without_cells
from fltui_core.store.reader import DATABASE, Row, Run

LEFT_OUT = "left out of the bundle"
_TABLES_OF_DEVICES = ("devices", "assignments", "samples", "device_rounds", "losses")


class Anonymiser:
    """Gives each device a name such as `pi4-03`, which is the same in all the runs."""

    def __init__(self, runs: Sequence[Run]) -> None:
        scenarios = [run.record().scenario for run in runs]
        self._shorten = ShortPaths(paths_in(scenarios), DATASETS)
        found = [(device, scenario) for run, scenario in zip(runs, scenarios, strict=True) for device in run.devices()]
        self.types = {
            device["device"]: device["device_type"] for device, scenario in found if not is_population(scenario)
        }
        self.names = {name: name for name, kind in self.types.items() if re.fullmatch(rf"{re.escape(kind)}-\d+", name)}
        for name, kind in self.types.items():
            free = (new for n in itertools.count(1) if (new := f"{kind}-{n:02}") not in self.names.values())
            self.names[name] = self.names.get(name) or next(free)
        self._words = {device["host"]: "a host" for device, _ in found if device["host"]} | self.names
        words = "|".join(map(re.escape, sorted(self._words, key=len, reverse=True))) or "(?!)"
        self._word = re.compile(rf"(?<![\w-])(?:{words})(?![\w-])")

    @property
    def devices(self) -> list[Device]:
        return [Device(name=self.names[name], type=kind) for name, kind in self.types.items()]

    def text(self, message: str) -> str:
        return self._word.sub(lambda word: self._words[word[0]], self._shorten(message))

    def selector(self, given: str | None, names: Sequence[str]) -> str:
        """Returns a selector of these devices among `devices`. One that counts types is kept if it still fits."""
        wanted = [self.names[name] for name in names]
        types = "|".join(map(re.escape, set(self.types.values())))
        if given and all(re.fullmatch(rf"\s*({types})\s*:\s*[1-9]\d*\s*", term) for term in given.split(",")):
            inventory = Inventory(None, self.devices, dict.fromkeys(self.types.values(), TypeSettings()))
            if [device.name for device in select_for_simulation(inventory, given)][: len(wanted)] == wanted:
                return given
        return ",".join(wanted)

    def scenario(self, scenario: Row, run: Run) -> Row:
        """Returns a run's scenario with its devices' new names and without secrets. Its paths are still whole."""
        clients = dict(scenario["clients"])
        faults = dict(scenario["faults"])
        if not is_population(scenario):
            if "devices" in clients or scenario["engine"] != "sim" or "/" in clients["profiles"]:
                clients["devices"] = self.selector(clients.get("devices"), [each["device"] for each in run.devices()])
            if faults.get("outages"):
                away = json.loads((run.path / "plan.json").read_bytes())["outages"]
                faults["outages"] = [
                    outage | {"devices": self.selector(None, names)}
                    for outage, names in zip(faults["outages"], away, strict=True)
                ]
        return dict(_without_secrets(scenario | {"clients": clients, "faults": faults}))

    def values(self, swept: Row, scenario: Row) -> Row:
        """Returns a run's swept values, given its anonymous scenario."""
        renamed = {
            "clients.devices": scenario["clients"].get("devices"),
            "faults.outages": scenario["faults"]["outages"],
        }
        return dict(self.shortened(_without_secrets({key: renamed.get(key, v) for key, v in swept.items()})))

    def shortened(self, document: Any) -> Any:
        return with_texts(document, self._shorten)

    def copy_run(self, run: Run, folder: Path) -> None:
        """Writes the run's database into `folder`. Its events and error messages are dropped, as they are free text."""
        record = run.record()
        scenario = self.scenario(record.scenario, run)
        changes = {
            "scenario": self.shortened(scenario),
            "sweep_values": self.values(record.sweep_values, scenario) if record.sweep_id else None,
            "warnings": [self.text(without_cells(warning)) for warning in record.warnings],
            "inputs": None,  # It names the data's categories, and only an exported model needs it.
            **stored_errors(without_error_texts(record, LEFT_OUT)),
            "inventory": None,
            "pid": None,
        }
        folder.mkdir(parents=True)
        with (
            closing(run.connect()) as original,
            closing(sqlite3.connect(folder / DATABASE)) as copy,
        ):
            original.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
            copy.create_function("renamed", 1, lambda name: self.names.get(name, name))
            with copy:
                copy.executemany("REPLACE INTO meta VALUES (?, ?)", [(k, json.dumps(v)) for k, v in changes.items()])
                if not is_population(scenario):
                    stored = {name for (name,) in copy.execute("SELECT name FROM sqlite_master")}
                    for table in stored.intersection(_TABLES_OF_DEVICES):  # An older format has fewer.
                        copy.execute(f"UPDATE {table} SET device = renamed(device)")
                copy.execute("UPDATE devices SET host = iif(host IS NULL, NULL, ?), detail = NULL", [LEFT_OUT])
                copy.execute("UPDATE tasks SET error = ? WHERE error IS NOT NULL", [LEFT_OUT])
                copy.execute("DELETE FROM events")
            copy.execute("VACUUM")  # Otherwise the old text would stay in the file's free pages.


def is_population(scenario: Row) -> bool:
    return "population" in scenario and scenario["engine"] == "sim" and "devices" not in scenario["clients"]


def _without_secrets(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    return {
        key: LEFT_OUT if isinstance(value, str) and SECRET.search(key) else _without_secrets(value)
        for key, value in table.items()
    }
