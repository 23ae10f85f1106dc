"""The sample order and the keyed random numbers behind it."""

import numpy as np

from workbench_core.backend.data import keyed
from workbench_core.backend.data.order import epoch_order


def test_an_epoch_visits_every_sample_once():
    samples = np.arange(5, 300, 3)
    order = epoch_order(samples, seed=1, epoch=0)
    assert sorted(order) == samples.tolist()
    assert order.tolist() != samples.tolist()


def test_the_order_depends_on_seed_and_epoch_alone():
    keys = [(0, 0), (0, 1), (1, 0), (0, 0)]
    orders = [tuple(epoch_order(np.arange(20), seed, epoch)) for seed, epoch in keys]
    assert len(set(orders)) == 3 and orders[0] == orders[3]


def test_the_draws_are_splitmix64_and_uniform():
    published_first_output = 0xE220A8397B1DCDAF
    assert keyed._mix(np.zeros(1, np.uint64))[0] == published_first_output
    counts, _ = np.histogram(keyed.uniform(np.arange(100_000), 0), 10, (0, 1))
    assert np.abs(counts - 10_000).max() < 400
