"""Holding out a validation split, and taking a share of the training split."""

import h5py
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.support.datasets import write_classes
from workbench_core.backend.data import splits


@given(
    st.lists(st.integers(1, 40), min_size=1, max_size=5), st.floats(0.01, 0.9), st.integers(0, 9)
)
def test_each_class_gives_its_share_and_keeps_a_training_sample(counts, share, seed):
    labels = np.repeat(np.arange(len(counts)), counts)
    samples = np.arange(len(labels))
    held = np.bincount(labels[splits.hold_out(samples, labels, share, seed)], minlength=len(counts))
    assert (np.abs(held - share * np.array(counts)) <= 1).all() and (held < counts).all()
    less, more = (set(splits.take_share(samples, labels, s, seed)) for s in (share / 2, share))
    assert less <= more and set(labels[list(less)]) == set(labels)


@given(st.integers(0, 99))
def test_no_patient_is_on_both_sides_and_the_classes_stay_in_proportion(tmp_path, dataset_of, seed):
    patients = np.random.default_rng(seed).integers(0, 100, 600)
    rows = [f"p{p},{i},{'rare' if p % 4 == 0 else 'usual'}" for i, p in enumerate(patients)]
    (tmp_path / "t.csv").write_text("\n".join(["patient,value,label", *rows]))
    dataset = dataset_of(tmp_path / "t.csv", seed, validation=0.2, group_by="patient")
    assert not set(patients[dataset.train]) & set(patients[dataset.val]) and dataset.shape == (1,)
    shares = np.bincount(dataset.labels[dataset.val]) / np.bincount(dataset.labels)
    assert np.abs(shares - 0.2).max() < 0.04


def test_the_splits_are_saved_with_the_run(tmp_path, fit, dataset_of):
    folder = write_classes(tmp_path / "d", {"猫": 10, "犬": 10})
    run = fit({"data.source": folder, "data.validation": 0.2, "data.share": 0.5})
    dataset = dataset_of(folder, validation=0.2, share=0.5)
    with h5py.File(run.path) as file:
        split, names = file["splits/split"][:], file["splits/file"][:]
    assert np.bincount(split).tolist() == [8, 4]
    assert [name.decode() for name in names[split == 1]] == list(
        map(dataset.store.name, dataset.val)
    )
