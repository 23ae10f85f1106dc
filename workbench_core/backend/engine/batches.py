"""Divides each epoch's sample order into steps, and loads this rank's micro-batches for each."""

from collections.abc import Generator
from contextlib import closing
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.batch import Batch, MicroBatch
from workbench_core.backend.data.grouping import grouped, groups_by_length
from workbench_core.backend.data.order import round_at
from workbench_core.backend.engine.position import Position
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.probes.eager_pass import first_samples
from workbench_core.backend.tricks.base import RecordSink
from workbench_core.errors import RunFailed

NOTHING_READ = "No batch of training samples can be read. 'trickbench check-data' says why."
_BATCHES_SEARCHED_FOR_FILLER = 16


class StepBatches(NamedTuple):
    """What one rank trains on in one optimizer step."""

    consumed: int
    """How many samples of the epoch all ranks together have used after this step."""
    batches: list[MicroBatch]


def steps_from(
    position: Position, setup: Setup, sink: RecordSink
) -> Generator[StepBatches, None, None]:
    """Yield steps without end. The caller advances `position`, which is read at each new round."""
    filler = _filler_samples(setup) if setup.batch_plan.ranks > 1 else None
    rank = setup.train_state.ranks.rank
    while True:
        whole_epoch, first_step = position.consumed == 0, position.step
        if whole_epoch:
            is_grouped = groups_by_length(setup.dataset)
            position.grouped_by = setup.batch_plan.effective_batch if is_grouped else 0
        size, rounds = len(setup.dataset.train), setup.train_state.rounds_per_epoch
        number = round_at(position.epoch, position.consumed, size, rounds)
        for trick in setup.tricks:
            trick.before_round(number)
        ends, steps = _rest_of_round(number, position, setup)
        shards = [setup.batch_plan.shard(samples, rank) for samples in steps]
        augmentation_epoch = None if setup.train_state.one_batch else number
        with closing(setup.loader.load(list(chain(*shards)), augmentation_epoch)) as loaded:
            for end, shard in zip(ends, shards, strict=True):
                batches = []
                for batch in islice(loaded, len(shard)):
                    if usable := _usable_batch(batch, filler, setup, sink):
                        batches.append(usable)
                yield StepBatches(end, batches)
        if whole_epoch and position.step == first_step:
            raise RunFailed(NOTHING_READ)


def _rest_of_round(
    number: int, position: Position, setup: Setup
) -> tuple[list[int], list[np.ndarray]]:
    """For each step that is left: where in the epoch it ends, and its samples for all ranks."""
    train, batch_plan = setup.dataset.train, setup.batch_plan
    start = position.consumed
    ends = [start + count for count in batch_plan.step_ends(len(train) - start)]
    if setup.train_state.one_batch:
        first_step = setup.train_state.sample_order(0)[: batch_plan.step_ends(len(train))[0]]
        return ends, [first_step] * len(ends)
    order, rounds = setup.train_state.sample_order(number), setup.train_state.rounds_per_epoch
    if position.grouped_by:
        order = grouped(setup.dataset, order, position.grouped_by, position.epoch, rounds)
    spans = [
        (begin, end)
        for begin, end in pairwise([start, *ends])
        if round_at(position.epoch, begin, len(train), rounds) == number
    ]
    return ends[: len(spans)], [order[begin:end] for begin, end in spans]


def _usable_batch(
    batch: MicroBatch, filler: Batch | None, setup: Setup, sink: RecordSink
) -> MicroBatch | None:
    """The batch itself if it can be trained on. Otherwise the filler, if there is one."""
    if batch.size == 1 and setup.batch_plan.no_singles and setup.loader.bad:
        sink.warn("Skipped a sample left alone in its batch: BatchNorm needs two.")
    elif batch.size:
        return batch
    distribution = setup.experiment.distribution
    if distribution is not None and distribution.sync_batch_norm:
        sink.warn("A rank had no sample, so two filler samples entered SyncBatchNorm's statistics.")
    if filler is None:
        return None
    return MicroBatch(first_samples(filler, 2), size=0)


def _filler_samples(setup: Setup) -> Batch:
    """Two samples for a rank that has none, since it must still take part in the backward pass."""
    known_bad = dict(setup.loader.bad)
    with closing(setup.train_state.sample_batches(_BATCHES_SEARCHED_FOR_FILLER)) as batches:
        first = next(batches, None)
        if first is None:
            raise RunFailed(NOTHING_READ)
        # Forget the bad samples met here, so that they are found at the same step as on one rank.
        setup.restore_bad_samples(known_bad)
        return first_samples(first.data, 2)
