"""A pretrained model leaves with its adapters, and takes the data's own pixels or its tokenizer's tokens."""

import numpy as np
import pytest
import torch

from fltui_core.inference.loading import load_model
from tests.support.finished import OnnxFile, finished, predicted

pytestmark = [pytest.mark.slow, pytest.mark.long]


@pytest.mark.parametrize(
    ("kind", "trains", "name"), [("bert", "lora", "hetlora"), ("vit", "head", "fedavg"), ("resnet", "lora", "fedavg")]
)
def test_the_file_has_the_score_of_the_run(hub, reviews, kind, trains, name):
    data = (reviews if kind == "bert" else {}) | {"validation": 0.2}
    federation = finished(name, data=data, model={"name": hub(kind), "train": trains}, train={"lr": 0.01})
    run = federation.stored
    test = federation.data.test
    scores = torch.tensor(OnnxFile(run)(test.x))
    loss = torch.nn.functional.cross_entropy(scores, torch.tensor(test.y)).item()
    assert loss == pytest.approx(run.series("loss")[2], rel=1e-4)

    best = load_model(run, None, None, True)
    [scores] = best.model(torch.tensor(np.asarray(test.x, best.model.input_type)))
    loss = torch.nn.functional.cross_entropy(scores, torch.tensor(test.y)).item()
    assert loss == pytest.approx(run.series("loss")[best.origin["round"]], rel=1e-4)
    if kind == "bert":
        assert set(predicted(run, reviews["dataset"]).prediction) <= set(federation.data.class_names)
