"""A checkpoint is one file per finished round: weights, the strategy's state, and the names of the clients' states."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fltui_core.device.link import residuals
from fltui_core.device.link.frozen import NOTHING_FROZEN, Frozen
from fltui_core.device.link.wire import Arrays
from fltui_core.store.folder import DamagedFile
from fltui_core.store.states import STATES_FOLDER, read_state, write_state


@dataclass(frozen=True)
class Checkpoint:
    round: int
    arrays: Arrays
    strategy: Arrays
    states: dict[int, str]
    schedule: dict[str, Any]
    engine: Any
    selection: Arrays = field(default_factory=dict)
    residuals: dict[int, str] = field(default_factory=dict)  # the names of their files, which may be on the boards
    upload_factors: dict[int, float] = field(default_factory=dict)  # as `Prices` has them
    calibration: Arrays = field(default_factory=dict)  # in a last round, the `statistics` of its `ModelBuilder`


class Checkpoints:
    """A run's checkpoints on disk. The last two are kept, with every file that they refer to."""

    def __init__(self, run_folder: Path) -> None:
        self.states_folder = run_folder / STATES_FOLDER
        self._residuals_folder = run_folder / residuals.FOLDER
        self._folder = run_folder / "checkpoints"
        self._frozen_path = run_folder / "frozen.npz"
        self._needed: list[set[Path]] = []

    @cached_property
    def frozen(self) -> Frozen:
        """Returns the tensors that are stored once, and left out of each checkpoint while they are unchanged."""
        return Frozen(read_state(self._frozen_path)) if self._frozen_path.exists() else NOTHING_FROZEN

    def keep_frozen(self, arrays: Arrays) -> None:
        if arrays:
            write_state(self._frozen_path, arrays)
            self.frozen = Frozen(arrays)

    def write(self, checkpoint: Checkpoint) -> None:
        notes = {"states": checkpoint.states, "schedule": checkpoint.schedule, "engine": checkpoint.engine}
        notes |= {"residuals": checkpoint.residuals, "upload_factors": checkpoint.upload_factors}
        weights, places = self.frozen.split(checkpoint.arrays)
        if places:
            notes["frozen"] = places
        arrays = {f"weights/{name}": array for name, array in weights.items()}
        arrays |= {f"strategy/{name}": array for name, array in checkpoint.strategy.items()}
        arrays |= {f"selection/{name}": array for name, array in checkpoint.selection.items()}
        arrays |= {f"calibration/{name}": array for name, array in checkpoint.calibration.items()}
        write_state(self._path(checkpoint.round), arrays | {"notes": np.frombuffer(json.dumps(notes).encode(), "u1")})
        self._needed = [*self._needed[-1:], self._needed_by(checkpoint)]

    def read(self, round_: int) -> Checkpoint:
        stored = read_state(self._path(round_))
        notes = json.loads(stored["notes"].tobytes())
        weights, strategy, selection, calibration = (
            {name.removeprefix(part): array for name, array in stored.items() if name.startswith(part)}
            for part in ("weights/", "strategy/", "selection/", "calibration/")
        )
        if notes.get("frozen") and not self.frozen:
            raise DamagedFile(f"{self._frozen_path} is missing.")
        weights = self.frozen.joined(weights, notes.get("frozen", ()))
        states, versions, factors = (
            {int(client): value for client, value in notes.get(part, {}).items()}
            for part in ("states", "residuals", "upload_factors")
        )
        schedule = notes["schedule"]
        engine = notes["engine"]
        return Checkpoint(
            round_, weights, strategy, states, schedule, engine, selection, versions, factors, calibration
        )

    def latest_whole(self, last_round: int) -> Checkpoint | None:
        """Returns the newer of the last two checkpoints that is undamaged, as are all the files that it refers to."""
        whole = self.whole(last_round)
        self._needed = [self._needed_by(checkpoint) for checkpoint in whole]
        return whole[-1] if whole else None

    def to_resume_from(self, last_round: int) -> Checkpoint | None:
        """Returns `latest_whole`, and raises DamagedFile if a resume would have to repeat more than one round."""
        checkpoint = self.latest_whole(last_round)
        if not checkpoint and last_round > 1:
            run_id = self._folder.parent.name
            raise DamagedFile(
                f"{run_id} cannot be resumed: the checkpoints of rounds {last_round - 1} and {last_round} are both "
                "damaged or missing, or a file that they need is.",
                "Its results are unharmed. Restore its folder from a copy, or start a new run. "
                f"A sweep trains it afresh after: fltui rm {run_id}",
            )
        return checkpoint

    def whole(self, last_round: int) -> list[Checkpoint]:
        found = [self._if_whole(round_) for round_ in (last_round - 1, last_round)]
        return [checkpoint for checkpoint in found if checkpoint]

    def files(self) -> set[Path]:
        return {*self._folder.glob("*.npz"), *self.states_folder.glob("*.npz"), *self._residuals_folder.glob("*")}

    def prune(self, spare: set[Path]) -> None:
        """Deletes the files in `spare` that the last two checkpoints do not need.

        Call it only after the round is committed, because until then a resume needs the earlier files.
        """
        for path in spare.difference(*self._needed):
            path.unlink(missing_ok=True)

    def _if_whole(self, round_: int) -> Checkpoint | None:
        try:
            checkpoint = self.read(round_)
            for path in self._files_of(checkpoint) - {self._path(round_)}:
                read_state(path)
        except (DamagedFile, KeyError):
            return None
        return checkpoint

    def _needed_by(self, checkpoint: Checkpoint) -> set[Path]:
        return self._files_of(checkpoint) | {self._residuals_folder / file for file in checkpoint.residuals.values()}

    def _files_of(self, checkpoint: Checkpoint) -> set[Path]:
        rounds = {checkpoint.round, *checkpoint.schedule["bases"]} - {0}
        states = [*checkpoint.states.values(), *checkpoint.schedule.get("started_from", {}).values()]
        states += [sent["file"] for sent in checkpoint.schedule.get("sent", {}).values() if "file" in sent]
        return {*map(self._path, rounds), *(self.states_folder / file for file in states)}

    def _path(self, round_: int) -> Path:
        return self._folder / f"round-{round_:06}.npz"
