"""How much memory this process holds, and the most that it ever has. Mapped libraries do not count."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path


def footprint(processor: str) -> dict[str, int]:
    """Bytes `now` and at the `peak`; empty where the system does not say. A Jetson's GPU shares the same memory."""
    try:
        text = Path("/proc/self/status").read_text()
        status = {key: 1024 * int(size) for key, size in re.findall(r"(\w+):\s+(\d+) kB", text)}
        now, peak = status["VmRSS"] - status["RssFile"], status["VmHWM"] - status["RssFile"]
    except (OSError, KeyError):
        return {}
    if processor != "cpu":
        import torch

        now, peak = now + torch.cuda.memory_allocated(), peak + torch.cuda.max_memory_allocated()
    return {"now": now, "peak": peak}


def volunteer_for_memory_kill() -> None:
    """So that a model which does not fit ends this process, and not one of the board's own."""
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
