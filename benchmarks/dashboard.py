"""Measures the real `fltui dashboard` in a 250x70 pseudo-terminal. Run: python -m benchmarks.dashboard

It needs 1 GB of disk and about five minutes, and exits 1 if a target is missed.
"""

import fcntl
import os
import pty
import sqlite3
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from contextlib import closing, suppress

import psutil

from fltui_core.store.reader import DATABASE
from tests.support.stores import TRAIN_S, RunWriter, mixed_fleet

DEVICES, ROUNDS, SAMPLES = 64, 500, 8_000_000
COLUMNS, LINES = 250, 70
FIRST_FRAME_S, CORE_SHARE, GROWTH_MB = 2.0, 0.05, 5.0  # the targets
ROUND_S, MEMORY_S = 20, 120
PAGES = {"Fleet": "1", "Device": "\r", "Timeline": "2", "Curves": "3", "Events": "4", "Runs": "5"}


class Terminal:
    """Runs the dashboard in a pseudo-terminal, in the way that a user starts it."""

    def __init__(self) -> None:
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", LINES, COLUMNS, 0, 0))
        environment = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "PYTHONIOENCODING": "utf-8"}
        environment |= {"COLUMNS": str(COLUMNS), "LINES": str(LINES)}
        command = [sys.executable, "-m", "fltui", "dashboard"]
        self.process = psutil.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=environment)
        os.close(slave)
        self._wanted, self._seen, self.bytes_sent = b"tx2-16", threading.Event(), 0
        threading.Thread(target=self._read, daemon=True).start()

    def press(self, keys: str, wanted: bytes = b"") -> None:
        self._wanted = wanted
        self._seen.clear()
        os.write(self._master, keys.encode())

    def wait(self) -> None:
        if not self._seen.wait(60):
            raise TimeoutError(f"The dashboard never showed {self._wanted!r}.")

    def cpu_s(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def close(self) -> None:
        self.press("q")
        try:
            self.process.wait(20)
        except (subprocess.TimeoutExpired, psutil.TimeoutExpired):
            self.process.kill()
        os.close(self._master)

    def _read(self) -> None:
        tail = b""
        with suppress(OSError):
            while chunk := os.read(self._master, 1 << 16):
                self.bytes_sent += len(chunk)
                if self._wanted in (tail := tail[-100:] + chunk):
                    self._seen.set()


def long_run() -> RunWriter:
    """Creates a live run that already has all its rounds and samples.

    SQLite generates the samples, because Python would take minutes.
    """
    options = {"sample_s": 250, "scale": 13, "jitter": 0.08, "pace": 0.01, "scenario": {"sensors": {"interval": "1s"}}}
    writer = RunWriter(devices=mixed_fleet(DEVICES), planned=100_000, **options).add_rounds(ROUNDS)
    with closing(sqlite3.connect(writer.run.path / DATABASE)) as connection:
        with connection:
            connection.execute("DELETE FROM samples")
            connection.execute(
                """WITH RECURSIVE ticks(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM ticks WHERE n < ?1)
                INSERT INTO samples SELECT device, n * ?2 / ?1, abs(random() % 100), abs(random() % 100), 40 + n % 7,
                    50 + n % 11, 1500, 3 + n % 4, n * 999, n * 999, ''
                FROM (SELECT device FROM devices ORDER BY device) CROSS JOIN ticks""",
                [SAMPLES // DEVICES, writer.clock],
            )
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    writer.sample_s, writer.scale = 1, 1
    return writer


def live_round(writer: RunWriter) -> None:
    """Writes one round in real time, in which every device's state and sensors change each second."""
    for second in range(1, ROUND_S + 1):
        for name, kind in writer.devices.items():
            writer.store.add_sample(writer.sample(name, writer.clock + second * 0.9))
            writer.store.update_device(name, state="train", progress=second % TRAIN_S[kind] / TRAIN_S[kind])
        writer.store.flush()
        if second == ROUND_S // 2:
            writer.add_event(f"Halfway through round {writer.round + 1}.")
        time.sleep(1)
    writer.add_rounds()


def first_frame() -> bool:
    walls, cpus = [], []
    for _ in range(5):
        began = time.monotonic()
        with closing(Terminal()) as terminal:
            terminal.wait()
            walls.append(time.monotonic() - began)
            cpus.append(terminal.cpu_s())
    wall, cpu = statistics.median(walls), statistics.median(cpus)
    print(
        f"First frame, from starting Python: {wall:.2f} s, {cpu:.2f} s of CPU (median of 5; target {FIRST_FRAME_S} s)"
    )
    return wall <= FIRST_FRAME_S


def steady_cpu(writer: RunWriter, terminal: Terminal) -> bool:
    shares = []
    for page, key in PAGES.items():
        terminal.press(key)
        time.sleep(2)
        began, cpu_s, sent = time.monotonic(), terminal.cpu_s(), terminal.bytes_sent
        live_round(writer)
        time.sleep(1)
        seconds = time.monotonic() - began
        shares.append((terminal.cpu_s() - cpu_s) / seconds)
        rate = (terminal.bytes_sent - sent) / seconds / 1000
        print(f"{page:8} {shares[-1]:5.1%} of a core, {rate:3.0f} kB/s to the terminal (target {CORE_SHARE:.0%})")
    return max(shares) < CORE_SHARE


def key_latency(terminal: Terminal) -> None:
    terminal.press("1")
    time.sleep(1)
    latencies = []
    for order in ("trouble", "slowest", "temperature", "cpu", "memory", "power", "model size"):
        began = time.monotonic()
        terminal.press("s", f"by {order}".encode())
        terminal.wait()
        latencies.append(time.monotonic() - began)
        time.sleep(0.3)
    print(f"From a key to a re-sorted fleet: {statistics.median(latencies) * 1000:.0f} ms (median)")


def memory(writer: RunWriter, terminal: Terminal) -> bool:
    """Returns whether the dashboard's memory growth meets the target.

    Rounds are written and redraws are requested far faster than in real use. The first half only fills the caches.
    """
    sizes, first = [], writer.round
    for _ in range(4):
        began = time.monotonic()
        while time.monotonic() - began < MEMORY_S / 4:
            writer.add_rounds()
            terminal.press("L")
            time.sleep(0.1)
        sizes.append(terminal.process.memory_info().rss / 1e6)
    listed = ", ".join(f"{size:.1f}" for size in sizes)
    print(f"Memory after each quarter of {writer.round - first} more rounds: {listed} MB")
    return sizes[3] - sizes[1] < GROWTH_MB


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["FLTUI_HOME"] = home
        writer = long_run()
        [stored] = writer.run.query("SELECT count(*) AS samples FROM samples")
        print(f"{DEVICES} devices, {writer.round} rounds, {stored['samples']:,} samples; load {os.getloadavg()[0]:.1f}")
        met = [first_frame()]
        with closing(Terminal()) as terminal:
            terminal.wait()
            met.append(steady_cpu(writer, terminal))
            key_latency(terminal)
            met.append(memory(writer, terminal))
        writer.finish()
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
