"""The virtual clock: when each task's download, training and upload would end on the planned devices.

Transfers share the server's link fairly, each capped by its own device's, and the server takes in one reply at a time.
"""

import heapq
import math
from collections import defaultdict, deque
from dataclasses import asdict, dataclass, field
from typing import Any

from fltui_core.planning.plan import Plan

_PHASES = ("queued", "dial", "down", "unpack", "train", "pack", "up", "receive", "done")


@dataclass
class TimedTask:
    id: int
    client: int
    train_s: float
    uploads: bool
    sizes: dict[str, int] = field(default_factory=dict)  # bytes down and up, where they are not the planned ones
    phase: str = "queued"
    due: float = math.inf  # when a phase of fixed length ends
    bits_left: float = 0.0  # of a transfer
    began: dict[str, float] = field(default_factory=dict)  # each phase reached so far


class VirtualClock:
    def __init__(self, plan: Plan, now: float = 0.0) -> None:
        self.now = now
        self.trips: dict[int, TimedTask] = {}
        self._plan = plan
        self._lines: dict[str, deque[int]] = defaultdict(deque)  # only of the devices that have work
        self._timers: list[tuple[float, int]] = []
        self._transfers: dict[int, TimedTask] = {}
        self._finished: deque[int] = deque()
        self._server_free_at = now

    def add(self, task_id: int, client: int, train_s: float, uploads: bool = True, **sizes: int) -> None:
        trip = self.trips[task_id] = TimedTask(task_id, client, train_s, uploads, sizes, began={"queued": self.now})
        line = self._lines[self._plan.clients[client].device]
        line.append(task_id)
        if len(line) == 1:
            self._enter_next_phase(trip)

    def next_finished(self, until: float = math.inf) -> TimedTask | None:
        while not self._finished and self.now < until and (self.trips or until < math.inf):
            self._step(until)
        return self.trips.pop(self._finished.popleft()) if self._finished else None

    def advance(self, seconds: float) -> None:
        until = self.now + seconds
        while self.now < until:
            self._step(until)

    def remove(self, task_id: int) -> TimedTask:
        trip = self.trips.pop(task_id)
        self._transfers.pop(task_id, None)
        if trip.phase == "done":
            self._finished.remove(task_id)
        else:
            self._leave_device(trip)
        if trip.phase == "receive":
            self._server_free_at = max((own.due for own in self.trips.values() if own.phase == "receive"), default=0)
        return trip

    def save(self) -> dict[str, Any]:
        trips = [asdict(trip) for trip in self.trips.values()]
        return {"now": self.now, "trips": trips, "finished": list(self._finished), "server": self._server_free_at}

    def load(self, saved: dict[str, Any]) -> None:
        self.now, self._server_free_at, self._finished = saved["now"], saved["server"], deque(saved["finished"])
        for trip in (TimedTask(**own) for own in saved["trips"]):
            self.trips[trip.id] = trip
            if trip.phase != "done":
                self._lines[self._plan.clients[trip.client].device].append(trip.id)
            if trip.phase in ("down", "up"):
                self._transfers[trip.id] = trip
            elif trip.phase not in ("queued", "done"):
                heapq.heappush(self._timers, (trip.due, trip.id))

    def _step(self, until: float) -> None:
        """Move to the next moment at which a phase ends, or to `until`."""
        while self._timers and self._timers[0][1] not in self.trips:
            heapq.heappop(self._timers)
        rates = self._fair_rates("down") | self._fair_rates("up")
        ends = {task_id: self.now + trip.bits_left / rates[task_id] for task_id, trip in self._transfers.items()}
        then = min([until, *ends.values(), *(due for due, _ in self._timers[:1])])
        elapsed, self.now = then - self.now, then
        for task_id in sorted(ends):
            self._transfers[task_id].bits_left -= rates[task_id] * elapsed
            if ends[task_id] <= then + 1e-9:
                self._enter_next_phase(self._transfers.pop(task_id))
        while self._timers and self._timers[0][0] <= then:
            if trip := self.trips.get(heapq.heappop(self._timers)[1]):
                self._enter_next_phase(trip)

    def _fair_rates(self, direction: str) -> dict[int, float]:
        """Max-min fairness: slow links get all they can use, and the rest split what is left."""
        caps = sorted(
            (getattr(self._plan.device_of(trip.client).profile, direction), task_id)
            for task_id, trip in self._transfers.items()
            if trip.phase == direction
        )
        rates, left = {}, self._plan.server.bandwidth
        for served, (cap, task_id) in enumerate(caps):
            rates[task_id] = min(cap, left / (len(caps) - served))
            left -= rates[task_id]
        return rates

    def _enter_next_phase(self, trip: TimedTask) -> None:
        gives_up = trip.phase == "train" and not trip.uploads
        trip.phase = "done" if gives_up else _PHASES[_PHASES.index(trip.phase) + 1]
        trip.began[trip.phase] = self.now
        profile = self._plan.device_of(trip.client).profile
        match trip.phase:
            case "down" | "up":
                trip.bits_left = 8 * trip.sizes.get(trip.phase, self._plan.clients[trip.client].bytes_for(trip.phase))
                self._transfers[trip.id] = trip
            case "dial":
                self._wake(trip, self.now + profile.latency_s)
            case "unpack":
                self._wake(trip, self.now + profile.overhead_s)
            case "train":
                self._wake(trip, self.now + trip.train_s)
            case "pack":
                self._wake(trip, self.now + profile.overhead_s + profile.latency_s)
            case "receive":
                self._server_free_at = max(self._server_free_at, self.now) + self._plan.server.receive_s
                self._wake(trip, self._server_free_at)
            case "done":
                self._finished.append(trip.id)
                self._leave_device(trip)

    def _wake(self, trip: TimedTask, due: float) -> None:
        trip.due = due
        heapq.heappush(self._timers, (due, trip.id))

    def _leave_device(self, trip: TimedTask) -> None:
        line = self._lines[device := self._plan.clients[trip.client].device]
        line.remove(trip.id)
        if not line:
            del self._lines[device]
        elif self.trips[line[0]].phase == "queued":
            self._enter_next_phase(self.trips[line[0]])
