"""Writes runs through the real store, with made-up but consistent readings, so that no test has to train."""

import math
import os
import random
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from fltui_core.device.scoring.metrics import METRICS
from fltui_core.inventory.profiles import Profile
from fltui_core.planning.scenarios import parse_scenario
from fltui_core.store.manifest import Manifest, SweepEntry
from fltui_core.store.reader import Run, runs_folder
from fltui_core.store.scoring import Scoring
from fltui_core.store.sweeps import Sweep, sweeps_folder
from fltui_core.store.writer import Store

TRAIN_S = {"pi3": 16.0, "pi4": 8.0, "nano": 4.0, "tx2": 2.0}
WATTS = {"pi3": 3.7, "pi4": 6.0, "nano": 8.0, "tx2": 11.0}
DOWNLOAD_S, UPLOAD_S, AGGREGATE_S, EVALUATE_S = 1.0, 2.0, 0.25, 0.75
MODEL_BYTES = 250_000
SMALL_FLEET = {"pi3-01": "pi3", "pi4-01": "pi4", "nano-01": "nano", "tx2-01": "tx2"}
_USUAL_TUNING = {"metric": "accuracy", "seed": 0, "validation": 0.1, "trials": [], "winner": {}, "warnings": []}


def mixed_fleet(count):
    """Names and types of `count` devices, a quarter of each type."""
    kinds = [list(TRAIN_S)[index * 4 // count] for index in range(count)]
    seen, fleet = Counter(), {}
    for kind in kinds:
        seen[kind] += 1
        fleet[f"{kind}-{seen[kind]:0{2 if count < 400 else 3}}"] = kind
    return fleet


class RunWriter:
    """A run that is alive until `finish` or `die`.

    A device takes DOWNLOAD_S, its type's TRAIN_S (half as long again if throttled) and UPLOAD_S, all times `scale`.
    Set `flags[device]` or add to `lost` between rounds. `sample_s=None` records no sensors, as on `sim`.
    `series` replaces the made-up accuracy and loss. It maps (client, split, name) to values by round number.
    """

    def __init__(
        self,
        run_id="20260101-120000-demo",
        devices=SMALL_FLEET,
        planned=10,
        timing="measured",
        sample_s=1.0,
        scale=1.0,
        jitter=0.0,
        pace=0.3,
        turns=1,
        scenario=None,
        series=None,
        **meta,
    ):
        self.run = Run(runs_folder() / run_id)
        self.run.path.mkdir(parents=True)
        self._lock = self.run.lock()
        self.store = Store(self.run.path)
        self.devices, self.flags, self.lost = devices, {}, set()
        self.round, self.clock, self.series = 0, 0.0, series
        self.sample_s, self.scale, self._jitter, self._pace = sample_s, scale, jitter, pace
        self._host = "localhost" if timing == "measured" else None
        self._random = random.Random(0)
        self._clients = list(devices) * turns
        document = {
            "name": run_id.split("-", 2)[-1],
            "rounds": planned,
            "engine": "sim" if timing == "modelled" else "fleet",
            "data": {"dataset": "digits"},
            "sensors": {"interval": f"{sample_s or 1}s"},
        }
        usual = {
            "scenario": parse_scenario(document | (scenario or {})).to_document(),
            "rounds": planned,
            "status": "running",
            "pid": os.getpid(),
            "timing": timing,
            "takes_turns": turns > 1,
            "resumes": 0,
            "created_at": "2026-01-01T12:00:00+00:00",
            "sweep_id": None,
            "sweep_values": {},
            "versions": {},
            "class_names": list("0123456789"),
            "forecast_round_s": 20.0 * scale,
            "server": {},
            "inventory": None,
        }
        if meta.get("tuning"):
            meta["tuning"] = _USUAL_TUNING | meta["tuning"]
        self.store.set_meta(**usual | meta)
        assignments = [self._assignment(client, name) for client, name in enumerate(self._clients)]
        self.store.insert({"devices": map(self._device, devices), "assignments": assignments})

    def add_rounds(self, count=1, clients=None):
        for _ in range(count):
            self.round += 1
            tasks, free_at = [], dict.fromkeys(self.devices, self.clock)
            for client in range(len(self._clients)) if clients is None else clients:
                name = self._clients[client]
                tasks.append(task := self._task(client, name, free_at[name]))
                if task["status"] == "ok":
                    free_at[name] = task["upload_at"] + task["upload_s"]
            ended_at = max(free_at.values()) + AGGREGATE_S + EVALUATE_S
            summaries = [self._sample_round(name, free_at[name], ended_at) for name in self._sensed()]
            row = self._round(tasks, ended_at, [summary["energy_j"] for summary in summaries])
            if self.series is None:
                values = {(None, "test", name): row[name] for name in ("accuracy", "loss")}
            else:
                values = {key: by_round[self.round] for key, by_round in self.series.items() if self.round in by_round}
                row |= {name: values.get((None, "test", name)) for name in ("accuracy", "loss")}
            metrics = [
                {"round": self.round, "client": client, "split": split, "name": name, "value": value}
                for (client, split, name), value in values.items()
            ]
            self.store.insert({"rounds": [row], "tasks": tasks, "device_rounds": summaries, "metrics": metrics})
            self.clock = ended_at
        return self

    def set_state(self, device, state, progress=None, detail=None):
        self.store.update_device(device, state=state, progress=progress, detail=detail)
        self.store.flush()

    def add_event(self, message, level="info", device=None, detail=None):
        self.store.add_event(self.round, level, message, device, detail)
        self.store.flush()

    def sample(self, name, time, busy=True):
        """One reading of a device, as a row for the store."""
        kind, noise = self.devices[name], self._random.uniform(-1, 1) * self._jitter
        jetson, flags = kind in ("nano", "tx2"), self.flags.get(name, "")
        return {
            "device": name,
            "time": time,
            "cpu_pct": ((40 if jetson else 90) if busy else 5) * (1 + noise),
            "gpu_pct": (80 * (1 + noise) if busy else 0) if jetson else None,
            "mem_pct": 75.0 if kind == "pi3" else 30.0,
            "temp_c": (83 if "throttled" in flags else 55) - (0 if busy else 6) + 10 * noise,
            "power_w": WATTS[kind] * (1 if busy else 0.4) * (1 + noise),
            "flags": flags,
        }

    def finish(self, status="completed", **meta):
        for name in self.devices.keys() - self.lost:
            self.store.update_device(name, state="done", progress=None)
        self.store.set_meta(status=status, **meta)
        return self.die(at_rest=True)

    def die(self, at_rest=False):
        """Let go of the lock without a word, as a killed process does."""
        self.store.close(at_rest)
        os.close(self._lock)
        return self.run

    def _device(self, name):
        kind = self.devices[name]
        profile = Profile("estimated", "made up", 1e9, 1e8, 1e8, 16 / TRAIN_S[kind])
        hardware = {"board": f"Test board {kind}", "cores": 4, "memory_bytes": 10**9}
        row = {"device": name, "device_type": kind, "state": "waiting", "processor": "cpu", "startup_s": 1.0}
        return row | {"host": self._host, "profile": asdict(profile), "hardware": hardware}

    def _assignment(self, client, name):
        labels = [(client + 1) * (label + 3) * 7 % 31 for label in range(10)]
        row = {"client": client, "device": name, "device_type": self.devices[name], "labels": labels}
        row |= {"samples": sum(labels), "classes": sum(map(bool, labels))}
        return row | {"model": "cnn3", "parameters": MODEL_BYTES // 4, "bytes": MODEL_BYTES}

    def _task(self, client, name, started_at):
        task = {"round": self.round, "client": client, "attempt": 1, "round_sent": self.round, "kind": "train"}
        if name in self.lost:
            self.store.update_device(name, state="lost", detail="The connection closed.")
            return task | {"status": "lost", "error": "The connection closed.", "bytes_down": 0, "bytes_up": 0}
        flags, kind = self.flags.get(name, ""), self.devices[name]
        slowdown = (1.5 if "throttled" in flags else 1) * (1 + self._random.uniform(-1, 1) * self._jitter)
        download_s, train_s, upload_s = (s * self.scale for s in (DOWNLOAD_S, TRAIN_S[kind] * slowdown, UPLOAD_S))
        return task | {
            "status": "ok",
            "started_at": started_at,
            "queue_s": started_at - self.clock,
            "download_s": download_s,
            "train_s": train_s,
            "upload_at": started_at + download_s + train_s,
            "upload_s": upload_s,
            "bytes_down": MODEL_BYTES,
            "bytes_up": MODEL_BYTES,
            "energy_j": WATTS[kind] * (download_s + train_s + upload_s) if self.sample_s else None,
            "train_loss": 2.0 / self.round,
            "flags": flags,
        }

    def _sensed(self):
        return [name for name in self.devices if name not in self.lost and self.sample_s]

    def _sample_round(self, name, busy_until, ended_at):
        ticks = range(math.floor(self.clock / self.sample_s) + 1, math.floor(ended_at / self.sample_s) + 1)
        for time in (tick * self.sample_s for tick in ticks):
            self.store.add_sample(self.sample(name, time, busy=time < busy_until))
        busy = self.sample(name, ended_at)
        del busy["time"]
        energy_j = WATTS[self.devices[name]] * (busy_until - self.clock + 0.4 * (ended_at - busy_until))
        return busy | {"round": self.round, "energy_j": energy_j, "power_w": energy_j / (ended_at - self.clock)}

    def _round(self, tasks, ended_at, energies):
        ok, left = sum(task["status"] == "ok" for task in tasks), math.exp(-self._pace * self.round)
        return {
            "round": self.round,
            "segment": 0,
            "started_at": self.clock,
            "ended_at": ended_at,
            "accuracy": 0.95 - 0.85 * left,
            "loss": 0.1 + 2.2 * left,
            "train_loss": 2.0 / self.round,
            "aggregate_s": AGGREGATE_S,
            "evaluate_s": EVALUATE_S,
            "clients_ok": ok,
            "clients_failed": len(tasks) - ok,
            "bytes_down": ok * MODEL_BYTES,
            "bytes_up": ok * MODEL_BYTES,
            "energy_j": sum(energies) if len(energies) == len(self.devices) else None,
            "weights_sha256": f"{self.round:064x}",
        }


def finished_run(run_id="20260101-120000-demo", rounds=10, **options):
    return RunWriter(run_id, planned=rounds, **options).add_rounds(rounds).finish()


def scored_run(name, scoring, series, rounds=3):
    """A finished run of any task. `series` maps (client, split, name) to values by round, or to a list of them."""
    series = {key: dict(enumerate(values, 1)) if isinstance(values, list) else values for key, values in series.items()}
    return finished_run(f"20260101-120000-{name}", rounds, scoring=scoring.to_document(), series=series)


def regression_run(name="prices", **series):
    """A run whose RMSE is best in its second round. `series` adds values that client 0 logged."""
    scoring = Scoring("regression", tuple(METRICS[name] for name in ("rmse", "r2", "loss")))
    scores = {"rmse": [52000.0, 12.5, 20.25], "r2": [-3.5, 0.75, 0.5], "loss": [4.5, 0.25, 0.5]}
    logged = {(0, "train", key): values for key, values in series.items()}
    return scored_run(name, scoring, {(None, "test", key): values for key, values in scores.items()} | logged)


def personal_run(name="fedper"):
    """A run whose clients' personal models score far better than the global model."""
    series = {
        (None, "own", "accuracy"): [0.4, 0.85, 0.948],
        (None, "own", "loss"): [1.5, 0.5, 0.25],
        (None, "test", "accuracy"): [0.2, 0.3, 0.451],
        (None, "test", "loss"): [2.5, 2.25, 2.0],
    }
    return scored_run(name, Scoring(personal=True, split="own"), series)


def write_sweep(entries, sweep_id="sweep-20260101-120000-study"):
    """`entries` pairs each point's swept values with its run, or None if it has not started."""
    folder: Path = sweeps_folder() / sweep_id
    folder.mkdir(parents=True)
    sweep = Sweep(folder)
    name = sweep_id.split("-", 3)[-1]
    sweep.write(Manifest(name, [SweepEntry(values, run.id if run else None) for values, run in entries]))
    return sweep


def two_methods(*other_entries):
    """Writes a sweep in which FedProx is clearly ahead of FedAvg, over three seeds that start 0.1 apart."""
    entries = []
    for method, first, last in (("fedavg", 0.2, 0.7), ("fedprox", 0.4, 0.9)):
        for seed in range(3):
            values = {"algorithm.name": method, "seed": seed}
            run = finished_run(
                f"20260101-10000{len(entries)}-study",
                2,
                sample_s=None,
                scenario={"seed": seed, "algorithm": {"name": method}},
                series={(None, "test", "accuracy"): {1: first + seed / 10, 2: last + seed * last / 100}},
                sweep_id="sweep-20260101-120000-study",
                sweep_values=values,
            )
            entries.append((values, run))
    return write_sweep([*entries, *other_entries])
