"""{label} and {user} in a path, for tables and images."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fltui_core import InputError, load_scenario
from fltui_core.common.local_paths import ShortPaths
from fltui_core.device.reading.bad_data import BadData
from fltui_core.device.reading.patterns import PathPattern
from tests.support.reading import contents, data_of, left_out, opened, rows
from tests.support.runs import write_scenario

LEVELS = {"climb": 10, "rest": 20, "stroll": 30}
PEOPLE = ("ada", "bo")


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def write_logs(name="logs/{label}_1/by_{user}.csv", count=40, change=str):
    """The tens of `gyro` tell the label, and `who` tells the user. Every file's clock starts at 0."""
    for label, level in LEVELS.items():
        for number, user in enumerate(PEOPLE):
            cells = ((n / 2, level + n * 7 % 9 + 0.5, number + n % 2 / 4) for n in range(count))
            write(name.format(label=label, user=user), change(rows("t,gyro,who", cells)))


def write_image(name, grey):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (4, 4), grey).save(name)


@pytest.mark.parametrize(
    ("pattern", "name", "label", "user", "is_guess"),
    [
        ("{label}_{user}_*.wav", "7_ada_12.WAV", "7", "ada", False),
        ("{user}/**/{label}.csv", "ada/a/b/sit_down.csv", "sit_down", "ada", False),
        ("{user}/{label}_{user}.csv", "a_b/sit_down_a_b.csv", "sit_down", "a_b", False),
        ("{label}_[0-9]*.wav", "dog_bark_3.wav", "dog_bark", "", False),
        ("{label}_*.wav", "7_ada_12.wav", "7", "", True),
        ("*-{label}.wav", "1-1003-A-14.wav", "14", "", True),
        ("{x} (1)+/{label}", "{x} (1)+/cat/a/1.png", "cat", "", False),
    ],
)
def test_a_name_is_divided_by_the_pattern(pattern, name, label, user, is_guess):
    fields = PathPattern(pattern).read(name)
    assert (fields.label, fields.user, fields.is_guess) == (label, user, is_guess)


@pytest.mark.parametrize(
    ("pattern", "name", "message"),
    [
        (
            "{label}_{user}.csv",
            "sit_down_ada.csv",
            "label 'sit', user 'down_ada', or with label 'sit_down', user 'ada'",
        ),
        ("*_{user}_*.csv", "a_b_c_d.csv", "more than one way"),
        ("{label}{user}.csv", "ab.csv", "nothing shows where"),
        ("{label}*.csv", "dog1.csv", "nothing shows where"),
    ],
)
def test_a_name_that_can_be_divided_in_two_ways_is_refused(pattern, name, message):
    with pytest.raises(BadData) as refusal:
        PathPattern(pattern).read(name)
    assert message in refusal.value.quoting and name not in str(refusal.value)


@pytest.mark.parametrize("keys", [{"drop": "t"}, {"drop": "t", "window": 4}, {"time": "t", "window": 4, "stride": 1}])
def test_tables_take_their_labels_and_users_from_their_paths(keys):
    write_logs()
    data = data_of("logs/{label}_*/by_{user}.csv", **keys)
    assert (data.class_names, data.description.client_users) == (list(LEVELS), list(PEOPLE))
    for client in range(2):
        for part in (data.shard(client), data.held_out(client)):
            x = part.x.reshape(len(part), 2, -1)
            assert (x[:, 0] // 10 - 1 == part.y[:, None]).all() and (x[:, 1] // 1 == client).all()
            assert set(part.y) == {0, 1, 2}


def test_recordings_of_one_window_each_are_on_both_sides():
    for take in range(1, 11):
        write_logs(f"logs/{{user}}/{{label}}-{take}.csv", count=4)
    counts = data_of("logs/{user}/{label}-*.csv", time="t", window=4).description.class_counts
    assert (counts["train"], counts["test"]) == ([16] * 3, [4] * 3)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "Logger 2, north wing\n\n" + text,
        lambda text: "Rate: 2 Hz\n" + text.replace(",", ";").replace(".", ","),
        lambda text: "made by the logger\n" + text.replace(",", "  "),
    ],
)
def test_headings_are_found_without_a_column_for_the_label(change):
    write_logs("plain/{label}/{user}.csv")
    write_logs("other/{label}/{user}.CSV", change=change)
    plain, other = (data_of(folder + "/{label}/{user}.csv", drop="t") for folder in ("plain", "other"))
    assert contents(other) == contents(plain)


def test_a_label_in_both_the_path_and_a_column_needs_a_choice():
    write_logs(change=lambda text: text.replace("who", "Label"))
    with pytest.raises(InputError, match=r"has a column 'label', and .label. in its path"):
        data_of("logs/{label}_1/by_{user}.csv")
    data = data_of("logs/{label}_1/by_{user}.csv", drop=["t", "label"])
    assert (data.class_names, data.description.inputs) == (list(LEVELS), ["gyro"])


def test_files_that_do_not_fit_are_named_and_hidden_ones_are_not():
    write_logs()
    for name in ("logs/rest_1/cy.csv", "logs/rest_1/._by_cy.csv", "logs/.old_1/by_cy.csv"):
        write(name, "x\n")
    data = data_of("logs/{label}_*/by_{user}.csv", drop="t")
    assert ("files", 1, ["rest_1/cy.csv"]) in left_out(data) and data.description.users == 2


@pytest.mark.parametrize(
    ("dataset", "keys", "message"),
    [
        ("logs/{activity}/*.csv", {}, "{activity} is not a placeholder"),
        ("logs/{label}/for_{user}.csv", {}, "no file matches this pattern, among climb_1/by_ada.csv"),
        ("logs/{label}/{user}.csv", {"user": "who"}, "both {user} and data.user"),
        ("logs/{label}/*.log", {"window": 2}, "no table, sound or image matches"),
        ("logs/**/*.csv", {}, "If the paths give the labels"),
    ],
)
def test_a_wrong_pattern_is_explained(dataset, keys, message):
    write_logs()
    write("logs/rest_1/notes.log", "x")
    with pytest.raises(InputError) as refusal:
        data_of(dataset, **keys)
    assert message in f"{refusal.value.message} {refusal.value.fix}"


def test_a_folder_may_have_braces_in_its_name():
    write_logs("{{label}}/{label}/{user}.csv")
    assert data_of("{label}/{label}/{user}.csv", drop="t").class_names == list(LEVELS)


@pytest.mark.parametrize("test", [None, "test", "test/*/*.csv", "test/{label}/{user}.csv"])
def test_test_tables_get_their_labels_and_users_too(test):
    write_logs("logs/train/{label}/{user}.csv")
    write_logs("logs/test/{label}/{user}.csv", count=3)
    keys = {"test": test} if test else {}
    data = data_of(f"logs/{'train' if test else '*'}/{{label}}/{{user}}.csv", drop="t", **keys)
    assert (data.description.train, data.held_out(1).y.tolist()) == (240, [0] * 3 + [1] * 3 + [2] * 3)


def write_gauges():
    for reading in (2, 10, 33):
        for number in range(15):
            write_image(f"gauges/{('test', 'cam10', 'cam9')[number % 3]}/{reading:02}-{number}.png", reading)


def test_numbered_classes_are_in_order_of_value_and_a_user_may_be_called_test():
    write_gauges()
    data = data_of("gauges/{user}/{label}-*.png", 3, size=4)
    assert (data.class_names, data.description.client_users) == (["2", "10", "33"], ["cam10", "cam9", "test"])
    assert data.test.x[:, 0, 0, 0].tolist() == [(2, 10, 33)[y] for y in data.test.y] and len(data.test) == 9


def test_a_label_in_a_path_can_be_regressed_and_users_can_be_held_out():
    write_gauges()
    data = data_of("gauges/{user}/{label}-*.png", size=4, task="regression", split="users")
    assert np.array_equal(data.test.x[:, 0, 0, 0], data.test.y[:, 0]) and len(data.test) == 15


def test_boards_read_labels_from_their_paths():
    write_logs("{user}/{label}.csv")
    Path("bo/climb.csv").unlink()
    data, shards = opened(["ada/{label}.csv", "bo/{label}.csv"], time="t", window=4)
    assert data.class_names == list(LEVELS) and [set(shard["y"]) for shard in shards] == [{0, 1, 2}, {1, 2}]


def test_a_path_may_begin_in_the_folder_of_datasets(monkeypatch):
    monkeypatch.setenv("FLTUI_DATA", "/sets")
    data = load_scenario(write_scenario(data={"dataset": "$FLTUI_DATA/logs/{label}/{user}.csv"})).data
    assert (data.dataset, data.partition) == ("/sets/logs/{label}/{user}.csv", "natural")


def test_a_published_pattern_keeps_its_placeholders():
    path = "/home/me/study/logs/{label}/raw/{user}.csv"
    assert ShortPaths([path])(path) == "logs/{label}/raw/{user}.csv"
