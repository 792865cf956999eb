import asyncio
import gc
import inspect
import os
import shutil
import signal
from pathlib import Path

# Idle OpenMP threads otherwise spin, and slow the other test workers tenfold. It is read when torch is imported.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ["HF_HUB_OFFLINE"] = "1"
# Importing readline, as pytest does, sets this for child processes, whose tables would then be narrow.
os.environ.pop("COLUMNS", None)
os.unsetenv("COLUMNS")

import pytest
import torch
from hypothesis import settings

from fltui_core.data import federated
from fltui_core.data.last_loaded import LastLoaded
from fltui_core.launch import forking, runs
from fltui_core.store.folder import Folder
from fltui_core.studies import sweeps
from tests.support import fork_server
from tests.support.arm import KERNEL_LACKS
from tests.support.datasets import write_dataset

pytest_plugins = ["tests.support.sshd", "tests.support.old_pythons"]

SLOWEST = ("engines", "launch", "algorithms", "pretrained", "dashboard", "cli", "deploy", "probes", "apps", "pairs")

torch.set_num_threads(1)

# A shell ignores Ctrl-C in its background jobs, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Tests that start whole runs go first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: SLOWEST.index(name) if (name := item.path.parent.name) in SLOWEST else len(SLOWEST))
    gc.freeze()  # Each full collection would otherwise walk through all of torch and Flower.


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    """No test sees the user's runs, datasets or inventory, and none leaves a run going."""
    monkeypatch.setenv("FLTUI_HOME", str(tmp_path / "fltui-home"))
    monkeypatch.setenv("FLTUI_DATA", str(tmp_path / "fltui-data"))
    monkeypatch.chdir(tmp_path)
    # A command that a test calls in this process turns these on, and a later test would get its data.
    monkeypatch.setattr(forking, "_allowed", False)
    monkeypatch.setattr(LastLoaded, "enabled", False)
    for cache in ("_last_dealt", "_last_read"):
        monkeypatch.setattr(federated, cache, LastLoaded())
    for module in (runs, sweeps):
        monkeypatch.setattr(module, "spawn", fork_server.spawn)
    yield
    for kind in ("sweeps", "runs"):
        for folder in map(Folder, (tmp_path / "fltui-home" / kind).glob("*/")):
            if folder.is_alive():
                folder.request_stop()


@pytest.fixture
def fltui():
    """Runs the real command in a process of its own, and checks its exit status."""

    def run(*arguments, status=0, env=os.environ):
        done = fork_server.run_fltui(list(map(str, arguments)), env)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def examples(tmp_path):
    """Copies the shipped examples into the test's folder."""
    shutil.copytree(Path(__file__).parents[1] / "examples", tmp_path, dirs_exist_ok=True)


@pytest.fixture
def tiny():
    """Writes a tiny dataset in a publisher's layout, and returns its [data] table."""

    def write(name, **keys):
        write_dataset(name)
        return {"dataset": name, **keys}

    return write


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every system program that a test needs, so there a skip is a failure.

    It cannot install a kernel, though.
    """
    report = yield
    if report.skipped and os.environ.get("FLTUI_TEST_NO_SKIPS") and KERNEL_LACKS not in str(report.longrepr):
        report.outcome = "failed"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs `async def` tests."""
    if not inspect.iscoroutinefunction(test := pyfuncitem.function):
        return None
    asyncio.run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
    return True


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item):
    """Collects earlier tests' garbage before a test that fails on any warning, since an unclosed file gives one."""
    if any("error" in mark.args for mark in item.iter_markers("filterwarnings")):
        gc.collect()
    return (yield)
