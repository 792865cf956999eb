"""Clients and the server on the stand-in GPU must place every tensor rightly, and get what the CPU gets."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch

from fltui_core.algorithms.registry import ALGORITHMS
from fltui_core.device.codecs import CODECS
from fltui_core.device.tasks import task_names
from fltui_core.device.trainers import train
from fltui_core.device.training import features
from fltui_core.evaluation.on_devices import DeviceStatistics
from fltui_core.evaluation.predictions import prediction_rows
from fltui_core.store.reader import open_run
from tests.pretrained.conftest import hub, reviews  # noqa: F401
from tests.support.algorithms import FLOWER_NAMES, RANK_NAMES, with_quick
from tests.support.federation import Federation, assert_same_values
from tests.support.new_python import fltui_after
from tests.support.runs import write_scenario
from tests.support.sshd import write_inventory
from tests.support.stand_in_gpu import OnGpu, stand_in_gpu
from tests.support.tasks import anomaly_data, forecasting_data, regression_data

LONG = [pytest.mark.slow, pytest.mark.long]
NEED_CLASSES = ("fedproto", "fed-et")
SETTINGS = {
    "dp-fixed-clipping": {"noise_multiplier": 0.0, "clipping_norm": 10.0},
    "dp-adaptive-clipping": {"noise_multiplier": 0.0},
    "fedbuff": {"buffer": 2},
    "fed-et": {"server_steps": 2, "server_batch_size": 8},
}


def tables_for(task, name, tiny):
    """Returns small tables for a task. A new task needs a line here."""
    algorithm = dict(SETTINGS.get(name, {}))
    model = {"width": 0.1}
    if task == "classification":
        data = {"augment": True, "validation": 0.2}
        model |= (
            {} if name in NEED_CLASSES else {"name": "cnn4", "norm": "group" if name.startswith("dp-") else "batch"}
        )
    elif task == "next-word":
        data = tiny("stackoverflow")
        model = {"name": "albert-base", "width": 0.02, "depth": 0.34}
        algorithm |= {"architectures": ["albert-base", "transformer-lm"]} if name in NEED_CLASSES else {}
    elif task == "forecasting":
        data = forecasting_data(partition="iid")
        model |= {"name": "mlp"}
    else:
        data = {"regression": regression_data, "anomaly": anomaly_data}[task]()
    return {"algorithm": algorithm, "data": data, "model": model}


def federation_on(processor, name, tables):
    tables = tables | {"train": {"epochs": 1, "device": processor} | tables.get("train", {})}
    federation = Federation(name, **tables)
    job_on_cpu = federation.engine.job

    def job_on_gpu(task):
        job = job_on_cpu(task)
        # A simulation's worker keeps some clients' samples on its GPU.
        return replace(job, processor="cuda:0", x=torch.tensor(job.x, device="cuda") if task.client % 2 else job.x)

    if processor == "cuda":
        federation.engine.job = job_on_gpu
    return federation


def outcome_on(processor, name, tables):
    """Runs two rounds, the second with the clients' states and all the scores. Returns the weights and the scores."""
    federation = federation_on(processor, name, tables).round().round(is_last=True)
    assert federation.strategy.model_builder.processor == processor
    assert {task["status"] for task in federation.stored.table("clients")} == {"ok"}
    rows = prediction_rows(federation.models, federation.plan.scoring, federation.arrays, federation.states, 0)
    return federation.arrays, federation.stored.summary()["score"], len(list(rows))


def check(name, tables):
    weights, score, predictions = outcome_on("cpu", name, tables)
    with stand_in_gpu():
        gpu_weights, gpu_score, gpu_predictions = outcome_on("cuda", name, tables)
    assert OnGpu.operations > 100
    assert_same_values(gpu_weights, weights, 2e-3)
    assert (gpu_score, gpu_predictions) == (pytest.approx(score, rel=0.02, abs=0.02), predictions)


def pairs():
    """Yields each algorithm with each task that it takes. Flower's strategies see only NumPy, so one task will do."""
    marks = {("scaffold", "regression"): [], ("fed-et", "classification"): [], ("depthfl", "classification"): LONG[:1]}
    for name in ALGORITHMS:
        for task in task_names():
            if name in RANK_NAMES or (name in (*FLOWER_NAMES, "fedbn") and task != "classification"):
                continue
            if name not in NEED_CLASSES or task in ("classification", "next-word"):
                yield pytest.param(name, task, marks=marks.get((name, task), LONG))


@pytest.mark.parametrize(("name", "task"), list(pairs()))
def test_every_algorithm_and_task(name, task, tiny):
    check(name, tables_for(task, name, tiny))


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "kind", "trains"),
    [
        *((name, "bert", "lora") for name in RANK_NAMES),
        *(("fedavg", kind, trains) for kind in ("bert", "t5", "vit", "resnet") for trains in ("head", "all")),
    ],
)
def test_pretrained_models(name, kind, trains, hub, reviews, monkeypatch):  # noqa: F811
    monkeypatch.setattr(features, "_kept", MagicMock(get=lambda _: None))  # The GPU must compute its own.
    data = reviews if kind in ("bert", "t5") else {}
    check(name, {"data": data, "model": {"name": hub(kind), "train": trains}, "train": {"optimizer": "sgd"}})


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize(
    "tables",
    [
        {"train": {"optimizer": "adam", "lr": 1e-4, "clip_norm": 1.0, "weight_decay": 0.01}},
        {"faults": {"sign_flip": 0.5}},
        {"faults": {"label_flip": 0.5}},
        {"model": {"name": "cnn4", "width": 0.1}, "evaluate": {"calibration_samples": 20}},
        {"model": {"name": "torchvision:squeezenet1_1"}, "data": {"dataset": "cifar10"}},
    ],
    ids=["adam", "sign flip", "label flip", "calibration", "an ordinary module"],
)
def test_other_features(tables, tiny):
    if "data" in tables:
        tiny("cifar10")
    check("fedavg", {"model": {"width": 0.1}} | tables)


@pytest.mark.slow
@pytest.mark.long
def test_early_exits_on_signals(tiny):
    check("depthfl", {"data": tiny("harbox"), "model": {"width": 0.1}})


@pytest.mark.slow
@pytest.mark.long
def test_a_flower_strategy_that_has_a_trainer_of_its_own():
    Path("stock.py").write_text("from flwr.serverapp.strategy import QFedAvg\n")
    check(f"{Path('stock.py').absolute()}:QFedAvg", {"algorithm": {"client_learning_rate": 0.01}})


@pytest.mark.parametrize("task", with_quick(task_names(), "classification", "anomaly"))
def test_a_board_scores_its_own_data_and_the_server_checks_the_answer(task, tiny):
    def statistics(processor):
        federation = federation_on(processor, "fedavg", tables_for(task, "fedavg", tiny))
        server = DeviceStatistics(federation.plan.scoring, federation.models, federation.states)
        job = federation.job(0)
        request = server.request(federation.messages([0])[0], federation.loop.arrays, 2, with_trivial=True)
        job.config = dict(request.content["config"]) | {"trainer": "scorer"}
        reply = train(job).arrays
        assert server.is_well_formed(reply, 2)
        return reply

    expected = statistics("cpu")
    with stand_in_gpu():
        reply = statistics("cuda")
    assert OnGpu.operations > 10 and list(reply) == list(expected)
    for name, values in reply.items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-3, atol=1e-4)


def test_no_step_sends_its_indices_from_the_cpu():
    job = Federation(data={"augment": True}, model={"width": 0.1}).job(0)
    with stand_in_gpu():
        assert train(replace(job, processor="cuda:0")).steps > 1
    assert OnGpu.indices_sent == 0


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize(("codec", "engine"), [*((codec, "sim") for codec in CODECS), ("none", "fleet")])
def test_every_codec_in_a_whole_run(codec, engine):
    startup = "from tests.support.stand_in_gpu import stand_in_gpu\ngpu = stand_in_gpu()\ngpu.__enter__()"
    fltui = fltui_after(startup, FLTUI_WORKERS="1")
    write_inventory({"name": "board"})
    tables = {"clients": {"count": 2}, "network": {"compression": codec}, "train": {"device": "auto"}}
    fltui("run", write_scenario(rounds=2, engine=engine, **tables))
    run = open_run()
    assert [row["clients_ok"] for row in run.table("rounds")] == [2, 2]
    assert {row["processor"] for row in run.query("SELECT processor FROM devices")} == {"cuda:0"}
    losses = [row["train_loss"] for row in run.table("rounds")]
    assert losses[1] < losses[0]
