"""The commands, as a user types them."""

import csv
import io
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from collections import namedtuple
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from fltui_core import InputError, list_runs, open_run
from fltui_core.launch.runs import require_local_disk
from fltui_core.store.reader import runs_folder
from tests.support.fork_server import Foreground
from tests.support.runs import await_rounds, summary_of, write_scenario
from tests.support.sshd import json_rows, wait_until

FORMAT_1 = Path(__file__).parents[1] / "store/format-1"


@pytest.fixture
def stored():
    """A run that release 0.1.0 stopped after two of its four rounds."""
    return open_run(shutil.copytree(FORMAT_1, runs_folder() / "20261225-120000-0000"))


@pytest.mark.slow
@pytest.mark.long
def test_the_demo_learns_and_prints_plain_lines_without_a_terminal(fltui):
    done = fltui("demo", "--json")
    summary = summary_of(done)
    assert (summary["status"], summary["engine"], summary["timing"]) == ("completed", "fleet", "emulated")
    assert summary["accuracy"] > 0.9
    assert "round 1/" in done.stderr
    assert "\x1b" not in done.stderr
    clients = json.loads(fltui("export", "latest", "--table", "clients", "--format", "json").stdout)
    planned = {row["client"]: row["train_s"] for row in summary_of(fltui("plan", "demo", "--json"))["clients"]}
    assert all(row["train_s"] >= 0.99 * planned[row["client"]] for row in clients)  # Each is slowed to its type.
    samples = open_run().table("samples")
    assert samples
    assert all(sample["cpu_pct"] is not None and sample["power_w"] is None for sample in samples)


def test_plan_shows_each_client_and_creates_nothing(fltui):
    write_scenario(data={"partition": "extreme-non-iid", "partitions": 10}, clients={"devices": "pi3:2", "count": 3})
    done = fltui("plan", "small.toml")
    assert done.stdout.count("pi3-0") == 3
    assert "█" in done.stdout
    assert "take turns" in done.stderr
    assert list_runs() == []


def test_ctrl_c_stops_a_run_and_a_hang_up_leaves_it_running(fltui):
    process = Foreground("run", write_scenario(rounds=100_000, clients={"count": 1}), "--json")
    wait_until(list_runs, 120)
    await_rounds(run := open_run(), 1)
    process.send_signal(signal.SIGINT)
    stopped = json.loads(process.finish().stdout)
    assert (process.finish().returncode, stopped["status"], stopped["pid"]) == (130, "stopped", None)

    process = Foreground("resume", run.id[:12])
    wait_until(run.is_alive)
    await_rounds(run, stopped["rounds_completed"] + 1)
    process.send_signal(signal.SIGHUP)
    assert process.finish().returncode == -signal.SIGHUP
    await_rounds(run, run.summary()["rounds_completed"] + 2)
    assert psutil.pid_exists(summary_of(fltui("show", "latest", "--json"))["pid"])
    assert "is running" in fltui("resume", "latest", status=2).stderr
    assert "is running" in fltui("rm", "latest", status=2).stderr
    fltui("stop", "latest")
    assert "Resumed after round" in fltui("logs", "latest").stdout
    fltui("rm", "latest")
    assert list_runs() == []


def test_a_stored_run_of_format_1_opens_whole_and_resumes(fltui, stored):
    [summary] = json_rows(fltui("runs", "--json"))
    assert (summary["status"], summary["rounds_completed"], summary["timing"]) == ("stopped", 2, "modelled")
    assert [len(stored.table(name)) for name in ("rounds", "clients", "samples")] == [2, 4, 0]
    before = stored.table("rounds")
    assert summary_of(fltui("resume", "latest", "--json"))["rounds_completed"] == 4
    assert stored.table("rounds")[:2] == before


def test_exports_agree_and_keep_names_as_text(fltui, stored):
    as_json = json.loads(fltui("export", "latest", "--table", "clients", "--format", "json").stdout)
    as_csv = list(csv.DictReader(io.StringIO(fltui("export", "latest", "--table", "clients").stdout)))
    assert [list(row) for row in as_csv] == [list(row) for row in as_json]
    assert (as_json[0]["device"], as_csv[0]["device"]) == ("=[bold]pi", "'=[bold]pi")
    assert (as_json[0]["energy_j"], as_csv[0]["energy_j"]) == (None, "")
    assert json.loads(fltui("export", "latest", "--table", "samples", "--format", "json").stdout) == []
    assert "[red]name" in fltui("show", "latest").stdout


def test_a_copied_folder_opens_anywhere_and_is_not_ours_to_delete(fltui, stored):
    shutil.copytree(stored.path, "from a colleague #1?")
    assert summary_of(fltui("show", "from a colleague #1?", "--json"))["rounds_completed"] == 2
    assert "leaves deleting it to you" in fltui("rm", "from a colleague #1?", status=2).stderr


def test_a_newer_or_damaged_store_is_named_and_hides_no_other_run(fltui, stored):
    newer, damaged = (shutil.copytree(stored.path, runs_folder() / name) for name in ("2027-newer", "2027-damaged"))
    with closing(sqlite3.connect(newer / "run.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    (damaged / "run.sqlite").write_bytes(b"not a database" * 100)
    assert "Upgrade fltui" in fltui("resume", "2027-n", status=2).stderr
    assert "matches 2 runs" in fltui("show", "2027", status=2).stderr
    done = fltui("runs", "--json")
    assert (len(json_rows(done)), done.stderr.count("Warning")) == (1, 2)


def test_looking_at_runs_loads_nothing_heavy(stored):
    code = "import sys, atexit; from fltui.cli.app import main; atexit.register(lambda: print(*sys.modules)); main()"
    for arguments in (["--help"], ["--version"], ["runs"], ["show", "latest"]):
        loaded = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
        assert not {"torch", "flwr", "numpy", "textual", "paramiko", "pydantic"} & set(
            loaded.stdout.splitlines()[-1].split()
        )


def test_a_network_filesystem_is_refused_with_the_fix(monkeypatch):
    mount = namedtuple("mount", "mountpoint fstype")
    mounts = [mount("/", "ext4"), mount("/lab", "autofs"), mount("/lab", "nfs4"), mount("/lab/scratch", "xfs")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    require_local_disk(Path("/lab/scratch/runs/new"))
    with pytest.raises(InputError, match=r"(?s)nfs4.*FLTUI_HOME"):
        require_local_disk(Path("/lab/me/runs/new"))
