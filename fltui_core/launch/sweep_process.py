"""Implements a sweep's process, which takes the runs in turn, skips complete ones, and continues after a failure."""

import json
import signal
import sys
from pathlib import Path

from fltui_core.common.errors import FltuiError
from fltui_core.launch.slurm import send_to_cluster
from fltui_core.launch.sweep_entries import failure_to_start, is_complete, start_or_resume, wait_or_stop
from fltui_core.remote.access import Access
from fltui_core.store.folder import log
from fltui_core.store.sweeps import Sweep


def _work_through(sweep: Sweep, access: Access, wait: bool) -> None:
    manifest = sweep.manifest()
    manifest["entries"] = sweep.entries()
    for number, entry in enumerate(manifest["entries"], 1):
        if sweep.stop_requested():
            return
        if is_complete(entry):
            continue
        manifest["position"] = number - 1
        try:
            run = start_or_resume(sweep, manifest, entry, access, wait)
        except FltuiError as error:
            entry |= failure_to_start(error)
            sweep.write(manifest)
            log(f"run {number} could not start: {error}")
            continue
        entry["run_id"] = run.id
        sweep.write(manifest)
        wait_or_stop(run, sweep.stop_requested)
        log(f"run {number}: {run.id} {run.summary()['status']}")
    sweep.request_stop()  # Runs that were stopped one by one leave the sweep stopped, not interrupted.


def main() -> None:
    sweep, credentials = Sweep(Path(sys.argv[1])), json.load(sys.stdin)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sweep.request_stop())
    if sweep.manifest().get("cluster"):
        send_to_cluster(sweep)
    else:
        _work_through(sweep, Access.loads(credentials["access"]), credentials["wait"])


if __name__ == "__main__":
    main()
