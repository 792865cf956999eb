"""On the test data, `predict` gives the score that the run reported, with the training data gone."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

from fltui_core import InputError
from fltui_core.data.stored import READING_FILE
from fltui_core.device.scoring.auroc import auroc
from tests.support.finished import finished, predicted, readings, waves, write_tables

SMALL = {"name": "mlp-small"}


def score_of(run):
    return pytest.approx(run.summary()["score"], rel=1e-5)


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def run_on_tables(train, test, model=SMALL, **keys):
    run = finished(data=write_tables(train, test, **keys), model=model).stored
    Path("seen.csv").unlink()
    return run


def test_classes_of_a_file_with_no_labels_and_other_columns_in_another_order():
    test = readings(80, seed=1)
    run = run_on_tables(readings(), test, label="state", drop=["load"])
    test[["fuel", "rpm", "temp"]].rename(columns=str.upper).assign(remark="x").to_csv("new.csv", sep=";", decimal=",")
    rows = predicted(run, "new.csv")
    assert list(rows) == ["sample", "prediction"] and list(rows["sample"]) == list(range(80))
    assert (rows.prediction == test.state).mean() == score_of(run)
    assert predicted(run.id, test).equals(rows)


def test_several_targets_with_filled_gaps_and_a_reading_that_single_precision_loses():
    train, test = readings(), readings(80, seed=1)
    for table in (train, test):
        table["rpm"] += 1e11
        table["wear"] = table.load**2
        table.loc[::7, "temp"] = np.nan
        table.loc[::9, "fuel"] = np.nan
    run = run_on_tables(train, test, label=["load", "wear"], inputs=["temp", "rpm", "fuel"], missing="fill")
    rows = predicted(run, "unseen.csv").pivot(index="sample", columns="name", values="prediction")
    assert np.mean([rmse(rows[name] - test[name]) for name in ("load", "wear")]) == score_of(run)


def test_a_row_that_training_would_drop_keeps_its_place_with_no_prediction():
    test = readings(80, seed=1)
    test.loc[3, ["temp", "fuel"]] = np.nan, "coal"
    run = run_on_tables(readings(), test, label="load", drop=["state"], missing="drop")
    with pytest.warns(match="blank for 1 row with a missing value"):
        rows = predicted(run, "unseen.csv")
    assert list(np.flatnonzero(rows.prediction.isna())) == [3]
    assert rmse((rows.prediction - test.load).dropna()) == score_of(run)


def test_anomaly_scores():
    test = readings(80, seed=1)
    run = run_on_tables(readings(), test, {}, label="state", normal="fine")
    assert auroc(predicted(run, "unseen.csv").prediction.to_numpy(), (test.state == "hot").to_numpy()) == score_of(run)


def test_a_task_of_ones_own(examples):
    test = readings(80, seed=1)
    task = f"{Path('tasks/quantile.py').absolute()}:LowerBound"
    run = run_on_tables(readings(), test, label="load", drop=["state"], task=task)
    shutil.rmtree("tasks")
    errors = test.load - predicted(run, "unseen.csv").prediction
    assert np.maximum(0.1 * errors, -0.9 * errors).mean() == score_of(run)


def test_windows_of_shuffled_rows_with_a_pause():
    test = waves(70, "2031-03-01").drop(range(50, 70)).sample(frac=1, random_state=0, ignore_index=True)
    keys = {"label": "temp", "user": "room", "time": ["when"], "window": 8, "stride": 3}
    run = run_on_tables(waves(), test, {"name": "har-cnn-tiny"}, **keys)
    test.drop(columns="temp").to_csv("new.csv", index=False)
    rows = predicted(run, "new.csv")
    last = test.iloc[rows.row].reset_index()
    assert rows.user.equals(last.room) and list(rows.time) == list(map(str, last.when))
    assert rmse(rows.prediction - last.temp) == score_of(run)


def test_forecasts_reach_beyond_the_end_of_the_file():
    train, test = waves(), waves(41, "2031-03-01")
    truth = test.melt(["when", "room"], var_name="name").set_index(["when", "room", "name"]).value
    keys = {"label": ["temp", "co2"], "user": "room", "time": ["when"], "window": 12, "horizon": 3, "stride": 2}
    train["when"] = train.when.dt.strftime("%d/%m/%Y %H:%M")
    test["when"] = test.when.dt.strftime("%d/%m/%Y %H:%M")  # Only the training rows show which number is the day.
    run = run_on_tables(train, test, {}, **keys)
    rows = predicted(run, "unseen.csv")
    ahead = pd.to_datetime(rows.time) + pd.to_timedelta(rows.step, "h")
    rows["error"] = rows.prediction - truth.reindex(list(zip(ahead, rows.user, rows.name, strict=True))).to_numpy()
    scored = rows[rows.groupby("sample").error.transform("count") == 6]
    assert scored.groupby("name").error.apply(rmse).mean() == pytest.approx(run.series("rmse")[2], rel=1e-5)

    final = rows[rows.time == "2031-03-02 16:00:00"]
    last = predicted(run, waves(41, "2031-03-01"), last=True)
    assert len(last) == 2 * 2 * 3 and np.allclose(last.prediction, final.prediction)
    with pytest.warns(match="no window (at the end of 1 recording|for 'north')"):
        assert set(predicted(run, waves(41).drop(range(60, 78, 2)), last=True).user) == {"south"}
    with pytest.warns(match="no column 'room'"):
        assert len(predicted(run, waves(12, rooms=["north"]).drop(columns="room"))) == 2 * 3
    with pytest.raises(InputError, match="does not have the 12 complete rows"):
        predicted(run, waves(11))


def test_texts():
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(["Good", "bad", "film", "the", f"w{n}"], 5)) for n in range(60)]
    table = pd.DataFrame({"review": texts, "stars": [text.count("Good") + 0.5 for text in texts]})
    run = run_on_tables(table[:40], table[40:], {"width": 0.25, "depth": 0.25}, label="stars", text="review")
    assert rmse(predicted(run, "unseen.csv").prediction - table.stars[40:].to_numpy()) == score_of(run)


def test_next_words():
    words = (np.arange(30)[:, None] + np.arange(7)) % 5 + 2
    x, y = words[:, :-1].copy(), words[:, 1:].copy()
    x[:, 4:] = y[:, 4:] = 0
    np.savez("words.npz", x_train=x[:20], y_train=y[:20], x_test=x[20:], y_test=y[20:])
    model = {"width": 0.25, "depth": 0.25}
    run = finished(data={"dataset": "words.npz", "task": "next-word"}, model=model).stored
    rows = predicted(run, "words.npz")
    assert len(rows) == 10 * 4
    assert (rows.prediction.astype(int) == y[20:][rows["sample"], rows.position]).mean() == score_of(run)
    np.savez("new.npz", x=x + 9)
    with pytest.raises(InputError, match="the model knows 0 to 6"):
        predicted(run, "new.npz")


def write_image(path, level, random):
    Image.fromarray(random.integers(0, 80 + 60 * level, (10, 14, 3), np.uint8)).save(path)


def write_sound(path, level, random):
    soundfile.write(path, np.sin(np.arange(1500) * (0.3 + level)) / 2 + random.normal(size=1500) / 9, 8000)


@pytest.mark.parametrize(
    ("write", "suffix", "keys"), [(write_image, "png", {"size": 8}), (write_sound, "wav", {"duration": 0.2})]
)
def test_folders_of_images_and_sounds(write, suffix, keys):
    random = np.random.default_rng(0)
    for part in ("train", "test"):
        for number in range(16):
            Path(f"media.d/{part}/{number % 2}").mkdir(parents=True, exist_ok=True)
            write(f"media.d/{part}/{number % 2}/{number}.{suffix}", number % 2, random)
    run = finished(data={"dataset": "media.d", **keys}, model={"width": 0.25}).stored
    shutil.rmtree("media.d/train")
    Path("media.d/test/notes.md").touch()
    with pytest.warns(match="are left out: 1 in all"):
        rows = predicted(run, "media.d/test")
    assert len(rows) == 16 and (rows.prediction == rows.file.str[0]).mean() == score_of(run)
    assert list(predicted(run, f"media.d/test/1/*.{suffix}").prediction) == list(rows.prediction[8:])
    Path(f"media.d/test/1/3.{suffix}").write_text("torn")
    with pytest.raises(InputError, match=f"3.{suffix}: cannot be read"):
        predicted(run, "media.d/test/1")


def test_what_is_wrong_with_a_file_is_named():
    run = run_on_tables(readings(), readings(20), label="state", drop=["load"])
    for text, message in {
        "temp,fuel\n1,gas\n": "new.csv: has no column 'rpm'",
        "temp,rpms,fuel\n1,2,gas\n": "Did you mean 'rpms'",
        "temp,rpm,fuel\n1,2,gas\n1,2,coal\n": "line 3: 'fuel' holds 'coal', which the training data did not have",
        "temp,rpm,fuel\n1,2,gas\n1,,gas\n": "line 3: 'rpm' is blank or missing",
        "temp,rpm,fuel\n1,2,gas\n1,ERR,gas\n": "line 3: 'rpm' holds 'ERR' among numbers",
        "temp,rpm,fuel\n": "holds no samples",
        "": "is empty",
    }.items():
        Path("new.csv").write_text(text)
        with pytest.raises(InputError, match=message):
            predicted(run, "new.csv")
    with pytest.raises(InputError, match="no such file"):
        predicted(run, "absent.csv")
    with pytest.raises(InputError, match="this run cut none"):
        predicted(run, "unseen.csv", last=True)
    with pytest.warns(match="'temp' holds -999 on line 1"):
        predicted(run, readings(20).replace({"temp": {readings(20).temp[0]: -999}}))


def test_a_file_with_no_headings_may_lack_the_label_or_bring_headings():
    table = readings().drop(columns="load")
    table.to_csv("plain.txt", sep=" ", header=False, index=False)
    run = finished(data={"dataset": "plain.txt", "columns": list(table), "label": "state"}, model=SMALL).stored
    table.drop(columns="state").to_csv("unlabelled.txt", sep=" ", header=False, index=False)
    table[["fuel", "temp", "rpm"]].to_csv("named.csv", index=False)
    rows = predicted(run, "plain.txt")
    assert len(rows) == 200 and predicted(run, "unlabelled.txt").equals(rows)
    assert predicted(run, "named.csv").equals(rows)


def test_a_run_with_no_stored_reading_needs_its_data_as_it_was():
    run = finished(data=write_tables(readings(), readings(20), label="load", drop=["state"]), model=SMALL).stored
    rows = predicted(run, "unseen.csv")
    (run.path / READING_FILE).unlink()
    assert predicted(run, "unseen.csv").equals(rows)
    readings(seed=5).to_csv("seen.csv", index=False)
    with pytest.raises(InputError, match=r"needs the data that .* trained on\. The files of .* are not those"):
        predicted(run, "unseen.csv")
