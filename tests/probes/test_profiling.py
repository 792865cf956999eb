"""`fltui profile`, on a real agent behind a real sshd, with few workloads."""

import subprocess
import sys
from pathlib import Path

import pytest

from fltui_core import InputError
from fltui_core.inventory.devices import Device, Inventory
from fltui_core.inventory.measured_profiles import read_measured, read_published
from fltui_core.inventory.profile_lookup import Profiles
from fltui_core.inventory.profiles import Profile
from fltui_core.inventory.work import seconds_for
from fltui_core.probes import profiling, training_speed
from fltui_core.probes.workloads import gpu_workloads, training_workloads
from fltui_core.remote.session import TrainingTimes
from tests.support.runs import finished, plan_of, start
from tests.support.sshd import json_rows, write_inventory

PRIOR = Profile("estimated", "", 1e9, 1e9, 1e9, 1.0, rates={"calls": 1e5, "convolution_flops": 1e10, "steps": 1e3})


@pytest.fixture
def few_workloads(monkeypatch):
    cheap = [each for each in training_workloads() if each.spec.name.endswith(("mlp", "har-cnn", "dense"))]
    monkeypatch.setattr(profiling, "training_workloads", lambda: cheap[:4])
    monkeypatch.setattr(training_speed, "_PASSES", 2)
    return cheap


class ModelledBoard:
    """Answers as a board would that is `slowdown(call)` times slower than the prior, and keeps its own clock."""

    def __init__(self, workloads, slowdown, rates=PRIOR.rates):
        self._rates = rates
        self.now, self.calls, self._workloads, self._slowdown = 0.0, 0, workloads, slowdown

    def time_training(self, config, seconds):
        [workload] = [each for each in self._workloads if each.config == config]
        amounts = workload.one_step_round, workload.step
        round_s, step_s = (self._slowdown(self.calls) * seconds_for(work, self._rates) for work in amounts)
        self.now, self.calls = self.now + 2 * round_s + max(seconds, step_s), self.calls + 1
        return TrainingTimes(round_s, step_s, 0.0)

    def measure(self, monkeypatch, prior=PRIOR):
        monkeypatch.setattr(training_speed, "monotonic", lambda: self.now)
        return training_speed.measure_training_speed(self, self._workloads, prior, lambda _: None)


def test_a_board_that_slows_down_is_noticed(few_workloads, monkeypatch):
    steady = ModelledBoard(few_workloads, lambda _: 3.0).measure(monkeypatch)
    heating = ModelledBoard(few_workloads, lambda call: 1 + 0.5 * (call >= len(few_workloads))).measure(monkeypatch)
    assert (steady.drift, steady.error, heating.drift) == pytest.approx((0, 0, 0.5), abs=0.01)
    assert steady.rates["calls"] == pytest.approx(PRIOR.rates["calls"] / 3, rel=0.01)


def test_a_slow_board_leaves_out_the_dearest_workloads_to_end_in_time(few_workloads, monkeypatch):
    board = ModelledBoard(few_workloads, lambda _: 800.0)
    speed = board.measure(monkeypatch)
    assert board.calls < len(few_workloads) and board.now < 1.2 * training_speed.SECONDS and speed.models == 3


@pytest.mark.slow
def test_a_gpus_rates_are_found_from_a_prior_with_other_proportions(monkeypatch):
    shipped = Profiles("default", Inventory())
    true_rates = shipped.shipped("nano").rates
    small = [each for each in training_workloads() if each.spec.name in ("mlp", "har-cnn", "cnn3")]
    board = ModelledBoard(small + gpu_workloads(), lambda _: 1.0, true_rates)
    speed = board.measure(monkeypatch, shipped.shipped_on("linux", "cuda"))
    assert speed.rates == pytest.approx(true_rates, rel=0.03)
    assert speed.error < 0.03


@pytest.mark.slow
@pytest.mark.long
def test_a_profile_is_saved_published_and_set_beside_a_run(few_workloads, fltui, sshd):
    tools = Path("tools").absolute()
    tools.mkdir()
    (tools / "vcgencmd").write_text("#!/bin/sh\necho throttled=0x50005\n")
    (tools / "vcgencmd").chmod(0o755)
    entry = sshd.device("board", type="pi3", power_command="echo 4.5", env={"PATH": f"{tools}:/usr/bin:/bin"})
    write_inventory(entry)
    devices = [Device(**entry), Device(name="emulated", type="nano")]
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other_program:
        try:
            board, emulated = profiling.profile_all(devices, threads=1, out=Path("lab.toml"))
        finally:
            other_program.kill()
    profile, problems = read_measured().boards["board"].profile, " ".join(each.message for each in board.problems)
    assert (board.ok, emulated.details["profile"], profile.threads, profile.train_w) == (True, None, 1, 4.5)
    assert "It was busy" in problems and "under-voltage" in problems and "It was busy" in profile.source
    assert read_published(Path("lab.toml")) == read_measured()
    assert set(profile.origins.values()) == {"measured in training"} and read_measured().server.rates
    assert not any(private in Path("lab.toml").read_text() for private in ("127.0.0.1", str(sshd.home)))
    assert plan_of(clients={"devices": "pi3:2"}).device_of(1).profile == profile

    run = finished(start(engine="fleet"))
    [prediction] = json_rows(fltui("show", run.id, "--json"))[0]["predictions"]
    [mean] = run.query("SELECT avg(train_s) AS train_s FROM tasks")
    expected = {"basis": "measured", "predicted_train_s": plan_of(engine="fleet").clients[0].train_s} | mean
    assert {key: prediction[key] for key in expected} == pytest.approx(expected)
    assert "beside what the plan predicted" in fltui("show", run.id).stdout


def test_out_never_overwrites_another_kind_of_file():
    Path("scenario.toml").write_text("rounds = 3\n")
    with pytest.raises(InputError, match="is not a file of profiles"):
        profiling.profile_all([Device(name="board", host="127.0.0.1")], out=Path("scenario.toml"))
    assert Path("scenario.toml").read_text() == "rounds = 3\n"
