"""Collects the new host keys that simultaneous logins meet, so that the user is asked about all of them at once."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import NamedTuple, Self

from fltui_core.remote.ssh.hostkeys import UnknownHostKeyError

QUIET_S = 3.0  # The question waits this long for the next login, so a dead host cannot hold it up.


class NewHostKey(NamedTuple):
    """What the user is shown of a key that is not in known_hosts. A key that has changed is never one of these."""

    host: str
    kind: str
    fingerprint: str

    @classmethod
    def of(cls, unknown: UnknownHostKeyError) -> Self:
        target = unknown.target
        host = target.address if target.alias == target.host else f"{target.alias} ({target.address})"
        return cls(host, unknown.key.get_name(), unknown.key.fingerprint)


class KeyReview:
    """Passes new keys to `ask` in batches, and each route's key only once. It holds `asking` while it does so."""

    def __init__(self, ask: Callable[[Sequence[UnknownHostKeyError]], None], asking: threading.Lock) -> None:
        self._ask = ask
        self._asking = asking
        self._changed = threading.Condition()
        self._under_way = 0  # the logins that may still add a key to the batch
        self._batch: list[UnknownHostKeyError] = []
        self._batch_answered: Future[None] = Future()
        self._answered: dict[str, Future[None]] = {}  # by route

    @contextmanager
    def login(self) -> Iterator[None]:
        """Surrounds each login, so that a batch is known to be complete when all of them have ended or are waiting."""
        self._count(1)
        try:
            yield
        finally:
            self._count(-1)

    def submit(self, unknown: UnknownHostKeyError) -> None:
        """Returns once the user has been asked about the key. Call it within `login`."""
        route = unknown.target.route
        opens_batch = False
        with self._changed:
            if route not in self._answered:
                opens_batch = not self._batch
                self._batch.append(unknown)
                self._answered[route] = self._batch_answered
        self._count(-1)
        try:
            if opens_batch:
                self._ask_about_batch()
            self._answered[route].result()
        finally:
            self._count(1)

    def _ask_about_batch(self) -> None:
        with self._asking:
            with self._changed:
                while self._under_way:
                    if not self._changed.wait(QUIET_S):
                        break
                batch = self._batch
                answered = self._batch_answered
                self._batch = []
                self._batch_answered = Future()
            try:
                self._ask(batch)
            finally:
                answered.set_result(None)

    def _count(self, change: int) -> None:
        with self._changed:
            self._under_way += change
            self._changed.notify_all()
