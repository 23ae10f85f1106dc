"""Arrays in NPY, NPZ and HDF5 files: their names, their kinds, and reading them in place."""

import zipfile

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench_core.backend.data.dataset import open_dataset
from workbench_core.backend.data.formats.array_files import arrays_in
from workbench_core.backend.data.sources import array_stores
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions


def samples_of(dataset):
    return np.stack([dataset.read(index) for index in range(len(dataset.store))])


PIXELS = np.random.default_rng(0).integers(0, 256, (6, 5, 4, 3), np.uint8)
LABELS = np.array([0, 1, 2, 0, 1, 2])


def save(path, arrays):
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            for name, array in arrays.items():
                file[name] = array.astype("S") if array.dtype.kind == "U" else array
    return path


@pytest.mark.parametrize("suffix", [".npz", ".h5"])
@pytest.mark.parametrize(
    "arrays",
    [
        {"x": PIXELS, "y": LABELS},
        {"images": PIXELS.transpose(0, 3, 1, 2), "labels": LABELS[:, None].astype(float)},
        {"data": PIXELS / 255, "targets": np.eye(3)[LABELS]},
        {"X": PIXELS.astype(np.uint16) * 257, "Y": np.array(list("abcabc"))},
        {"x_train": PIXELS[:4], "y_train": LABELS[:4], "val/x": PIXELS[4:], "val/y": LABELS[4:]},
    ],
)
def test_arrays_are_read_in_each_common_layout(tmp_path, dataset_of, suffix, arrays):
    dataset = dataset_of(save(tmp_path / f"a{suffix}", arrays))
    np.testing.assert_array_equal(samples_of(dataset), PIXELS)
    assert dataset.labels.tolist() == LABELS.tolist()
    assert dataset.val.tolist() == ([4, 5] if "val/x" in arrays else [])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"pics": PIXELS}, "It has: pics"),
        ({"x": PIXELS, "y": LABELS[:2]}, "one label for each sample"),
        ({"x": PIXELS, "y": LABELS / 7}, "whole number or name"),
        ({"x": PIXELS, "y": LABELS, "x_val": PIXELS[:, :3], "y_val": LABELS}, "one shape"),
        ({"x": PIXELS, "y": np.ones((6, 3))}, "task to multilabel"),
        ({"x": PIXELS.astype(complex), "y": LABELS}, "plain numbers"),
        ({"x": np.array([{}] * 6), "y": LABELS}, "plain numbers"),
        ({"x": np.full((6, 2), np.nan), "y": LABELS}, "not finite"),
    ],
)
def test_wrong_arrays_are_explained(tmp_path, dataset_of, arrays, message):
    with pytest.raises(InputError, match=message):
        dataset_of(save(tmp_path / "a.npz", arrays))


def test_unused_or_ambiguous_arrays_are_pointed_out(tmp_path, dataset_of):
    arrays = {"xtrain": PIXELS.astype(np.uint16), "ytrain": LABELS, "ids": LABELS}
    dataset = dataset_of(save(tmp_path / "a.npz", arrays | {"testX": PIXELS, "testY": LABELS}))
    np.testing.assert_array_equal(samples_of(dataset)[dataset.train], PIXELS)
    assert len(dataset.test) == 6 and dataset.warnings[0].endswith("not used: ids.")
    with pytest.raises(InputError, match="Keep one array"):
        dataset_of(save(tmp_path / "a.npz", {"images": PIXELS, "features": PIXELS, "y": LABELS}))


@pytest.mark.parametrize("source", ["", "digits_X_train.npy"])
def test_npy_files_are_found_beside_each_other(tmp_path, dataset_of, source):
    for split, part in (("train", slice(4)), ("val", slice(4, 6))):
        np.save(tmp_path / f"digits_X_{split}.npy", PIXELS[part])
        np.save(tmp_path / f"digits_y_{split}.npy", LABELS[part].reshape(-1, 1, 1))
    dataset = dataset_of(tmp_path / source)
    np.testing.assert_array_equal(samples_of(dataset), PIXELS)
    assert (dataset.labels.tolist(), dataset.val.tolist()) == (LABELS.tolist(), [4, 5])


def test_two_sets_of_npy_files_are_never_mixed(tmp_path, dataset_of):
    for name, labels in (("a", LABELS), ("b", LABELS[::-1])):
        np.save(tmp_path / f"{name}_x.npy", PIXELS)
        np.save(tmp_path / f"{name}_y.npy", labels)
    with pytest.raises(InputError, match=r"more than one set of arrays. Name one file"):
        dataset_of(tmp_path)
    assert dataset_of(tmp_path / "b_x.npy").labels.tolist() == LABELS[::-1].tolist()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    shape=st.lists(st.integers(1, 4), min_size=1, max_size=4),
    dtype=st.sampled_from(["u1", ">i2", "<f4", "f8", "?"]),
    suffix=st.sampled_from([".npy", ".npz", ".h5"]),
)
def test_rows_and_blocks_equal_the_saved_array(tmp_path_factory, shape, dtype, suffix):
    array = np.random.default_rng(0).integers(0, 100, shape).astype(dtype)
    path = tmp_path_factory.mktemp("arrays") / f"x{suffix}"
    if suffix == ".npy":
        np.save(path, array)
    else:
        save(path, {"first": LABELS, "x": array})
    stored = list(arrays_in(path).values())[-1]
    np.testing.assert_array_equal(stored.whole(), array)
    np.testing.assert_array_equal([stored.row(index) for index in range(len(array))], array)


@pytest.mark.parametrize("suffix", [".npz", ".h5"])
@pytest.mark.parametrize("shape", [(7,), (40, 3), (3, 6, 6)], ids=["rows", "signals", "images"])
def test_arrays_read_in_place_give_the_same_batches(
    tmp_path, dataset_of, load, monkeypatch, suffix, shape
):
    samples = np.random.default_rng(0).normal(size=(6, *shape))
    arrays = {
        "x_train": samples[:4],
        "y_train": LABELS[:4],
        "x_val": samples[4:],
        "y_val": LABELS[4:],
    }
    path = save(tmp_path / f"a{suffix}", arrays)
    in_memory = dataset_of(path)
    (expected,), _ = load(in_memory)
    monkeypatch.setattr(array_stores, "MOST_IN_MEMORY", 0)
    in_place = dataset_of(path, workers=0)
    assert isinstance(in_place.store, array_stores.InPlaceStore)
    np.testing.assert_array_equal(samples_of(in_place), samples_of(in_memory))
    for name in ("fast", "dataloader"):
        (batch,), loader = load(in_place, name)
        torch.testing.assert_close(batch.data, expected.data)
        assert not any("cached" in note for note in loader.notes)
    before = in_place.fingerprint
    samples[5] += 1
    assert dataset_of(save(path, arrays)).fingerprint != before


def test_an_array_far_larger_than_memory_opens(tmp_path, dataset_of):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (10**5, 2**20), "f4", chunks=(1, 2**16))[77, -1] = 5
        file["y"] = np.arange(10**5) % 2
    dataset = dataset_of(tmp_path / "a.h5")
    assert isinstance(dataset.store, array_stores.InPlaceStore) and dataset.read(77).sum() == 5


def test_a_huge_compressed_array_is_refused_from_its_header(tmp_path, dataset_of):
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open("x.npy", "w") as member:
            header = {"descr": "<f4", "fortran_order": False, "shape": (6, 2**30)}
            np.lib.format.write_array_header_1_0(member, header)
        with archive.open("y.npy", "w") as member:
            np.save(member, LABELS)
    with pytest.raises(InputError, match=r"24 GiB.*compressed. Save it with numpy.save"):
        dataset_of(tmp_path / "a.npz")


@pytest.mark.parametrize("steps_first", [False, True])
def test_each_channel_of_a_signal_is_standardised(tmp_path, dataset_of, load, steps_first):
    signals = np.random.default_rng(0).normal([[0], [-500], [3]], [[1e-3], [40], [2]], (6, 3, 50))
    saved = signals.transpose(0, 2, 1) if steps_first else signals
    dataset = dataset_of(save(tmp_path / "a.npz", {"x": saved, "y": LABELS}))
    (batch,), _ = load(dataset)
    mean, std = signals.mean((0, 2), keepdims=True), signals.std((0, 2), keepdims=True)
    np.testing.assert_allclose(batch.data["inputs"], (signals - mean) / std, atol=1e-4)
    assert dataset.warnings == []


@pytest.mark.parametrize(
    ("shape", "dtype", "kind", "expected", "doubted"),
    [
        ((28, 28), "f4", "auto", (1, 28, 28), False),
        ((10, 60), "u1", "auto", (1, 10, 60), False),
        ((20, 40), "f4", "auto", (1, 20, 40), True),
        ((20, 40), "f4", "signals", (20, 40), False),
        ((32, 200), "f4", "auto", (32, 200), True),
        ((40, 20), "f4", "channels_by_steps", (40, 20), False),
        ((30,), "f4", "signals", (1, 30), False),
        ((4, 5), "f4", "features", (20,), False),
    ],
)
def test_the_kind_of_a_sample_is_doubted_until_it_is_named(
    tmp_path, dataset_of, shape, dtype, kind, expected, doubted
):
    samples = np.random.default_rng(0).uniform(0, 255, (6, *shape)).astype(dtype)
    dataset = dataset_of(save(tmp_path / "a.npz", {"x": samples, "y": LABELS}), array_kind=kind)
    assert dataset.shape == expected
    assert any("data.array_kind" in warning for warning in dataset.warnings) == doubted


@pytest.mark.parametrize("suffix", [".npz", ".h5"])
def test_a_file_may_hold_one_split_or_one_array(tmp_path, dataset_of, suffix):
    for folder in ("splits", "arrays"):
        (tmp_path / folder).mkdir()
    for split, rows in (("train", slice(4)), ("valid", slice(4, None))):
        arrays = {"x": PIXELS[rows], "y": LABELS[rows]}
        save(tmp_path / f"splits/cells_{split}{suffix}", arrays)
        for name, array in arrays.items():
            save(tmp_path / f"arrays/cells_{split}_{name}{suffix}", {name: array})
    for source in ("splits", f"arrays/cells_train_x{suffix}"):
        dataset = dataset_of(tmp_path / source)
        np.testing.assert_array_equal(samples_of(dataset), PIXELS)
        assert dataset.labels.tolist() == LABELS.tolist() and dataset.val.tolist() == [4, 5]


def test_a_file_for_each_sample_is_refused_with_the_way_to_stack_them(tmp_path, dataset_of):
    for kind in ("walk", "run"):
        (tmp_path / kind).mkdir()
        np.save(tmp_path / kind / "1.npy", PIXELS[0])
    with pytest.raises(InputError, match=r"numpy\.stack"):
        dataset_of(tmp_path)


def test_amounts_are_said_to_suit_regression_which_reads_them(tmp_path, dataset_of):
    amounts = np.arange(30) * 1.5
    path = save(tmp_path / "a.npz", {"x": np.eye(30), "y": amounts[:, None]})
    with pytest.raises(InputError, match="set task to regression"):
        dataset_of(path)
    dataset = open_dataset(DataOptions(source=str(path)), 0, "regression")
    assert dataset.targets.values.tolist() == amounts.tolist()
    whole = save(tmp_path / "b.npz", {"x": np.eye(30), "y": amounts * 2})
    assert "set task to regression" in dataset_of(whole).warnings[0]
