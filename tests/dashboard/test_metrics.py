"""How the pages show metrics other than a classifier's accuracy."""

from types import SimpleNamespace

import pytest

from fltui.dashboard.drawing.axes import ROUND_AXIS, metric_axis
from fltui.dashboard.drawing.chart import ChartLine, chart
from fltui.dashboard.drawing.overview import figures
from fltui.dashboard.drawing.ranking import rankings
from fltui.dashboard.plain_text import plain_text
from fltui_core.device.scoring.metrics import METRICS, Metric
from fltui_core.store.scoring import Scoring
from fltui_core.watch.watcher import RunWatcher
from tests.support.dashboard import dashboard
from tests.support.stores import RunWriter, finished_run, personal_run, regression_run, scored_run


def texts(lines):
    return ["".join(text for text, _ in line).rstrip() for line in lines]


async def test_a_regression_shows_its_rmse_on_every_page_and_steps_through_its_metrics():
    async with dashboard(regression_run(**{"[b]\x1b[2J\n[/x]": [3e-7, 2e-7, 1e-7]})) as user:
        await user.sees("RMSE 20.2500 best 12.5000", "Test RMSE", without=["ccuracy"])
        await user.press("5")
        await user.sees("done RMSE", "3/3 20.2500")
        await user.press("3")
        await user.sees("Test RMSE against round", "1/5", "A prices 3 20.2500 12.5000")
        await user.press("m", "m")
        await user.sees("Test R2 against round", "A prices 3 0.5000 0.7500", "-4┤")
        await user.press("M", "M", "M")
        await user.sees(r"[b]\x1b[2J [/x] (mean of clients) against round", "5/5", "1e-07", without=["best", "\x1b"])
        await user.press("m", "S", "1", "enter")
        await user.sees("A prices 1 52000.0 52000.0")


async def test_runs_of_different_tasks_say_which_metric_each_has():
    personal_run()
    regression_run()
    async with dashboard(finished_run("20260101-130000-demo", 3), (100, 30)) as user:
        await user.press("5")
        await user.sees("score", "accuracy 60.4%", "RMSE 20.2500", "personal accuracy 94.8%")
        await user.press("space", "space", "space", "c")
        await user.sees("Test accuracy (classification)", "B: no such metric · C: global model", "B prices 3 lacks it")
        await user.press("m")
        await user.sees("Test RMSE (regression)", "A, C: no such metric", "different tasks")
        await user.press("m")
        await user.sees("Own-data accuracy", "C: mean of personal models", "C fedper 3 94.8%")


async def test_a_personal_run_is_labelled_so():
    async with dashboard(run := personal_run()) as user:
        await user.sees("accuracy 94.8%", "loss 0.2500", "Own-data accuracy", "mean of personal models")
    assert "Own-data accuracy: mean of personal models" in plain_text(run, ascii_only=False)


async def test_a_score_that_cannot_be_computed_is_never_zero():
    run = scored_run("one-class", Scoring("anomaly", (METRICS["auroc"],)), {(None, "test", "auroc"): [None] * 3})
    async with dashboard(run) as user:
        await user.sees("AUROC – best –", "It could not be computed.")
        await user.press("5")
        await user.sees("3/3 –")


async def test_progress_follows_a_run_that_stops_early():
    writer = RunWriter(planned=100).add_rounds(4)
    async with dashboard(writer.run) as user:
        await user.sees("round 5/100", "32.0 min left")
        writer.store.set_meta(rounds=5)
        await user.sees("round 5/5", "20.0 s left")


@pytest.mark.parametrize(
    ("metric", "value", "line"),
    [
        (METRICS["f1"], 0.5, "F1       50.0%      best   50.0%"),
        (METRICS["balanced_accuracy"], 0.5, "balanced accuracy 50.0%  best 50.0%"),
        (METRICS["perplexity"], 1234.56, "perplexity 1234.6  best 1234.6"),
        (Metric("a_very_long_name", True), -1.234e-5, "a_very_… -1.234e-05  best -1.234e-05"),
    ],
)
def test_a_long_name_is_cut_and_never_its_value(metric, value, line):
    run = scored_run("long", Scoring(metrics=(metric,)), {(None, "test", metric.name): [value]}, rounds=1)
    frame = RunWatcher(run).frame()
    assert texts(figures(frame.rounds, frame.curves, None, 4))[0] == line


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ((1e-7, 3e-7), ["3e-7", "2.5e-7", "2e-7", "1.5e-7", "1e-7"]),
        ((1e9, 3e9), ["3e9", "2.5e9", "2e9", "1.5e9", "1e9"]),
        ((-3, 0.9), ["1", "0", "-1", "-2", "-3"]),
        ((1000.1, 1000.5), ["1000.5", "1000.4", "1000.3", "1000.2", "1000.1"]),
        ((-4e20, -4e20), ["0", "-1e20", "-2e20", "-3e20", "-4e20"]),
    ],
)
def test_an_axis_suits_tiny_huge_and_negative_values(values, labels):
    lines = chart([ChartLine(list(enumerate(values)), "")], 40, 12, ROUND_AXIS, metric_axis(METRICS["r2"]))
    assert [line.partition("┤")[0].strip() for line in texts(lines) if "┤" in line] == labels


def test_a_narrow_ranking_keeps_its_score_whatever_the_metric():
    keys = {"place": False, "algorithm": False, "level": False, "own_f1": True, "stability": True}
    ranking = SimpleNamespace(
        title="Ranking",
        shown_columns=[SimpleNamespace(key=key, title=key, numeric=numeric) for key, numeric in keys.items()],
        cells=lambda: [["1", "fedper", "width", "0.948", "0.001"]],
        notes=[],
        caption="",
    )
    assert [line.split() for line in texts(rankings([ranking], 30, 10))[1:3]] == [
        ["place", "algorithm", "own_f1"],
        ["1", "fedper", "0.948"],
    ]
