"""Finds the mean of the nodes' numbers, with a NumPyClient and one of Flower's older strategies."""

import numpy as np
from flwr.client import Client, ClientApp, NumPyClient
from flwr.common import Context
from flwr.server import ServerApp, ServerAppComponents, ServerConfig
from flwr.server.strategy import FedAvg


class Node(NumPyClient):
    def __init__(self, number: float) -> None:
        self.number = number

    def get_parameters(self, config: dict) -> list[np.ndarray]:
        return [np.zeros(1)]

    def fit(self, parameters: list[np.ndarray], config: dict) -> tuple:
        return [(parameters[0] + self.number) / 2], 1, {}

    def evaluate(self, parameters: list[np.ndarray], config: dict) -> tuple:
        return float((parameters[0][0] - self.number) ** 2), 1, {}


def make_client(context: Context) -> Client:
    return Node(context.node_config["partition-id"]).to_client()


def make_server(context: Context) -> ServerAppComponents:
    return ServerAppComponents(strategy=FedAvg(), config=ServerConfig(context.run_config["num-server-rounds"]))


client = ClientApp(make_client)
server = ServerApp(server_fn=make_server)
