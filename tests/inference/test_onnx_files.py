"""An ONNX file takes and gives the data's own units, says how to use it, and is written only if it is right."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

import fltui_core
from fltui_core import FltuiError, InputError
from fltui_core.data.stored import StoredData, stored_reading
from fltui_core.device.models import ARCHITECTURES
from fltui_core.inference import onnx_file
from fltui_core.inference.trained_model import TrainedModel
from fltui_core.scenario.models import MODELS_FOR_KIND
from tests.support.federation import Federation
from tests.support.finished import OnnxFile, finished, predicted, readings, waves, write_tables

pytestmark = pytest.mark.slow
SMALL = {"name": "mlp-small"}


def as_inputs(table, names):
    """Follows the metadata, as a program without fltui would."""
    parts = [name.partition("=") for name in names]
    return np.column_stack([table[name] == word if word else table[name] for name, _, word in parts]).astype(float)


@pytest.mark.long
def test_a_table_with_gaps_and_a_reading_that_single_precision_loses():
    train, test = readings(), readings(30, seed=1)
    for table in (train, test):
        table["rpm"] += 1e11
        table.loc[::7, "temp"] = np.nan
    run = finished(data=write_tables(train, test, label="load", drop=["state"], missing="fill"), model=SMALL).stored
    Path("seen.csv").unlink()
    model = OnnxFile(run)
    assert model.type == np.float64 and model.metadata["targets"] == ["load"]
    x = as_inputs(test, model.metadata["inputs"])
    assert np.sqrt(np.mean((model(x)[:, 0] - test.load) ** 2)) == pytest.approx(run.summary()["score"], rel=1e-5)
    assert model(x[:1]) == pytest.approx(model(x)[:1])
    assert str(Path(fltui_core.__file__).parent).encode() not in Path("model.onnx").read_bytes()


def test_a_failure_leaves_the_old_file(monkeypatch):
    run = finished(data=write_tables(readings(), readings(30), label="state"), model=SMALL).stored
    model = OnnxFile(run)
    assert model.type == np.float32 and model.metadata["classes"] == ["fine", "hot"]
    x = as_inputs(readings(30), model.metadata["inputs"])
    assert np.array(model.metadata["classes"])[model(x).argmax(1)].tolist() == list(
        predicted(run, "unseen.csv").prediction
    )
    x[1, 0] = np.nan
    assert np.isnan(model(x[:3])).all(1).tolist() == [False, True, False]

    before = Path("model.onnx").read_bytes()
    other = finished(data=write_tables(readings(seed=2), readings(30), label="state"), model=SMALL).stored
    monkeypatch.setattr(onnx_file, "_exported", lambda *_: before)
    with pytest.raises(FltuiError, match="other outputs than the model"):
        fltui_core.export_onnx(other, "model.onnx")
    assert Path("model.onnx").read_bytes() == before and not list(Path().glob(".*draft"))


NET = """
import torch
class Net(torch.nn.Linear):
    def forward(self, x):
        x = super().forward(x.flatten(1))
        return {}
def build(shape, classes):
    return Net(64, classes)
"""


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ("x - x.mean(0)", "depends on the other samples in its batch"),
        pytest.param(
            "x if x.abs().sum() > 0 else -x", r"(?s)cannot be written as ONNX.*net.py", marks=pytest.mark.long
        ),
    ],
)
def test_a_model_that_no_file_can_hold_is_refused(outputs, message):
    Path("net.py").write_text(NET.format(outputs))
    run = finished(model={"name": f"{Path('net.py').absolute()}:build"}).stored
    with pytest.raises(InputError, match=message):
        fltui_core.export_onnx(run, "model.onnx")
    assert not Path("model.onnx").exists()


@pytest.mark.long
def test_forecasts_and_anomaly_scores():
    keys = {"label": ["temp", "co2"], "user": "room", "time": ["when"], "window": 12, "horizon": 3}
    run = finished(data=write_tables(waves(), waves(41, "2031-03-01"), **keys)).stored
    model = OnnxFile(run)
    table = waves(12, rooms=["north"])
    forecast = model([table[model.metadata["inputs"]].T])
    assert forecast.shape == (1, 2, 3) and np.allclose(forecast.ravel(), predicted(run, table).prediction)

    run = finished(data=write_tables(readings(), readings(30), label="state", normal="fine")).stored
    model = OnnxFile(run)
    scores = model(as_inputs(readings(30), model.metadata["inputs"]))
    assert np.allclose(scores, predicted(run, "unseen.csv").prediction, rtol=1e-4)


@pytest.mark.long
def test_a_sound_goes_in_as_its_waveform():
    random = np.random.default_rng(0)
    sounds = {f"{n % 4}.5_{n}.wav": np.sin(np.arange(1600) * (0.3 + n % 4 / 2)) / 2 for n in range(24)}
    for name, sound in sounds.items():
        soundfile.write(name, sound + random.normal(size=1600) / 9, 8000)
    run = finished(data={"dataset": "{label}_*.wav", "duration": 0.2}, model={"name": "har-cnn-tiny"}).stored
    model = OnnxFile(run)
    assert model.metadata["sound"] == {"rate": 8000, "samples": 1600}
    rows = predicted(run, "*.wav")
    assert np.allclose(model([soundfile.read(name)[0] for name in rows.file])[:, 0], rows.prediction, atol=1e-3)


@pytest.mark.long
@pytest.mark.parametrize("name", ["sheterofl", "depthfl", "fedproto"])
def test_a_clients_model_has_its_score(name):
    tables = {} if name == "fedproto" else {"model": {"width": 0.125}, "algorithm": {"levels": [0.5, 1.0]}}
    federation = finished(name, **tables)
    test = federation.data.test
    for score in federation.scores():
        scores = OnnxFile(federation.stored, client=score.client)(test.x)
        assert (scores.argmax(1) == test.y).mean() == pytest.approx(score.test.get("accuracy"))


def one_of_each_family():
    """The models of a family differ only in their numbers. Two have tests of their own above."""
    first = {getattr(build, "func", build): name for name, build in reversed(ARCHITECTURES.items())}
    return sorted({*first.values(), "resnet50", "transformer-lm", "albert-large"} - {"autoencoder", "dlinear"})


@pytest.mark.long
@pytest.mark.parametrize("name", one_of_each_family())
def test_every_built_in_model(name, tiny):
    if name in ("transformer-lm", "albert-large"):
        data = tiny("stackoverflow")
    elif name in MODELS_FOR_KIND["table"]:
        data = write_tables(readings(), readings(30), label="state") | {"dataset": str(Path("seen.csv").absolute())}
    else:
        datasets = {"image": "mnist", "signal": "uci-har", "text": "ag-news"}
        data = tiny(next(dataset for kind, dataset in datasets.items() if name in MODELS_FOR_KIND[kind]))
    is_albert = name.startswith("albert")
    federation = Federation(
        clients=1, data=data, model={"name": name, "width": 1 / 16, "depth": 0.1 if is_albert else 1}
    )
    stored = StoredData(stored_reading(federation.data), [], None)
    model = TrainedModel(federation.strategy.global_model(federation.arrays), stored, False)
    assert not model.depends_on_batch() and onnx_file.checked_onnx(model, {})
