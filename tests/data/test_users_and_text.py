import h5py
import numpy as np
import pytest

from fltui_core.common.errors import InputError
from fltui_core.data.federated import load_federated
from fltui_core.data.readers import read_corpus, stackoverflow
from fltui_core.scenario.data import DataSettings
from fltui_core.scenario.datasets import DATASETS
from tests.support.datasets import overlapping_windows, write_dataset


def natural(name, clients, seed=0, **keys):
    return load_federated(DataSettings(dataset=name, partition="natural", **keys), clients, seed)


def readings(x):
    return {reading.tobytes() for window in x for reading in window.T}


@pytest.mark.parametrize(("name", "length"), [("uci-har", 128), ("harbox", 100)])
def test_each_client_is_one_person_split_in_time(name, length):
    write_dataset(name, users=3, windows=10)
    data = natural(name, 3)
    for client in range(3):
        written = overlapping_windows(client + 1, 1, 10, length).transpose(0, 2, 1)
        shard, held_out = data.shard(client), data.held_out(client)
        assert shard.x[shard.y == 1] == pytest.approx(written[:6], abs=1e-6)
        assert held_out.x[held_out.y == 1] == pytest.approx(written[8:], abs=1e-6)
    assert len(data.test) == sum(len(data.held_out(client)) for client in range(3))
    with pytest.raises(InputError, match="3 users, too few for 4"):
        natural(name, 4)


@pytest.mark.parametrize("name", ["uci-har", "harbox"])
@pytest.mark.parametrize("partition", ["natural", "iid"])
def test_no_reading_is_both_trained_and_tested_on(name, partition):
    write_dataset(name, users=2)
    data = load_federated(DataSettings(dataset=name, partition=partition, public=0.2), 2, 0)
    trained = readings(np.concatenate([data.shard(0).x, data.shard(1).x, data.public]))
    assert len(readings(data.test.x)) < len(data.test) * data.spec["shape"][1]  # Windows do overlap.
    assert not trained & readings(data.test.x)


def test_harbox_users_with_little_data():
    folder = write_dataset("harbox", users=2) / "large_scale_HARBox"
    (folder / "10").mkdir()
    rows = (folder / "1/Hop_train.txt").read_text().splitlines()
    (folder / "10/Hop_train.txt").write_text("\ufeff" + "\r\n".join(rows[:150]))
    (folder / "10/Call_train.txt").write_text("")
    data = natural("harbox", 3, public=0.9)
    assert data.label_counts(1)[4] == 0
    assert data.label_counts(2).tolist() == [0, 1, 0, 0, 0]
    assert data.held_out(2) is None


def test_ag_news_words_come_from_training_text_alone():
    folder = write_dataset("ag-news")
    (folder / "train.csv").write_text('"1","Red fox","The red\\fox #39;s den, ""Red"""\n"4","","?"\n')
    (folder / "test.csv").write_text(f'"2","Hen hen","hen fox"\n"3","","{"red " * 100}"\n')
    corpus = read_corpus(DATASETS["ag-news"])
    assert corpus.vocabulary == 4  # Padding, unknown, red and fox.
    assert corpus.train.x[:, :9].tolist() == [[2, 3, 1, 2, 3, 1, 1, 2, 0], [1, 0, 0, 0, 0, 0, 0, 0, 0]]
    assert corpus.test.x.tolist() == [[1, 1, 1, 3] + [0] * 60, [2] * 64]
    assert (corpus.train.y.tolist(), corpus.test.y.tolist()) == ([0, 3], [1, 2])


def test_ag_news_saved_from_a_spreadsheet():
    path = write_dataset("ag-news") / "train.csv"
    clean = read_corpus(DATASETS["ag-news"]).train
    path.write_text("\ufeffClass Index,Title,Description\n" + path.read_text() + ",,\n\n", newline="\r\n")
    assert np.array_equal(read_corpus(DATASETS["ag-news"]).train.x, clean.x)
    path.write_text("1;Title;Text, and, more\n")
    with pytest.raises(InputError, match=r"train\.csv.* line 1 .* by commas"):
        read_corpus(DATASETS["ag-news"])


def write_sentences(folder, split, by_user):
    with h5py.File(folder / f"stackoverflow_{split}.h5", "w") as file:
        for user, texts in by_user.items():
            file.create_dataset(f"examples/{user}/tokens", data=texts, dtype=h5py.string_dtype())


def test_stackoverflow_predicts_the_next_word():
    folder = write_dataset("stackoverflow")
    write_sentences(folder, "train", {"ann": ["word0 naïve word1", "word2 " * 30], "early": ["word3"]})
    write_sentences(folder, "test", {"ann": ["word4"], "late": ["word5"]})
    data = natural("stackoverflow", 1)

    def words(row):
        return " ".join(data.class_names[number] for number in row if number)

    assert list(map(words, data.shard(0).x)) == ["<start> word0 <unknown> word1", "<start>" + " word2" * 19]
    assert list(map(words, data.shard(0).y)) == ["word0 <unknown> word1 <end>", " ".join(["word2"] * 20)]
    assert list(map(words, data.held_out(0).y)) == ["word4 <end>"]
    assert sorted(map(words, data.test.y)) == ["word4 <end>", "word5 <end>"]
    assert data.label_counts(0).sum() == 24
    assert data.spec["classes"] == data.spec["vocabulary"] == 43
    with pytest.raises(InputError, match="1 users with both training and test data"):
        natural("stackoverflow", 2)


def test_stackoverflow_reads_only_the_users_it_needs(monkeypatch):
    write_dataset("stackoverflow", users=30, sentences=8)
    monkeypatch.setattr(stackoverflow, "TESTED", 5)
    opened, original = [], h5py.Dataset.__getitem__
    monkeypatch.setattr(h5py.Dataset, "__getitem__", lambda d, key: opened.append(d.name) or original(d, key))
    few = natural("stackoverflow", 2, partitions=30)
    assert len(opened) == 2 + 2 + 3  # Two users' training and test data, and five sentences for the global test.
    many, reseeded = natural("stackoverflow", 9), natural("stackoverflow", 2, seed=1)
    assert np.array_equal(few.shard(1).x, many.shard(1).x)
    assert not np.array_equal(few.shard(1).x, reseeded.shard(1).x)
    assert np.array_equal(many.test.x, reseeded.test.x)
