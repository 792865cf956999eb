"""The state that all pages share: the open run, the moment shown and the marked runs."""

import asyncio
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path

from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep
from fltui_core.watch.frame import Frame
from fltui_core.watch.playhead import Playhead
from fltui_core.watch.sweep_watcher import SweepFrame, SweepWatcher
from fltui_core.watch.watcher import RunWatcher


@dataclass
class View:
    inventory: Path | None
    read_only: bool
    watcher: RunWatcher | None = None
    frame: Frame | None = None
    sweep_watcher: SweepWatcher | None = None  # of the sweep that the open run belongs to
    sweep_frame: SweepFrame | None = None
    following: bool = False  # When the open run ends, the sweep's next one is opened.
    read_error: str = ""  # why the last read failed
    playhead: Playhead = field(default_factory=Playhead)
    marked: dict[str, Run] = field(default_factory=dict)
    device_command: str = ""  # doctor, deploy or profile, while it is under way
    custom_keys: dict[str, str] = field(default_factory=dict)  # by action, from keys.toml
    stale: asyncio.Event = field(default_factory=asyncio.Event)  # Set it to have the page read again at once.

    @property
    def run(self) -> Run | None:
        return self.watcher.run if self.watcher else None

    def attach(self, target: Run | Sweep | None) -> None:
        """Opens a run, or follows a sweep from the run that is in progress."""
        self.following = isinstance(target, Sweep)
        if isinstance(target, Sweep):
            self.sweep_watcher = SweepWatcher(target)
            self.sweep_frame = None
            target = None
        elif not (target and self.sweep_frame and target.id in self.sweep_frame.run_ids):
            self.sweep_watcher = self.sweep_frame = None
        self.open_run(target)

    def open_run(self, run: Run | None) -> None:
        """Makes `run` the open run, and resets the replay."""
        self.watcher = RunWatcher(run) if run else None
        self.frame = None
        self.read_error = ""
        self.playhead = Playhead()
        self.stale.set()

    def forget(self, deleted: Container[str]) -> None:
        """Unmarks the deleted runs, and closes the open run if it is one of them."""
        self.marked = {run_id: run for run_id, run in self.marked.items() if run_id not in deleted}
        if self.run and self.run.id in deleted:
            self.attach(None)
