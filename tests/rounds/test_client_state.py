"""A trainer may keep state that its algorithm never declared."""

from pathlib import Path

from fltui_core.store.states import read_state
from tests.support.runs import finished, plan_of, start

KEEPER = """
import numpy as np
from fltui_trainer import Trainer

class Keeper(Trainer):
    def result(self):
        growing = np.zeros(len(self.job.state.get("memory", ())) + 300_000, np.float32)
        return self.model.arrays(), {"memory": np.zeros(2**28 + 2**22, bool) if HUGE and self.job.state else growing}
"""
ALGORITHM = "from fltui_core import FedAvg\nclass Mine(FedAvg):\n    trainer = 'keeper.py:Keeper'\n"


def tables(huge=False):
    Path("keeper.py").write_text(f"HUGE = {huge}\n{KEEPER}")
    Path("mine.py").write_text(ALGORITHM)
    return {"algorithm": {"name": "mine.py:Mine"}, "clients": {"count": 1}, "data": {"partitions": 32}}


def test_undeclared_state_is_measured_at_planning_and_may_grow():
    assert plan_of(**tables()).clients[0].state_bytes == 1_200_000
    run = finished(start(**tables()))
    assert max(len(read_state(path)["memory"]) for path in run.path.glob("states/*")) == 900_000


def test_state_past_the_limit_is_refused_with_advice():
    run = finished(start(**tables(huge=True)), "failed")
    assert "over the limit" in run.summary()["error"]
    assert any("state_layout()" in (event["detail"] or "") for event in run.events())
