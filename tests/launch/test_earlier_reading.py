"""A run that an earlier release began goes on only if its data still gives the same samples."""

import json
from pathlib import Path

import numpy as np
import pytest

from fltui_core import InputError, run_scenario
from fltui_core.launch.runs import devices_to_resume, resume_run
from fltui_core.planning.fingerprint import require_planned_inputs
from fltui_core.planning.plan import read_plan
from fltui_core.planning.planner import planned_data
from tests.support.federation import Federation
from tests.support.reading import rows
from tests.support.runs import finished, write_scenario
from tests.support.sshd import write_inventory

NOISE = np.random.default_rng(0).uniform(1, 2, 60).round(3)


def write(name, cells):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(rows("a,c,label", zip(NOISE, cells, np.arange(60) // 3 % 2, strict=True)))
    return str(Path(name).absolute())


def as_earlier(run, *keys):
    """Makes the run look as if an earlier release had read its data so by itself, without these keys."""
    plan = json.loads((run.path / "plan.json").read_text())
    del plan["data"]["reading_version"]
    for key in keys:
        del plan["scenario"]["data"][key]
    (run.path / "plan.json").write_text(json.dumps(plan))
    return run


def begun(dataset, **keys):
    data = {"dataset": dataset} | keys
    return as_earlier(Federation(clients=2, data=data, model={"width": 0.1}).round().stored, *keys)


def assert_refused(run, reason):
    def state():
        return run.record(), run.events(), run.table("rounds"), sorted(run.path.glob("*/*"))

    before = state()
    with pytest.raises(InputError, match=f"An earlier version of fltui began this run.*{reason}"):
        resume_run(run, devices_to_resume(run), rounds=9)
    assert state() == before


@pytest.mark.parametrize(
    ("cells", "keys", "reason"),
    [
        (range(60), {"inputs": ["a", "c"]}, "'c' is now left out, because it holds a counter"),
        ([*NOISE[1:], -9999], {"missing_values": []}, "'c' holds -9999 in 1 cell"),
    ],
)
def test_it_is_refused_with_the_reason_and_left_as_it_was(cells, keys, reason):
    assert_refused(begun(write("t.csv", cells), **keys), reason)


def test_so_is_one_that_trained_on_a_test_file():
    write("logs/east.csv", NOISE[::-1])
    write("logs/east_tent.csv", NOISE[::-1])
    run = begun(str(Path("logs").absolute()))
    Path("logs/east_tent.csv").rename("logs/east_test.csv")
    assert_refused(run, "named as test data are now the test set")


def begun_by_the_last_release(text, **keys):
    """That release split these in time, whatever they showed."""
    Path("t.csv").write_text(text)
    data = {"dataset": str(Path("t.csv").absolute()), "user": "who", "time": "t", "inputs": ["a"], "split": "time"}
    run = Federation(clients=2, data=data | keys, model={"width": 0.1}).round().stored
    plan = json.loads((run.path / "plan.json").read_text())
    plan["data"]["reading_version"] = 2
    del plan["scenario"]["data"]["split"]
    (run.path / "plan.json").write_text(json.dumps(plan))
    return run


@pytest.mark.parametrize(
    ("label", "keys", "reason"),
    [
        (lambda t: 19.5 - t, {}, "now held out whole"),
        (lambda t: t // 5, {}, "latest part of each class"),
        (lambda t: 19.5 - t, {"test": "later.csv", "validation": 0.2}, "now held out whole"),
    ],
)
def test_so_is_one_that_would_now_be_split_differently(label, keys, reason):
    text = rows("who,t,a,label", ((n // 20, n % 20, NOISE[n], label(n % 20)) for n in range(60)))
    Path("later.csv").write_text(text)
    assert_refused(begun_by_the_last_release(text, **{"test": 0.15} | keys), reason)


def test_a_split_in_time_that_was_right_goes_on():
    text = rows("who,t,a,label", ((n // 30, n % 30, NOISE[n], n % 2) for n in range(60)))
    plan = read_plan(begun_by_the_last_release(text, window=3, stride=1, validation=0.2))
    assert require_planned_inputs(plan, planned_data(plan), needs_weights=False) == []


def test_data_that_is_read_as_before_is_accepted():
    plan = read_plan(begun(write("t.csv", NOISE[::-1])))
    assert require_planned_inputs(plan, planned_data(plan), needs_weights=False) == []


@pytest.mark.slow
@pytest.mark.long
def test_the_boards_are_asked_first():
    write_inventory({"name": "board", "data": write("t.csv", range(60))})
    scenario = write_scenario(engine="fleet", rounds=1, data={"dataset": "on-device", "inputs": ["a", "c"]})
    run = as_earlier(finished(run_scenario(scenario)[0]))
    resume_run(run, devices_to_resume(run), rounds=2)
    assert finished(run).summary()["rounds_completed"] == 2
    plan = json.loads((run.path / "plan.json").read_text())
    del plan["data_reading"]["inputs"]
    (run.path / "plan.json").write_text(json.dumps(plan))
    assert_refused(run, "'c' is now left out")
