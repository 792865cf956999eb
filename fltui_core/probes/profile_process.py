"""Profiles boards from a child process, so that the caller loads no torch and its threads cannot skew the timing."""

import json
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict

from fltui_core.common.errors import FltuiError
from fltui_core.inventory.devices import Device
from fltui_core.remote.access import Access, Login
from fltui_core.remote.device_commands import DeviceResult, Problem, ProgressListener, run_on_devices
from fltui_core.remote.process import ProcessLink


def profile_in_child(devices: Sequence[Device], login: Login, watcher: ProgressListener) -> list[DeviceResult]:
    """Works as `profile_all` does with its defaults. The user's answers reach the child through its stdin."""
    outcomes = {outcome.device: outcome for outcome in run_on_devices(devices, login, None, lambda *_: None)}
    reached = [device for device in devices if outcomes[device.name].ok]
    for outcome in outcomes.values():
        if not outcome.ok:
            watcher.finished(outcome)
    if not reached:
        return list(outcomes.values())
    for device in reached:
        watcher.progress(device.name, "starting")
    request = {"devices": [device.model_dump(mode="json") for device in reached], "access": login.access.dumps()}
    # The wait policy matches a run's process, so evaluation times agree.
    child = ProcessLink([sys.executable, "-P", "-m", __name__], {"OMP_WAIT_POLICY": "PASSIVE"})
    with closing(child), child.socket.makefile("rb") as lines:
        child.write(json.dumps(request).encode() + b"\n")
        for line in lines:
            match json.loads(line):
                case {"progress": [name, text]}:
                    watcher.progress(name, text)
                case {"finished": result}:
                    problems = [Problem(**problem) for problem in result["problems"]]
                    outcomes[result["device"]] = DeviceResult(**result | {"problems": problems})
                    watcher.finished(outcomes[result["device"]])
                case {"saved": True}:
                    return list(outcomes.values())
        raise FltuiError(f"No profile was saved. {child.exit_reason()}")


def main() -> None:
    request = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    parent = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a library prints must not get among the messages.
    telling = threading.Lock()

    def tell(**message: object) -> None:
        with telling:
            print(json.dumps(message), file=parent, flush=True)

    from fltui_core.probes.profiling import profile_all  # It loads torch.

    devices = [Device.model_validate(device) for device in request["devices"]]
    watcher = ProgressListener(lambda *step: tell(progress=step), lambda result: tell(finished=asdict(result)))
    profile_all(devices, Login(access=Access.loads(request["access"])), watcher)
    tell(saved=True)


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    main()
