"""What the pages share: the open run, the moment shown and the marked runs."""

import asyncio
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path

from fltui_core.store.reader import Run
from fltui_core.watch.frame import Frame
from fltui_core.watch.playhead import Playhead
from fltui_core.watch.watcher import RunWatcher


@dataclass
class View:
    inventory: Path | None
    read_only: bool
    watcher: RunWatcher | None = None
    frame: Frame | None = None
    trouble: str = ""  # why the last read failed
    playhead: Playhead = field(default_factory=Playhead)
    marked: dict[str, Run] = field(default_factory=dict)
    chore: str = ""  # doctor or deploy, while it is under way
    stale: asyncio.Event = field(default_factory=asyncio.Event)  # Set it to have the page read again at once.

    @property
    def run(self) -> Run | None:
        return self.watcher.run if self.watcher else None

    def attach(self, run: Run | None) -> None:
        self.watcher = RunWatcher(run) if run else None
        self.frame, self.trouble, self.playhead = None, "", Playhead()
        self.stale.set()

    def forget(self, deleted: Container[str]) -> None:
        self.marked = {run_id: run for run_id, run in self.marked.items() if run_id not in deleted}
        if self.run and self.run.id in deleted:
            self.attach(None)
