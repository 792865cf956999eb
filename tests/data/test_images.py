import gzip
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

from fltui_core.common.errors import InputError
from fltui_core.data.federated import load_federated
from fltui_core.data.readers import read_corpus
from fltui_core.scenario.data import DataSettings
from fltui_core.scenario.datasets import DATASETS
from tests.support.datasets import images, python2_pickle, write_dataset

PUBLISHED = ["mnist", "fashion-mnist", "cifar10", "cifar100"]


def test_a_scenario_can_name_the_catalogs_datasets_and_a_near_miss_is_corrected():
    assert [DataSettings(dataset=name).dataset for name in DATASETS] == list(DATASETS)
    with pytest.raises(ValueError, match="Did you mean 'cifar10'"):
        DataSettings(dataset="cifar-10")


def test_digits_have_a_fixed_stratified_test_set():
    first, second = (load_federated(DataSettings(dataset="digits"), 1, seed) for seed in (0, 1))
    assert np.array_equal(first.test.x, second.test.x)
    assert np.array_equal(np.bincount(first.test.y), (first.label_counts(0) + np.bincount(first.test.y)) // 5)
    assert first.size(0) + len(first.test) == 1797
    assert not {x.tobytes() for x in first.test.x} & {x.tobytes() for x in first.shard(0).x}


@pytest.mark.parametrize("name", PUBLISHED)
def test_images_come_back_as_written_with_their_statistics(name):
    write_dataset(name, train=150, test=20)
    corpus, (x, y) = read_corpus(DATASETS[name]), images(DATASETS[name], 150, "train")
    assert corpus.train.x.dtype == np.uint8
    assert np.array_equal(corpus.train.x, x)
    assert np.array_equal(corpus.train.y, y)
    assert np.array_equal(corpus.test.x, images(DATASETS[name], 20, "test")[0])
    spec = json.loads(json.dumps(load_federated(DataSettings(dataset=name), 2, 0).spec))
    assert spec["mean"] == pytest.approx(x.mean(axis=(0, 2, 3)))
    assert spec["std"] == pytest.approx(x.std(axis=(0, 2, 3)))
    assert (spec["shape"], spec["classes"]) == (list(x.shape[1:]), DATASETS[name].classes)


def test_the_cifar_fixture_is_what_numpy_itself_would_load():
    content = (write_dataset("cifar10") / "cifar-10-batches-py/test_batch").read_bytes()
    loaded = pickle.loads(content.replace(b"numpy.core", b"numpy._core"), encoding="latin1")
    assert np.array_equal(loaded["data"].ravel(), read_corpus(DATASETS["cifar10"]).test.x.ravel())


def test_mnist_unpacked_by_hand_into_a_subfolder():
    folder = write_dataset("mnist")
    expected = read_corpus(DATASETS["mnist"])
    (folder / "MNIST/raw").mkdir(parents=True)
    for packed in list(folder.glob("*.gz")):
        (folder / "MNIST/raw" / packed.stem.replace("-idx", ".idx")).write_bytes(gzip.decompress(packed.read_bytes()))
        packed.rename(folder / f"._{packed.name}")
    (folder / "loop").symlink_to(folder)
    assert np.array_equal(load_federated(DataSettings(dataset="mnist"), 1, 0).test.x, expected.test.x)


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    batch = write_dataset("cifar10") / "cifar-10-batches-py/data_batch_3"
    batch.write_bytes(pickle.dumps({"data": Trap()}))
    with pytest.raises(InputError, match=r"data_batch_3: .*asks to run posix\.mkdir"):
        read_corpus(DATASETS["cifar10"])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ({"data": np.zeros((2, 3072), np.uint8), "labels": [0, 10]}, "from 0 to 9"),
        ({"data": np.zeros((2, 3072), np.uint8), "labels": [0]}, "1 labels for 2 samples"),
        ({"data": np.zeros((2, 3072), object), "labels": [0, 1]}, "not single bytes"),
        ({"labels": [0]}, "data"),
    ],
)
def test_a_batch_with_wrong_contents_is_named(table, reason):
    (write_dataset("cifar10") / "cifar-10-batches-py/test_batch").write_bytes(python2_pickle(table))
    with pytest.raises(InputError, match=f"test_batch: damaged.*{reason}"):
        read_corpus(DATASETS["cifar10"])


@pytest.mark.parametrize("name", [name for name in DATASETS if name != "digits"])
def test_any_damaged_file_is_named(name):
    files = sorted(path for path in write_dataset(name).rglob("*") if path.is_file())
    for path in files[:: -(-len(files) // 5)]:
        intact = path.read_bytes()
        cut = intact[: max(intact.rfind(b"\n", 0, len(intact) // 2), len(intact) // 4) + 6]  # In mid-line.
        # A list of words that is cut short is still a list of words.
        damage = [b""] if "word_count" in path.name else [cut, b"<html>Not found</html>"]
        for content in damage:
            path.write_bytes(content)
            with pytest.raises(InputError, match="damaged") as error:
                read_corpus(DATASETS[name])
            assert str(path) in str(error.value)
        path.write_bytes(intact)


def test_loading_imports_no_torch():
    write_dataset("cifar10")
    script = (
        "import sys; from fltui_core.data.federated import *; from fltui_core.scenario.data import DataSettings;"
        "load_federated(DataSettings(dataset='cifar10'), 2, 0); print({'torch', 'h5py'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
