import asyncio
import inspect
import os
import signal
import subprocess
import sys

import pytest
from hypothesis import settings

from fltui_core.store.folder import Folder

pytest_plugins = ["tests.support.sshd"]
SLOWEST = ("runs", "own", "pool", "algorithms", "deploy", "dashboard")

# A shell ignores Ctrl-C in its background jobs, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Tests that start whole runs go first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: SLOWEST.index(name) if (name := item.path.parent.name) in SLOWEST else len(SLOWEST))


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """No test sees the user's runs, datasets or inventory, and none leaves a run going."""
    monkeypatch.setenv("FLTUI_HOME", str(tmp_path / "fltui-home"))
    monkeypatch.setenv("FLTUI_DATA", str(tmp_path / "fltui-data"))
    monkeypatch.chdir(tmp_path)
    yield
    for kind in ("sweeps", "runs"):
        for folder in map(Folder, (tmp_path / "fltui-home" / kind).glob("*/")):
            if folder.is_alive():
                folder.request_stop()


@pytest.fixture
def fltui():
    """Runs the real command and checks its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "fltui", *map(str, arguments)]
        options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every system program that a test needs, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("FLTUI_TEST_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs `async def` tests."""
    if not inspect.iscoroutinefunction(test := pyfuncitem.function):
        return None
    asyncio.run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
    return True
