"""The gate is driven by logins that end only when the test says so, so nothing here depends on time."""

import queue
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from fltui_core.remote.ssh import gate
from fltui_core.remote.ssh.gate import RefusalError, UnreachableError, pass_gate

SLOTS = 8


class Server:
    """Has `count` devices logging in. Each attempt waits until `end` gives its outcome."""

    def __init__(self, count, pool, route):
        self.attempts = 0
        self._begun = queue.Queue()
        self._ended = queue.Queue()
        arrived = threading.Semaphore(0)
        slots = threading.Semaphore(SLOTS)

        class Slots:
            def __enter__(self):
                arrived.release()
                slots.acquire()

            def __exit__(self, *_):
                slots.release()

        gate._gates[route].slots = Slots()
        self.logins = [pool.submit(pass_gate, route, self._attempt) for _ in range(count)]
        for login in self.logins:
            login.add_done_callback(self._ended.put)
            assert arrived.acquire(timeout=60)

    def _attempt(self):
        outcome = Future()
        self._begun.put(outcome)
        return outcome.result(60)

    def take(self, count=1):
        """Returns the next attempts to begin."""
        self.attempts += count
        return [self._begun.get(timeout=60) for _ in range(count)]

    def end(self, attempts, error=None, retried=False):
        for attempt in attempts:
            if error:
                attempt.set_exception(error)
            else:
                attempt.set_result("in")
            if not retried:
                self._ended.get(timeout=60)

    def answer_the_rest(self):
        for login in self.logins:
            login.add_done_callback(lambda _: self._begun.put(None))
        ended = 0
        while ended < len(self.logins):
            if attempt := self._begun.get(timeout=60):
                self.attempts += 1
                attempt.set_result("in")
            else:
                ended += 1
        return sum(login.exception() is None for login in self.logins)


@pytest.fixture
def server(tmp_path):
    with ThreadPoolExecutor(32) as pool:
        yield Server(32, pool, str(tmp_path))


@pytest.mark.parametrize("slow", [1, SLOTS])
def test_logins_that_time_out_before_any_answer_cost_the_others_nothing(server, slow):
    first = server.take(SLOTS)
    server.end(first[:slow], UnreachableError("no answer"))
    server.end(first[slow:])
    assert server.answer_the_rest() == 32 - slow


@pytest.mark.parametrize(("answer", "logged_in"), [(None, 32), (RefusalError("wrong key"), 31)])
def test_a_login_that_times_out_while_others_are_answered_is_tried_again(server, answer, logged_in):
    answered, slow, *others = server.take(SLOTS)
    server.end([answered], answer)
    server.end([slow], UnreachableError("no answer"), retried=True)
    server.end(others)
    assert server.answer_the_rest() == logged_in
    assert server.attempts == 33


def test_a_dead_server_is_given_up_on_and_later_tried_afresh(server, tmp_path):
    server.end(server.take(SLOTS), UnreachableError("no answer"))
    server.end(server.take(SLOTS), UnreachableError("no answer"), retried=True)
    assert [login.exception(60).message for login in server.logins] == ["no answer"] * 32
    assert pass_gate(str(tmp_path), lambda: "in") == "in"
