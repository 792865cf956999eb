"""Tables whose next rows are forecast, and the views that hold their windows."""

import json
import subprocess
import tracemalloc
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fltui_core import InputError
from fltui_core.device.link.shards import digest
from fltui_core.device.windows import WindowView, packed, unpacked
from fltui_core.remote.device_package import package
from tests.support.federation import Federation
from tests.support.reading import data_of, opened, rows, table

AHEAD = {"label": "v", "time": "t", "window": 6, "horizon": 3}


def counting(length, first=0):
    """Returns rows whose value says which row they are."""
    return [(t, t + 0.5) for t in range(first, first + length)]


def test_a_window_is_followed_by_its_targets():
    data = table(rows("t,v", counting(100)), 1, **AHEAD)
    train = data.shard(0)
    assert (data.description.task, data.spec["shape"], data.description.inputs) == ("forecasting", [1, 6], ["v"])
    assert (np.hstack([train.x[:, 0], train.y]) == train.x[:, 0, :1] + np.arange(9)).all()
    assert (len(train), train.y.max()) == (80 - 8, 79.5)
    assert (data.test.x[0, 0, 0], data.test.y[0].tolist(), data.test.y.max()) == (74.5, [80.5, 81.5, 82.5], 99.5)
    assert data.description.unused == 0


@pytest.mark.parametrize(
    ("keys", "inputs"),
    [({}, ["w", "v", "heat"]), ({"inputs": ["v"]}, ["w", "v"]), ({"inputs": ["heat"]}, ["w", "v", "heat"])],
)
def test_the_targets_are_the_first_inputs(keys, inputs):
    cells = [(t, np.sin(t), t % 7, 100 + t % 5) for t in range(60)]
    data = table(rows("t,heat,v,w", cells), 1, **AHEAD | {"label": ["w", "v"]} | keys)
    assert (data.description.inputs, data.description.targets) == (inputs, ["w", "v"])
    assert data.test.y[0].tolist() == [103, 104, 100, 6, 0, 1]


def test_an_exponent_that_every_number_has_is_no_unit():
    data = table(rows("t,v", ((t, f"{20 + t / 2:.3E}") for t in range(100))), 1, **AHEAD)
    assert (data.test.x[0, 0, -1], data.test.y[0, 0]) == (59.5, 60)


def test_the_protocol_of_long_term_forecasting_papers():
    """They cut 12, 4 and 4 months by row, and scale by the rows of the first part."""
    values = np.random.default_rng(0).normal(size=14_400).cumsum().round(3)
    keys = {"window": 336, "horizon": 96, "validation": 0.25}
    data = table(rows("t,v", enumerate(values)), 1, **AHEAD | keys)
    assert (data.size(0), len(data.validation), len(data.test)) == (8209, 2785, 2785)
    for scales in ([data.spec["mean"], data.spec["std"]], [data.task.spec.mean, data.task.spec.std]):
        assert np.ravel(scales) == pytest.approx([values[:8640].mean(), values[:8640].std()], 1e-6)
    errors = [np.square(values[row : row + 96] - values[row - 1]).mean() for row in range(11_520, 14_305)]
    expected = {"rmse": np.mean(errors) ** 0.5, "loss": np.mean(errors) / values[:8640].var()}
    assert data.description.last_value == pytest.approx(expected, 1e-6)


@settings(max_examples=25)
@given(
    st.integers(1, 6),
    st.integers(1, 4),
    st.integers(1, 3),
    st.sets(st.integers(0, 199), max_size=2),
    st.sampled_from(["drop", "fill"]),
    st.sampled_from(["time", "users"]),
)
def test_no_target_is_in_two_splits_or_trained_on_as_an_input(window, horizon, stride, holes, missing, split):
    times = [*range(70), *range(100, 200)]
    cells = [(who, t, "" if t in holes else 1000 * who + t + 0.5) for who in range(4) for t in times]
    keys = {"window": window, "horizon": horizon, "stride": stride, "missing": missing, "split": split}
    data = table(rows("who,t,v", cells), 1, user="who", partition="iid", validation=0.25, **AHEAD | keys)
    train, validation, test = parts = data.shard(0), data.validation, data.test
    for part in parts:
        assert len(part) and (np.diff(np.hstack([part.x[:, 0, -1:], part.y])) == 1).all()
        is_filled = part.x[:, 0] == np.float32(data.spec["mean"][0])
        assert ((part.x[:, 0] == part.y[:, :1] + np.arange(-window, 0)) | is_filled).all()
    trained = {*train.x[train.x != np.float32(data.spec["mean"][0])].tolist(), *train.y.ravel().tolist()}
    assert not trained & {*validation.y.ravel().tolist(), *test.y.ravel().tolist()}
    assert not {*validation.y.ravel().tolist()} & {*test.y.ravel().tolist()}
    assert data.spec["mean"][0] == pytest.approx(np.mean(list(trained)), 1e-5)


HOURS = [datetime(2031, 1, 30) + timedelta(hours=n) for n in (*range(70), *range(130, 200))]


@pytest.mark.parametrize(
    ("headings", "form"),
    [("t", "%Y-%m-%d %H:%M"), ("t", "%s"), ("t", "%Y%m%d%H"), ("y,m,d,h", "%Y,%m,%d,%H"), ("day,h", "%j,%H")],
)
def test_no_window_spans_a_pause_and_the_end_of_a_month_is_none(headings, form):
    cells = [(f"{hour:{form}}", (hour - HOURS[0]) / timedelta(hours=1) + 0.5) for hour in HOURS]
    data = table(rows(f"{headings},v", cells), 1, **AHEAD | {"time": headings.split(",")})
    assert data.description.pauses == 1
    assert all((np.diff(np.hstack([part.x[:, 0], part.y])) == 1).all() for part in (data.shard(0), data.test))
    assert data.size(0) + len(data.test) == 2 * (70 - 8) - 2


def test_weekends_and_irregular_times_are_no_pauses():
    days = [day for day in range(140) if day % 7 < 5]
    events = np.random.default_rng(0).exponential(size=200).cumsum().round(4)
    for times in (days, events):
        assert table(rows("t,v", ((t, np.sin(t)) for t in times)), 1, **AHEAD).description.pauses == 0


@pytest.mark.parametrize(("second_begins", "samples"), [(0, 2 * 42), (50, 92)])
def test_a_window_goes_on_into_the_next_file_only_if_the_clock_does(second_begins, samples):
    Path("a.csv").write_text(rows("who,t,v", (("pump", t, t + 0.5) for t in range(50))))
    Path("b.csv").write_text(rows("who,t,v", (("pump", second_begins + t, t + 50.5) for t in range(50))))
    data = data_of("*.csv", 1, user="who", **AHEAD)
    assert data.size(0) + len(data.test) == samples - 2
    assert (np.diff(data.shard(0).x[:, 0]) == 1).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"window": None}, "needs data.window"),
        ({"split": "random"}, "would be trained on too"),
        ({"normal": "0"}, "does not go with data.normal"),
        ({"task": "classification"}, "forecasts numbers"),
        ({"horizon": None, "task": "forecasting"}, "needs data.horizon"),
        ({"horizon": 30}, "must hold a whole horizon"),
        ({"horizon": 300}, "no user has 306 complete rows"),
    ],
)
def test_what_cannot_be_forecast_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        table(rows("t,v", counting(100)), 1, **{key: value for key, value in (AHEAD | keys).items() if value})


def test_a_view_travels_with_only_its_own_rows():
    view = WindowView(np.arange(200, dtype=np.float32).reshape(2, 100), np.array([90, 3, 5, 3, 40]), 4)
    sent = packed({"x": view})
    assert sent["x"].shape == (2, 6 + 4 + 4)
    assert np.array_equal(unpacked(sent, "x"), view)
    assert np.asarray(view)[0].tolist() == [[90, 91, 92, 93], [190, 191, 192, 193]]
    assert digest({"x": view}) == digest({"x": np.asarray(view)})  # So a run that held copies can be resumed.


@pytest.mark.parametrize("keys", [{"horizon": 200}, {"horizon": None, "task": "regression", "stride": 1}])
def test_overlapping_windows_are_never_copied(keys):
    values = np.random.default_rng(0).normal(size=(6000, 2)).round(3)
    Path("t.csv").write_text(rows("t,v,w", ((t, *row) for t, row in enumerate(values))))
    keys = {key: value for key, value in (AHEAD | {"window": 1000} | keys).items() if value}
    data_of("t.csv", **keys)  # It imports what the measurement should not count.
    tracemalloc.start()
    data = data_of("t.csv", validation=0.3, missing="fill", **keys)
    sent = sum(values.nbytes for values in data.shard(0).packed().values())
    assert data.description.test and data.held_out(0) and data.validation
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sent < 150_000 and peak < 12_000_000  # As copies, the samples would take 40 MB.


def write_boards():
    values = np.random.default_rng(0).normal([[0], [5]], size=(2, 100)).round(3)
    for name, own in zip("ab", values, strict=True):
        Path(f"{name}.csv").write_text(rows("t,v,site", ((t, v, name * 3) for t, v in enumerate(own))))
    return values


def test_boards_give_the_scales_and_the_samples_that_the_server_would():
    values = write_boards()
    keys = AHEAD | {"validation": 0.25}
    boards, shards = opened(["a.csv", "b.csv"], **keys)
    server = data_of("?.csv", **keys)
    assert boards.task.spec.mean == pytest.approx([values[:, :60].mean()])
    assert boards.task.spec.std == pytest.approx(server.task.spec.std)
    assert boards.description.last_value == pytest.approx(server.description.last_value)
    for client, shard in enumerate(shards):
        assert isinstance(shard["x"], WindowView)
        assert np.array_equal(shard["x"], server.shard(client).x) and np.array_equal(shard["y"], server.shard(client).y)


ON_A_BOARD = """
import json, sys
sys.path.insert(0, "package.zip")
from fltui_device.reading.local_data import open_local_data
from fltui_device.trainers import Job, train
from fltui_device.models import build
from fltui_device.models.spec import ModelSpec

reading, config, others = json.load(sys.stdin)
shards, summary = open_local_data("a.csv", None, **reading)
arrays = build(ModelSpec.loads(config["model"])).initial_arrays(0)
update = train(Job(config, arrays, {}, shards["train"]["x"], shards["train"]["y"], 0, "cpu", abs))
config.update(trainer="scorer", tests=summary["tests"], headline="rmse", baseline=[0.0])
scores = train(Job(config, update.arrays, {}, shards["test"]["x"], shards["test"]["y"], 0, "cpu", abs)).arrays
splits = [open_local_data(path, None, **keys)[1]["split"] for path, keys in others]
errors = scores["baseline/squared_error"] / summary["tests"]
json.dump([summary["last_value_errors"], errors.tolist(), splits], sys.stdout)
"""


@pytest.mark.slow
def test_an_old_board_reads_trains_and_scores(old_python):

    write_boards()
    Path("package.zip").write_bytes(package())
    boards, _ = opened(["a.csv", "b.csv"], validation=0.25, **AHEAD)
    config = Federation(clients=2, data={"dataset": str(Path("?.csv").absolute()), **AHEAD}).job(0).config
    lives = ((who, 20310101 + t, np.sin(t), 25 - t, t // 7) for who in range(4) for t in range(26))
    Path("lives.txt").write_text(rows("who,t,a,life,mode", lives))
    keys = {"user": "who", "time": ["t"], "window": 2, "stride": 1, "inputs": ["a"], "validation": 0.3}
    others = [("lives.txt", keys | {"label": ["life"], "reads": "values"}), ("lives.txt", keys | {"label": ["mode"]})]
    request = json.dumps([boards.reading, config, others])
    done = subprocess.run([old_python.path, "-B", "-c", ON_A_BOARD], input=request, capture_output=True, text=True)
    if "No module named 'pandas'" in done.stderr:
        pytest.skip("this Python has no pandas")
    assert done.returncode == 0, done.stderr
    planned, scored, splits = json.loads(done.stdout)
    assert planned == pytest.approx(boards.summaries[0].last_value_errors)
    assert planned == pytest.approx(scored, 1e-5)
    assert splits == ["users", "blocks"]
