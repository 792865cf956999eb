"""The four metrics and the ranking, on runs whose figures are worked out by hand."""

import itertools
import re
from pathlib import Path

import pytest

from fltui_core import list_runs
from fltui_core.analysis.comparison import compare
from fltui_core.analysis.report import write_report
from fltui_core.planning.study import load_study
from fltui_core.scenario.baseline import BASELINE_VALUES
from tests.support.dashboard import dashboard
from tests.support.runs import write_scenario
from tests.support.sshd import json_rows
from tests.support.stores import RunWriter

_numbers = itertools.count()
POOL = [{"size": 1.0, "model": "cnn3", "parameters": 9, "flops_per_sample": 9, "bytes": 9, "memory_bytes": None}]


def stored(name, seed, accuracies, devices=(0.5, 0.5), limit="60s"):
    """Each round takes 20 s, and moves 2 MB."""
    scenario = {"name": "study", "seed": seed, "algorithm": {"name": name}, "evaluate": {"target": 0.6}}
    baseline = name == "fedavg"
    writer = RunWriter(
        f"20260101-{next(_numbers):06}-run",
        planned=len(accuracies),
        scenario=scenario | ({} if baseline else {"constraints": {"computation": limit}}),
        sweep_values=BASELINE_VALUES if baseline else {},
        sizes=[[1.0, 3], [0.5, 1]],
        one_model=name == "fedepth",
        pool=POOL,
    ).add_rounds(len(accuracies))
    rounds = writer.run.query("SELECT * FROM rounds")
    scores = [{"round": len(rounds), "client": client, "accuracy": own} for client, own in enumerate(devices)]
    rows = [row | {"accuracy": own} for row, own in zip(rounds, accuracies, strict=True)]
    writer.store.insert({"rounds": rows, "scores": scores})
    writer.finish()
    return writer.run


def rankings():
    return compare([run.id for run in list_runs()]).rankings


@pytest.fixture
def study():
    for seed, gain in enumerate((0, 0.02)):
        stored("fedavg", seed, [0.3, 0.4, 0.5 - gain])
        stored("sheterofl", seed, [0.5, 0.6, 0.8 + gain], devices=(0.6, 0.8))
        stored("fedepth", seed, [0.5, 0.5, 0.7 + gain])
        stored("fedproto", seed, [0.1, 0.2, 0.3 + gain])


def test_each_metric_matches_a_case_worked_by_hand(study):
    [ranking] = rankings()
    best, second, last = ranking.standings
    means = {key: own.mean for key, own in best.metrics.items()}
    assert means.pop("target_energy_j") > 0
    assert means == pytest.approx(
        {
            "accuracy": 0.81,
            "target_rounds": 2,
            "target_time_s": 40,
            "target_bytes": 4e6,
            "stability": 0.01,  # Both devices are 0.1 from their mean.
            "effectiveness": 0.32,  # 0.30 and 0.34
        }
    )
    assert best.metrics["effectiveness"].std == pytest.approx(0.04 / 2**0.5)
    assert (second.one_model, last.metrics["target_time_s"]) == (True, None)
    assert [(level, round(mean, 2)) for level, mean, _ in ranking.levels()] == [
        ("width", 0.81),
        ("depth", 0.71),
        ("topology", 0.31),
    ]
    assert ranking.recommendation().startswith("Use sheterofl, with 75% at 1, 25% at 0.5: it leads fedepth by 10.0")


def test_a_gap_within_the_spread_is_a_tie_and_one_seed_settles_nothing():
    for seed, (one, other) in enumerate([(0.80, 0.77), (0.84, 0.83)]):
        stored("fjord", seed, [0.5, one])
        stored("depthfl", seed, [0.7, other])
    stored("fjord", 0, [0.5, 0.6], limit="9s")
    stored("depthfl", 0, [0.5, 0.7], limit="9s")
    tied, single = rankings()
    assert [tied.place(own) for own in tied.standings] == ["1=", "1="]
    assert re.match(r"fjord and depthfl tie: .* depthfl reaches 0.6 soonest", tied.recommendation())
    assert (single.title, "one seed cannot show" in single.recommendation()) == ("digits under computation 9s", True)
    assert tied.standings[0].metrics["effectiveness"] is None


async def test_compare_the_report_and_the_dashboard_give_the_same_ranking(study, fltui):
    ids, expected = [run.id for run in list_runs()], ("Use sheterofl", "0 by construction", "not reached")
    printed = fltui("compare", *ids).stdout
    page = write_report(compare(ids), Path("out")).read_text()
    assert all(text in printed and text in page for text in expected)
    figures = {path.stem for path in Path("out/figures").iterdir()}
    assert figures >= {"accuracy-against-time", "stability-against-effectiveness", "pool"}
    async with dashboard(list_runs()[0], (130, 40)) as user:
        await user.press("5")
        await user.sees("study")
        await user.press(*["space"] * len(ids), "R")
        await user.sees(*expected)


def test_a_sweep_gains_one_baseline_for_each_seed_whatever_its_constraints():
    points = load_study("pracmhbench/quick").points
    baselines = [point.scenario for point in points if "baseline" in point.values]
    assert len(points) == 3 * 3 * 8 + 3
    assert [(own.seed, own.algorithm.name, own.model.width) for own in baselines] == [
        (seed, "fedavg", 0.125) for seed in range(3)
    ]
    assert load_study("pracmhbench/quick-memory").points[-1].scenario == baselines[0]
    chosen = load_study("pracmhbench/quick", ["algorithm.name=fedepth", "constraints.memory=true"]).points
    assert [(own.scenario.algorithm.name, own.scenario.limits) for own in chosen] == [("fedepth", ["memory"])] * 3 + [
        ("fedavg", [])
    ] * 3


def test_one_command_runs_the_methods_and_their_baseline_and_ranks_them(fltui):
    sweep = {"algorithm.name": ["sheterofl", "inclusivefl"]}
    tables = {"population": {"name": "phones"}, "constraints": {"computation": "0.04s"}, "clients": {"count": 4}}
    runs = json_rows(fltui("run", write_scenario(rounds=1, sweep=sweep, **tables), "--json"))
    *methods, baseline = json_rows(fltui("compare", runs[0]["sweep_id"], "--json"))
    assert baseline["ranking"] is None
    for own, run in zip(methods, list_runs(), strict=False):
        gain = own["metrics"]["accuracy"]["mean"] - baseline["metrics"]["accuracy"]["mean"]
        assert own["ranking"]["metrics"]["effectiveness"]["mean"] == pytest.approx(gain)
        assert len({row["bytes_up"] for row in run.table("clients")}) == len(own["ranking"]["sizes"]) > 1
