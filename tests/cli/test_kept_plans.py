"""A plan that was kept is used only while everything that it depends on is unchanged."""

import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from fltui_core import InputError
from fltui_core.common import paths, reads, stamps
from fltui_core.common.cache import Cache
from fltui_core.costs import memory
from fltui_core.costs.foresight import first_assignment
from fltui_core.data.last_loaded import LastLoaded
from fltui_core.device import user_code
from fltui_core.launch import forking
from fltui_core.models import counting, kept_counts, trials
from fltui_core.planning import room
from fltui_core.studies import kept_previews, previewing
from tests.support.federation import Federation


@pytest.fixture(autouse=True)
def settled_code(monkeypatch):
    """Nothing is kept if the code was edited just before it was loaded, as it may be while someone works on it."""
    for module in (reads, kept_counts):
        monkeypatch.setattr(module, "IMPORTED_AT", float("inf"))
    monkeypatch.setattr(forking, "allow_forking", lambda: None)
    monkeypatch.setattr(user_code, "_folders", {})  # An earlier test may have left a user's code installed.


def write_table(path, rows):
    Path(path).write_text("a,b,label\n" + "".join(f"{n % 7}.5,{n * n % 11}.25,{'xy'[n % 2]}\n" for n in range(rows)))


@pytest.fixture
def plan(monkeypatch):
    """Returns a function that previews a scenario, and gives its row with whether it had to be planned."""
    Path("tables").mkdir()
    write_table("tables/one.csv", 60)
    Path("base.toml").write_text('data.dataset = "tables/*.csv"\nclients.count = 2\nmodel.name = "mlp-small"')
    Path("study.toml").write_text('extends = "base.toml"')
    planned = []
    original = previewing.preview_study
    monkeypatch.setattr(previewing, "preview_study", lambda *given: planned.append(1) or original(*given))

    def run(*overrides):
        planned.clear()
        [run] = kept_previews.preview("study.toml", overrides, None, None, None, nullcontext)["runs"]
        return run["row"], bool(planned)

    return run


def test_a_plan_is_kept_until_an_input_changes(plan, monkeypatch):
    first, _ = plan()
    assert plan() == (first, False)

    Path("base.toml").write_text(Path("base.toml").read_text().replace("2", "1"))
    assert len(plan()[0]["clients"]) == 1
    write_table("tables/two.csv", 60)
    assert plan()[0]["data"]["users"] == 2
    assert plan("rounds=7")[0]["rounds"] == 7
    assert not plan()[1]
    Path("inventory.toml").write_text('[[devices]]\nname = "mine"\ntype = "nano"')
    assert plan()[1]
    monkeypatch.setenv("ANY_LIBRARYS_SETTING", "1")
    assert plan()[1]


def test_a_kept_plan_is_checked_against_the_room_that_is_left(plan, monkeypatch):
    plan()
    usage = room.shutil.disk_usage(".")
    monkeypatch.setattr(room.shutil, "disk_usage", lambda _: usage._replace(free=0))
    with pytest.raises(InputError, match="of disk"):
        plan()


def test_a_plan_that_runs_the_users_code_is_not_kept(plan):
    Path("mine.py").write_text("from fltui_core import FedAvg\nclass Mine(FedAvg):\n    pass\n")
    plan("algorithm.name=mine.py:Mine")
    user_code.discard()
    assert not list(paths.home().glob("cache/plans/*"))


@pytest.mark.slow
def test_the_second_command_prints_the_same_without_torch():
    command = [sys.executable, "-X", "importtime", "-m", "fltui", "plan", "demo"]
    first, second = (subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(2))
    assert first.stdout == second.stdout
    assert " torch\n" in first.stderr
    assert not any(f" {library}\n" in second.stderr for library in ("torch", "numpy", "pydantic"))


def test_a_change_that_keeps_a_files_size_and_time_is_noticed(monkeypatch):
    monkeypatch.setattr(stamps, "of_path", lambda _: "the clock has not ticked")
    monkeypatch.setitem(stamps.BY_KIND, "path", stamps.of_path)
    Path("a").write_text("1")
    _, taken = reads.watch(Path("a").read_text)
    assert reads.still_hold(taken)
    Path("a").write_text("2")
    assert not reads.still_hold(taken)


@pytest.mark.parametrize(
    ("work", "change"),
    [
        (lambda: Path("absent").exists(), lambda: Path("absent").touch()),
        (lambda: os.listdir("one"), lambda: Path("one/added").touch()),
        (lambda: os.listdir("one"), lambda: Path("one/file").write_text("for a library that opens it in C")),
        (lambda: list(Path().glob("*/file")), lambda: Path("two/file").touch()),
        (lambda: Path("link").resolve(), lambda: (os.unlink("link"), os.symlink("two", "link"))),
        (lambda: None, lambda: Path("site/new-1.0.dist-info").mkdir()),
        (lambda: forking.in_children([Path("one/file").read_text]), lambda: Path("one/file").write_text("new")),
    ],
)
def test_each_way_of_looking_is_noted(work, change, monkeypatch):
    for folder in ("one", "two", "site"):
        Path(folder).mkdir()
    Path("one/file").touch()
    os.symlink("one", "link")
    monkeypatch.syspath_prepend("site")
    _, taken = reads.watch(work)
    assert reads.still_hold(taken)
    change()
    assert not reads.still_hold(taken)


@pytest.mark.parametrize(
    "work",
    [
        lambda: subprocess.run(["true"]),
        lambda: Path("/dev/zero").open().close(),
        lambda: os.waitpid(os.fork() or os._exit(0), 0),
    ],
)
def test_work_whose_inputs_cannot_be_known_has_no_stamps(work):
    assert reads.watch(lambda: None)[1]
    assert reads.watch(work)[1] is None


def test_a_cache_is_private_and_bounded_and_survives_damage():
    cache = Cache("some", most_bytes=100_000)
    for number in range(30):
        cache.put(str(number), bytes([number]) * 10_000)
    files = list((paths.home() / "cache/some").iterdir())
    assert sum(file.stat().st_size for file in files) <= 100_000
    assert not any(path.stat().st_mode & 0o077 for path in (files[0].parent, *files))
    assert cache.get("29") == bytes([29]) * 10_000
    assert cache.get("0") is None
    for file in files:
        file.write_bytes(file.read_bytes()[:-1] + b"?")
    assert cache.get("29") is None


def test_a_cache_that_cannot_be_written_is_no_error():
    paths.home().write_text("not a folder")
    Cache("some", most_bytes=100_000).put("key", b"content")
    assert Cache("some", most_bytes=100_000).get("key") is None


def test_counts_from_the_disk_equal_fresh_ones_and_still_tell_configs_apart(monkeypatch):
    work = first_assignment(Federation("fedavg").strategy, 1.0)
    monkeypatch.setattr(LastLoaded, "enabled", True)
    kept_counts._code_stamp.cache_clear()

    def count(**changes):
        given = work.config | changes, work.arrays, work.state
        return counting.training_work(*given), memory.step_memory(*given)

    def as_a_new_process():
        monkeypatch.setattr(trials, "_found", {})
        trials._keys_read.clear()

    monkeypatch.setattr(trials, "_keys_read", trials.defaultdict(set))
    as_a_new_process()
    fresh = count(momentum=0.0)
    as_a_new_process()
    with monkeypatch.context() as patch:
        patch.setattr(trials, "trainer_for", None)
        assert count(momentum=0.0) == fresh
    assert count(momentum=0.9) != fresh
