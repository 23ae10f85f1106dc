"""How a step's samples are divided among ranks and micro-batches."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from workbench_core import Experiment
from workbench_core.spec.experiment.batch_plan import BatchPlan, batch_plan_of


def test_the_effective_batch_counts_micro_batches_and_ranks():
    experiment = Experiment.from_table({"train": {"batch_size": 8}})
    assert batch_plan_of(experiment, ranks=1).effective_batch == 8
    accumulating = experiment.with_values({"tricks.accumulation.steps": 3})
    assert batch_plan_of(accumulating, ranks=2).effective_batch == 48


@given(
    count=st.integers(2, 300),
    plan=st.builds(
        BatchPlan,
        batch_size=st.integers(2, 20),
        micro_batches=st.integers(1, 4),
        ranks=st.integers(1, 3),
        no_singles=st.booleans(),
    ),
)
def test_every_plan_takes_each_sample_once_and_in_order(count, plan):
    batches = []
    for start, end in pairwise([0, *plan.step_ends(count)]):
        shards = [plan.shard(np.arange(start, end), rank) for rank in range(plan.ranks)]
        for of_all_ranks in zip(*shards, strict=True):  # All ranks must take equally many.
            batches.extend(of_all_ranks)
    assert np.concatenate(batches).tolist() == list(range(count))
    sizes = [len(batch) for batch in batches]
    assert max(sizes) <= (plan.batch_size + 2 if plan.no_singles else plan.batch_size)
    if plan.no_singles and count >= 2 * plan.ranks:
        assert min(sizes) >= 2
