"""Smoothing, scales, the cursor and the target, on a run's curves and on a sweep's."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fltui.dashboard.drawing.lines import length
from fltui.dashboard.drawing.plot import Plot, PlotLine, PlotOptions, plot_panel
from fltui_core.device.scoring.metrics import METRICS
from fltui_core.results.sweep_review import Group, SweepReview
from fltui_core.watch.plotting import moved_cursor, smoothed, value_at
from tests.support.dashboard import dashboard
from tests.support.stores import finished_run, two_methods

FINITE = st.floats(allow_nan=False, allow_infinity=False)


def drawn(points, deviations=(), targets=(), **options):
    plot = Plot("Loss", "round", (1, 1), METRICS["loss"], [PlotLine(points, "", "", deviations)], targets, "")
    return plot_panel(plot, PlotOptions(**options), 60, 16)


def texts(lines):
    return ["".join(text for text, _ in line) for line in lines]


def test_smoothing_is_centred_and_keeps_the_ends():
    assert smoothed([(1, 0), (2, 9), (3, 0), (4, 3)], 3) == [(1, 0), (2, 3), (3, 4), (4, 3)]


def test_the_cursor_stops_at_every_curves_points_and_reads_only_what_was_recorded():
    short, long = [(1, 0.1), (4, 0.4)], [(2, 0.2), (9, 0.9)]
    assert [moved_cursor([short, long], at, 1, far=False) for at in (None, 1, 2, 4, 9)] == [1, 2, 4, 9, 9]
    assert [moved_cursor([short, long], at, -1, far=False) for at in (None, 9, 3, 1)] == [9, 4, 2, 1]
    assert [value_at(short, x) for x in (0, 1, 2, 4, 9)] == [None, 0.1, 0.1, 0.4, None]


def test_a_log_scale_spaces_the_decades_evenly_and_leaves_out_what_it_cannot_show():
    lines = texts(drawn([(1, 100), (2, 1), (3, 0.01), (4, 0)], log_y=True))
    labels = {line[1:].partition("┤")[0].strip(): row for row, line in enumerate(lines) if "┤" in line}
    assert labels == {"100": 1, "10": 4, "1": 7, "0.1": 10, "0.01": 13}
    assert "only values above 0" in "".join(texts(drawn([(1, 0)], log_y=True)))


def test_a_band_spans_one_deviation_each_way():
    lines = texts(drawn([(1, 2), (2, 2)], [(1, 1), (2, 1)], targets=[4]))
    row_of = {line[1:].partition("┤")[0].strip(): row for row, line in enumerate(lines) if "┤" in line}
    shaded = [row for row, line in enumerate(lines[:-1]) if "░" in line]
    assert abs(min(shaded) - row_of["3"]) <= 1 and abs(max(shaded) - row_of["1"]) <= 1
    assert "target 4" in lines[-1]


@settings(max_examples=50)
@given(st.lists(st.tuples(st.floats(0, 1e12), FINITE), min_size=1, max_size=9), st.booleans(), st.booleans())
def test_any_points_stay_inside_the_panel_on_any_scale(points, log_x, log_y):
    points.sort()
    deviations = [(x, abs(y) / 2) for x, y in points]
    lines = drawn(points, deviations, [0.5], log_x=log_x, log_y=log_y, smoothing=3, cursor=points[0][0])
    assert [length(line) for line in lines] == [60] * 16


def test_a_sweeps_curves_are_the_means_of_each_methods_completed_seeds():
    sweep = two_methods()
    ids = [run.id for run in sweep.runs()]
    groups = {"a": Group({"algorithm.name": "fedavg"}, ids[:3]), "b": Group({"algorithm.name": "fedprox"}, ids[3:])}
    review = SweepReview(sweep, groups)
    assert review.titles == {"a": "FedAvg", "b": "FedProx"}
    line = review.chart(0, "bytes").lines["b"]
    assert line.points[0] == pytest.approx((2e6, 0.5)) and line.deviations[0] == pytest.approx((2e6, 0.1))
    assert review.chart(0, "energy").lines == {}


async def test_a_runs_target_and_events_are_shown_and_its_curve_can_be_read_off():
    run = finished_run(rounds=6, scenario={"evaluate": {"target": 0.65}})
    async with dashboard(run, (210, 40)) as user:
        await user.sees("target 65%, met in round 4", "Events ─", "Accuracy reached the target of 65%", "pi3-01")
        await user.press("3")
        await user.sees("against round", "target 65%")
        await user.press("right", "right", "s", "y")
        await user.sees("at round 2", "A demo 48.4%", "smoothed over 3 · log y")
        await user.press("a", "left")
        await user.sees("against time", "at 2.0 min", "A demo 80.9%")


@pytest.mark.slow
async def test_a_sweep_shows_its_verdict_and_a_curve_for_each_method():
    async with dashboard(two_methods(), (100, 36)) as user:
        await user.sees("Use FedProx", "Test accuracy against round", "░░░", "A FedAvg 3/3", "B FedProx 3/3")
        await user.press("right")
        await user.sees("at round 1", "30.0% ± 10.0%", "50.0% ± 10.0%")
        await user.press("a")
        await user.sees("against time without scoring", without=["at round"])
        await user.press("slash", "p", "r", "o", "x", "enter")
        await user.sees("B FedProx", without=["A FedAvg"])
