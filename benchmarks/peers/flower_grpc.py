"""Empty rounds on Flower's deprecated gRPC server: `server ADDRESS ROUNDS VALUES`, or `client ADDRESS`."""

import json
import sys
import time

import numpy as np
import torch
from flwr.client import NumPyClient, start_client
from flwr.common import ndarrays_to_parameters
from flwr.server import ServerConfig, start_server
from flwr.server.strategy import FedAvg


class Echo(NumPyClient):
    def fit(self, parameters: list[np.ndarray], config: dict) -> tuple:
        model = torch.nn.ParameterList([torch.ones(parameters[0].shape)])
        model.load_state_dict({"0": torch.from_numpy(parameters[0])})
        return [model[0].detach().numpy()], 1, {}


def serve(address: str, rounds: int, values: int) -> None:
    moments: list[float] = []
    strategy = FedAvg(
        min_fit_clients=1,
        min_available_clients=1,
        fraction_evaluate=0,
        initial_parameters=ndarrays_to_parameters([np.ones(values, np.float32)]),
        evaluate_fn=lambda *_: moments.append(time.monotonic()),
    )
    start_server(server_address=address, config=ServerConfig(rounds), strategy=strategy)
    print(json.dumps(moments[1:]))


if __name__ == "__main__":
    if sys.argv[1] == "server":
        serve(sys.argv[2], *map(int, sys.argv[3:]))
    else:
        start_client(server_address=sys.argv[2], client=Echo().to_client(), insecure=True)
