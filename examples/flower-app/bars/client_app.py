import torch
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from torch.nn.functional import cross_entropy

from bars.task import load_partition, make_model

app = ClientApp()


def unpack(message: Message, context: Context, testing: bool) -> tuple:
    model, node = make_model(), context.node_config
    model.load_state_dict(message.content["arrays"].to_torch_state_dict())
    return model, *load_partition(node["partition-id"], node["num-partitions"], testing)


@app.train()
def train(message: Message, context: Context) -> Message:
    model, images, labels = unpack(message, context, testing=False)
    optimiser = torch.optim.SGD(model.parameters(), message.content["config"]["lr"])
    for _ in range(context.run_config["local-epochs"]):
        for rows in torch.randperm(len(labels)).split(16):
            optimiser.zero_grad()
            loss = cross_entropy(model(images[rows]), labels[rows])
            loss.backward()
            optimiser.step()
    metrics = MetricRecord({"train_loss": loss.item(), "num-examples": len(labels)})
    return Message(RecordDict({"arrays": ArrayRecord(model.state_dict()), "metrics": metrics}), reply_to=message)


@app.evaluate()
@torch.no_grad()
def evaluate(message: Message, context: Context) -> Message:
    model, images, labels = unpack(message, context, testing=True)
    scores = model(images)
    accuracy = (scores.argmax(1) == labels).float().mean().item()
    metrics = {"eval_loss": cross_entropy(scores, labels).item(), "eval_acc": accuracy, "num-examples": len(labels)}
    return Message(RecordDict({"metrics": MetricRecord(metrics)}), reply_to=message)
