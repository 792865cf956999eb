"""Holds every use of Flower's private parts. They are the reason that flwr's minor version is pinned."""

import inspect
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, cast

from flwr.app import Context, Message, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp.strategy import DifferentialPrivacyServerSideAdaptiveClipping as AdaptiveClipping
from flwr.serverapp.strategy import Strategy
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

_FLOWERS_UPDATE = AdaptiveClipping._geometric_update
_RUN_ID = 1
_SERVER_NODE_ID = 2**32  # Clients are nodes 0, 1, 2 and so on.


def claim_identity() -> None:
    """Lets this process create Messages, and keeps Flower's routine messages out of the run's log."""
    TaskIdentity.run_id, TaskIdentity.task_id, TaskIdentity.node_id = _RUN_ID, 1, _SERVER_NODE_ID
    logging.getLogger("flwr").setLevel(logging.WARNING)


class BareGrid(Grid):
    """The base class of fltui's Grids, with the methods that they all share."""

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


def grid_of(nodes: Sequence[int]) -> Grid:
    """Returns a stand-in for a Grid that only lists nodes, which is all that configuring a round needs."""
    return cast(Grid, SimpleNamespace(get_node_ids=lambda: list(nodes)))


@contextmanager
def clipping_as_published(strategy: Strategy) -> Iterator[None]:
    """Makes Flower's adaptive clipping follow Andrew et al. (2021) during one merge. Other strategies are left alone.

    The paper moves the norm by the share of updates that were not clipped, after the noise has been added. Flower
    moves it before, and by the share that were clipped, which drives the norm away from the target quantile.
    """
    if not isinstance(strategy, AdaptiveClipping) or type(strategy)._geometric_update is not _FLOWERS_UPDATE:
        yield
        return
    clipped_shares: list[float] = []
    vars(strategy)["_geometric_update"] = clipped_shares.append
    try:
        yield
    finally:
        del vars(strategy)["_geometric_update"]
    for share in clipped_shares:
        strategy._geometric_update(1 - share)


@contextmanager
def observing_server_evaluation(observe: Callable[[MetricRecord], None]) -> Iterator[None]:
    """Passes on what the `evaluate_fn` of any strategy's `start` returns after a round. Flower has no hook for it."""
    start = Strategy.start

    def observed_start(*arguments: Any, **keywords: Any) -> Any:
        call = inspect.signature(start).bind(*arguments, **keywords)
        if evaluate := call.arguments.get("evaluate_fn"):

            def observed(server_round: int, arrays: Any) -> Any:
                if (metrics := evaluate(server_round, arrays)) and server_round:
                    observe(metrics)
                return metrics

            call.arguments["evaluate_fn"] = observed
        return start(*call.args, **call.kwargs)

    Strategy.start = observed_start  # type: ignore[method-assign]
    try:
        yield
    finally:
        Strategy.start = start  # type: ignore[method-assign]
