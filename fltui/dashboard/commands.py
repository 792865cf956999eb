"""Runs `fltui plan`, `run`, `advise` and `resume` as child processes, so that the dashboard never imports torch."""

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
from fltui_core.remote.access import NewHostKey, Prompter, authenticate
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep, open_run_or_sweep
from fltui_core.studies.study import load_study

FLTUI = (sys.executable, "-P", "-m", "fltui")


@dataclass(frozen=True)
class RunRequest:
    """The values of the form for a new run."""

    scenario: str
    engine: str | None
    devices: str | None
    typed_overrides: str
    inventory: Path | None

    @property
    def overrides(self) -> list[str]:
        """The typed overrides as a list. They are split before each `key=`, so that a value may hold spaces."""
        return [*filter(None, re.split(r"(?:(?:^|\s+)--set[\s=]+|\s+(?=[\w.-]+\s*=))", self.typed_overrides.strip()))]

    @property
    def arguments(self) -> list[str]:
        """The command-line arguments for `fltui plan` and `fltui run`."""
        options = [("engine", self.engine), ("devices", self.devices), ("inventory", self.inventory)]
        options += [("set", override) for override in self.overrides]
        return [*(f"--{name}={value}" for name, value in options if value), "--", self.scenario]

    def devices_to_reach(self) -> Sequence[Device]:
        return load_study(self.scenario, self.overrides, self.engine, self.devices, self.inventory).devices_to_reach


async def plan(request: RunRequest, columns: int, on_line: Callable[[str], None]) -> bool:
    """Runs `fltui plan`, passes each line of its output to `on_line`, and returns whether it succeeded.

    Cancelling the task ends the child process.
    """
    process = await asyncio.create_subprocess_exec(
        *(*FLTUI, "plan", *request.arguments),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=child_environment(columns),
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


def start(request: RunRequest, prompter: Prompter) -> Run | Sweep:
    """Starts a run or a sweep in the background, and returns it."""
    return _run_detached("run", request.arguments, request.devices_to_reach(), prompter)


def advise(request: RunRequest, within: str, prompter: Prompter) -> Run | Sweep:
    """Starts a race of the scenario's methods in the background, and returns its sweep."""
    options = [f"--within={within}"] if within else []
    return _run_detached("advise", [*options, *request.arguments], request.devices_to_reach(), prompter)


def resume(target: Run | Sweep, inventory: Path | None, prompter: Prompter) -> Run | Sweep:
    """Resumes a run or a sweep in the background, and returns it."""
    from fltui_core.launch import runs
    from fltui_core.studies import sweeps  # They load Flower.

    if isinstance(target, Run):
        reference = str(target.path)
        devices = runs.devices_to_resume(target, inventory)
    else:
        reference = target.id
        devices = sweeps.devices_to_resume(target, inventory)
    return _run_detached("resume", [*([f"--inventory={inventory}"] if inventory else []), reference], devices, prompter)


class _DecliningPrompter:
    """Declines every question, and records that one was asked."""

    interactive = True
    asked = False

    def confirm(self, question: str) -> bool:
        self.asked = True
        return False

    def review_keys(self, keys: Sequence[NewHostKey]) -> Sequence[NewHostKey]:
        self.asked = True
        return []

    def secret(self, prompt: str) -> str:
        self.asked = True
        return ""

    def warn(self, message: str) -> None:
        """Ignores the warning, because the child process gives it again."""

    def use_terminal(self, reason: str) -> AbstractContextManager[bool]:
        self.asked = True
        return nullcontext(False)


def _run_detached(command: str, arguments: Sequence[str], devices: Sequence[Device], prompter: Prompter) -> Run | Sweep:
    """Runs `fltui COMMAND --detach`, and returns the run or sweep that it started.

    It first tries to log in to the devices without answering anything. The command gets the terminal only if that
    attempt met a question, such as a password or a new host key.
    """
    declining = _DecliningPrompter()
    authenticate(devices, declining)
    terminal = prompter.use_terminal("Logging in to the devices.") if declining.asked else nullcontext(False)
    with terminal as has_terminal:
        result = subprocess.run(
            [*FLTUI, command, "--detach", "--json", *arguments],
            stdin=None if has_terminal else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=sys.__stderr__ if has_terminal else subprocess.PIPE,
            env=child_environment(),
            encoding="utf-8",
            errors="replace",
        )
    if not result.stdout:
        raise FltuiError((result.stderr or "").strip() or f"`fltui {command}` failed; it said why in the terminal.")
    summary = json.loads(result.stdout.splitlines()[-1])
    return open_run_or_sweep(summary.get("run_id") or summary["sweep_id"])


def child_environment(columns: int = 80) -> dict[str, str]:
    return os.environ | {"PYTHONIOENCODING": "utf-8", "NO_COLOR": "1", "COLUMNS": str(columns)}
