"""Says which boards are reachable, how hot and how busy, with no run. It contacts them only while it is being asked."""

import math
import threading
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from fltui_core.common.errors import DeviceError, FltuiError
from fltui_core.inventory.devices import Device
from fltui_core.probes.vitals import Vitals, VitalsLink
from fltui_core.remote.ssh.gate import DroppedError, RefusalError, UnreachableError
from fltui_core.remote.ssh.hostkeys import UnknownHostKeyError
from fltui_core.remote.ssh.openssh import UnknownKeyError
from fltui_core.remote.ssh.secrets import Access
from fltui_core.store.reader import list_runs

POLL_S = 5.0
IN_USE_POLL_S = 30.0  # for a board that someone else's run is measuring
RETRY_S = (10.0, 60.0)  # the first and the longest pause before an unreachable board is tried again
FIRST_LOAD_S = 1.0  # The first CPU reading is the mean over this time.
HANG_UP_S = 60.0  # A link closes when nobody has asked for this long.
MOST_BOARDS = 256  # Each takes a thread and up to two open files.

_NEWEST_SAMPLES = """SELECT d.device, host, state, detail, cpu_pct, mem_pct, temp_c FROM devices d LEFT JOIN samples s
ON s.device = d.device AND s.time = (SELECT max(time) FROM samples WHERE device = d.device) WHERE host IS NOT NULL"""


class Liveness(NamedTuple):
    state: str  # connecting, up, in use, down, new key, no login, failed, emulated or unwatched
    vitals: Vitals = Vitals()
    reason: str = ""  # why it has no readings
    fix: str = ""


_CONNECTING = Liveness("connecting")
_EMULATED = Liveness("emulated")
_UNWATCHED = Liveness("unwatched", reason=f"Only the first {MOST_BOARDS} boards are watched.")


class _Watch:
    """Follows one board from a thread of its own, which lasts as long as its link."""

    def __init__(self, device: Device, access: Access) -> None:
        self.liveness = _CONNECTING
        self._device = device
        self._access = access
        self._thread: threading.Thread | None = None
        self._asked = threading.Event()
        self._is_closed = False
        self._not_before = -math.inf
        self._retry_s = RETRY_S[0]

    def ask(self) -> None:
        """Has the readings renewed, unless it is too soon. It returns at once."""
        if time.monotonic() < self._not_before:
            return
        if self._thread and self._thread.is_alive():
            self._asked.set()
        else:
            self._thread = threading.Thread(target=self._follow, daemon=True)
            self._thread.start()

    def allow_now(self) -> None:
        self._not_before = -math.inf

    def close(self) -> None:
        self._is_closed = True
        self._asked.set()

    def _follow(self) -> None:
        try:
            with closing(VitalsLink(self._device, self._access)) as link:
                self._retry_s = RETRY_S[0]
                self._note(link.read())
                time.sleep(FIRST_LOAD_S)
                while not self._is_closed:
                    self._note(link.read())
                    if not self._asked.wait(HANG_UP_S):
                        break
                    self._asked.clear()
            self.liveness = _CONNECTING
        except (UnreachableError, DroppedError) as error:
            self._not_before = time.monotonic() + self._retry_s
            self._retry_s = min(2 * self._retry_s, RETRY_S[1])
            self.liveness = Liveness("down", reason=error.message, fix=error.fix)
        except (DeviceError, OSError) as error:
            self._not_before = math.inf  # Repeated failed logins would get this machine shut out.
            self.liveness = _refused(error)

    def _note(self, vitals: Vitals) -> None:
        self._not_before = time.monotonic() + IN_USE_POLL_S if vitals.holder else -math.inf
        self.liveness = Liveness("in use" if vitals.holder else "up", vitals)


def _refused(error: DeviceError | OSError) -> Liveness:
    if isinstance(error, OSError):
        return Liveness("failed", reason=f"On this machine: {error}")
    if isinstance(error, (UnknownHostKeyError, UnknownKeyError)):
        return Liveness("new key", reason=error.message, fix="Doctor shows the key, and asks whether to trust it.")
    if isinstance(error, RefusalError):
        return Liveness("no login", reason=error.message, fix=f"Doctor asks for any password. Or: {error.fix}")
    return Liveness("failed", reason=error.message, fix=error.fix)


class LiveDevices:
    """Keeps one link to each board. It never asks the user anything, and logs in with what `access` holds."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._watches: dict[str, _Watch] = {}
        self._in_runs: dict[tuple[str, str | None], Liveness] = {}
        self._next_poll = -math.inf

    def read(self, devices: Sequence[Device], being_profiled: Collection[str] = ()) -> list[Liveness]:
        """Returns what is known of each device, and asks for new readings if they are due. It waits for no board.

        A board that a run on this machine uses is left alone, and its readings are that run's own.
        """
        is_due = time.monotonic() >= self._next_poll
        if is_due:
            self._next_poll = time.monotonic() + POLL_S
            self._in_runs = _boards_in_runs()
        found = []
        for device in devices:
            if device.emulated:
                found.append(_EMULATED)
            elif device.name in being_profiled:
                found.append(Liveness("in use", Vitals(holder="fltui profile")))
            elif in_run := self._in_runs.get((device.name, device.host)):
                found.append(in_run)
            elif watch := self._watch(device):
                if is_due:
                    watch.ask()
                found.append(watch.liveness)
            else:
                found.append(_UNWATCHED)
        return found

    def try_again(self, names: Iterable[str]) -> None:
        """Has these boards asked at the next read, even if their last login was refused."""
        for name in names:
            if watch := self._watches.get(name):
                watch.allow_now()
        self._next_poll = -math.inf

    def forget(self, names: Iterable[str]) -> None:
        """Closes the links to these boards."""
        for name in names:
            if watch := self._watches.pop(name, None):
                watch.close()
        self._next_poll = -math.inf

    def _watch(self, device: Device) -> _Watch | None:
        if device.name not in self._watches and len(self._watches) < MOST_BOARDS:
            self._watches[device.name] = _Watch(device, self._access)
        return self._watches.get(device.name)


def _boards_in_runs() -> dict[tuple[str, str | None], Liveness]:
    """Returns what the live runs have stored of their boards, by name and host."""
    found = {}
    for run in list_runs():
        with suppress(FltuiError, OSError):
            if not run.is_alive() or run.record().timing == "modelled":
                continue
            for row in run.query(_NEWEST_SAMPLES):
                liveness = Liveness("in use", Vitals(row["cpu_pct"], row["mem_pct"], row["temp_c"], f"run {run.id}"))
                if row["state"] == "lost":
                    liveness = Liveness("down", reason=f"Run {run.id} has lost it. {row['detail'] or ''}".strip())
                found[row["device"], row["host"]] = liveness
    return found
