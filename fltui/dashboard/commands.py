"""Plans, starts and resumes through the real commands, as child processes, which keeps torch out of this one."""

import asyncio
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from fltui_core.common.errors import FltuiError
from fltui_core.inventory.devices import Device
from fltui_core.planning.study import load_study
from fltui_core.remote.access import Prompter, authenticate
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep, open_run_or_sweep

_FLTUI = (sys.executable, "-P", "-m", "fltui")


@dataclass(frozen=True)
class RunRequest:
    scenario: str
    engine: str | None
    devices: str | None
    typed_overrides: str
    inventory: Path | None

    @property
    def overrides(self) -> list[str]:
        """Split before each `key=`, so that a value may hold spaces."""
        return [*filter(None, re.split(r"(?:(?:^|\s+)--set[\s=]+|\s+(?=[\w.-]+\s*=))", self.typed_overrides.strip()))]

    @property
    def arguments(self) -> list[str]:
        options = [("engine", self.engine), ("devices", self.devices), ("inventory", self.inventory)]
        options += [("set", override) for override in self.overrides]
        return [*(f"--{name}={value}" for name, value in options if value), "--", self.scenario]


async def plan(order: RunRequest, on_line: Callable[[str], None]) -> bool:
    """Whether the order can be run. Cancelling ends the command."""
    process = await asyncio.create_subprocess_exec(
        *(*_FLTUI, "plan", *order.arguments),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=_environment(),
    )
    try:
        assert process.stdout
        async for line in process.stdout:
            on_line(line.decode(errors="replace").rstrip())
        return await process.wait() == 0
    finally:
        if process.returncode is None:
            process.terminate()
            await process.wait()


def start(order: RunRequest, prompter: Prompter) -> Run | Sweep:
    study = load_study(order.scenario, order.overrides, order.engine, order.devices, order.inventory)
    return _detach("run", order.arguments, study.devices_to_reach, prompter)


def resume(target: Run | Sweep, inventory: Path | None, prompter: Prompter) -> Run | Sweep:
    from fltui_core.launch import (
        runs,
        sweeps,  # They load Flower.
    )

    if isinstance(target, Run):
        reference, devices = str(target.path), runs.devices_to_resume(target, inventory)
    else:
        reference, devices = target.id, sweeps.devices_to_resume(target, inventory)
    return _detach("resume", [*([f"--inventory={inventory}"] if inventory else []), reference], devices, prompter)


class _DecliningPrompter:
    """Declines every question, and remembers that there was one."""

    interactive = True
    asked = False

    def confirm(self, question: str) -> bool:
        self.asked = True
        return False

    def secret(self, prompt: str) -> str:
        self.asked = True
        return ""

    def warn(self, message: str) -> None:
        """The real command repeats it."""

    def lend_terminal(self, reason: str) -> AbstractContextManager[bool]:
        self.asked = True
        return nullcontext(False)


def _detach(command: str, arguments: Sequence[str], devices: Sequence[Device], prompter: Prompter) -> Run | Sweep:
    """The command gets the terminal only if logging in raises a question."""
    authenticate(devices, rehearsal := _DecliningPrompter())
    with prompter.lend_terminal("Logging in to the devices.") if rehearsal.asked else nullcontext(False) as lent:
        done = subprocess.run(
            [*_FLTUI, command, "--detach", "--json", *arguments],
            stdin=None if lent else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=sys.__stderr__ if lent else subprocess.PIPE,
            env=_environment(),
            encoding="utf-8",
            errors="replace",
        )
    if not done.stdout:
        raise FltuiError((done.stderr or "").strip() or f"`fltui {command}` failed; it said why in the terminal.")
    summary = json.loads(done.stdout.splitlines()[-1])
    return open_run_or_sweep(summary.get("run_id") or summary["sweep_id"])


def _environment() -> dict[str, str]:
    return os.environ | {"PYTHONIOENCODING": "utf-8", "NO_COLOR": "1"}
