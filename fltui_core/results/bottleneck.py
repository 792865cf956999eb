"""Finds what holds a run back: computing, the link or memory."""

from collections import Counter
from typing import NamedTuple

from fltui_core.planning.plan import Plan
from fltui_core.store.reader import Run

_FULL_PCT = 90
# A round waits for its slowest task. SQLite takes the other columns from the row that has the maximum.
_SLOWEST_TASKS = """
SELECT total(train_s) AS train_s, total(transfer_s) AS transfer_s, avg(mem_pct) AS mem_pct FROM (
    SELECT train_s, download_s + upload_s AS transfer_s, mem_pct, max(train_s + download_s + upload_s)
    FROM tasks WHERE kind = 'train' AND train_s + download_s + upload_s IS NOT NULL GROUP BY round
)"""


class Bottleneck(NamedTuple):
    name: str  # computing, link or memory
    sentence: str


def bottleneck_of(run: Run, sizing: Plan) -> Bottleneck | None:
    """Returns None if no task was timed. `sizing` is a plan whose limits chose among several sizes, if any did."""
    [slowest] = run.query(_SLOWEST_TASKS)
    busy_s = slowest["train_s"] + slowest["transfer_s"]
    if not busy_s:
        return None
    held_back = Counter(limit for client in sizing.clients for limit in client.decided_by)

    def keeps(limit: str) -> str:
        return f"keeps {held_back[limit]} of the {len(sizing.clients)} clients from a larger model"

    if held_back["memory"]:
        return Bottleneck("memory", f"Memory is the bottleneck: it {keeps('memory')}.")
    if run.record().timing == "measured" and (slowest["mem_pct"] or 0) >= _FULL_PCT:
        used = f"{slowest['mem_pct']:.0f}%"
        return Bottleneck("memory", f"Memory is the bottleneck: a round's slowest device uses {used} of its memory.")
    share = slowest["train_s"] / busy_s
    training = f"a round's slowest device spends {share:.0%} of its time training"
    if held_back["communication"] > held_back["computation"]:
        cause = f"the communication limit {keeps('communication')}"
        return Bottleneck("link", f"The link is the bottleneck: {cause}. Within that limit, {training}.")
    limit = "".join(f" The {name} limit {keeps(name)}." for name, _ in held_back.most_common(1))
    if share >= 0.5:
        return Bottleneck("computing", f"Computing is the bottleneck: {training}.{limit}")
    transfers = f"a round's slowest device spends {1 - share:.0%} of its time on transfers"
    return Bottleneck("link", f"The link is the bottleneck: {transfers}.{limit}")
