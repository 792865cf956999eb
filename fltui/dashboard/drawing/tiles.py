"""Draws a device as a tile with a border."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle

from fltui.dashboard.drawing import conditions, gauges, words
from fltui.dashboard.drawing.lanes import lane_or_fault
from fltui.dashboard.drawing.lines import Line, box, first_fitting, fit, join, length, named, right, say, shares, spread
from fltui_core.watch.frame import DeviceView
from fltui_core.watch.timeline import PHASES

FRAME_HEIGHT = 4  # the border, the state and the model
NARROWEST = 19
NARROWEST_PAIRED = 30
WIDEST = 64


@dataclass(frozen=True)
class Tile:
    width: int
    sensors: tuple[str, ...]
    per_line: int
    history_height: int
    round_lines: int  # for how it spent the last round: one bar, or a figure for each phase
    between_rounds: bool
    conditions: tuple[str, ...]  # "charge" and "link", if the run has them

    @property
    def height(self) -> int:
        sensor_lines = -(-len(self.sensors) // self.per_line) * self.history_height
        return FRAME_HEIGHT + -(-len(self.conditions) // self.per_line) + sensor_lines + self.round_lines

    def draw(self, device: DeviceView, selected: bool) -> list[Line]:
        inner = self.width - 4
        body = [
            state_line(device, inner, self.between_rounds and self.round_lines != 1),
            self._model_line(device, inner),
            *self._stack([partial(conditions.tile_line, device, kind) for kind in self.conditions], inner),
            *self._gauges(device, inner),
        ]
        alarm = "lost" if device.state == "lost" else device.marks[0] if device.marks else "border"
        footer = first_fitting(inner, words.marks(device.marks, True), words.marks(device.marks, False))
        title = named(device.name, "accent bold" if selected else "bold")
        border = "accent" if selected and alarm == "border" else alarm
        return box(title, body, self.width, self.height, say(device.type, "muted"), footer, border, selected)

    def _model_line(self, device: DeviceView, width: int) -> Line:
        detail = say(device.detail or "", device.state)
        # Why a device is lost is also among the notices, where there is more room.
        if device.detail and (device.state == "starting" or (device.state == "lost" and length(detail) <= width)):
            return detail
        model = say(device.model, "muted")
        sized = [*model, (f" · {words.count(device.parameters)}", "muted")]
        clients = [(words.several(device.clients, "client"), "muted")] if device.clients != 1 else []
        took = [(words.duration(device.lane.finished_at), "")] if device.lane and device.lane.spans else []
        end = first_fitting(width - length(sized) - 2, clients or (took and [("took ", "muted"), *took]), took, [])
        return spread(first_fitting(width, sized, model) if device.model else [], end, width)

    def _gauges(self, device: DeviceView, width: int) -> list[Line]:
        sensors = self._stack([partial(self._sensor, device, sensor) for sensor in self.sensors], width)
        if self.round_lines > 1:
            return sensors + self._stack([partial(self._phase, device, phase) for phase in PHASES], width)
        last = [("last ", "muted"), *lane_or_fault(device.lane, width - 5)] if device.lane else []
        return sensors + [last] * self.round_lines

    def _stack(self, drawings: list[Callable[[int], list[Line]]], width: int) -> list[Line]:
        if self.per_line == 1:
            return [line for draw in drawings for line in draw(width)]
        cells = [draw(room)[0] for draw, room in zip(drawings, cycle(shares(width - 1, 2)))]
        return [join(cells[start : start + 2], " ") for start in range(0, len(cells), 2)]

    def _sensor(self, device: DeviceView, sensor: str, width: int) -> list[Line]:
        label = [(f"{gauges.SENSORS[sensor].label} ", "muted")]
        value = gauges.reading(device, sensor)
        if self.history_height < 3:
            *upper, base = gauges.history(device, sensor, width - 9, self.history_height)
            return [*([("    ", ""), *row] for row in upper), [*label, *base, *value]]
        heading = spread([(gauges.SENSORS[sensor].title, "muted")], value, width)
        return [heading, *gauges.history(device, sensor, width, self.history_height - 1)]

    def _phase(self, device: DeviceView, phase: str, width: int) -> list[Line]:
        lane = device.lane if device.lane and device.lane.spans else None
        label = f"{phase.removesuffix('load'):<6}" if width < 30 else f"{phase:<9}"
        share = lane.seconds(phase) / (lane.round_s or 1) if lane else 0
        value = say(words.duration((lane.seconds(phase) or None) if lane else None))
        room = width - len(label) - 9
        if room < 4:
            return [fit([(label, phase), *value], width)]
        return [[(label, "muted"), *gauges.bar(share, room, phase), *right(value, 9)]]


def state_line(device: DeviceView, width: int, between_rounds: bool) -> Line:
    label = fit(words.state(device.state), 11) if width >= 22 else [*words.state(device.state), (" ", "")]
    working = device.progress is not None and device.state not in ("waiting", "lost")
    end = [(words.percent(device.progress).rjust(5), "")] if working and width >= 22 else []
    return [*label, *gauges.activity(device, width - length(label) - length(end), between_rounds), *end]


def largest_tile(
    width: int, height: int, sensors: tuple[str, ...], between_rounds: bool, kinds: tuple[str, ...]
) -> Tile | None:
    """Returns the most detailed tile that fits in `width` by `height` cells, or None if none fits.

    `kinds` names the conditions to show.
    """
    width = min(width, WIDEST)
    choices = []
    round_heights = (len(PHASES), 1, 0) if sensors else (len(PHASES),)
    for round_lines in round_heights:
        room = height - FRAME_HEIGHT - len(kinds) - round_lines
        tallest = min(len(sensors) + 1, width // 7, room // (len(sensors) or 1))
        if width >= (NARROWEST_PAIRED if sensors and round_lines > 1 else NARROWEST):
            choices.append(Tile(width, sensors, 1, max(1, tallest), round_lines, between_rounds, kinds))
    if width >= (NARROWEST_PAIRED if sensors else NARROWEST_PAIRED + 4):
        choices.append(Tile(width, sensors, 2, 1, 0 if sensors else len(PHASES) // 2, between_rounds, kinds))
    return next((tile for tile in choices if tile.height <= height), None)
