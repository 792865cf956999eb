"""The model that is exported or that predicts is the very one that the run scored, and it needs no training data."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from fltui_core import InputError
from fltui_core.inference.loading import load_model
from fltui_core.inference.new_data import new_samples
from fltui_core.launch import final_models
from tests.support.finished import finished

NARROW = {"name": "cnn4", "width": 0.125}
LEVELS = {"levels": [0.5, 1.0]}


@pytest.fixture(autouse=True)
def no_data(monkeypatch):
    monkeypatch.setattr(final_models, "planned_data", lambda plan: pytest.fail("The data was read again."))


@torch.no_grad()
def assert_same(federation, scored, client=None, size=None, best=False):
    x = federation.data.test.x[:40]
    [found] = load_model(federation.stored, client, size, best).model(torch.tensor(x).float())
    expected = scored(federation.strategy.model_builder.inputs(x).take(slice(None)))
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)


def long(*values):
    return pytest.param(*values, marks=[pytest.mark.slow, pytest.mark.long])


@pytest.mark.parametrize(
    ("name", "tables"),
    [
        ("sheterofl", {"algorithm": LEVELS}),
        ("ditto", {"evaluate": {"calibration_samples": 16}}),
        *(long(name, {"algorithm": LEVELS}) for name in ("fedrolex", "fjord", "depthfl", "fedepth", "inclusivefl")),
        *(long(name, {}) for name in ("fedbn", "local", "scaffold")),
        long("fednova", {"algorithm": {"balance": True}}),
        long("fedproto", {"model": {}}),
        long("fed-et", {"model": {}, "algorithm": {"server_steps": 2}}),
    ],
)
def test_each_clients_model_and_the_global_one(name, tables):
    federation = finished(name, **{"model": NARROW} | tables)
    for client in range(2):
        scored = federation.models.client_model(client, federation.arrays, federation.states.get(client, {}))
        assert_same(federation, scored, client=client)
    if federation.strategy.has_global_model:
        assert_same(federation, federation.strategy.global_model(federation.arrays))
    else:
        with pytest.raises(InputError, match="add --client N"):
            load_model(federation.stored, None, None, False)


def test_a_size_and_the_best_round():
    tables = {"algorithm": LEVELS, "model": NARROW, "data": {"validation": 0.3}, "evaluate": {"metric": "loss"}}
    federation = finished("sheterofl", rounds=3, train={"lr": 5.0}, **tables)
    assert_same(federation, federation.strategy.device_model(0.5, federation.arrays), size="0.50")
    with pytest.raises(InputError, match=r"the sizes of .* are 0\.5, 1"):
        load_model(federation.stored, None, 0.25, False)
    with pytest.raises(InputError, match="give only one"):
        load_model(federation.stored, 0, 0.5, False)

    best = load_model(federation.stored, None, None, True)
    assert best.origin["round"] < 3
    test = federation.data.test
    [scores] = best.model(torch.tensor(test.x).float())
    loss = torch.nn.functional.cross_entropy(scores, torch.tensor(test.y)).item()
    assert loss == pytest.approx(federation.stored.series("loss")[best.origin["round"]], rel=1e-4)


def test_a_built_in_dataset_takes_image_files():
    federation = finished(model=NARROW)
    x = federation.data.test.x[:3]
    for number, image in enumerate(x):
        Image.fromarray((image[0] * (255 / 16)).round().astype(np.uint8)).save(f"{number}.png")
    [samples] = new_samples(load_model(federation.stored, None, None, False), "*.png", False, pytest.fail)
    np.testing.assert_allclose(samples.x, x, atol=0.04)


def test_a_task_must_predict_each_target():
    Path("spread.py").write_text(
        "from fltui_trainer import Task\n"
        "class Spread(Task):\n"
        "    def outputs(self): return 2\n"
        "    def loss(self, outputs, targets): return (outputs - targets).square().mean()\n"
    )
    np.savez("values.npz", x=np.random.default_rng(0).normal(size=(40, 3)), y=np.linspace(0, 1, 40))
    data = {"dataset": "values.npz", "task": f"{Path('spread.py').absolute()}:Spread"}
    with pytest.raises(InputError, match=r"spread.py:Spread must define predictions\(\)"):
        load_model(finished(data=data, model={"name": "mlp-small"}).stored, None, None, False)
