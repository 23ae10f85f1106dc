"""IDX files, and the bundled dataset that is made of them."""

import gzip
import runpy
import struct
from pathlib import Path

import numpy as np
import pytest

from tests.support.datasets import fashion, write_idx
from workbench_core import InputError
from workbench_core.backend.data.dataset import open_dataset
from workbench_core.locations import resource
from workbench_core.spec.experiment.data_options import DataOptions

FULL = Path("/usr/share/datasets/fashion-mnist")


@pytest.fixture
def mnist(tmp_path):
    images, labels = fashion("train")
    write_idx(tmp_path / "mnist", "train", images[:300], labels[:300])
    write_idx(tmp_path / "mnist", "t10k", images[300:340], labels[300:340])
    return tmp_path / "mnist"


def test_fashion_mini_is_balanced_and_named():
    dataset = open_dataset(DataOptions(), 0, "classification")
    assert np.bincount(dataset.labels[dataset.train]).tolist() == [1000] * 10
    assert np.bincount(dataset.labels[dataset.val]).tolist() == [200] * 10
    assert (dataset.classes[9], dataset.shape) == ("Ankle boot", (1, 28, 28))


@pytest.mark.slow
@pytest.mark.skipif(not FULL.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_the_bundled_files_are_what_their_script_cuts_from_fashion_mnist(tmp_path):
    bundled = resource("data", "fashion-mini")
    runpy.run_path(str(bundled / "cut.py"))["cut"](FULL, tmp_path)
    for path in bundled.glob("*.gz"):
        cut = (tmp_path / path.name).read_bytes()
        assert gzip.decompress(cut) == gzip.decompress(path.read_bytes())


def test_validation_comes_from_train_and_the_test_split_is_scored_only_on_request(mnist, fit):
    dataset = open_dataset(DataOptions(source=str(mnist), validation=0.2), 0, "classification")
    assert dataset.test.tolist() == list(range(300, 340))
    assert sorted([*dataset.train, *dataset.val]) == list(range(300))
    expected = np.round(np.bincount(dataset.labels[:300]) * 0.2)
    assert np.bincount(dataset.labels[dataset.val]).tolist() == expected.tolist()
    assert "test/accuracy" not in fit({"data.source": mnist}).metrics
    scored = fit({"data.source": mnist, "train.score_test": True})
    assert scored.curve("test/accuracy")[0].tolist() == [scored.steps]


def test_gzip_is_recognised_by_content(mnist):
    before = open_dataset(DataOptions(source=str(mnist)), 0, "classification").fingerprint
    path = mnist / "train-images-idx3-ubyte"
    path.write_bytes(gzip.compress(path.read_bytes()))
    (mnist / "t10k-labels-idx1-ubyte").rename(mnist / "t10k-labels.idx1-ubyte.gz")
    assert open_dataset(DataOptions(source=str(mnist)), 0, "classification").fingerprint == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-5], "announces 235,200 bytes"),
        (lambda data: data[:3], "not a whole IDX file"),
        (lambda data: gzip.compress(data)[:-99], "not a whole IDX file"),
        (lambda data: b"<html>" + data, "does not announce"),
        (lambda data: struct.pack(">4I", 0x803, 2**31, 999, 999), "the limit is 8 GiB"),
        (lambda data: struct.pack(">4I", 0x803, 299, 28, 28) + data[16:-784], "300 labels"),
    ],
)
def test_a_damaged_file_is_named(mnist, damage, message):
    path = mnist / "train-images-idx3-ubyte"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message) as caught:
        open_dataset(DataOptions(source=str(mnist)), 0, "classification")
    assert path.name in str(caught.value)
