"""Turn each publisher's files into arrays. No reader runs code from a file."""

from fltui_core.data.corpus import Corpus
from fltui_core.data.readers import activity, ag_news, images, stackoverflow
from fltui_core.scenario.datasets import DatasetInfo

_WHOLE = {
    "digits": images.read_digits,
    "mnist": images.read_mnist,
    "fashion-mnist": images.read_mnist,
    "cifar10": images.read_cifar,
    "cifar100": images.read_cifar,
    "uci-har": activity.read_uci_har,
    "harbox": activity.read_harbox,
    "ag-news": ag_news.read,
}


def read_corpus(info: DatasetInfo, users: int = 1, seed: int = 0) -> Corpus:
    """Stack Overflow is too large to hold, so only `users` of its users are read, drawn with `seed`."""
    return _WHOLE[info.name](info) if info.name in _WHOLE else stackoverflow.read(info, users, seed)
