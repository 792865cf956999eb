"""Makes the dashboard's recording and pictures in docs/images. Run: make pictures

It trains one run on emulated boards and one small sweep, which takes about five minutes, and then replays them. Given
a folder, it keeps the runs there and uses them again the next time.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from itertools import product
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont
from rich.color_triplet import ColorTriplet
from textual.pilot import Pilot

from fltui.dashboard.app import Dashboard
from fltui.dashboard.drawing.chart import BAND, DOTS
from fltui.dashboard.drawing.gauges import EIGHTHS
from fltui.dashboard.palette import THEMES
from fltui_core.scenario.shipped import SHIPPED_INVENTORY
from fltui_core.store.reader import list_runs
from fltui_core.store.sweeps import list_sweeps

PICTURES = Path(__file__).parents[1] / "docs/images"
COLUMNS, ROWS = 140, 38
FONT_SIZE, CELL_WIDTH, CELL_HEIGHT, MARGIN = 15, 9, 18, 9
FLEET = [
    "--devices=pi3:2,pi4:4",
    "--set=rounds=12",
    "--set=network.bandwidth=10Mbps",
    "--set=train.lr=0.02",
    "--set=evaluate.target=0.9",
]
SWEEP = [
    "--engine=sim",
    "--set=name=methods",
    "--set=rounds=10",
    "--set=data.partition=dirichlet",
    "--set=evaluate.target=0.9",
    "--set=sweep.seed=[0,1,2]",
    "--set=sweep.algorithm.name=['fedavg','fjord','depthfl']",
]
REPLAYED = [3 + step / 7 for step in range(1, 22)]  # in rounds
PICTURED = 10.6  # The fast boards are waiting for the slow ones by then.


class Recorder:
    """Presses keys, and keeps a picture of the screen after each."""

    def __init__(self, dashboard: Dashboard, pilot: Pilot[None]) -> None:
        self._dashboard = dashboard
        self._pilot = pilot
        self.frames: list[tuple[Image.Image, int]] = []  # each with its milliseconds

    async def show(self, keys: str, text: str, milliseconds: int) -> Image.Image:
        """Presses the keys, and waits for the text."""
        await self._pilot.press(*keys.split())
        await self._until(lambda: any(text in strip.text for strip in self._screen()))
        await self._pilot.pause(0.3)  # for the footer
        picture = draw(self._screen())
        self.frames.append((picture, milliseconds))
        return picture

    async def replay(self, position: float, milliseconds: int) -> Image.Image:
        """Sets the replay's position itself, so that the recording does not depend on this machine's speed."""
        view = self._dashboard.view
        view.playhead.advance = lambda seconds: None
        view.playhead.position = position
        view.playhead.playing = True
        await self._until(lambda: bool(view.frame and view.frame.position == position))
        return await self.show("", "replay", milliseconds)

    def _screen(self) -> list:
        return self._dashboard.screen._compositor.render_strips()

    async def _until(self, is_ready: Callable[[], bool]) -> None:
        async with asyncio.timeout(120):
            while not is_ready():
                await asyncio.sleep(0.2)


async def record() -> None:
    dashboard = Dashboard(next(run for run in list_runs() if not run.record().sweep_id), SHIPPED_INVENTORY)
    async with dashboard.run_test(size=(COLUMNS, ROWS)) as pilot:
        recorder = Recorder(dashboard, pilot)
        for position in REPLAYED:
            await recorder.replay(position, 280)
        save(await recorder.replay(PICTURED, 1500), "dashboard.png")
        await recorder.show("L 2", "completed", 2500)
        await recorder.show("5", "methods", 1500)
        await recorder.show("enter", "of seeds", 2500)
        for round_ in range(1, 3):
            await recorder.show("right", f"at round {round_}", 600)
        save(await recorder.show("right", "at round 3", 1500), "sweep.png")
        await recorder.show("a", "against time", 2500)
    pictures, durations = zip(*recorder.frames, strict=True)
    # With one palette, each frame stores only what has changed.
    sheet = Image.new("RGB", (pictures[0].width, 3 * pictures[0].height))
    for place, picture in enumerate((pictures[len(REPLAYED)], pictures[len(REPLAYED) + 1], pictures[-2])):
        sheet.paste(picture, (0, place * picture.height))
    palette = sheet.quantize(128, Image.Quantize.MAXCOVERAGE)
    first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures)
    first.save(PICTURES / "dashboard.gif", save_all=True, append_images=rest, duration=durations, loop=0)


def save(picture: Image.Image, name: str) -> None:
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(PICTURES / name, optimize=True)


def draw(strips: list) -> Image.Image:
    """Draws the screen cell by cell, as a terminal does. An SVG's alignment would depend on the reader's fonts."""
    size = COLUMNS * CELL_WIDTH + 2 * MARGIN, ROWS * CELL_HEIGHT + 2 * MARGIN
    image = Image.new("RGB", size, THEMES[0].background)
    for row, strip in enumerate(strips):
        for column, (glyph, style) in enumerate((glyph, style) for text, style, _ in strip for glyph in text):
            colours = [(colour or style.bgcolor).get_truecolor() for colour in (style.color, style.bgcolor)]
            foreground, background = reversed(colours) if style.reverse else colours
            cell = draw_cell(glyph, foreground, background, bool(style.bold) and glyph.isascii())
            image.paste(cell, (MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT))
    return image


@cache
def draw_cell(glyph: str, foreground: ColorTriplet, background: ColorTriplet, is_bold: bool) -> Image.Image:
    cell = Image.new("RGB", (CELL_WIDTH, CELL_HEIGHT), background)
    pen = ImageDraw.Draw(cell)
    if glyph in EIGHTHS[1:]:
        pen.rectangle((0, CELL_HEIGHT - CELL_HEIGHT * EIGHTHS.index(glyph) // 8, CELL_WIDTH, CELL_HEIGHT), foreground)
    elif "\u2800" <= glyph <= "\u28ff":  # The font has no Braille.
        for down, across in product(range(4), range(2)):
            if ord(glyph) & DOTS[down][across]:
                x = 1 + across * CELL_WIDTH // 2
                y = 1 + down * CELL_HEIGHT // 4
                pen.rectangle((x, y, x + 2, y + 2), foreground)
    elif glyph != BAND:  # The band's tint is enough, and its dots would shimmer when a browser scales them.
        font = Path(matplotlib.get_data_path()) / f"fonts/ttf/DejaVuSansMono{'-Bold' if is_bold else ''}.ttf"
        pen.text((0, 0), glyph, foreground, ImageFont.truetype(font, FONT_SIZE))
    return cell


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["FLTUI_HOME"] = sys.argv[1] if sys.argv[1:] else temporary
        os.environ.pop("NO_COLOR", None)
        if not list_sweeps():
            command = [sys.executable, "-m", "fltui", "run", "demo", f"--inventory={SHIPPED_INVENTORY}"]
            for options in (FLEET, SWEEP):
                subprocess.run([*command, *options], check=True)
        asyncio.run(record())


if __name__ == "__main__":
    main()
