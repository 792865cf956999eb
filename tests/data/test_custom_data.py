"""Users' own data, on the server and on the boards."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fltui_core import InputError, load_scenario, run_scenario
from fltui_core.data.federated import load_federated
from tests.support.federation import Federation
from tests.support.runs import finished, plan_of, write_scenario
from tests.support.sshd import write_inventory

TABLE = "size,colour,who,label\n" + "".join(f"{n}.5,{'red' if n % 3 else 'blue'},u{n % 2},{n % 4}\n" for n in range(20))


@pytest.fixture
def made(examples):
    runpy.run_path("own-data/bars.py", run_name="__main__")


def data_of(dataset, **keys):
    return load_federated(load_scenario(write_scenario(data={"dataset": dataset} | keys)).data, 2, 0)


def table(text, **keys):
    Path("t.csv").write_bytes(text.encode())
    data = data_of("t.csv", **{"user": "who"} | keys)
    return data.class_names, [
        (samples.x.tolist(), samples.y.tolist()) for samples in (data.shard(0), data.shard(1), data.test)
    ]


@pytest.mark.parametrize("source", ["bars.py:load", "made/bars.npz", "made/bars.csv", "made/images"])
def test_each_source_is_learnt_by_its_default_model(made, source):
    data = {"dataset": str(Path("own-data", source).absolute()), "size": 8}
    federation = Federation(clients=1, data=data, model={"width": 0.25}, train={"lr": 0.05, "epochs": 12})
    assert federation.round().accuracy() > 0.75


@pytest.mark.parametrize("name", ["sheterofl", "fedepth", "depthfl", "fedproto"])
def test_a_table_suits_every_level_of_heterogeneity(made, name):
    federation = Federation(name, data={"dataset": str(Path("own-data/made/bars.csv").absolute())})
    assert len({federation.round().strategy.variant(client).label for client in range(4)}) > 1


def test_users_hold_their_own_rows_and_words_become_columns():
    names, (first, second, test) = table(TABLE)
    assert names == ["0", "1", "2", "3"]
    assert (set(first[1]), set(second[1]), len(test[1])) == ({0, 2}, {1, 3}, 4)
    assert all(row[1:] == ([0, 1] if int(row[0]) % 3 else [1, 0]) for row in first[0])


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace("label", " Label "),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(saved):
    assert table(saved) == table(TABLE)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("\n3.5,", "\n,", "line 5: 'size' is blank"),
        ("\n3.5,", "\nn/a,", "line 5: 'size' holds 'n/a' among numbers"),
        ("\n3.5,", '\n"3,500",', "line 5: .* comma is ambiguous"),
        ("label", "labels", "no column 'label'.*\n.*Did you mean 'labels'"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(old, new, reason):
    with pytest.raises(InputError, match=reason):
        table(TABLE.replace(old, new))


def test_thousands_and_labels_are_never_misread():
    european = TABLE.replace(",", ";").replace(".", ",")
    assert table(european.replace("\n3,5", "\n1\u202f003,5")) == table(TABLE.replace("\n3.5", "\n1003.5"))
    with pytest.raises(InputError, match=r"line 5: the point in 1\.200 is ambiguous"):
        table(european.replace("\n3,5", "\n1.200"))
    with pytest.raises(InputError, match="line 3: 'Walk' and 'walk' differ only in case"):
        table("x,who,label\n1,a,walk\n2,a,Walk\n")


def test_arrays_may_have_channels_last_one_hot_labels_and_users():
    x = np.random.default_rng(0).random((12, 6, 5, 3))
    np.savez("d.npz", x_train=x, y_train=np.eye(3)[[0, 1, 2] * 4], x_test=x, y_test=[2] * 12, user_train=["a", "b"] * 6)
    data = data_of("d.npz", partition="natural")
    assert (data.spec["shape"], data.shard(1).y.tolist()) == ([3, 6, 5], [1, 0, 2, 1, 0, 2])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"y_test": np.array([{}, {}])}, "could run code"),
        ({"y_train": [[1, 2], [3, 4]]}, "y_train must hold one class"),
        ({"y_train": [0]}, "x_train has 2 samples and y_train has 1"),
        ({"x_test": [[0.0], [np.nan]]}, "sample 1 of x_test holds NaN"),
        ({"x_train": np.zeros((2, 4, 4))}, "set data.kind"),
    ],
)
def test_bad_arrays_are_refused_with_the_reason(changes, reason):
    np.savez("d.npz", **{"x_train": [[0], [1]], "y_train": [0, 1], "x_test": [[0], [1]], "y_test": [0, 1]} | changes)
    with pytest.raises(InputError, match=reason):
        data_of("d.npz")


def test_an_image_folder_takes_any_size_and_mode_and_skips_what_systems_leave_in_it():
    for part, label, mode in [("train", "cat", "L"), ("train", "dog", "RGBA"), ("val", "dog", "P")]:
        Path("pets", part, label).mkdir(parents=True)
        Image.new(mode, (50, 20)).save(f"pets/{part}/{label}/a.PNG", "png")
        for litter in ("._a.PNG", "Thumbs.db"):
            Path("pets", part, label, litter).write_text("no image")
    data = data_of("pets")
    assert (data.spec["shape"], data.class_names, data.test.y.tolist()) == ([3, 32, 32], ["cat", "dog"], [1])


def test_data_on_boards_is_trained_and_scored_there(made, sshd):
    paths = [str(Path(f"own-data/made/board-{number}.npz").absolute()) for number in (1, 2)]
    write_inventory(sshd.device("pi", data=paths[0]), {"name": "here", "data": paths[1]})
    with pytest.raises(InputError, match="fltui data survey"):
        plan_of(engine="fleet", data={"dataset": "on-device"})
    [run] = run_scenario("own-data/on-device.toml", {"model.width": 0.25, "train.epochs": 4})
    last, scores = finished(run).table("rounds")[-1], run.table("scores")[-2:]
    assert last["accuracy"] == pytest.approx(sum(row["own_accuracy"] for row in scores) / 2)
    assert last["accuracy"] > 0.9
    model = run.assignments()[0]["bytes"]
    statistics = 8 * (
        2 + 3 * 2 + 2 * 2
    )  # the count and the loss, three counts for each class, and the confusion matrix
    assert last["bytes_down"] == 4 * model
    assert last["bytes_up"] == 2 * (model + 2 * statistics)  # The last round also scores the baseline. No sample moves.
    assert [client.samples for client in plan_of(engine="fleet", data={"dataset": "on-device"}).clients] == [400, 400]
