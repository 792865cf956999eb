"""FedAvg over all but the last layer, which never comes back to the server."""

from fltui_core import FedAvg


class SharedBody(FedAvg):
    trainer = "private_head.py:PrivateHead"
