"""Splits and folds of samples with several tags give every part its share of every tag."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench_core.backend.data.tag_splits import folds_by_tags, hold_out_by_tags


def long_tailed(seed):
    """1,000 samples, whose 30 labels have from 500 positives down to 2."""
    rng = np.random.default_rng(seed)
    tags = np.zeros((1000, 30), bool)
    for label, count in enumerate(np.geomspace(500, 2, 30).astype(int)):
        tags[rng.choice(1000, count, replace=False), label] = True
    return tags


def test_rare_tags_are_in_both_splits_and_common_ones_keep_their_share():
    for seed in range(10):
        tags = long_tailed(seed)
        held = hold_out_by_tags(np.arange(1000), tags, 0.1, seed)
        totals, counts = tags.sum(axis=0), tags[held].sum(axis=0)
        assert (counts > 0).all() and (counts < totals).all()
        misses = np.abs(counts - 0.1 * totals)
        assert misses[5:].max() <= 1.5 and (misses[:5] < 0.03 * totals[:5]).all()
        assert 90 <= len(held) <= 120  # Every rare tag adds a sample.


def test_a_tag_that_one_sample_has_is_trained_on():
    tags = np.ones((10, 2), bool)
    tags[1:, 1] = False
    assert not any(0 in hold_out_by_tags(np.arange(10), tags, 0.8, seed) for seed in range(10))


def test_folds_share_out_each_tag_and_differ_by_seed():
    tags = long_tailed(0)
    folds = folds_by_tags(np.arange(1000), tags, 5, seed=0)
    counts = np.array([tags[fold].sum(axis=0) for fold in folds])
    assert (counts[:, tags.sum(axis=0) >= 5] > 0).all()
    assert np.ptp(counts, axis=0).max() <= 3
    assert [len(fold) for fold in folds] == [200] * 5
    assert len({*folds[0]} & {*folds_by_tags(np.arange(1000), tags, 5, seed=1)[0]}) < 100


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(2, 12), st.integers(0, 20), st.floats(0, 1))
def test_folds_partition_the_samples_and_none_is_empty(seed, count, spare, density):
    samples = 2 * np.arange(count + spare)
    tags = np.random.default_rng(seed).random((2 * len(samples), 4)) < density
    folds = folds_by_tags(samples, tags, count, seed)
    assert len(folds) == count and all(len(fold) for fold in folds)
    assert sorted(np.concatenate(folds)) == samples.tolist()
