"""Draws progress bars, sparklines and a round's phases."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from fltui.dashboard.drawing import words
from fltui.dashboard.drawing.lines import Line, join
from fltui_core.common.units import format_rate
from fltui_core.watch.frame import HOT_C, DeviceView
from fltui_core.watch.timeline import PHASES, Lane

EIGHTHS = " ▁▂▃▄▅▆▇█"
# The phases differ in shape as well as colour.
PHASE_GLYPHS = {"download": "◂", "train": "▬", "upload": "▸", "wait": "·", "server": "▪"}


class Sensor(NamedTuple):
    """How one sensor's readings are labelled, formatted and scaled."""

    label: str
    title: str
    format: Callable[[float], str]
    low: float = 0.0
    high: float | None = 100.0  # None scales to the readings.
    alarm: float = float("inf")


SENSORS = {
    "cpu_pct": Sensor("cpu", "CPU", "{:.0f}%".format),
    "gpu_pct": Sensor("gpu", "GPU", "{:.0f}%".format),
    "mem_pct": Sensor("mem", "Memory", "{:.0f}%".format, alarm=90),
    "temp_c": Sensor("tmp", "Temperature", "{:.0f}°C".format, 30, 90, HOT_C),
    "power_w": Sensor("pwr", "Power", lambda watts: f"{watts:.{int(watts < 9.95)}f}W", high=None),
    "clock_mhz": Sensor("clk", "Clock", "{:.0f} MHz".format, high=None),
    "battery": Sensor("bat", "Charge", words.percent, high=1),
    "down": Sensor("dn", "Link down", format_rate, high=None),
    "up": Sensor("up", "Link up", format_rate, high=None),
}


def bar(share: float, width: int, role: str) -> Line:
    filled = round(min(max(share, 0.0), 1.0) * width)
    return [("━" * filled, role), ("─" * (width - filled), "track")] if width > 0 else []


def columns(values: Sequence[float | None], low: float, high: float, height: int) -> list[str]:
    """Draws a column for each value and returns the rows, top first. Only a missing value is left blank."""
    top = 8 * height
    scale = 8 * height / ((high - low) or 1)
    if height == 1:
        top = 7
        scale = scale * 7 / 8  # Keeps a gap to the row above.
    levels = [0 if value is None else max(1, round(min(top, max(0, (value - low) * scale)))) for value in values]
    return [
        "".join(EIGHTHS[min(8, max(0, level - floor))] for level in levels) for floor in range(8 * height - 8, -1, -8)
    ]


def history(device: DeviceView, sensor: str, width: int, height: int = 1) -> list[Line]:
    """Draws a sparkline of a sensor's latest readings, with the newest at the right."""
    scale = SENSORS[sensor]
    values = [sample[sensor] for sample in device.samples[-width:]] if width > 0 else []
    high = scale.high or 1.15 * max((value or 0 for value in values), default=0)
    return [[(row.rjust(width), _role(device, sensor))] for row in columns(values, scale.low, high, height)]


def reading(device: DeviceView, sensor: str) -> Line:
    value = device.reading(sensor)
    if value is None:
        return [(words.MISSING.rjust(5), "faint")]
    return [(SENSORS[sensor].format(value).rjust(5), "error bold" if value >= SENSORS[sensor].alarm else "")]


def lane_bar(lane: Lane, width: int, seconds: float | None = None, until: float = float("inf")) -> Line:
    """Draws a lane's phases from left to right, up to the time `until`. The full width represents `seconds`."""
    scale = width / ((seconds or lane.round_s) or 1)
    cells = [""] * width
    for phase, start, end in lane.spans:
        if start < until:
            first = min(width, round(start * scale))
            last = min(width, round(min(end, until) * scale))
            cells[first:last] = [phase] * (last - first)
    return [(PHASE_GLYPHS.get(phase, " ") * len(list(run)), phase) for phase, run in groupby(cells)]


def phase_legend() -> Line:
    return join([(PHASE_GLYPHS[phase] * 2, phase), (f" {phase}", "muted")] for phase in PHASES)


def activity(device: DeviceView, width: int, between_rounds: bool) -> Line:
    """Draws a device's progress bar or, between rounds (`between_rounds`), how it spent the last round."""
    if device.progress is not None and device.state not in ("waiting", "lost"):
        return bar(device.progress, width, device.state)
    if between_rounds and device.lane and device.lane.spans:
        return lane_bar(device.lane, width)
    if device.state == "waiting":
        return [(PHASE_GLYPHS["wait"] * width, "wait")]
    return [(" " * width, "")]


def _role(device: DeviceView, sensor: str) -> str:
    return "error" if (device.reading(sensor) or 0) >= SENSORS[sensor].alarm else f"{sensor} soft"
