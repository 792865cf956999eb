"""Answers the server's requests, one line of JSON each, until the server disconnects or asks for the agent.

All decisions are made on the server.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from ..board import hardware
from ..bootstrap import PACKAGE, receive, tell
from ..reading import files
from . import children, imports, installer, packages, survey, trial
from .workdir import InUseError, Workdir

_TRIAL_S = 900  # a Jetson's first CUDA operation can take minutes


def serve(workdir: Path, code: Path) -> None:
    os.environ[hardware.NAMING_VARIABLE] = json.dumps(dict(zip(hardware.NAMING_FILES, sys.argv[1:])))
    service = Service(workdir, code)
    with contextlib.suppress(BrokenPipeError, EOFError):
        tell(result={})
        for line in sys.stdin.buffer:
            request = json.loads(line)
            try:
                result = getattr(service, request.pop("operation"))(**request)
            except OSError as error:
                tell(error=str(error), errno=error.errno)
            else:
                tell(result=result or {})


class Service:
    """The operations that the server can request. `serve` calls each method by its name."""

    def __init__(self, workdir: Path, code: Path) -> None:
        self._workdir = Workdir(workdir, code)
        self._code = code
        self._login: dict[str, str] = {}

    def survey(self, login: bool, fixed: list[str]) -> dict[str, Any]:
        """Describes the board. With `login`, it first adopts the login shell's variables, except the `fixed` ones."""
        if login:
            self._login = {name: value for name, value in survey.login_variables().items() if name not in fixed}
            os.environ.update(self._login)
        return {
            "hardware": hardware.describe(),
            "interpreters": survey.interpreters() if login else [sys.executable],
            "workdir": str(self._workdir.path),
            "sleeping_wifi": survey.sleeping_wifi(),
            "free_memory": survey.free_memory(),
            "free_disk": shutil.disk_usage(survey.nearest_folder(self._workdir.path)).free,
        }

    def write_speed(self) -> dict[str, Any]:
        return {"speed": survey.write_speed(survey.nearest_folder(self._workdir.path))}

    def trial(self, python: str, sensors: bool, power_command: str | None) -> dict[str, Any]:
        """Runs a trial training step under `python`, and returns what it found."""
        findings: dict[str, Any] = {}
        other_lines: list[str] = []

        def note(line: str) -> None:
            _, marked, finding = line.partition(trial.MARKER)
            if marked:
                findings.update(json.loads(finding))
                other_lines.clear()
            else:
                other_lines.append(line)

        command = self._main_command(python, "setup.trial", sensors, power_command)
        status, output = children.run(command, _TRIAL_S, watch=note)
        return {
            **findings,
            "python": python,
            "status": status,
            "output": "\n".join(other_lines[-5:]) if findings else output,
        }

    def imports(self, python: str, packages: list[str], code: list[dict[str, Any]]) -> dict[str, Any]:
        """Imports packages and the user's files under `python`. Returns the last that it tried, with its output."""
        with tempfile.NamedTemporaryFile("w", prefix="fltui-imports-") as request:  # too long for an argument
            json.dump({"packages": packages, "code": code}, request)
            request.flush()
            tried = ["Its first package"]

            def note(line: str) -> None:
                if line.startswith(imports.MARKER):
                    tried.append(line[len(imports.MARKER) :])

            command = self._main_command(python, "setup.imports", request.name)
            status, output = children.run(command, _TRIAL_S, watch=note)
        return {"status": status, "last": tried[-1], "output": output.rpartition(f"{imports.MARKER}{tried[-1]}\n")[2]}

    def look_at_data(self, path: str) -> dict[str, Any]:
        try:
            return {"has_sounds": files.commonest_kind(Path(path).expanduser()) == files.SOUND_SUFFIXES}
        except OSError:  # Reading the data reports why.
            return {"has_sounds": False}

    def installed(self, search_path: list[str]) -> dict[str, Any]:
        return {"versions": packages.versions_in(search_path)}

    def lock(self) -> None:
        self._workdir.lock()

    def unlock(self) -> None:
        self._workdir.unlock()

    def runtime(self, pin: str | None) -> dict[str, Any]:
        return self._workdir.runtime(pin)

    def receive_wheel(self, name: str, size: int, sha256: str) -> dict[str, Any]:
        path = self._workdir.path / "wheels" / f"fltui-{sha256[:32]}" / name
        receive(path, size, sha256)
        return {"path": str(path)}

    def sweep(self) -> None:
        self._workdir.sweep()

    def create(self, base: str, inherited: list[str]) -> dict[str, Any]:
        status, output, python, site = installer.create(self._workdir.path / "envs", base, inherited)
        return {"status": status, "output": output, "python": python, "site": site}

    def install(
        self, python: str, pip: str, requirements: list[str], limits: list[str], cpu_index: bool
    ) -> dict[str, Any]:
        status, output = installer.install(python, pip, requirements, limits, cpu_index)
        return {"status": status, "output": output}

    def unpack(self, python: str, wheels: list[str]) -> dict[str, Any]:
        status, output = children.run(self._main_command(python, "setup.packages", wheels))
        return {"status": status, "output": output}

    def commit(self, pin: str | None, python: str, search_path: list[str]) -> None:
        kept = {name: value for name, value in self._login.items() if re.fullmatch(survey.RUNTIME_VARIABLES, name)}
        self._workdir.commit(pin, {"python": python, "env": kept, "search_path": search_path})

    def clean(self) -> dict[str, Any]:
        try:
            return {"freed": self._workdir.clean()}
        except InUseError:
            return {"in_use": True}

    def start_agent(self, cache: bool, python: str | None, env: dict[str, str]) -> None:
        """Turns this process into the agent.

        It stays in this interpreter, which may be a container's, unless `python` names another.
        """
        workdir = str(self._workdir.path) if cache else None
        self._workdir.unlock()
        tell(result={})
        if python:
            os.execve(python, self._main_command(python, "agent", workdir), {**os.environ, **env})
        importlib.import_module(f"{PACKAGE}.agent").main(workdir)
        sys.exit()

    def _main_command(self, python: str, module: str, *arguments: object) -> list[str]:
        """Returns the command that calls a module's `main`, with our code replacing the current folder on the path."""
        path = f"import sys; sys.path[:] = [{str(self._code)!a}, *filter(None, sys.path)]"
        return [python, "-c", f"{path}; from {PACKAGE}.{module} import main; main(*{arguments!a})"]
