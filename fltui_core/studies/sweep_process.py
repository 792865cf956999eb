"""Implements a sweep's process, which tunes, starts the unfinished runs in order, and continues after a failure."""

import json
import signal
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from fltui_core.common.errors import FltuiError
from fltui_core.launch import forking
from fltui_core.launch.stopping import SweepStopped
from fltui_core.remote.access import Access
from fltui_core.store.folder import log
from fltui_core.store.sweeps import Sweep
from fltui_core.studies.halving import waves
from fltui_core.studies.race import keeping_time, stages
from fltui_core.studies.slurm import send_to_cluster
from fltui_core.studies.sweep_entries import is_complete, record_failure, start_or_resume
from fltui_core.studies.tuning import with_winner


def _work_through(sweep: Sweep, access: Access, wait: bool) -> None:
    forking.allow_forking()
    forking.load_libraries()
    from fltui_core.studies.sweep_queue import SweepQueue

    manifest = sweep.current_manifest()
    queue = SweepQueue(sweep)

    def start(place: int) -> None:
        entry = manifest.entries[place]
        queue.await_planning(entry.scenario["engine"] == "sim")
        await_turn = partial(queue.await_turn, entry)
        try:
            ready = with_winner(entry, manifest.entries)
            run = start_or_resume(sweep, manifest, ready, access, wait, None, await_turn, queue.pause)
        except FltuiError as error:
            record_failure(entry, error)
            log(f"run {place + 1} could not start: {error}")
        else:
            entry.run_id = run.id
            queue.started(place + 1, run)
        if not entry.is_trial:
            manifest.position = place
        sweep.write(manifest)

    with suppress(SweepStopped):
        for wave in waves(manifest.entries):
            for place in wave:
                start(place)
            queue.await_end_of([place + 1 for place in wave])
        manifest.position = sum(entry.is_trial for entry in manifest.entries)
        sweep.write(manifest)
        for stage in stages(sweep, manifest):
            for place in stage:
                if not is_complete(manifest.entries[place]):
                    start(place)
            queue.await_end_of([place + 1 for place in stage])
    queue.finish()
    sweep.request_stop()  # Runs that were stopped one by one leave the sweep stopped, not interrupted.


def main() -> None:
    sweep = Sweep(Path(sys.argv[1]))
    credentials = json.load(sys.stdin)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sweep.request_stop())
    cluster = sweep.manifest().cluster
    with keeping_time(sweep):
        if cluster:
            send_to_cluster(sweep, cluster)
        else:
            _work_through(sweep, Access.loads(credentials["access"]), credentials["wait"])


if __name__ == "__main__":
    main()
