"""Every trainer and every model on the oldest stacks that a board may have."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from fltui_core.device.models import ARCHITECTURES, build
from fltui_core.device.trainers import TRAINERS, Job, train
from fltui_core.remote.device_package import package, with_quoted_annotations
from tests.support.federation import Federation
from tests.support.models import inputs_for, small_spec
from tests.support.tasks import anomaly_data, forecasting_data, regression_data
from tests.support.zoo import federation_of

SCRIPT = """
import json, sys
sys.path.insert(0, "package.zip")
import numpy as np
from fltui_device import user_code
from fltui_device.trainers import Job, train

user_code.install(json.load(open("code.json")))
losses = []
for number, config in enumerate(json.load(sys.stdin)):
    arrays = dict(np.load("%d.npz" % number))
    x, y = arrays.pop("x"), arrays.pop("y")
    update = train(Job(config, arrays, {}, x, y, 0, "cpu", abs))
    losses.append(update.metrics.get("train_loss") or float(update.arrays["test/loss"]))
json.dump(losses, sys.stdout)
"""


def jobs(tiny):
    for name in ("fedprox", "fjord", "sheterofl", "fedepth", "depthfl", "fedproto"):
        settings = {"sheterofl": {"slimmable": True}, "fedepth": {"cache": True}}.get(name, {})
        yield Federation(name, algorithm=settings, data={"augment": name != "fedepth"}).job(1)
        model = {"name": "albert-base", "width": 0.02, "depth": 0.34}
        yield Federation(name, algorithm=settings, data=tiny("stackoverflow"), model=model).job(0)
    for name in ("fedbn", "ditto", "scaffold"):
        yield Federation(name, model={"name": "cnn4", "width": 0.1}).job(0)
    job = Federation(model={"name": "cnn4", "width": 0.1, "norm": "group"}).job(0)
    yield replace(job, config=job.config | {"flip_labels": 1.0, "flip_signs": 1.0})
    for data in (regression_data(), anomaly_data(), {}):
        yield from (Federation(name, data=data).job(1) for name in ("fjord", "depthfl"))
        job = Federation(data=data, train={"epochs": 1}).job(0)
        config, outputs = job.config, json.loads(job.config["model"])["classes"]
        scoring = {"trainer": "scorer", "tests": 15, "headline": "auroc", "baseline": [0.0] * outputs}
        for changes in (scoring, {"trainer": "qfedavg"}):
            yield Job(config | changes, job.arrays, {}, job.x, job.y, 0, "cpu", abs)
    yield Federation(clients=2, data=forecasting_data()).job(0)
    for name in ("Complex", "DrawnIntegers", "DrawnAndUnsaved", "InfiniteMasks", "WarmsUp", "Sparse", "lazy"):
        yield federation_of(name, "ditto", train={"optimizer": "adam", "lr": 0.01}).job(0)
    for name in ("TiedLayer", "MixedPrecision", "OddConstants", "Reparametrised"):
        yield federation_of(name, "scaffold", train={"clip_norm": 1.0}).job(0)
    for name in ARCHITECTURES:
        spec = small_spec(name, exits=(1, len(build(small_spec(name)).blocks)))
        x = inputs_for(spec, 16).numpy()
        model_config = config | {"model": spec.dumps()} | ({"mean": [], "std": []} if spec.vocabulary else {})
        yield Job(model_config, build(spec).initial_arrays(0), {}, x, np.arange(16) % 5, 0, "cpu", abs)


def test_quoting_annotations_keeps_their_meaning_and_every_line_number():
    source = (
        "from __future__ import annotations\n"
        "def f(é: Unknown['é'], *b: list[\n  int]) -> A | None: return 'a: b'\n"
        "def g(): pass\n"
    )
    before, after = {}, {}
    exec(source, before)
    exec(quoted := with_quoted_annotations(source.encode()), after)
    assert b"__future__" not in quoted
    assert after["f"].__annotations__ == before["f"].__annotations__ and after["f"](1) == "a: b"
    assert after["g"].__code__.co_firstlineno == 4


@pytest.mark.slow
def test_every_trainer_and_model_gives_the_same_loss_there(tmp_path, tiny, old_python):
    (tmp_path / "package.zip").write_bytes(package())
    (tmp_path / "code.json").write_text(json.dumps(federation_of("Complex").strategy.code))
    configs, expected = [], []
    for number, job in enumerate(jobs(tiny)):
        np.savez(tmp_path / f"{number}.npz", x=job.x, y=job.y, **job.arrays)
        job.seed = 0
        configs.append(job.config)
        update = train(job)
        expected.append(update.metrics.get("train_loss") or float(update.arrays["test/loss"]))
    assert {config["trainer"] for config in configs} == set(TRAINERS)
    done = subprocess.run(
        [old_python.path, "-B", "-c", SCRIPT], input=json.dumps(configs), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    # Dropout draws differently there.
    assert json.loads(done.stdout) == pytest.approx(expected, rel=0.05)
