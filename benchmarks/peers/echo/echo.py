"""Empty rounds as a Flower app. Its clients import no torch, which favours it."""

import json
import time
from pathlib import Path

import numpy as np
from flwr.app import ArrayRecord, Context, Message, MetricRecord
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg

server = ServerApp()
client = ClientApp()


@client.train()
def echo(message: Message, context: Context) -> Message:
    message.content["metrics"] = MetricRecord({"num-examples": 1})
    return Message(message.content, reply_to=message)


@server.main()
def main(grid: Grid, context: Context) -> None:
    config, moments = context.run_config, []
    arrays = ArrayRecord([np.random.rand(config["values"]).astype(np.float32)])
    strategy = FedAvg(fraction_evaluate=0, min_train_nodes=1, min_available_nodes=1)
    result = strategy.start(grid, arrays, config["rounds"], evaluate_fn=lambda *_: moments.append(time.monotonic()))
    assert len(result.train_metrics_clientapp) == config["rounds"]
    Path(config["report"]).write_text(json.dumps(moments[1:]))
