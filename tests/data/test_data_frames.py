"""A function may return a DataFrame. Also some odd forms of tables, which are read as their plain forms are."""

import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fltui_core import InputError
from fltui_core.device.reading.bad_data import BadData
from tests.support.reading import contents, data_of, opened, rows, table

LOAD = "import pandas as pd\n\ndef load():\n    frame = pd.read_pickle('frame.pickle')\n    return {}\n"
KEYS = {"label": "state", "user": "rig", "time": "when", "window": 3, "missing": "fill", "split": "time"}


def write_frame(returned="frame", folder="."):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "heat": random.normal(size=120).round(2),
            "revs": pd.array([None if n == 5 else n * 7 % 11 for n in range(120)], "Int64"),
            "oil": pd.Categorical(random.choice(["thin", "thick"], 120)),
            "open": random.random(120) < 0.5,
            "rig": np.arange(120) % 2,
            "state": random.choice([2, 10], 120),
        },
        pd.date_range("2030-01-01", periods=120, freq="h", name="when"),
    ).sample(frac=1, random_state=0)
    Path(folder).mkdir(exist_ok=True)
    frame.to_pickle(Path(folder, "frame.pickle"))
    Path(folder, "data.py").write_text(LOAD.format(returned))
    return frame


def test_a_frame_is_read_as_its_file_would_be():
    write_frame().to_csv("t.csv")
    data = data_of("data.py:load", **KEYS)
    assert contents(data) == contents(data_of("t.csv", **KEYS))
    assert (data.class_names, data.description.client_users) == (["2", "10"], ["0", "1"])


def test_a_frame_may_hold_text():
    write_frame("frame.assign(note=frame.oil.astype(str) + ' oil')")
    assert data_of("data.py:load", label="state", text="note").spec["kind"] == "text"


def test_the_test_set_may_be_another_frame_or_a_file():
    keys = {"label": "state", "inputs": "heat"}
    write_frame("{'train': frame[:100], 'test': frame[100:]}")[100:].to_csv("later.csv")
    of_frames = data_of("data.py:load", **keys)
    write_frame("frame[:100]")
    assert contents(of_frames) == contents(data_of("data.py:load", test="later.csv", **keys))
    assert len(of_frames.test) == 20


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("frame.heat", "and it returned Series"),
        ("frame[:0]", "at least one row"),
        ("frame.drop(columns='state')", "has no column 'state'"),
    ],
)
def test_a_wrong_frame_is_explained(returned, message):
    write_frame(returned)
    with pytest.raises(InputError, match=message):
        data_of("data.py:load", label="state")


def test_each_board_may_have_a_function_of_its_own():
    write_frame("frame[frame.rig == 0]", "a")
    write_frame("frame[frame.rig == 1].iloc[:, ::-1]", "b")
    here = Path.cwd()
    data, shards = opened(["a/data.py:load", "b/data.py:load"], **KEYS)
    assert (data.class_names, [shard["x"].shape for shard in shards]) == (["2", "10"], [(16, 6, 3)] * 2)
    assert Path.cwd() == here


def test_a_boards_function_that_fails_quotes_no_data():
    write_frame("frame.oil.astype(float)")
    with pytest.raises(BadData, match=r"^line 5 raised ValueError$"):
        opened(["data.py:load"])


def readings(count):
    return rows("a,b,label", ((n % 7 + 0.5, n % 5 + 0.5, n % 2) for n in range(count))).splitlines()


@pytest.mark.parametrize("padding", ["," * 9, "," * 400, ', ,"",,,,,,'])
def test_rows_may_be_padded_anywhere(padding, monkeypatch):
    monkeypatch.setattr("fltui_core.device.reading.cells._BLOCK_CELLS", 1)
    lines = readings(2500)
    plain = table("\n".join(lines))
    lines[1500] += padding
    assert contents(table("\n".join([*lines[:2200], padding * 3, *lines[2200:], padding, padding]))) == contents(plain)


def test_a_value_beyond_the_padding_is_still_refused():
    with pytest.raises(InputError, match="line 403: has a value under no heading"):
        table("\n".join([*readings(400), "," * 9, "1,2,0,,,,,,,7"]))


@pytest.mark.parametrize(
    "as_time",
    [
        lambda moment: moment.time(),
        lambda moment: datetime.timedelta(hours=moment.hour),
        lambda moment: moment,
        lambda moment: moment.hour,
    ],
)
def test_cells_of_dates_and_times_put_the_rows_in_order(as_time):
    hours = np.random.default_rng(0).permutation(60).tolist()
    moments = [datetime.datetime(2030, 1, 31) + datetime.timedelta(hours=hour) for hour in hours]
    cells = [(moment.date(), as_time(moment), hour, hour % 2) for moment, hour in zip(moments, hours, strict=True)]
    frame = pd.DataFrame(cells, columns=["day", "clock", "n", "label"]).astype({"day": "datetime64[s]"})
    frame.to_pickle("frame.pickle")
    frame.to_parquet("t.parquet")
    Path("data.py").write_text(LOAD.format("frame"))
    workbook = openpyxl.Workbook()
    for row in (list(frame), *cells):
        workbook.active.append(row)
    workbook.save("t.xlsx")
    for dataset in ("t.xlsx", "t.parquet", "data.py:load"):
        assert data_of(dataset, time=["day", "clock"], inputs="n").test.x[:, 0].tolist() == list(range(48, 60))


def test_arrays_with_no_training_labels_are_normal():
    x = np.random.default_rng(0).normal(size=(12, 2))
    np.savez("a.npz", x_train=x[:8], x_test=x[8:], y_test=[1, -1, 1, 1])
    assert data_of("a.npz", normal=1).description.class_counts == {
        "train": [8, 0],
        "validation": [0, 0],
        "test": [3, 1],
    }


def test_arrays_are_split_in_time_or_by_user():
    np.savez("a.npz", x=np.arange(40.0)[:, None], y=np.arange(40) % 2, user=np.arange(40) // 10)
    in_time = data_of("a.npz", split="time", validation=0.125)
    assert (in_time.test.x[:2, 0].tolist(), sorted(in_time.validation.x[:, 0])) == ([8, 9], [7, 17, 27, 37])
    by_user = data_of("a.npz", split="users").test.x
    assert (len(by_user), len(np.unique(by_user // 10))) == (10, 1)
