"""Reads a board's load and temperature over a link that stays open. The board needs nothing installed."""

import json
import re
import shlex
from contextlib import suppress
from typing import NamedTuple

from fltui_core.device.board import board_lock
from fltui_core.device.sensors.parsers import hottest, processor_sensors
from fltui_core.inventory.devices import Device
from fltui_core.remote import untrusted
from fltui_core.remote.shell import open_shell
from fltui_core.remote.ssh.connection import CHECK_THE_DEVICE
from fltui_core.remote.ssh.gate import UnreachableError
from fltui_core.remote.ssh.secrets import Access

_SILENCE_S = 15
_MAX_BYTES = 2**14
_END = "@fltui-vitals-end"
# It answers each line that it is sent, and sleeps in between. It starts no process, so it barely loads the board.
_SCRIPT = (
    "while read -r _; do "
    'read -r line <"$root/proc/stat" && echo "$line"; '
    'for _ in 1 2 3; do read -r line && echo "$line"; done <"$root/proc/meminfo"; '
    'for zone in "$root"/sys/class/thermal/thermal_zone*; do '
    'read -r kind <"$zone/type" && read -r line <"$zone/temp" && echo "zone $line $kind"; done; '
    f'for claim in "${{TMPDIR:-/tmp}}/{board_lock.PREFIX}${{SSH_CONNECTION##* }}"-*.json; do shell="${{claim##*-}}"; '
    'if [ -f "$claim" ] && [ -d "/proc/${shell%.json}" ]; then '
    'read -r line <"$claim"; printf "claim %s\\n" "$line"; fi; '
    f"done; echo {_END}; done 2>/dev/null"
)


class Vitals(NamedTuple):
    """A board's readings. One that it does not give is None."""

    cpu_pct: float | None = None
    mem_pct: float | None = None
    temp_c: float | None = None
    holder: str | None = None  # the run that is using the board


class VitalsLink:
    """Logs in to `device`, or raises DeviceError. `root` is the folder on it that holds proc and sys."""

    def __init__(self, device: Device, access: Access, root: str = "") -> None:
        self._shell = open_shell(device, access, f"root={shlex.quote(root)}; {_SCRIPT}")
        self._shell.expect_little_traffic()
        self._ticks: tuple[int, int] | None = None  # the processor's busy and total time at the last read
        self.close = self._shell.close

    def read(self) -> Vitals:
        """Returns the readings now. The CPU's is the mean since the last read, so the first read has none."""
        try:
            self._shell.write(b"\n")
            text = self._shell.read_until(_END.encode(), _SILENCE_S)[:_MAX_BYTES].decode(errors="replace")
        except (EOFError, OSError):
            raise UnreachableError("It has stopped answering.", CHECK_THE_DEVICE) from None
        return Vitals(self._cpu_pct(text), _mem_pct(text), _temp_c(text), _holder(text))

    def _cpu_pct(self, text: str) -> float | None:
        before = self._ticks
        if not (line := re.search(r"^cpu((?: +\d{1,20}){8})", text, re.MULTILINE)):
            return None
        ticks = list(map(int, line[1].split()))
        total = sum(ticks)
        busy = total - ticks[3] - ticks[4]  # without idle and iowait
        self._ticks = busy, total
        if not before or total <= before[1]:
            return None
        return min(max(100 * (busy - before[0]) / (total - before[1]), 0), 100)


def _mem_pct(text: str) -> float | None:
    kilobytes = {name: int(size) for name, size in re.findall(r"^Mem(\w+): +(\d{1,20})", text, re.MULTILINE)}
    if not kilobytes.get("Total") or "Available" not in kilobytes:
        return None
    return untrusted.number(100 * (1 - kilobytes["Available"] / kilobytes["Total"]), 0, 100)


def _temp_c(text: str) -> float | None:
    zones = re.findall(r"^zone (-?\d{1,9}) (.*)", text, re.MULTILINE)
    wanted = processor_sensors([name for _, name in zones])
    return hottest([int(millidegrees) / 1000 for millidegrees, name in zones if name in wanted])


def _holder(text: str) -> str | None:
    for claim in re.findall(r"^claim (.*)", text, re.MULTILINE):
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            return untrusted.text(json.loads(claim)["holder"], 200)
    return None
