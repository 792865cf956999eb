"""Implements `fltui profile`, which measures boards for the virtual clock with the agent and link that a run uses."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from datetime import date
from statistics import median

from fltui_core.common.errors import DeviceError
from fltui_core.common.units import format_rate
from fltui_core.inventory.devices import Device, Inventory
from fltui_core.inventory.profiles import Profile, Profiles, ServerProfile, save_measured
from fltui_core.probes.standalone_agent import standalone_agent
from fltui_core.probes.workloads import Workload, Workloads, fit_training_time
from fltui_core.remote import untrusted
from fltui_core.remote.access import Access, Login
from fltui_core.remote.board import Progress
from fltui_core.remote.device_commands import DeviceResult, ProgressListener, run_on_devices
from fltui_core.remote.parallel import in_parallel
from fltui_core.remote.session import Conditions, Session
from fltui_core.remote.tasks import ClientTask, TaskOutcome

TRAINING_S = 2.0  # Each workload trains for long enough to average over the cycles of a CPU governor or limiter.
_REPEATS = 3
_SATURATED = 0.8  # The server's link is the limit when all boards together get less than this share of their rates.


class _BoardProfiler:
    """Measures one board's training speed and link speed by running the workloads on its agent."""

    def __init__(self, session: Session, workloads: Workloads) -> None:
        self._session, self._workloads = session, workloads

    def compute(self, progress: Progress) -> dict[str, float]:
        terms, seconds = [], []
        for number, workload in enumerate(self._workloads.all, 1):
            progress(f"training workload {number} of {len(self._workloads.all)}")
            self._session.replace_shard(0, workload.shard)
            samples = workload.batch_size
            self._perform(workload.task(samples))  # The first step pays for first-time costs.
            while (train_s := self._perform(task := workload.task(samples)).train_s or 1e-3) < TRAINING_S / 2:
                samples = round(samples * min(8, TRAINING_S / train_s))
            terms.append(workload.terms(task))
            seconds.append(train_s)
        return fit_training_time(terms, seconds)

    def link(self) -> dict[str, float]:
        """Measures the link's rates and overhead.

        The rates come from the extra time that a large model takes over a tiny one. The overhead comes from the time
        that the tiny one takes.
        """
        tiny, large = self._workloads.tiny, self._workloads.large
        (tiny_down, tiny_up), (large_down, large_up) = self._transfer_s(tiny), self._transfer_s(large)
        bits = 8 * (large.bytes - tiny.bytes)
        down, up = bits / max(large_down - tiny_down, large_down / 10), bits / max(large_up - tiny_up, large_up / 10)
        overhead_s = max(0.0, tiny_down + tiny_up - 8 * tiny.bytes * (1 / down + 1 / up)) / 2
        return {"down": down, "up": up, "overhead_s": overhead_s}

    def download(self) -> TaskOutcome:
        return self._perform(self._workloads.large.task(1))

    def _transfer_s(self, workload: Workload) -> tuple[float, float]:
        self._session.replace_shard(0, workload.shard)
        outcomes = [self._perform(workload.task(1)) for _ in range(1 + _REPEATS)][1:]
        download_s = median(outcome.download_s or 0.0 for outcome in outcomes)
        upload_s = median(outcome.upload_s or 0.0 for outcome in outcomes)
        return download_s, upload_s

    def _perform(self, task: ClientTask) -> TaskOutcome:
        outcome = TaskOutcome(task)
        self._session.perform(outcome, Conditions())
        if outcome.status != "ok":
            raise DeviceError(f"Training failed: {outcome.error}", "`fltui doctor` may say why.")
        outcome.reply = None
        return outcome


def profile_all(
    devices: Sequence[Device], login: Login | None = None, watcher: ProgressListener | None = None
) -> list[DeviceResult]:
    """Measures the real devices and this machine, and saves the results for `plan` and `sim`."""
    workloads, one_link_at_a_time = Workloads(), threading.Lock()
    shipped, source = Profiles("default", Inventory()), f"fltui profile, {date.today()}"
    measured: dict[str, tuple[_BoardProfiler, Profile]] = {}

    with ExitStack() as open_until_done:

        def measure(device: Device, access: Access, progress: Progress, outcome: DeviceResult) -> None:
            if device.emulated:
                outcome.summary = "emulated: nothing to measure"
                return
            session = open_until_done.enter_context(standalone_agent(device, access, progress, claim_for="profile"))
            progress("loading torch")
            memory = untrusted.number(session.set_up(None, "auto")["hardware"].get("memory_bytes"), 1)
            profiler = _BoardProfiler(session, workloads)
            compute = profiler.compute(progress)
            progress("timing its link")
            with one_link_at_a_time:
                link = profiler.link()
            profile = Profile("measured", source, memory or shipped.of(device).memory, **compute, **link)
            measured[device.name] = (profiler, profile)
            outcome.details["profile"] = asdict(profile)
            rates = f"{format_rate(profile.down)} down, {format_rate(profile.up)} up"
            outcome.summary = f"{profile.gflops:.3g} GFLOPS, {rates}"

        outcomes = run_on_devices(devices, login, watcher, measure, profile=None)
        if boards := [device for device in devices if device.name in measured]:
            server = replace(shipped.server, basis="measured", source=source, **workloads.server_speeds())
            board_profiles = [(device, measured[device.name][1]) for device in boards]
            save_measured(board_profiles, _with_link(server, boards, measured))
    return outcomes


def _with_link(
    server: ServerProfile, boards: Sequence[Device], measured: dict[str, tuple[_BoardProfiler, Profile]]
) -> ServerProfile:
    """Estimates the server's bandwidth by sending to all boards at once, to see whether they slow each other down."""
    try:
        outcomes = in_parallel(lambda device: measured[device.name][0].download(), boards)
    except DeviceError:
        return server
    together = sum(8 * outcome.bytes_down / (outcome.download_s or 1.0) for outcome in outcomes)
    apart = sum(profile.down for _, profile in measured.values())
    is_the_limit = len(boards) > 1 and together < _SATURATED * apart
    fastest = max(profile.down for _, profile in measured.values())
    return replace(server, bandwidth=max(together, fastest) if is_the_limit else max(server.bandwidth, apart))
