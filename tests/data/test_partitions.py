import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fltui_core.common.documents import validate
from fltui_core.common.errors import InputError
from fltui_core.data.federated import load_federated
from fltui_core.data.partitions import SMALLEST, deal
from fltui_core.scenario.data import DataSettings

CHUNKS = {"iid": 1, "non-iid": 4, "extreme-non-iid": 1}
CIFAR_LABELS = {classes: np.random.default_rng(0).permutation(np.arange(50_000) % classes) for classes in (10, 100)}


def dealt(partition, labels, count, seed=0, classes=10, **keys):
    settings = DataSettings(dataset="digits", partition=partition, **keys)
    return deal(settings, labels, classes, count, np.random.default_rng(seed))


@pytest.mark.parametrize("partition", [*CHUNKS, "dirichlet", "quantity"])
@given(
    st.lists(st.integers(0, 9), min_size=4, max_size=300).map(np.array),
    st.integers(0, 2**63 - 1),
    st.sampled_from([0.001, 0.1, 1.0, 1e6]),
    st.data(),
)
def test_partitions_are_disjoint_complete_and_repeatable(partition, labels, seed, alpha, choices):
    count = choices.draw(st.integers(1, len(labels) // CHUNKS.get(partition, 1)))
    parts = dealt(partition, labels, count, seed, alpha=alpha)
    sizes, rows = [len(part) for part in parts], np.concatenate(parts)
    assert len(parts) == count
    assert len(set(rows)) == len(rows)
    if partition in CHUNKS:
        assert len(set(sizes)) == 1
        assert len(labels) - len(rows) == len(labels) % (count * CHUNKS[partition])
    else:
        assert len(rows) == len(labels)
        assert min(sizes) >= min(SMALLEST, len(labels) // count)
    assert np.array_equal(rows, np.concatenate(dealt(partition, labels, count, seed, alpha=alpha)))


@pytest.mark.parametrize(
    ("partition", "classes", "chunks", "size"),
    [
        ("non-iid", 10, 4, 780),
        ("non-iid", 100, 10, 780),
        ("extreme-non-iid", 10, 1, 781),
        ("extreme-non-iid", 100, 2, 780),
    ],
)
def test_the_papers_64_partitions(partition, classes, chunks, size):
    labels = CIFAR_LABELS[classes]
    parts = dealt(partition, labels, 64, classes=classes)
    assert {len(part) for part in parts} == {size}
    spans = [len(set(labels[chunk])) for part in parts for chunk in np.split(part, chunks)]
    assert max(spans) == 2
    assert spans.count(2) < classes
    assert len(set(labels[np.concatenate(parts[:8])])) > 4  # The first clients do not all get the first labels.


def test_alpha_sets_the_label_skew():
    labels = CIFAR_LABELS[10]

    def top_share(alpha):
        return np.mean([np.bincount(labels[p]).max() / len(p) for p in dealt("dirichlet", labels, 100, alpha=alpha)])

    assert top_share(0.01) > 0.85 > top_share(0.5) > 0.25 > top_share(5.0) > top_share(1000.0)


def test_quantity_skews_sizes_and_not_labels():
    labels = CIFAR_LABELS[10]
    parts = sorted(dealt("quantity", labels, 20), key=len)
    assert len(parts[-1]) > 10 * len(parts[0])
    assert np.bincount(labels[parts[-1]]).max() < 0.12 * len(parts[-1])


@given(st.integers(0, 1000))
def test_few_classes(seed):
    labels = CIFAR_LABELS[10]
    parts = dealt("few-classes", labels, 20, seed)
    assert len(set(np.concatenate(parts))) == sum(map(len, parts))
    for part in parts:
        counts = np.unique(labels[part], return_counts=True)[1]
        assert 2 <= len(counts) <= 5
        assert set(counts) == {100}


def test_few_classes_clients_are_tested_on_their_own_classes():
    data = load_federated(DataSettings(dataset="digits", partition="few-classes", samples_per_class=10), 8, 0)
    for client in range(8):
        local_classes = np.unique(data.shard(client).y)
        assert np.array_equal(data.held_out(client).y, data.test.y[np.isin(data.test.y, local_classes)])


def test_more_clients_bring_more_data_and_another_seed_other_data():
    settings = DataSettings(dataset="digits", partitions=64)
    few, many, reseeded = (load_federated(settings, *arguments) for arguments in [(8, 0), (64, 0), (8, 1)])
    assert np.array_equal(few.shard(7).x, many.shard(7).x)
    assert not np.array_equal(few.shard(7).x, reseeded.shard(7).x)
    assert few.label_counts(7).sum() == few.size(7) == len(few.shard(7)) == 1442 // 64
    assert few.public is None


def test_public_data_is_in_no_partition_and_not_in_the_test_set():
    data = load_federated(DataSettings(dataset="digits", partition="dirichlet", public=0.1), 5, 0)
    private = {x.tobytes() for client in range(5) for x in data.shard(client).x}
    assert (len(data.public), len(private)) == (144, 1442 - 144)
    assert not {x.tobytes() for x in data.public} & (private | {x.tobytes() for x in data.test.x})


@pytest.mark.parametrize(
    ("keys", "clients", "reason"),
    [
        ({}, 1443, "1,442 training samples, too few for 1,443"),
        ({"partitions": 4}, 5, "5 clients need a partition each"),
        ({"partition": "non-iid"}, 400, "need 1,600 samples"),
        ({"partition": "few-classes"}, 20, "runs out of samples"),
        ({"public": 0.9999}, 1, "0 training samples"),
    ],
)
def test_partitions_that_cannot_be_made(keys, clients, reason):
    with pytest.raises(InputError, match=reason):
        load_federated(DataSettings(dataset="digits", **keys), clients, 0)


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ({"dataset": "cifar-10"}, "Did you mean 'cifar10'"),
        ({"dataset": "mnist", "partition": "natural"}, "partition: .* suits uci-har"),
        ({"dataset": "mnist", "alpha": 0.1}, 'alpha: .* add partition = "dirichlet"'),
        ({"dataset": "stackoverflow", "partition": "dirichlet"}, "no classes to skew"),
        ({"dataset": "ag-news", "partition": "few-classes"}, "max_classes: .* the 4 classes"),
        ({"dataset": "uci-har", "augment": True}, "augment: crops and flips images"),
    ],
)
def test_settings_that_do_not_go_together(table, reason):
    with pytest.raises(InputError, match=reason):
        validate(DataSettings, table, lambda _: "scenario.toml")
