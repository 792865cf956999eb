"""Intervals of paired seeds, and warnings of what else differs between methods."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from fltui_core import list_runs
from fltui_core.common.intervals import paired_interval
from fltui_core.reports.report import write_report
from fltui_core.results.comparison import compare
from tests.support.scored_runs import CLASSIFICATION, REGRESSION, scored
from tests.support.stores import EVALUATE_S

LIMIT = {"constraints": {"computation": "60s"}}


def stored(name, scores, scoring=CLASSIFICATION, meta=None, seeds=None, **tables):
    for seed, score in zip(seeds or range(len(scores)), scores, strict=True):
        scenario = {"name": "study", "seed": seed, "algorithm": {"name": name}} | tables
        series = {(None, "test", scoring.headline.name): score if isinstance(score, list) else [score]}
        scored(scoring, series, scenario=scenario, sizes=[[1.0, 4]], one_model=True, **meta or {})


def compared(**options):
    return compare([run.id for run in list_runs()], **options)


def test_an_interval_is_scipys_at_the_corrected_level():
    one = [0.81, 0.85, 0.79, 0.9]
    other = [0.8, 0.82, 0.785, 0.86]
    interval = paired_interval(dict(enumerate(one)) | {9: 0.1}, dict(enumerate(other)), comparisons=3)
    assert (interval.low, interval.high) == pytest.approx(stats.ttest_rel(one, other).confidence_interval(1 - 0.05 / 3))
    assert (interval.seeds, interval.excludes_zero) == (4, False)
    assert paired_interval({0: 1.0, 1: 1.0}, {1: 0.0, 2: 0.0}, 1) is None


def test_the_advised_seeds_settle_such_a_gap_about_four_times_in_five():
    gaps = np.array([-0.01, 0.01, 0.03])
    total = 3 + paired_interval(dict(enumerate(gaps)), dict.fromkeys(range(3), 0.0), 1).more_seeds
    draws = np.random.default_rng(0).normal(gaps.mean(), gaps.std(ddof=1), (2000, total))
    assert 0.77 < (stats.ttest_1samp(draws, 0, axis=1).pvalue < 0.05).mean() < 0.85


def test_pairing_settles_a_gap_that_the_spread_over_seeds_would_cover():
    stored("fjord", [0.701, 0.802, 0.903], **LIMIT)
    stored("depthfl", [0.68, 0.78, 0.88], **LIMIT)
    [ranking] = compared().rankings
    assert ranking.recommendation().endswith("by 2.2 points, with a 95% confidence interval of 1.7 to 2.7.")


def test_a_recommendation_names_what_excludes_zero_and_the_seeds_that_the_rest_need():
    stored("fjord", [0.80, 0.84, 0.82], **LIMIT)
    stored("depthfl", [0.79, 0.80, 0.82], **LIMIT)
    stored("fedproto", [0.30, 0.35, 0.32], **LIMIT)
    stored("fedepth", [0.2], **LIMIT)
    comparison = compared()
    assert comparison.rankings[0].recommendation() == (
        "FjORD, DepthFL and FeDepth are not separated: any of them could be the best. FedProto is shown to be worse "
        "than the best. If the gaps hold, about 16 more seeds would separate FjORD from DepthFL. FjORD shares fewer "
        "than three seeds with FeDepth."
    )
    assert "ran with different seeds" in comparison.notes[0]
    leads = next(comparison.to_json())["differences"]
    assert [(lead["settled"], lead["comparisons"]) for lead in leads] == [(False, 6), (True, 6)]


def test_a_lower_error_is_a_positive_lead_and_methods_without_constraints_get_intervals(fltui):
    stored("fedavg", [5.0, 6.1, 7.0], REGRESSION)
    stored("scaffold", [4.0, 5.0, 6.0], REGRESSION)
    comparison = compared()
    assert (comparison.rankings, list(comparison.to_json())[1]["differences"][0]["low"] > 0.8) == ([], True)
    printed = fltui("compare", *(run.id for run in list_runs())).stdout
    assert "Use SCAFFOLD: it leads FedAvg" in printed
    assert "Use SCAFFOLD" in write_report(comparison, Path("out")).read_text()


@pytest.mark.parametrize("limit", [LIMIT, {}])
@pytest.mark.parametrize(
    ("tables", "meta", "warning"),
    [
        ({"train": {"momentum": 0.9}}, {}, "optimisers differ, which may explain a gap: train.momentum is 0.9 for"),
        ({"data": {"dataset": "digits", "public": 0.1}}, {}, "public shares differ"),
        ({"model": {"width": 0.5}}, {}, "model.width is 0.5 for FjORD; 1.0 for DepthFL"),
        ({}, {"server_data": {"calibration": 500, "public": 0}}, "BatchNorm is treated differently"),
        ({}, {"tuning": {"grid": {"train.lr": [1]}, "rounds": 1, "trials": [], "warnings": []}}, "not tuned alike"),
    ],
)
def test_whatever_else_differs_is_warned_of(limit, tables, meta, warning):
    stored("fjord", [0.8], meta=meta, **tables, **limit)
    stored("depthfl", [0.7], **limit)
    [note] = compared().notes
    assert warning in note


def test_tuned_values_and_each_methods_own_settings_may_differ_unremarked():
    meta = {"tuning": {"grid": {"train.epochs": [1, 2]}, "rounds": 1}, "server_data": {"calibration": 9, "public": 0}}
    stored("fjord", [0.8], meta=meta, train={"epochs": 1}, **LIMIT)
    stored("sheterofl", [0.7], meta=meta, train={"epochs": 2}, **LIMIT)
    comparison = compared()
    assert comparison.notes == []
    assert "up to 9 training samples set the statistics of BatchNorm" in comparison.rankings[0].notes()[0]


def test_each_method_is_measured_against_its_own_kind_and_optimiser():
    def smallest_model(kind, score, **tables):
        stored("fedavg", [score], meta={"sweep_values": {"baseline": "smallest model", "kind": kind}}, **tables)

    smallest_model("width", 0.1, model={"width": 0.25})
    smallest_model("width", 0.2, model={"width": 0.25}, train={"momentum": 0.9})
    smallest_model("depth", 0.3, model={"depth": 0.25})
    stored("fjord", [0.9], **LIMIT)
    stored("sheterofl", [0.8], train={"momentum": 0.9}, **LIMIT)
    stored("depthfl", [0.7], **LIMIT)
    stored("fedepth", [0.6], train={"momentum": 0.5}, **LIMIT)
    [ranking] = compared().rankings
    assert [each.metrics["effectiveness"].mean for each in ranking.methods] == pytest.approx([0.8, 0.6, 0.4, 0.3])
    assert [each.effectiveness_faults for each in ranking.methods] == [[], [], [], ["its optimiser"]]
    assert "effectiveness of FeDepth is against a baseline that differs in its optimiser" in ranking.warnings[-1]


def test_the_time_to_a_target_leaves_out_scoring_and_the_released_field_keeps_it():
    stored("fedavg", [[0.1, 0.2, 0.7, 0.8]])
    stored("fedbuff", [[0.1, 0.2, 0.7, 0.8]], meta={"asynchronous": True})
    waits, trains_on = (experiment.overall for experiment in compared(target=0.6).experiments)
    assert (waits["target_time_s"].mean, waits["target_net_s"].mean) == (60, 60 - 3 * EVALUATE_S)
    assert trains_on["target_net_s"].mean == 60
