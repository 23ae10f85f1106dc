"""Cuts the sample order into steps, and loads this rank's micro-batches for each."""

from collections.abc import Generator
from contextlib import closing
from itertools import chain, islice, pairwise

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.order import epoch_order
from workbench_core.backend.engine.setup import Position, Setup
from workbench_core.backend.probes.eager_pass import first_samples
from workbench_core.backend.tricks.base import RecordSink
from workbench_core.errors import RunFailed

NOTHING_READ = "No batch of training samples can be read. 'trickbench check-data' says why."


def steps_from(
    position: Position, setup: Setup, sink: RecordSink
) -> Generator[tuple[int, list[MicroBatch]], None, None]:
    """For each step: the samples of the epoch consumed after it, and its batches."""
    batch_plan, train_state, train, seed = (
        setup.batch_plan,
        setup.train_state,
        setup.dataset.train,
        setup.experiment.seed,
    )
    filler = _filler(setup) if batch_plan.ranks > 1 else None

    def usable(batch: MicroBatch) -> list[MicroBatch]:
        alone = batch.size == 1 and batch_plan.no_singles and setup.loader.bad
        if alone:
            sink.warn("Skipped a sample left alone in its batch: BatchNorm needs two.")
        if batch.size and not alone:
            return [batch]
        if getattr(setup.experiment.tricks.get("ddp"), "sync_batch_norm", False):
            sink.warn("A rank had no sample, and two stand-ins entered SyncBatchNorm's statistics.")
        return [MicroBatch(first_samples(filler, 2), 0)] if filler else []

    while True:
        order = epoch_order(train, seed, position.epoch)
        start, first_step = position.consumed, position.step
        ends = [start + n for n in batch_plan.step_ends(len(order) - start)]
        steps = [order[a:b] for a, b in pairwise([start, *ends])]
        if train_state.one_batch:
            steps = [epoch_order(train, seed, 0)[: batch_plan.step_ends(len(train))[0]]] * len(ends)
        shares = [batch_plan.shard(samples, train_state.ranks.rank) for samples in steps]
        epoch = None if train_state.one_batch else position.epoch
        with closing(setup.loader.load(list(chain(*shares)), epoch)) as batches:
            for end, share in zip(ends, shares, strict=True):
                yield end, list(chain(*map(usable, islice(batches, len(share)))))
        if position.step == first_step and not start:
            raise RunFailed(NOTHING_READ)


def _filler(setup: Setup) -> object:
    """Samples for a rank that has none: it must still meet the others in the backward pass."""
    bad = dict(setup.loader.bad)
    with closing(setup.train_state.draw(16)) as batches:
        for batch in batches:
            setup.loader.bad = bad  # They are found again in their turn, as in any other run.
            return first_samples(batch.data, 2)
    raise RunFailed(NOTHING_READ)
