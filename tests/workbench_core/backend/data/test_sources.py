"""Class folders, CIFAR files and downloads."""

import functools
import hashlib
import http.server
import socket
import sys
import threading
import unicodedata

import numpy as np
import pytest
from torchvision import datasets

from tests.support.datasets import write_classes, write_image
from workbench_core.backend.data.dataset import open_dataset
from workbench_core.errors import Cancelled, InputError
from workbench_core.locations import resource
from workbench_core.spec.catalog.sources import missing_downloads
from workbench_core.spec.experiment.data_options import DataOptions


@pytest.mark.skipif(sys.platform == "win32", reason="symbolic links need a privilege there")
def test_hidden_files_system_folders_and_link_loops_are_ignored(tmp_path, audit_of):
    folder = write_classes(tmp_path / "d", {"a": 1, "b": 1, ".ipynb_checkpoints": 1, "__MACOSX": 1})
    write_image(folder / "b" / "B.JPG")
    write_image(folder / "b" / ".ipynb_checkpoints" / "0.png")
    for name in ("._a.jpg", ".DS_Store", "notes.txt"):
        (folder / "a" / name).write_text("junk")
    (folder / "a" / "loop").symlink_to(folder / "a")
    report = audit_of(folder)
    assert report.classes == ["a", "b"]
    assert report.counts == {"train": [1, 2]}
    assert report.problems == []


@pytest.mark.parametrize(
    ("train", "val"), [("train", "val"), ("Train", "VALID"), ("training", "Validation")]
)
def test_a_class_missing_from_validation_keeps_the_indices(tmp_path, dataset_of, train, val):
    write_classes(tmp_path / "d" / train, {"a": 2, "b": 2, "c": 2})
    write_classes(tmp_path / "d" / val, {"a": 1, "c": 1})
    dataset = dataset_of(tmp_path / "d", validation=0.5)
    assert dataset.labels[dataset.val].tolist() == [0, 2] and len(dataset.train) == 6
    assert dataset.warnings == ["The val split has no samples of 'b'."]


def test_pictures_of_trains_are_a_class_and_a_wrapper_folder_is_not(tmp_path, dataset_of):
    write_classes(tmp_path / "zip" / "vehicles", {"bus": 1, "train": 1})
    assert dataset_of(tmp_path / "zip").classes == ["bus", "train"]


def test_an_unlabelled_test_folder_is_left_out_with_a_warning(tmp_path, dataset_of):
    write_classes(tmp_path / "d" / "train", {"a": 1, "b": 1})
    write_classes(tmp_path / "d", {"test": 3})
    dataset = dataset_of(tmp_path / "d")
    assert dataset.classes == ["a", "b"] and "3 images in test" in dataset.warnings[0]


def test_sources_join_by_class_name_in_any_script_and_at_any_size(tmp_path, dataset_of, load):
    first = write_classes(tmp_path / "گربه‌ها", {"cat": 1, "dog": 1}, size=(40, 30))
    second = write_classes(tmp_path / "собаки", {"dog": 1, "fox": 1}, ".jpg", (9, 9))
    dataset = dataset_of([first, second], image_size=12)
    (batch,), _ = load(dataset)
    assert dataset.classes == ["cat", "dog", "fox"]
    assert batch.data["targets"].tolist() == [0, 1, 1, 2]
    assert batch.data["inputs"].shape == (4, 3, 12, 12)
    write_classes(first, {"パンダ": 1})
    write_classes(second, {unicodedata.normalize("NFD", "パンダ"): 1})
    assert dataset_of([first, second]).classes == ["cat", "dog", "fox", "パンダ"]


def test_listing_reports_progress_and_can_be_cancelled(tmp_path):
    (tmp_path / "d" / "a").mkdir(parents=True)
    for number in range(5000):
        (tmp_path / "d" / "a" / f"{number}.jpg").touch()
    seen = []

    def progress(doing, done, total):
        seen.append(done)
        if done > 2000:
            raise Cancelled("stop")

    with pytest.raises(Cancelled):
        open_dataset(DataOptions(source=str(tmp_path / "d")), 0, "classification", progress)
    assert seen == [1, 2001]


@pytest.mark.parametrize(
    ("names", "label_bytes"),
    [(("data_batch_1.bin", "test_batch.bin"), 1), (("train.bin", "test.bin"), 2)],
)
def test_cifar_records_are_read_and_a_truncated_file_is_refused(
    tmp_path, dataset_of, names, label_bytes
):
    planes = np.random.default_rng(0).integers(0, 256, (4, 3, 32, 32), np.uint8)
    coarse_label = b"\x09" if label_bytes == 2 else b""
    records = [coarse_label + bytes([i % 2]) + planes[i].tobytes() for i in range(4)]
    (tmp_path / names[0]).write_bytes(b"".join(records[:3]))
    (tmp_path / names[1]).write_bytes(records[3])
    for meta in ("batches.meta.txt", "fine_label_names.txt"):
        (tmp_path / meta).write_text("plane\ncar\n\n")
    dataset = dataset_of(tmp_path)
    assert (dataset.classes, dataset.labels.tolist(), dataset.test.tolist()) == (
        ["plane", "car"],
        [0, 1, 0, 1],
        [3],
    )
    np.testing.assert_array_equal(dataset.read(2), planes[2].transpose(1, 2, 0))
    (tmp_path / names[0]).write_bytes(records[0][:-1])
    with pytest.raises(InputError, match="not whole records"):
        dataset_of(tmp_path)


def test_a_download_comes_through_torchvision_and_offline_is_explained(dataset_of, monkeypatch):
    folder = resource("data", "fashion-mini")

    class Mirror(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path):
            return super().translate_path(path.replace("t10k", "val"))

    names = [name for name, _ in datasets.MNIST.resources]
    sums = [
        hashlib.md5((folder / n.replace("t10k", "val")).read_bytes()).hexdigest() for n in names
    ]
    monkeypatch.setattr(datasets.MNIST, "resources", list(zip(names, sums, strict=True)))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        monkeypatch.setattr(
            datasets.MNIST, "mirrors", [f"http://127.0.0.1:{closed_port.getsockname()[1]}/"]
        )
        with pytest.raises(InputError, match=r"Could not download MNIST.*Offline"):
            dataset_of("torchvision:MNIST")
    assert missing_downloads(["torchvision:MNIST"]) == "MNIST (12 MB)"
    with http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(Mirror, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setattr(datasets.MNIST, "mirrors", [f"http://127.0.0.1:{server.server_port}/"])
        try:
            dataset = dataset_of("torchvision:MNIST")
        finally:
            server.shutdown()
    assert (len(dataset.train), len(dataset.test), dataset.shape) == (10_000, 2000, (1, 28, 28))
    assert dataset_of("torchvision:MNIST").fingerprint == dataset.fingerprint
    assert not missing_downloads(["torchvision:MNIST"])


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "test_set"),
        ("train/train", "test/test"),
        ("seg_train/seg_train", "seg_test"),
    ],
)
def test_split_folders_never_become_classes(tmp_path, dataset_of, train, test):
    for split in (train, test):
        write_classes(tmp_path / "d" / split, {"cat": 1, "dog": 1})
        (tmp_path / "d" / split / "desktop.ini").touch()
    write_image(tmp_path / "d" / "docs" / "figure.png")
    dataset = dataset_of(tmp_path / "d")
    assert (dataset.classes, len(dataset.train), len(dataset.test)) == (["cat", "dog"], 2, 2)
    assert "Left out docs" in dataset.warnings[0]


def test_doubtful_layouts_and_unused_options_get_a_warning(tmp_path, dataset_of):
    for part in ("north", "south"):
        write_classes(tmp_path / "d" / part, {"cat": 1, "dog": 1})
    layout, unused = dataset_of(tmp_path / "d", label_column="breed").warnings
    assert "the same folders (cat, dog)" in layout and "label_column has no effect" in unused
