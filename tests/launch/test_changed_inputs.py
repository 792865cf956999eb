"""A resume and a sweep both notice any change to the data or to the user's code."""

import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fltui_core import InputError, run_scenario
from fltui_core.launch.runs import resume_run
from fltui_core.results.comparison import compare
from fltui_core.store.manifest import Manifest
from fltui_core.store.sweeps import MANIFEST, Sweep, sweeps_folder
from fltui_core.studies.study import load_study
from fltui_core.studies.sweep_identity import entries_for, with_earlier_runs
from tests.support.federation import Federation
from tests.support.runs import finished, plan_of, start, weights, write_scenario

CUSTOM_DATA = {"data": {"dataset": "data.npz", "partition": "natural"}, "clients": {"count": 2}, "rounds": 1}
NET = "from mylib.parts import hidden\nfrom torch import nn\ndef build(shape, classes):\n"
NET += "    return nn.Sequential(nn.Flatten(), nn.Linear(64, hidden()), nn.Linear(hidden(), classes))\n"


def write_data(changed_row=None):
    x = np.random.default_rng(0).normal(size=(60, 3))
    if changed_row:
        x[changed_row] += 1
    y, user = np.arange(60) % 2, np.arange(60) // 20
    np.savez("data.npz", x_train=x, y_train=y, user_train=user, x_test=x[:9], y_test=y[:9])


@pytest.fixture
def library(monkeypatch):
    """A package outside the scenario's folder, whose innermost module sets the model's size."""
    Path("lib/mylib").mkdir(parents=True)
    Path("lib/mylib/__init__.py").touch()
    Path("lib/mylib/parts.py").write_text("from . import sizes\ndef hidden():\n    return sizes.HIDDEN\n")
    Path("lib/mylib/sizes.py").write_text("HIDDEN = 8\n")
    Path("net.py").write_text(NET)
    monkeypatch.syspath_prepend("lib")
    yield {"model": {"name": "net.py:build", "width": 1.0}, "clients": {"count": 1}, "rounds": 1}
    for name in [name for name in sys.modules if name.startswith(("mylib", "own_net"))]:
        del sys.modules[name]


def identities(**tables):
    return [entry.fingerprint for entry in entries_for(load_study(write_scenario(sweep={"seed": [0, 1]}, **tables)))]


def test_a_resume_is_refused_when_a_later_clients_data_has_changed_and_the_run_is_untouched():
    write_data()
    run = finished(start(**CUSTOM_DATA))
    before = run.summary()
    write_data(changed_row=25)
    with pytest.raises(InputError, match=r"data\.npz are not those that this run began with"):
        resume_run(run, rounds=2)
    assert run.summary() == before
    write_data()
    resume_run(run, rounds=2)
    assert len(weights(finished(run))) == 2


def test_a_resume_is_refused_when_an_imported_module_has_changed_but_not_for_a_comment(library):
    run = finished(start(**library))
    Path("lib/mylib/sizes.py").write_text("HIDDEN = 2\n")
    with pytest.raises(InputError, match=r"the module mylib\.sizes are not those"):
        resume_run(run, rounds=2)
    Path("lib/mylib/sizes.py").write_text("HIDDEN = 8  # units\n")
    resume_run(run, rounds=2)
    finished(run)


def test_a_sweep_follows_the_content_of_images_and_not_their_dates():
    def paint(name, shade):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (shade, 0, 0)).save(name)

    for number in range(10):
        paint(f"images/{number % 2}/{number}.png", number)
    tables = {"data": {"dataset": "./images"}, "clients": {"count": 2}}
    before = identities(**tables)
    os.utime("images", (0, 0))
    assert identities(**tables) == before
    paint("images/1/9.png", 200)
    assert not set(identities(**tables)) & set(before)


def test_a_sweep_follows_imported_modules_and_starting_weights(library):
    np.savez("start.npz", **{"1.bias": np.zeros(8)})
    library["model"] |= {"weights": "start.npz", "strict": False}
    seen = identities(**library)
    assert entries_for(load_study("small.toml"))[0].inputs == plan_of(**library).fingerprint
    Path("lib/mylib/sizes.py").write_text("HIDDEN = 2\n")
    seen += identities(**library)
    np.savez("start.npz", **{"1.bias": np.ones(8)})
    assert len({*seen, *identities(**library)}) == 6


@pytest.mark.slow
@pytest.mark.long
def test_a_sweep_on_changed_data_trains_afresh_and_its_runs_are_not_averaged_with_the_old():
    write_data()
    old = run_scenario(write_scenario(sweep={"seed": [0, 1]}, **CUSTOM_DATA))
    shutil.copy("data.npz", "old.npz")
    write_data(changed_row=25)
    with pytest.warns(UserWarning, match="ran the same settings with other data or code"):
        new = run_scenario("small.toml")
    assert weights(new[0]) != weights(old[0])
    experiments = compare([old[0].id, new[1].id]).experiments
    assert [("differ from another experiment's" in experiment.caveats[0]) for experiment in experiments] == [True, True]
    shutil.copy("old.npz", "data.npz")
    assert [run.id for run in run_scenario("small.toml")] == [run.id for run in old]


def test_the_runs_of_an_older_format_are_not_reused_and_the_user_is_told():
    """The manifest is one that release 0.1.0 wrote."""
    manifest = json.loads(Path(__file__).with_name("released-sweep.json").read_text())
    run = Federation("fedproto", 2, data={"partitions": 16}).stored
    sweep = Sweep(sweeps_folder() / "sweep-p")
    sweep.path.mkdir(parents=True)
    manifest["entries"] = [entry | {"run_id": run.id} for entry in manifest["entries"]]
    (sweep.path / MANIFEST).write_text(json.dumps(manifest))
    Path("p.toml").write_text(
        'rounds = 1\ndata = {dataset = "digits", partitions = 16}\nclients.count = 2\nsweep.seed = [0, 1]'
    )
    entries = entries_for(load_study("p.toml"))
    found, [warning] = with_earlier_runs(entries, [sweep])
    assert [entry.run_id for entry in found] == [None, None]
    assert warning.startswith("sweep-p is from an earlier release of fltui")

    sweep.write(Manifest("p", [replace(entries[0], run_id=run.id), replace(entries[1], run_id=run.id, run_format=2)]))
    assert [entry.run_id for entry in with_earlier_runs(entries, [sweep])[0]] == [run.id, None]


def test_a_trial_never_serves_as_a_result():
    tables = {"data": {"validation": 0.1}, "rounds": 1}
    trial, *_ = entries_for(load_study(write_scenario(tune={"train.lr": [0.05]}, **tables)))
    result, _ = entries_for(load_study(write_scenario(sweep={"seed": [0, 1]}, **tables)))
    assert (trial.scenario == result.scenario, trial.fingerprint == result.fingerprint) == (True, False)
