"""FedAvg as most papers' code writes it, with torchvision's transforms and a DataLoader.

Arguments: `DATASET ROUNDS`.
"""

import copy
import sys
from typing import Any

import torch
from PIL import Image
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Dataset, TensorDataset
from torchvision import transforms

from benchmarks.peers.networks import BATCH, CLIENTS, EPOCHS, LR, TEST_BATCH, cnn3, federated, har_cnn
from benchmarks.peers.turns import turns


class Pictures(Dataset):
    def __init__(self, samples: Any, augment: bool) -> None:
        self._images, self._labels = samples.x.transpose(0, 2, 3, 1).copy(), samples.y
        steps = [transforms.RandomCrop(32, 4), transforms.RandomHorizontalFlip()] * augment
        self._transform = transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(0.47, 0.25)])

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, row: int) -> tuple[torch.Tensor, int]:
        return self._transform(Image.fromarray(self._images[row])), int(self._labels[row])


def dataset_of(samples: Any, training: bool) -> Dataset:
    if samples.x.ndim == 4:
        return Pictures(samples, training)
    return TensorDataset(torch.tensor(samples.x), torch.tensor(samples.y).long())


def main(name: str, rounds: int) -> None:
    data, model = federated(name), cnn3() if name == "cifar10" else har_cnn()
    loaders = [DataLoader(dataset_of(data.shard(client), True), BATCH, shuffle=True) for client in range(CLIENTS[name])]
    test = DataLoader(dataset_of(data.test, False), TEST_BATCH)
    for _ in turns(rounds):
        states = []
        for loader in loaders:
            local = copy.deepcopy(model).train()
            optimiser = torch.optim.SGD(local.parameters(), LR)
            for _ in range(EPOCHS):
                for x, y in loader:
                    optimiser.zero_grad()
                    cross_entropy(local(x), y).backward()
                    optimiser.step()
            states.append(local.state_dict())
        model.load_state_dict({key: sum(state[key] for state in states) / len(states) for key in states[0]})
        with torch.no_grad():
            print(sum(int((model.eval()(x).argmax(1) == y).sum()) for x, y in test) / len(data.test.y))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
