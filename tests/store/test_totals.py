"""A large run's saved sums give the same answers as its database, and never outlive a change to it."""

import pytest

from fltui_core.results.metrics import measure
from fltui_core.store import totals
from fltui_core.store.reader import DATABASE
from tests.support.scored_runs import edit
from tests.support.stores import RunWriter, finished_run


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr(totals, "_LEAST_BYTES", 0)
    writer = RunWriter(planned=3, jitter=0.1)
    writer.flags["pi4-01"] = "throttled"
    writer.lost.add("tx2-01")
    return writer.add_rounds(3).finish()


@pytest.mark.parametrize("damage", ["", "[]", '{"database": 1}'])
def test_the_answers_are_the_same_with_the_file_and_with_a_damaged_one(run, damage):
    assert totals.saved_totals(run.path / DATABASE, totals.WORK, [3]) == run.query(totals.WORK, [3])
    saved = measure(run)
    (run.path / "totals.json").write_text(damage)
    assert measure(run) == saved and len(saved.caveats) == 3


def test_a_changed_database_is_read_afresh(run):
    edit(run, "UPDATE tasks SET train_s = 99; CREATE TABLE grown (x)")
    assert measure(run).overall["train_s"] == 99


def test_a_small_run_saves_nothing():
    assert not (finished_run().path / "totals.json").exists()
