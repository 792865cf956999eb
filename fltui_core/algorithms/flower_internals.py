"""The private parts of Flower that a Grid of our own needs. They are why flwr's minor version is pinned."""

import logging
from typing import Any

from flwr.app import Context, Message, RecordDict
from flwr.serverapp import Grid
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

_RUN_ID = 1
_SERVER_NODE_ID = 2**32  # Clients are nodes 0, 1, 2 and so on.


def claim_identity() -> None:
    """Let this process create Messages, and keep Flower's own chatter out of the run's log."""
    TaskIdentity.run_id, TaskIdentity.task_id, TaskIdentity.node_id = _RUN_ID, 1, _SERVER_NODE_ID
    logging.getLogger("flwr").setLevel(logging.WARNING)


class BareGrid(Grid):
    """What our Grids have in common."""

    def __init__(self) -> None:
        self._run = Run.create_empty(_RUN_ID)

    @property
    def run(self) -> Run:
        return self._run

    def set_run(self, run: Run) -> None:
        self._run = run

    def create_message(
        self, content: RecordDict, message_type: str, dst_node_id: int, group_id: str, ttl: float | None = None
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)


def server_context(run_config: dict[str, Any] | None = None) -> Context:
    return Context(
        run_id=_RUN_ID, node_id=_SERVER_NODE_ID, node_config={}, state=RecordDict(), run_config=run_config or {}
    )


def set_message_id(message: Message, message_id: str) -> None:
    message.metadata.__dict__["_message_id"] = message_id
