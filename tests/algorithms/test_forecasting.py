"""Training and scoring forecasts."""

import numpy as np
import pytest
import torch
from torch import nn

from fltui_core import InputError
from fltui_core.device.models import build
from fltui_core.device.windows import WindowView
from fltui_core.evaluation.predictions import prediction_rows
from fltui_core.planning.plan_warnings import plan_warnings
from tests.support.federation import Federation
from tests.support.tasks import forecasting_data


def test_the_default_model_beats_the_last_value_without_copying_a_window(monkeypatch):
    monkeypatch.setattr(WindowView, "whole", None)
    federation = Federation(clients=2, data=forecasting_data(), train={"lr": 0.03, "epochs": 6})
    federation.round().round(is_last=True)
    scores = federation.stored.last_scores("test")
    planned = federation.plan.data["last_value"]
    assert [scores["baseline/rmse"], scores["baseline/loss"]] == pytest.approx([planned["rmse"], planned["loss"]], 1e-5)
    assert scores["rmse"] < 0.2 * scores["baseline/rmse"]
    assert any("ignores wind" in warning for warning in plan_warnings(federation.plan))


def test_the_scores_of_several_targets_are_those_of_the_predictions():
    federation = Federation(clients=2, data=forecasting_data(label=["wind", "level"])).round(is_last=True)
    rows = list(prediction_rows(federation.models, federation.plan.scoring, federation.arrays, federation.states, None))
    assert [(row["name"], row["step"]) for row in rows[2:4]] == [("wind", 3), ("level", 1)]
    scores = federation.stored.last_scores("test")
    for name in ("wind", "level"):
        errors = [row["prediction"] - row["target"] for row in rows if row["name"] == name]
        assert scores[f"rmse/{name}"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
        assert scores[f"mae/{name}"] == pytest.approx(np.mean(np.abs(errors)))


def test_dlinear_is_two_linear_layers_on_the_trend_and_the_remainder():
    spec = Federation(clients=2, data=forecasting_data(window=30)).strategy.model()
    trend_layer, remainder_layer = nn.Linear(30, 3), nn.Linear(30, 3)
    weight = torch.cat([trend_layer.weight, remainder_layer.weight], 1).detach().numpy()
    bias = (trend_layer.bias + remainder_layer.bias).detach().numpy()
    model = build(spec).load({"blocks.0.weight": weight, "blocks.0.bias": bias}, "cpu")
    x = torch.randn(4, 2, 30, generator=torch.Generator().manual_seed(0))
    padded = np.pad(x[:, 0].numpy(), [(0, 0), (12, 12)], "edge")
    trend = torch.tensor(np.array([np.convolve(row, np.ones(25) / 25, "valid") for row in padded])).float()
    torch.testing.assert_close(model(x), trend_layer(trend) + remainder_layer(x[:, 0] - trend))


@pytest.mark.parametrize("name", ["sheterofl", "fedepth", "fedper"])
def test_methods_that_need_several_sizes_or_layers_name_a_model_that_has_them(name):
    with pytest.raises(InputError, match=r"dlinear (comes in one size|has no other)") as refusal:
        Federation(name, clients=2, data=forecasting_data())
    assert '"mlp"' in refusal.value.fix
    federation = Federation(name, clients=2, data=forecasting_data(), model={"name": "mlp", "width": 0.25})
    assert np.isfinite(federation.round(is_last=True).stored.summary()["score"])


def test_a_trainer_of_the_user_still_sees_ordinary_arrays():
    job = Federation(clients=2, data=forecasting_data()).job(0)
    assert (torch.from_numpy(job.x).shape, torch.from_numpy(job.y).shape) == ((50, 2, 12), (50, 3))


def test_dlinear_needs_a_horizon():
    with pytest.raises(InputError, match="forecasts a table's next rows"):
        Federation(model={"name": "dlinear"})
