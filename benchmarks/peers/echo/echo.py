"""Empty rounds as a Flower app. Like an agent, a client loads the weights into a torch module and sends them back."""

import json
import time
from pathlib import Path

import torch
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg

server = ServerApp()
client = ClientApp()


def make_model(context: Context) -> torch.nn.Module:
    return torch.nn.ParameterList([torch.ones(context.run_config["values"])])


@client.train()
def echo(message: Message, context: Context) -> Message:
    model = make_model(context)
    model.load_state_dict(message.content["arrays"].to_torch_state_dict())
    content = {"arrays": ArrayRecord(model.state_dict()), "metrics": MetricRecord({"num-examples": 1})}
    return Message(RecordDict(content), reply_to=message)


@server.main()
def main(grid: Grid, context: Context) -> None:
    config, moments = context.run_config, []
    arrays = ArrayRecord(make_model(context).state_dict())
    strategy = FedAvg(fraction_evaluate=0, min_train_nodes=1, min_available_nodes=1)
    result = strategy.start(grid, arrays, config["rounds"], evaluate_fn=lambda *_: moments.append(time.monotonic()))
    assert len(result.train_metrics_clientapp) == config["rounds"]
    Path(config["report"]).write_text(json.dumps(moments[1:]))
