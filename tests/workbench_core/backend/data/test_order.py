from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from workbench_core.backend.data import keyed
from workbench_core.backend.data.order import BatchPlan, epoch_order


@given(st.integers(2, 300), st.integers(2, 20), st.integers(1, 4), st.integers(1, 3), st.booleans())
def test_every_cut_takes_every_sample_once_and_in_order(count, size, micro, ranks, no_singles):
    order, cut = epoch_order(np.arange(count), 1, 0), BatchPlan(size, micro, ranks, no_singles)
    batches = [
        batch
        for start, end in pairwise([0, *cut.step_ends(count)])
        for together in zip(*(cut.shard(order[start:end], r) for r in range(ranks)), strict=True)
        for batch in together
    ]
    assert np.concatenate(batches).tolist() == order.tolist()
    assert sorted(order) == list(range(count))
    assert max(map(len, batches)) <= size + 2 * no_singles
    if no_singles and count >= 2 * ranks:
        assert min(map(len, batches)) >= 2


def test_the_order_depends_on_seed_and_epoch_alone():
    orders = [tuple(epoch_order(np.arange(20), s, e)) for s, e in [(0, 0), (0, 1), (1, 0), (0, 0)]]
    assert len(set(orders)) == 3 and orders[0] == orders[3]


def test_the_draws_are_splitmix64_and_uniform():
    assert (
        keyed._mix(np.zeros(1, np.uint64))[0] == 0xE220A8397B1DCDAF
    )  # Its published first output.
    counts, _ = np.histogram(keyed.uniform(np.arange(100_000), 0), 10, (0, 1))
    assert np.abs(counts - 10_000).max() < 400
