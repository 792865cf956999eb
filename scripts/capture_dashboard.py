"""Makes docs/images/dashboard.png from a real run, while it trains. Run: python scripts/capture_dashboard.py

It takes about two minutes. On a busy machine the emulated boards fall behind their pace, and the picture says so.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont
from textual.strip import Strip

from fltui.dashboard.app import Dashboard
from fltui.dashboard.drawing.chart import DOTS
from fltui.dashboard.drawing.gauges import EIGHTHS
from fltui.dashboard.palette import THEMES
from fltui_core.scenario.shipped import SHIPPED_INVENTORY
from fltui_core.store.reader import Run, open_run
from fltui_core.watch.frame import Frame

PICTURE = Path(__file__).parents[1] / "docs/images/dashboard.png"
SIZE = (140, 38)
ROUND = 11
FONT_SIZE, CELL_WIDTH, CELL_HEIGHT, MARGIN = 20, 12, 24, 12
OPTIONS = ["--devices=pi3:2,pi4:4", "--set=network.bandwidth=10Mbps", "--set=train.lr=0.01"]


def is_worth_capturing(frame: Frame | None) -> bool:
    """Whether the fast boards are waiting for the slow ones, and the run has enough rounds to show a curve."""
    if frame and frame.summary["status"] != "running":
        sys.exit(f"The run is {frame.summary['status']}: {frame.summary['error']}")
    return bool(frame and frame.round >= ROUND and {device.state for device in frame.devices} == {"train", "waiting"})


async def capture(run: Run) -> list[Strip]:
    dashboard = Dashboard(run)
    async with dashboard.run_test(size=SIZE) as pilot:
        while not is_worth_capturing(dashboard.view.frame):
            await asyncio.sleep(0.25)
        await pilot.pause(0.5)
        return dashboard.screen._compositor.render_strips()


def draw(strips: list[Strip]) -> Image.Image:
    """Draws the screen cell by cell, as a terminal does. An SVG's alignment would depend on the reader's fonts."""
    fonts = Path(matplotlib.get_data_path()) / "fonts/ttf"
    regular, bold = (ImageFont.truetype(fonts / f"DejaVuSansMono{end}.ttf", FONT_SIZE) for end in ("", "-Bold"))
    size = SIZE[0] * CELL_WIDTH + 2 * MARGIN, SIZE[1] * CELL_HEIGHT + 2 * MARGIN
    image = Image.new("RGB", size, THEMES[0].background)
    pen = ImageDraw.Draw(image)
    for row, strip in enumerate(strips):
        for column, (glyph, style) in enumerate((glyph, style) for text, style, _ in strip for glyph in text):
            foreground, background = (
                (colour or style.bgcolor).get_truecolor() for colour in (style.color, style.bgcolor)
            )
            foreground, background = (background, foreground) if style.reverse else (foreground, background)
            x, y = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
            right, bottom = x + CELL_WIDTH - 1, y + CELL_HEIGHT - 1
            pen.rectangle((x, y, right, bottom), background)
            if glyph in EIGHTHS[1:]:
                pen.rectangle((x, bottom + 1 - CELL_HEIGHT * EIGHTHS.index(glyph) // 8, right, bottom), foreground)
            elif "\u2800" <= glyph <= "\u28ff":  # The font has no Braille.
                for down, across in product(range(4), range(2)):
                    if ord(glyph) & DOTS[down][across]:
                        pen.circle((x + 3 + 6 * across, y + 3 + 6 * down), 2, foreground)
            else:
                pen.text((x, y), glyph, foreground, bold if style.bold and glyph.isascii() else regular)
    return image


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["FLTUI_HOME"] = home
        command = [sys.executable, "-m", "fltui", "run", "demo", "--detach", f"--inventory={SHIPPED_INVENTORY}"]
        subprocess.run([*command, *OPTIONS], check=True)
        run = open_run()
        try:
            strips = asyncio.run(capture(run))
        finally:
            run.request_stop()
            run.wait()
    draw(strips).quantize(256).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
