import threading
from unittest.mock import Mock

import numpy as np
import pytest

from fltui_core.rounds.checkpoint_writer import CheckpointWriter
from fltui_core.store.checkpoints import Checkpoint, Checkpoints
from fltui_core.store.states import write_state

ARRAYS = {"weight": np.ones(3)}


def checkpoint_of(round_, states):
    return Checkpoint(round_, ARRAYS, {}, states, {"bases": []}, None)


def test_a_slow_commit_holds_up_nobody_and_spares_the_next_rounds_states(tmp_path):
    checkpoints, disk = Checkpoints(tmp_path), threading.Event()
    checkpoint_writer = CheckpointWriter(checkpoints, Mock(), Mock(commit=lambda *_: disk.wait(60)), threading.Event())
    states = {name: checkpoints.states_folder / f"{name}.npz" for name in ("old", "merged", "in-flight", "next")}
    for name in ("old", "merged", "in-flight"):
        write_state(states[name], ARRAYS)
    checkpoint_writer.submit(checkpoint_of(1, {0: "merged.npz"}), Mock(), None, [states["in-flight"]])
    write_state(states["next"], ARRAYS)
    assert states["old"].exists()
    disk.set()
    checkpoint_writer.wait()
    assert [name for name, path in states.items() if path.exists()] == ["merged", "in-flight", "next"]


def test_a_checkpoint_that_fails_stops_the_run_and_commits_nothing(tmp_path):
    recorder, stop = Mock(), threading.Event()
    checkpoint_writer = CheckpointWriter(Checkpoints(tmp_path / "gone"), Mock(), recorder, stop)
    checkpoint_writer.submit(checkpoint_of(1, {}), Mock(), None, [])
    assert stop.wait(60)
    with pytest.raises(FileNotFoundError):
        checkpoint_writer.submit(checkpoint_of(2, {}), Mock(), None, [])
    recorder.commit.assert_not_called()
