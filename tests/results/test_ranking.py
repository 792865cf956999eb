"""The four metrics and the ranking, on runs whose figures are worked out by hand."""

import csv
import re
from pathlib import Path

import pytest

from fltui_core import list_runs
from fltui_core.reports.report import write_report
from fltui_core.reports.tables.formats import to_csv
from fltui_core.reports.tables.ranking import by_algorithm, by_level
from fltui_core.results.comparison import compare
from fltui_core.scenario.smallest_model import SWEEP_VALUES
from fltui_core.studies.study import load_study
from tests.support.dashboard import dashboard
from tests.support.runs import write_scenario
from tests.support.scored_runs import CLASSIFICATION, PERSONAL, REGRESSION, WITHOUT_VALIDATION, edit, scored
from tests.support.sshd import json_rows

POOL = [{"size": 1.0, "model": "cnn3", "parameters": 9, "flops_per_sample": 9, "bytes": 9, "memory_bytes": None}]


def stored(name, seed, scores, devices=(0.5, 0.5), limit="60s", scoring=CLASSIFICATION, target=0.6, series=None):
    """`scores` are the headline's. Each round takes 20 s, and moves 2 MB."""
    scenario = {"name": "study", "seed": seed, "algorithm": {"name": name}, "evaluate": {"target": target}}
    is_smallest = name == "fedavg"
    metric = scoring.headline.name
    scenario["model"] = {"width": 0.25} if is_smallest else {}
    of_devices = {(client, "test", metric): {len(scores): score} for client, score in enumerate(devices)}
    return scored(
        scoring,
        {(None, scoring.split, metric): scores} | of_devices | (series or {}),
        scenario=scenario | ({} if is_smallest else {"constraints": {"computation": limit}}),
        sweep_values=SWEEP_VALUES if is_smallest else {},
        sizes=[[1.0, 3], [0.5, 1]],
        one_model=name == "fedepth",
        pool=POOL,
        server_data={"calibration": None, "public": 0},
        sample_s=10,
    )


def rankings(**options):
    return compare([run.id for run in list_runs()], **options).rankings


@pytest.fixture
def study():
    for seed, gain in enumerate((0, 0.02, 0.01)):
        stored("fedavg", seed, [0.3, 0.4, 0.5 - gain])
        stored("sheterofl", seed, [0.5, 0.6, 0.8 + gain], devices=(0.6, 0.8))
        stored("fedepth", seed, [0.5, 0.5, 0.7 + gain])
        stored("fedproto", seed, [0.1, 0.2, 0.3 + gain])


def test_each_metric_matches_a_case_worked_by_hand(study):
    [ranking] = rankings()
    best, second, last = ranking.methods
    means = {key: own.mean for key, own in best.metrics.items()}
    assert means.pop("target_energy_j") > 0
    assert means == pytest.approx(
        {
            "score": 0.81,
            "target_rounds": 2,
            "target_time_s": 40,
            "target_net_s": 38.5,  # Scoring takes 0.75 s of each round.
            "target_bytes": 4e6,
            "stability": 0.01,  # Both devices are 0.1 from their mean.
            "effectiveness": 0.32,  # 0.30, 0.34 and 0.32
        }
    )
    assert best.metrics["effectiveness"].std == pytest.approx(0.02)
    assert (second.one_model, last.metrics["target_time_s"]) == (True, None)
    assert [(level, round(mean, 2)) for level, mean, _ in ranking.levels()] == [
        ("width", 0.81),
        ("depth", 0.71),
        ("topology", 0.31),
    ]
    assert ranking.recommendation().startswith("Use SHeteroFL, with 75% at 1, 25% at 0.5: it leads FeDepth by 10.0")


def test_a_gap_within_its_interval_separates_nothing_and_one_seed_settles_nothing():
    for seed, (one, other) in enumerate([(0.80, 0.77), (0.84, 0.83), (0.82, 0.83)]):
        stored("fjord", seed, [0.5, one])
        stored("depthfl", seed, [0.7, other])
    stored("fjord", 0, [0.5, 0.6], limit="9s")
    stored("depthfl", 0, [0.5, 0.7], limit="9s")
    close, single = rankings()
    assert [close.place(own) for own in close.methods] == ["1", "2"]
    assert [row[-2] for row in by_algorithm(close).cells()] == ["yes", "yes"]
    assert re.match(
        r"FjORD and DepthFL are not separated: .* DepthFL reaches 0.6 soonest, in 19.2 s against 38.5 s for FjORD\.$",
        close.recommendation(),
    )
    assert (single.title, "one seed cannot show" in single.recommendation()) == ("Digits under computation 9s", True)
    assert close.methods[0].metrics["effectiveness"] is None


def test_a_lower_error_ranks_first_and_is_a_positive_gain():
    for seed in range(3):
        stored("fedavg", seed, [9, 5 + seed / 20], scoring=REGRESSION, target=0)
        stored("sheterofl", seed, [9, 7 + seed / 20], scoring=REGRESSION, target=0)
        stored("fedepth", seed, [9, 0], scoring=REGRESSION, target=0, devices=(1, 5))
    [ranking] = rankings()
    assert [(level, mean) for level, mean, _ in ranking.levels()] == [("depth", 0), ("width", 7.05)]
    assert [each.metrics["effectiveness"].mean for each in ranking.methods] == pytest.approx([5.05, -2])
    best, worst = (each.metrics for each in ranking.methods)
    assert (best["target_time_s"].mean, worst["target_time_s"], best["stability"].mean) == (40, None, 4)
    assert "leads SHeteroFL by 7.05 in RMSE," in ranking.recommendation()
    assert "The target is an RMSE of 0 or less." in by_algorithm(ranking).about
    assert [column.title for column in by_level(ranking).shown_columns][:2] == ["Level", "Mean RMSE"]
    row = next(csv.DictReader(to_csv(by_algorithm(ranking)).splitlines()))
    assert row["score"] == "0.0" and "accuracy" not in row
    write_report(compare([run.id for run in list_runs()]), Path("out"))
    assert Path("out/figures/rmse-against-time.svg").exists()


def test_another_metric_drops_the_scenarios_target_and_needs_a_direction():
    for name, error, r2 in (("sheterofl", 1, -0.5), ("fedepth", 2, 0.25)):
        series = {(None, "test", "r2"): [r2], (0, "train", "drift"): [error]}
        stored(name, 0, [error], scoring=REGRESSION, target=5, series=series)
    [by_r2] = rankings(metric="r2")
    [from_zero] = rankings(target=0)
    assert ([each.name for each in by_r2.methods], by_r2.target) == (["fedepth", "sheterofl"], None)
    assert (from_zero.target, from_zero.methods[0].metrics["target_rounds"]) == (0, None)
    assert rankings(metric="drift") == []


def test_personal_models_among_others_are_ranked_on_the_shared_test_set():
    stored("fedavg", 0, [0.1, 0.25])
    stored("sheterofl", 0, [0.7, 0.75])
    stored("fjord", 0, [0.9, 0.95], (0.25, 0.75), scoring=PERSONAL, series={(None, "test", "accuracy"): [0.8, 0.875]})
    [ranking] = rankings()
    table = by_algorithm(ranking)
    assert [row[1:2] + row[3:5] for row in table.cells()] == [
        ["SHeteroFL", "0.750", "19.25"],
        ["FjORD", "0.500 (personal)", ""],
    ]
    metrics = ranking.methods[1].metrics
    assert ranking.methods[1].experiment.overall["accuracy"].mean == 0.875
    assert (metrics["effectiveness"].mean, metrics["target_rounds"]) == (0.25, None)
    assert "For FjORD, that score is of the clients' personal models." in table.notes[1]


def test_personal_models_alone_are_ranked_by_their_headline():
    stored("fedavg", 0, [0.1, 0.25], series={(0, "own", "accuracy"): {2: 0.5}})
    stored("sheterofl", 0, [0.5, 0.75], (0.9, 0.9), scoring=PERSONAL)
    stored("fjord", 0, [0.75, 0.875], (0.1, 0.1), scoring=PERSONAL)
    [ranking] = rankings()
    keys = ("score", "target_rounds", "effectiveness")
    found = [[each.metrics[key].mean for key in keys] for each in ranking.methods]
    assert (found, ranking.notes()) == ([[0.875, 1, 0.375], [0.75, 2, 0.25]], [])


def test_a_released_smallest_model_serves_new_runs():
    edit(stored("fedavg", 0, [0.25]), WITHOUT_VALIDATION)
    edit(stored("fjord", 0, [0.5]), WITHOUT_VALIDATION)
    stored("sheterofl", 0, [0.75])
    assert [each.metrics["effectiveness"].mean for each in rankings()[0].methods] == [0.5, 0.25]


@pytest.mark.slow
async def test_compare_the_report_and_the_dashboard_give_the_same_ranking(study, fltui):
    ids = [run.id for run in list_runs()]
    expected = ("Use SHeteroFL", "0 by construction", "not reached")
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


def test_a_sweep_gains_one_smallest_model_for_each_kind_and_seed_whatever_its_constraints():
    points = load_study("pracmhbench/quick").points
    added = [point.scenario for point in points if "baseline" in point.values]
    assert len(points) == 3 * 3 * 8 + 3 * 3
    smallest = [("har-cnn", 0.125, 1), ("har-cnn", 0.5, 0.25), ("har-cnn-tiny", 0.5, 1)]
    assert [(own.seed, own.algorithm.name, own.model.name, own.model.width, own.model.depth) for own in added] == [
        (seed, "fedavg", *model) for seed in range(3) for model in smallest
    ]
    assert load_study("pracmhbench/quick-memory").points[-1].scenario == added[2]
    chosen = load_study("pracmhbench/quick", ["algorithm.name=fedepth", "constraints.memory=true"]).points
    assert [(own.scenario.algorithm.name, own.scenario.limits) for own in chosen] == [("fedepth", ["memory"])] * 3 + [
        ("fedavg", [])
    ] * 3


def test_one_command_runs_the_methods_and_their_smallest_models_and_ranks_them(fltui):
    sweep = {"algorithm.name": ["sheterofl", "inclusivefl"]}
    tables = {"population": {"name": "phones"}, "constraints": {"computation": "0.5s"}, "clients": {"count": 4}}
    runs = json_rows(fltui("run", write_scenario(rounds=1, sweep=sweep, **tables), "--json"))
    rows = json_rows(fltui("compare", runs[0]["sweep_id"], "--json"))
    for own, smallest, run in zip(rows[:2], rows[2:], list_runs(), strict=False):
        assert smallest["ranking"] is None
        gain = own["metrics"]["accuracy"]["mean"] - smallest["metrics"]["accuracy"]["mean"]
        assert own["ranking"]["metrics"]["effectiveness"]["mean"] == pytest.approx(gain)
        assert len({row["bytes_up"] for row in run.table("clients")}) == len(own["ranking"]["sizes"]) > 1


def test_the_smallest_model_has_no_codec_and_no_conditions():
    """It runs on other devices than its methods, where their batteries and absences would mean something else."""
    coded = {"network": {"compression": "topk"}, "compression": {"ratio": 0.1}}
    tables = coded | {"conditions": {"battery": "9J"}, "constraints": {"computation": "60%"}, "sweep": {"seed": [0, 1]}}
    smallest = load_study(write_scenario(algorithm={"name": "sheterofl"}, **tables)).points[-1].scenario
    assert (smallest.name, smallest.compression, smallest.conditions) == (SWEEP_VALUES["baseline"], None, None)
