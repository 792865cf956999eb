import os
import shlex
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from fltui_core.device.sensors import command

PYTHON = shlex.quote(sys.executable)


def power(sensors):
    return sensors.read()["power_w"]


def gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def noted():
    return Path("pids").read_text().split() if Path("pids").exists() else []


def test_a_one_shot_command_is_run_for_each_sample(board, eventually):
    sensors = board.sensors(power_command="cat watts")
    for text, watts in [("3.5", 3.5), ("\x1b[0;39m4 W\x1b[0m\r\n", 4), ("starting\n1\n2\n", 1.5), ("0", 0)]:
        Path("watts").write_text(text)
        eventually(lambda watts=watts: power(sensors) == watts)


def test_a_glance_runs_no_tool(board, eventually):
    sensors = board.sensors(power_command="echo 4")
    assert sensors.glance()["power_w"] is None
    eventually(lambda: power(sensors) == 4)
    assert sensors.glance()["power_w"] == 4


def test_a_stream_that_never_flushes_is_started_once(board, eventually, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    script = "import time; print(6.5); time.sleep(600)"
    sensors = board.sensors(power_command=f"echo $$ >> pids; {PYTHON} -c '{script}'")
    eventually(lambda: power(sensors) == 6.5)
    assert len(noted()) == 1


def test_a_stream_that_falls_silent_leaves_no_stale_value(board, eventually, monkeypatch):
    monkeypatch.setattr(command, "HOLD_S", 0.1)
    sensors = board.sensors(power_command="echo 5; sleep 600")
    eventually(lambda: power(sensors) == 5)
    eventually(lambda: power(sensors) is None)


def test_a_failing_meter_leaves_a_gap_and_recovers(board, eventually, monkeypatch):
    monkeypatch.setattr(command, "HOLD_S", 600)
    board.install("tegrastats", "echo GR3D_FREQ 9% VDD_IN 3000/3000; sleep 600")
    sensors = board.sensors(power_command="cat watts")
    Path("watts").write_text("8")
    eventually(lambda: (reading := sensors.read())["gpu_pct"] and reading["power_w"] == 8)
    Path("watts").unlink()
    eventually(lambda: power(sensors) is None)
    Path("watts").write_text("9")
    eventually(lambda: power(sensors) == 9)


def test_a_hung_command_stalls_nothing_and_is_replaced(board, eventually, monkeypatch):
    sensors = board.sensors(interval=0.05, power_command="cat watts || { sleep 600 & echo $! >> pids; wait; }")
    eventually(lambda: sensors.read()["mem_pct"] and noted())
    assert power(sensors) is None
    Path("watts").write_text("7")
    monkeypatch.setattr(command, "HUNG_S", 0.5)
    eventually(lambda: power(sensors) == 7)
    eventually(lambda: gone(noted()[0]))


@pytest.mark.parametrize("flood", ["yes 5", "yes 9 >&2 & while echo 5; do sleep 0.05; done"])
def test_a_flood_of_output(board, eventually, flood):
    sensors = board.sensors(power_command=flood)
    eventually(lambda: power(sensors) == 5)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("no-such-meter", "status 127: "),
        ("echo 5,2", "printed '5,2'"),
        ("echo 5 >&2", "printed nothing: 5"),
        ("echo unplugged >&2; exit 3", "status 3: unplugged"),
        ("echo 'unclosed", "status "),
        ("echo \0", "cannot be started"),
    ],
)
def test_what_went_wrong_is_reported(board, script, cause):
    (problem,) = board.sensors(power_command=script).problems()
    assert problem["sensor"] == "power_w"
    assert cause in problem["message"]


def test_a_slow_meter_is_no_problem(board):
    assert board.sensors(interval=0.05, power_command="sleep 0.3; echo 2").problems() == []


def test_closing_leaves_nothing_behind(board, eventually):
    descriptors, threads = psutil.Process().num_fds(), set(threading.enumerate())
    sensors = board.sensors(power_command="sleep 600 & echo $! $$ >> pids; wait")
    eventually(lambda: sensors.read() and noted())
    sensors.close()
    assert power(sensors) is None
    eventually(lambda: all(map(gone, noted())) and set(threading.enumerate()) <= threads)
    assert psutil.Process().num_fds() <= descriptors


def test_tools_die_with_an_agent_that_is_killed(board, eventually):
    stubborn = "trap '' HUP TERM PIPE; echo $$ >> pids; exec sleep 600"
    board.install("tegrastats", stubborn)
    board.install("meter", stubborn)
    script = "from fltui_core.device.sensors import Sensors; s = Sensors(power_command='meter'); s.read(); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as agent:
        eventually(lambda: len(noted()) == 2)
        family = [child.pid for child in psutil.Process(agent.pid).children(recursive=True)]
        os.kill(agent.pid, signal.SIGKILL)
    assert set(map(int, noted())) < set(family)
    eventually(lambda: all(map(gone, family)))
