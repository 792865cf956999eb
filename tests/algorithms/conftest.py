import pytest
import torch

from tests.support.datasets import write_dataset


@pytest.fixture(autouse=True, scope="package")
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def tiny():
    """The [data] table of a tiny dataset, written on the spot."""

    def write(name, **keys):
        write_dataset(name)
        return {"dataset": name, **keys}

    return write
