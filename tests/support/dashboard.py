"""Drives the dashboard as a user does: by keys and clicks, judging by what is on the screen."""

import asyncio
import re
import time
from contextlib import asynccontextmanager

from textual import events

from fltui.dashboard.app import Dashboard

PATIENCE_S = 180


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()) + "\n"

    def order_of(self, pattern):
        """What `pattern` matches on the screen, each once, in reading order."""
        return list(dict.fromkeys(re.findall(pattern, self.screen)))

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert self.app.return_code is None, "the dashboard ended"
            assert time.monotonic() < deadline, f"gave up waiting, with this on the screen:\n{self.screen}"
            await asyncio.sleep(0.05)

    async def sees(self, *texts, without=()):
        """Runs of spaces count as one."""

        def shown():
            screen = re.sub(" +", " ", self.screen)
            return all(text in screen for text in texts) and not any(text in screen for text in without)

        await self.until(shown)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        self.app.focused.post_message(events.Paste(text))
        await self.pilot.pause()

    async def click_on(self, text):
        await self.pilot.pause()  # for the layout to settle
        y, line = next((y, line) for y, line in enumerate(self.screen.splitlines()) if text in line)
        await self.pilot.click(offset=(line.index(text), y))


@asynccontextmanager
async def dashboard(run, size=(80, 24), **options):
    async with Dashboard(run, **options).run_test(size=size, notifications=True) as pilot:
        user = User(pilot)
        if run:
            await user.sees("round ")
        yield user
