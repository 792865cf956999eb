"""What data.split holds out, and what is held out when the scenario does not say."""

import re
from pathlib import Path

import numpy as np
import pytest

from fltui_core import InputError
from tests.support.reading import data_of, opened, rows, table

LIVES = [40, 55, 31, 62, 48, 36, 58, 44, 51, 39]
MACHINES = {"user": "unit", "time": "age", "inputs": ["a"]}
WEARERS = {"user": "who", "time": "t", "inputs": ["a"], "window": 4}


def machines(label, lives=LIVES):
    """`label` gives a row's label from the machine's age and its whole life. The input says which row it is."""
    cells = [
        (unit, age, 1000 * unit + age + 0.5, label(age, life)) for unit, life in enumerate(lives) for age in range(life)
    ]
    return rows("unit,age,a,label", cells)


def wearers(order=lambda who: "abcd", block=40):
    cells = [(who, t, 1000 * who + t + 0.5, order(who)[t // block]) for who in range(3) for t in range(4 * block)]
    return rows("who,t,a,label", cells)


def readings(*parts):
    return [set(part.x.ravel().tolist()) for part in parts]


def owners(samples):
    return set((samples.x.ravel() // 1000).astype(int).tolist())


@pytest.mark.parametrize(
    ("label", "keys"),
    [
        (lambda age, life: life - 1 - age, {"task": "regression"}),
        (lambda age, life: min(life - 1 - age, 15), {"task": "regression", "window": 5, "stride": 1}),
        (lambda age, life: 1 - (age + 1) / life, {}),
        (lambda age, life: "failing" if life - age < 6 else "sound", {}),
        (lambda age, life: life - 1 - age, {"task": "regression", "time": None}),
        (lambda age, life: age - life, {"task": "regression", "time": None}),
        (lambda age, life: "failing" if life > 52 and life - age < 3 else "sound", {}),
        (lambda age, life: min(life - age, 9) if life > 45 else 9, {"task": "regression"}),
    ],
)
def test_machines_that_run_until_they_fail_are_held_out_whole(label, keys):
    data = table(machines(label), 8, **{key: value for key, value in (MACHINES | keys).items() if value})
    description = data.description
    assert (description.split, description.split_in_time, data.warnings) == ("users", False, [])
    assert owners(data.test) == set(map(int, description.test_users)) and len(description.test_users) == 2
    assert not owners(data.test) & set().union(*(owners(data.shard(client)) for client in range(8)))
    assert all(data.held_out(client) for client in range(8))
    assert data.test.y.min() < data.test.y.max()


def test_shuffled_rows_with_no_times_still_show_machines():
    headings, *lines = machines(lambda age, life: min(life - age, 30)).splitlines()
    text = "\n".join([headings, *np.random.default_rng(0).permutation(lines)])
    keys = {"user": "unit", "inputs": ["a"], "task": "regression"}
    assert table(text, 8, **keys).description.split == "users"
    with pytest.raises(InputError, match=r"8 users, too few for 10 .* holds out 2 more"):
        table(text, 10, **keys)
    assert table(machines(lambda age, life: age % 7), 10, **keys).description.split == "random"


def test_validation_data_is_whole_machines_or_else_covers_every_age():
    text = machines(lambda age, life: life - 1 - age)
    keys = MACHINES | {"task": "regression", "validation": 0.25, "window": 3, "stride": 1}
    dealt = table(text, 1, partition="iid", **keys)
    assert len(owners(dealt.validation)) == 2 and not owners(dealt.validation) & owners(dealt.shard(0))
    natural = table(text, 8, **keys)
    assert natural.validation.y.min() < 5 and natural.validation.y.max() > 30
    for client in range(8):
        train, validation = readings(natural.shard(client), natural.validation_of(client))
        assert validation and not train & validation


@pytest.mark.parametrize(
    "label",
    [
        lambda age, life: age / life + 0.05 * np.sin(age * age),
        lambda age, life: np.exp(9 * (age + 1 - life) / life) + 0.01 * np.sin(age * age),
        lambda age, life: min(life - age, 10) + 0.3 * np.sin(age * age),
    ],
)
def test_where_the_data_cannot_tell_the_lines_on_offer_work(label):
    text = machines(lambda age, life: round(label(age, life), 3))
    with pytest.raises(InputError, match="keeps rising or falling") as refusal:
        table(text, **MACHINES)
    offered = re.findall(r'data\.split = "(\w+)"', refusal.value.fix)
    assert offered == ["users", "time"]
    assert [table(text, split=split, **MACHINES).description.split for split in offered] == offered


def test_one_machine_cannot_be_held_out_whole():
    text = machines(lambda age, life: life - 1.5 - age + 1, [50])
    with pytest.raises(InputError, match="keeps rising or falling") as refusal:
        table(text, 1, **MACHINES)
    assert "data.user" in refusal.value.fix
    with pytest.raises(InputError, match="does not have two"):
        table(text, 1, split="users", **MACHINES)


@pytest.mark.parametrize("label", [lambda age, life: np.sin(age) + age / 100, lambda age, life: age // 3 % 2])
def test_an_ordinary_series_is_still_split_in_time(label):
    data = table(machines(label), 10, **MACHINES)
    assert (data.description.split, data.warnings) == ("time", [])
    assert data.held_out(0).x.ravel().tolist() == [age + 0.5 for age in range(32, 40)]


@pytest.mark.parametrize("order", [lambda who: "abcd", lambda who: ("abcd" * 2)[who:]])
@pytest.mark.parametrize("stride", [1, 4])
def test_activities_in_blocks_are_on_every_side_and_share_no_reading(order, stride):
    data = table(wearers(order), 3, stride=stride, validation=0.2, **WEARERS)
    assert (data.description.split, data.warnings) == ("blocks", [])
    for client in range(3):
        parts = data.shard(client), data.validation_of(client), data.held_out(client)
        assert all(set(part.y.tolist()) == {0, 1, 2, 3} for part in parts)
        train, validation, test = readings(*parts)
        assert not (train & validation or train & test or validation & test)


def test_a_stated_split_is_obeyed_and_its_fault_is_named():
    latest = table(wearers(), 3, split="time", **WEARERS)
    assert set(latest.test.y.tolist()) == {3} and 'data.split = "users"' in latest.warnings[0]
    assert len(owners(table(wearers(), 2, split="users", **WEARERS).test)) == 1
    assert table(wearers(), 3, split="random", **WEARERS).warnings == []
    assert "share readings" in table(wearers(), 3, split="random", stride=1, **WEARERS).warnings[0]
    in_file_order = table(rows("a,label", ((n + 0.5, n % 2) for n in range(20))), 1, split="time")
    assert in_file_order.test.x.ravel().tolist() == [16.5, 17.5, 18.5, 19.5]


def test_users_with_one_class_each_are_held_out_from_every_class():
    cells = [(who, 1000 * who + n + 0.5, "ab"[who < 5]) for who in range(10) for n in range(6)]
    data = table(rows("who,a,label", cells), 8, user="who", split="users", inputs=["a"])
    assert data.description.class_counts["test"] == [6, 6]


def test_a_board_holds_out_its_own_machines():
    Path("a.csv").write_text(machines(lambda age, life: life - 1 - age))
    data, [shard] = opened(["a.csv"], task="regression", validation=0.25, **MACHINES)
    assert data.description.split == "users" and len(set((shard["x"].ravel() // 1000).tolist())) == 6


def test_built_in_data_keeps_its_own_test_set():
    with pytest.raises(InputError, match="has its own test set"):
        data_of("digits", split="time")


def write_plant(first="train/mill.csv", second="test/mill.csv", heading="state"):
    for name in (first, second):
        Path(name).parent.mkdir(exist_ok=True)
    Path(first).write_text(rows("a,b", ((np.sin(n), np.cos(n)) for n in range(30))))
    cells = (("leak" if n % 4 == 0 else "fine", np.cos(n), np.sin(n)) for n in range(12))
    Path(second).write_text(rows(f"{heading},b,a", cells))


@pytest.mark.parametrize(
    ("files", "keys"),
    [
        (("train/mill.csv", "test/mill.csv"), {}),
        (("logs/a_train.csv", "logs/b_test.csv"), {"inputs": ["a", "b"]}),
        (("logs/april.csv", "logs/may.csv"), {"test": "may.csv"}),
    ],
)
def test_training_files_without_labels_are_normal(files, keys):
    write_plant(*files)
    keys = {"label": "state", "normal": "fine"} | keys
    if "test" in keys:
        keys["test"] = "logs/may.csv"
    data = data_of("*/*.csv", 1, **keys)
    assert (data.size(0), data.description.class_counts["test"]) == (30, [9, 3])
    boards, [shard] = opened(["*/*.csv"], **keys)
    assert (len(shard["x"]), boards.description.class_counts["test"]) == (30, [9, 3])


def test_test_files_still_need_labels_and_so_do_other_tasks():
    write_plant(heading="status")
    with pytest.raises(InputError, match="has no column 'state'"):
        data_of("*/*.csv", 1, label="state", normal="fine")
    with pytest.raises(InputError, match="lacks status") as refusal:
        data_of("*/*.csv", 1, label="status")
    assert "data.normal" in refusal.value.fix
