"""Turns Ctrl-C into a stop that can be resumed."""

from collections.abc import Callable

from fltui.cli.output import say
from fltui_core.launch.stopping import stop_and_wait
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep

INTERRUPTED_STATUS = 130


def until_interrupted(target: Run | Sweep, follow: Callable[[], None]) -> bool:
    try:
        follow()
    except KeyboardInterrupt:
        target.request_stop()
        say("Stopping. Press Ctrl-C again to end it at once.")
        stop_and_wait(target)
        return True
    return False
