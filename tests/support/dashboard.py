"""Drives the dashboard as a user does: by keys and clicks, judging by what is on the screen."""

import asyncio
import re
import time
from contextlib import asynccontextmanager

from textual import events

from fltui.dashboard.app import Dashboard
from tests.support.stores import finished_run, write_sweep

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


def two_methods(*other_entries):
    """Writes a sweep in which FedProx is clearly ahead of FedAvg, over three seeds that start 0.1 apart."""
    entries = []
    for method, first, last in (("fedavg", 0.2, 0.7), ("fedprox", 0.4, 0.9)):
        for seed in range(3):
            values = {"algorithm.name": method, "seed": seed}
            run = finished_run(
                f"20260101-10000{len(entries)}-study",
                2,
                sample_s=None,
                scenario={"seed": seed, "algorithm": {"name": method}},
                series={(None, "test", "accuracy"): {1: first + seed / 10, 2: last + seed * last / 100}},
                sweep_id="sweep-20260101-120000-study",
                sweep_values=values,
            )
            entries.append((values, run))
    return write_sweep([*entries, *other_entries])


@asynccontextmanager
async def dashboard(run, size=(80, 24), **options):
    async with Dashboard(run, **options).run_test(size=size, notifications=True) as pilot:
        user = User(pilot)
        if run:
            await user.sees("round ")
        yield user
