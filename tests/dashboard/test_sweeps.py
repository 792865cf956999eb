"""Following a sweep, and telling its runs and devices apart."""

import asyncio
import os
import time
from datetime import UTC, datetime

from fltui.dashboard.drawing.lines import fit, named
from fltui_core.watch.sweep_watcher import SweepWatcher
from tests.support.dashboard import dashboard
from tests.support.stores import RunWriter, finished_run, write_sweep

SWEEP = "sweep-20260101-120000-study"


def scored(run_id, accuracy, **meta):
    return finished_run(run_id, 2, series={(None, "test", "accuracy"): {2: accuracy}}, sweep_id=SWEEP, **meta)


def test_the_dashboard_moves_from_run_to_run_and_averages_the_completed_seeds():
    done = [scored("20260101-1-a", 0.6), scored("20260101-2-a", 0.8)]
    first = RunWriter("20260101-3-b", sweep_id=SWEEP).add_rounds(1)
    values = [{"algorithm.name": name, "seed": seed} for name in ("fedavg", "fjord") for seed in (0, 1)]
    sweep = write_sweep(list(zip(values, [*done, first.run, None], strict=True)))
    lock = sweep.lock()

    async def watch():
        async with dashboard(sweep, (110, 24)) as user:
            await user.sees("runs 2/4", "following", "20260101-3-b", "FedAvg 2/2 70.0% ± 14.1%", "FjORD 0/2", "● 1/10")
            first.finish()
            second, manifest = RunWriter("20260101-4-b", sweep_id=SWEEP), sweep.manifest()
            manifest.entries[3].run_id = second.run.id
            sweep.write(manifest)
            await user.sees("runs 3/4", "20260101-4-b")
            await user.press("enter")
            await user.sees("20260101-1-a", "runs 3/4", without=["following"])
            second.finish()

    asyncio.run(watch())
    os.close(lock)


def test_the_time_left_comes_from_the_runs_that_this_process_started():
    now = datetime.now(UTC).isoformat(timespec="seconds")
    sweep = write_sweep(
        [({}, scored("20260101-1-a", 0.5)), ({}, scored("20260101-2-a", 0.5, created_at=now)), ({}, None)]
    )
    manifest, lock = sweep.manifest(), sweep.lock()
    manifest.entries[2].scenario = {"rounds": 6}
    manifest.started_at = began = time.time() - 1000
    sweep.write(manifest)
    frame = SweepWatcher(sweep).frame()
    assert frame.share == 0.4 and 3000 <= frame.seconds_left <= 3 * (time.time() - began) + 1
    os.close(lock)


def test_the_list_of_runs_says_what_differs(fltui):
    scored("20260101-1-a", 0.5, sweep_values={"algorithm.name": "fjord", "model.weights": "/lab/w.pt", "seed": 3})
    assert "a fjord weights=w.pt seed=3" in fltui("runs").stdout


def test_a_long_name_keeps_its_end():
    assert fit([("● ", ""), *named("greenhouse-north-row-17")], 12)[1][0] == "gre…row-17"
