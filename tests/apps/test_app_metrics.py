"""Whatever a Flower app reports is stored, and one of its metrics can be the headline."""

from pathlib import Path

from fltui_core import run_scenario

PROJECT = """
project.name = "reporter"
tool.flwr.app.components = { serverapp = "app:server", clientapp = "app:client" }
"""
APP = """
import numpy as np
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg
client, server = ClientApp(), ServerApp()

@client.train()
def train(message, context):
    metrics = MetricRecord({"num-examples": 1, "train_loss": 1.0, "drift": -2.5})
    return Message(RecordDict({"arrays": message.content["arrays"], "metrics": metrics}), reply_to=message)

@client.evaluate()
def evaluate(message, context):
    part = context.node_config["partition-id"]
    metrics = MetricRecord({"num-examples": 1 + 2 * part, "eval_rmse": 4.0 + 4 * part, "accuracy": 85.0})
    return Message(RecordDict({"metrics": metrics}), reply_to=message)

@server.main()
def main(grid, context):
    central = lambda number, arrays: MetricRecord({"loss": number / 10})
    FedAvg().start(grid, ArrayRecord([np.zeros(1)]), num_rounds=2, evaluate_fn=central)
"""


def test_the_clients_and_the_servers_metrics_are_stored():
    Path("app").mkdir()
    Path("app/pyproject.toml").write_text(PROJECT)
    Path("app/app.py").write_text(APP)
    [run] = run_scenario("app", {"clients.count": 2, "evaluate.metric": "rmse"})
    summary = run.summary()
    assert (summary["status"], summary["metric"], summary["score"], summary["accuracy"]) == (
        "completed",
        "rmse",
        7,
        None,
    )
    assert run.series("drift", "train") == {1: -2.5, 2: -2.5}
    assert run.series("server/loss") == {1: 0.1, 2: 0.2}
    assert (run.score_in(2, "accuracy"), run.score_in(2, "reported/accuracy")) == (None, 85)  # It is no share of 1.
    by_client = [row["value"] for row in run.table("metrics") if (row["split"], row["name"]) == ("own", "eval_rmse")]
    assert by_client == [4, 8, 4, 8]
