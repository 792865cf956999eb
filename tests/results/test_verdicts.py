"""The first line of a comparison claims only what the runs show, and is the same wherever it appears."""

import csv
import html
from pathlib import Path

import pytest

from fltui_core import list_runs
from fltui_core.algorithms.registry import ALGORITHMS
from fltui_core.reports.report import table_files, write_report
from fltui_core.results.comparison import compare
from fltui_core.store.sweeps import DIVERGED
from tests.support.dashboard import dashboard
from tests.support.scored_runs import CLASSIFICATION, REGRESSION, edit, scored
from tests.support.sshd import json_rows
from tests.support.stores import RunWriter, write_sweep

AHEAD = [0.90, 0.91, 0.93]
BEHIND = [0.70, 0.72, 0.72]
LIMIT = {"constraints": {"computation": "60s"}}


def scenario(name, seed, tables):
    return (
        {"name": "study", "seed": seed, "rounds": 1}
        | tables
        | {"algorithm": {"name": name} | tables.get("algorithm", {})}
    )


def stored(name, scores, meta=None, series=None, scoring=CLASSIFICATION, **tables):
    runs = []
    for seed, score in enumerate(scores):
        values = {(None, "test", scoring.headline.name): [score]} | (series or {})
        runs.append(scored(scoring, values, scenario=scenario(name, seed, tables), **meta or {}))
    return runs


def unfinished(name, seed, status="failed", error=f"{DIVERGED} in round 1.", **tables):
    run_id = f"20260101-{len(list_runs()):06}-failed"
    writer = RunWriter(run_id, scenario=scenario(name, seed, tables), scoring=CLASSIFICATION.to_document())
    return writer.finish(status, error=error if status == "failed" else None)


def compared(**options):
    return compare([run.id for run in list_runs()], **options)


def verdict(**options):
    [line] = compared(**options).verdicts
    return line


@pytest.mark.parametrize(
    ("tables", "meta", "reason"),
    [
        ({"train": {"momentum": 0.9}}, {}, "the optimisers differ"),
        ({"train": {"epochs": 5}}, {}, "train.epochs differs"),
        ({"data": {"dataset": "digits", "public": 0.1}}, {}, "the public shares differ"),
        ({}, {"versions": {"torch": "9"}}, "the software's versions differ"),
        ({}, {"tuning": {"grid": {"train.lr": [1]}, "rounds": 1}}, "the tuning differs"),
        ({}, {"fingerprint": {"data": "new"}}, "the data changed between the runs"),
    ],
)
@pytest.mark.parametrize(
    "rival",
    [{"name": "fedavg"}, pytest.param({"name": "fedprox", "mu": 1.0}, marks=[pytest.mark.slow, pytest.mark.long])],
)
def test_nothing_is_recommended_where_something_else_could_explain_the_gap(tables, meta, reason, rival):
    stored("fedprox", AHEAD, {"fingerprint": {"data": "old"}} | meta, **tables)
    stored(rival["name"], BEHIND, {"fingerprint": {"data": "old"}}, algorithm=rival)
    line = verdict()
    assert line.startswith("Digits: Nothing is recommended") and f": {reason}." in line
    assert "by 20.0 points" in line
    assert not any(row["recommended"] for row in compared().to_json())


def test_a_changed_file_of_the_model_could_explain_the_gap():
    for name, scores, text in (("fedprox", AHEAD, "wide"), ("fedavg", BEHIND, "narrow")):
        for run in stored(name, scores, {"code": text}, model={"name": "/lab/net.py:build"}):
            (run.path / "code").mkdir()
            (run.path / "code/net.py").write_text(text)
    assert "net.py changed between the runs" in verdict()


def test_runs_of_one_method_get_their_gap_and_no_recommendation():
    stored("fedavg", AHEAD, train={"lr": 0.1})
    stored("fedavg", BEHIND)
    assert "none is recommended. Between its runs, train.lr differs." in verdict()
    assert "FedAvg (learning rate 0.1) leads FedAvg (learning rate 0.01) by 20.0 points" in verdict()
    assert compared().notes == []


@pytest.mark.parametrize(
    ("name", "tables", "server_data"),
    [
        ("fed-et", {"data": {"dataset": "digits", "public": 0.1}}, {"calibration": 0, "public": 140}),
        ("sheterofl", {}, {"calibration": 2000, "public": 0}),
    ],
)
def test_what_a_method_needs_by_definition_is_noted_and_does_not_count(name, tables, server_data):
    stored(name, AHEAD, {"server_data": server_data}, **tables)
    stored("fedavg", BEHIND, {"server_data": {"calibration": 0, "public": 0}})
    assert verdict().startswith(f"Digits: Use {ALGORITHMS[name].title}:")
    assert len(compared().notes) == 1


def test_a_calibration_that_the_data_cut_short_is_no_difference():
    for name, scores, used in (("fedprox", AHEAD, 1300), ("fedavg", BEHIND, 1400)):
        stored(name, scores, {"server_data": {"calibration": used}}, evaluate={"calibration_samples": 2000})
    assert verdict().startswith("Digits: Use FedProx:")


def test_values_tuned_on_one_grid_do_not_count():
    tuning = {"tuning": {"grid": {"train.lr": [0.01, 0.1]}, "rounds": 1}}
    stored("fedprox", AHEAD, tuning, train={"lr": 0.1})
    stored("fedavg", BEHIND, tuning)
    assert verdict().startswith("Digits: Use FedProx:")
    assert [row["recommended"] for row in compared().to_json()] == [True, False]


def test_a_method_is_neither_recommended_nor_ranked_on_its_surviving_seeds():
    stored("fjord", AHEAD, **LIMIT)
    for seed in (3, 4):
        unfinished("fjord", seed, **LIMIT)
    stored("depthfl", [*BEHIND, 0.1, 0.1], **LIMIT)
    comparison = compared()
    assert (
        "FjORD diverged under 2 of its 5 seeds. On the 3 seeds that both finished, FjORD leads DepthFL by 20.0"
        in verdict()
    )
    [ranking] = comparison.rankings
    assert [(each.name, ranking.place(each)) for each in ranking.methods] == [("depthfl", "1"), ("fjord", "unranked")]
    assert (ranking.recommended, [level for level, *_ in ranking.levels()], comparison.notes) == (None, ["depth"], [])
    survivors, failed, *_ = comparison.to_json()
    assert (survivors["failed_seeds"], survivors["ranking"]["place"], failed["verdict"]) == ([3, 4], None, verdict())
    assert "seed 3 and seed 4" in survivors["caveats"][0]


def test_a_rival_that_diverged_is_named_but_does_not_hold_back_a_clear_leader():
    stored("fedprox", AHEAD)
    stored("fedavg", BEHIND)
    unfinished("fedavg", 3, error="The disk is full.")
    for seed in range(3):
        unfinished("scaffold", seed)
    line = verdict()
    assert line.startswith("Digits: Use FedProx:")
    assert line.endswith("FedAvg failed under 1 of its 4 seeds. SCAFFOLD diverged under 3 of its 3 seeds.")


def test_a_seed_that_was_run_again_has_not_failed():
    unfinished("fedprox", 0)
    stored("fedprox", AHEAD)
    stored("fedavg", BEHIND)
    assert verdict().startswith("Digits: Use FedProx:") and "diverged" not in verdict()


def by_client(metric, trivial, scores):
    return {(None, "test", f"baseline/{metric}"): [trivial]} | {(n, "test", metric): [x] for n, x in enumerate(scores)}


@pytest.mark.parametrize(
    ("scoring", "trivial", "strong", "weak", "is_guess"),
    [
        (CLASSIFICATION, 0.1, 0.9, 0.16, True),
        (CLASSIFICATION, 0.1, 0.9, 0.3, False),
        (CLASSIFICATION, 0.99, 0.998, 0.995, False),
        (REGRESSION, 10.0, 2.0, 11.0, True),
        (REGRESSION, 10.0, 2.0, 6.0, False),
    ],
)
def test_the_first_line_says_when_the_weakest_devices_only_guess(scoring, trivial, strong, weak, is_guess):
    series = by_client(scoring.headline.name, trivial, [strong, strong, strong, weak])
    [run] = stored("sheterofl", [strong], series=series, scoring=scoring)
    edit(run, "UPDATE assignments SET model = 'cnn3 x0.25' WHERE client = 3")
    said = "the weakest devices' model, cnn3 x0.25, is little or no better than a guess"
    assert [said in line for line in compared().verdicts] == ([True] if is_guess else [])


def test_a_leader_whose_weakest_devices_guess_is_not_recommended():
    for run in stored("sheterofl", AHEAD, series=by_client("accuracy", 0.1, [0.9, 0.9, 0.9, 0.1])):
        edit(run, "UPDATE assignments SET model = 'cnn3 x0.25' WHERE client = 3")
    stored("fedavg", BEHIND)
    assert verdict().startswith("Digits: For SHeteroFL, the weakest devices' model") and "Use" not in verdict()


def test_where_no_method_has_learnt_none_is_ahead():
    stored("fedavg", [0.08], series=by_client("accuracy", 0.1, []))
    stored("fedprox", [0.105], series=by_client("accuracy", 0.1, []))
    assert verdict().endswith("No method has learnt, so none is ahead.")


@pytest.mark.parametrize(
    ("status", "said"), [("failed", "failed because its model diverged, and"), ("stopped", "was stopped and")]
)
def test_a_run_without_a_round_is_said_to_have_none(fltui, status, said):
    sweep = write_sweep([({}, unfinished("fedavg", 0, status)), ({}, None)])
    assert fltui("compare", sweep.id).stdout.startswith(f"FedAvg {said} has no finished round.\n")


def test_a_run_in_its_first_round_is_said_to_have_none_yet():
    writer = RunWriter()
    assert verdict() == "FedAvg is running, and has no finished round yet."
    writer.finish()


async def test_the_text_the_json_the_report_and_the_dashboard_give_one_verdict(fltui):
    runs = [*stored("fedprox", AHEAD, train={"momentum": 0.9}), *stored("fedavg", BEHIND)]
    sweep = write_sweep([({"run": number}, run) for number, run in enumerate(runs)])
    line = verdict()
    assert fltui("compare", sweep.id).stdout.splitlines()[0] == line
    assert {row["verdict"] for row in json_rows(fltui("compare", sweep.id, "--json"))} == {line}
    page = html.unescape(write_report(compared(), Path("out")).read_text())
    assert page.index(line) < page.index("<nav>")
    async with dashboard(sweep, (len(line) + 2, 24)) as user:
        await user.sees(line)


def test_a_best_test_score_is_in_no_table_for_a_paper():
    stored("fedavg", [0.8], series={(None, "validation", "accuracy"): [0.7]})
    screen, paper = (table_files(compared().to_publish(for_paper)) for for_paper in (False, True))
    assert [name for name, content in paper.items() if b"best" in content.lower()] == []
    assert [name for name, content in screen.items() if b"best" in content.lower()] == ["tables/totals.csv"]
    assert b"Best validation accuracy" in table_files(compared(metric="validation:accuracy"))["tables/totals.tex"]


def test_the_frozen_weights_that_each_device_gets_stand_beside_the_traffic(fltui):
    [run] = stored("fedavg", [0.8], {"frozen_bytes": 2_500_001})
    printed = fltui("compare", run.id).stdout
    assert "Frozen weights per device (MB)" in printed and "2,500,001 bytes" in printed
    assert next(compared().to_json())["metrics"]["frozen_bytes"]["mean"] == 2_500_001
    for table in ("totals", "target"):
        [row] = csv.DictReader(table_files(compared(target=0.5))[f"tables/{table}.csv"].decode().splitlines())
        assert float(row["frozen_bytes"]) == 2_500_001


def test_an_older_fedprotos_own_scores_are_not_set_against_others(monkeypatch):
    for name, scores in (("fedproto", AHEAD), ("fedavg", BEHIND)):
        for seed, score in enumerate(scores):
            series = {(None, "test", "accuracy"): [score], (None, "own", "accuracy"): [score]}
            scored(CLASSIFICATION, series, scenario=scenario(name, seed, {}))
    assert "Use FedProto" in verdict(metric="own:accuracy")
    monkeypatch.setattr(type(list_runs()[0]), "format_version", lambda _: 2)
    assert "they were scored by different rules" in verdict(metric="own:accuracy")
    assert "Use FedProto" in verdict()
