"""A short trial of an experiment, for its speed and its peak memory. It leaves no run."""

import gc
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.listing import silent
from workbench_core.backend.data.order import epoch_order
from workbench_core.backend.engine.feeding import NOTHING_READ
from workbench_core.backend.engine.recorder import Unrecorded
from workbench_core.backend.engine.setup import Setup, assemble
from workbench_core.backend.engine.step import train_step
from workbench_core.backend.probes.tensor_memory import held_bytes, peak_bytes
from workbench_core.backend.training.ranks import Ranks
from workbench_core.errors import RunFailed
from workbench_core.spec.experiment.experiment import Experiment

WARM_UP_STEPS = 3


def run_trial(
    experiment: Experiment,
    samples: int,
    memory: bool,
    ranks: Ranks,
    dataset: SplitDataset | None = None,
) -> dict[str, Any]:
    """Warms up, then times two passes over about `samples`: a first epoch, and a later one."""
    sink = Unrecorded()
    with closing(assemble(experiment, sink, silent, ranks, fresh=False, dataset=dataset)) as setup:
        stepper, batch_plan, train = _Stepper(setup), setup.batch_plan, setup.dataset.train
        size = min(batch_plan.batch_size * batch_plan.micro_batches * batch_plan.ranks, len(train))
        order = epoch_order(train, experiment.seed, 0)
        steps = max(samples // size, 1)
        timed = list(np.resize(order, (steps, size)))
        spare = list(np.resize(order[::-1], (WARM_UP_STEPS, size)))
        warm_up = stepper.time(spare, 0)
        first, later = (stepper.time(timed, epoch) / (steps * size) for epoch in (0, 1))
        epochs = max(setup.total_steps / len(batch_plan.step_ends(len(train))), 1)
        seconds = (first + (epochs - 1) * later) / epochs
        result = {
            "seconds_per_sample": seconds,
            "warm_up_seconds": max(warm_up - WARM_UP_STEPS * size * first, 0),
            "samples_per_step": size,
            "total_steps": setup.total_steps,
            "samples": len(train),
            "peak_bytes": max(ranks.gather(stepper.peak(spare[:1]))) or None if memory else None,
        }
        reports = setup.tricks.report()
    idle = {
        name: r["evidence"]["reason"] for name, r in reports.items() if "reason" in r["evidence"]
    }
    return result | {"idle": idle}


class _Stepper:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._step = setup, 0
        self._wait = torch.get_device_module(setup.train_state.device).synchronize

    def time(self, steps: list[np.ndarray], epoch: int) -> float:
        gc.collect(1)
        self._wait()
        start = time.perf_counter()
        for batches in self._load(steps, epoch):
            self._take(batches)
        self._wait()
        return max(self._setup.train_state.ranks.gather(time.perf_counter() - start))

    def peak(self, steps: list[np.ndarray]) -> int:
        """All that a step holds at its fullest. 0 on an Apple GPU, which does not tell."""
        train_state, (batches,) = self._setup.train_state, self._load(steps, 0)
        for optimizer in train_state.optimizers.values():
            train_state.zero_grad(optimizer)  # Or the step would free what was never counted.
        models = [
            *train_state.models.values(),
            *train_state.scored.values(),
            *train_state.result.values(),
        ]
        held = held_bytes(
            chain(
                (tensor for model in models for tensor in model.state_dict().values()),
                (
                    v
                    for o in train_state.optimizers.values()
                    for state in o.state.values()
                    for v in state.values()
                ),
                train_state.gradients(),
            )
        )
        if "best_weights" in self._setup.experiment.tricks:  # Its copy comes with a validation.
            held += held_bytes(
                t for m in train_state.scored.values() for t in m.state_dict().values()
            )
        held += sum(tensor.nbytes for batch in batches for tensor in tree_leaves(batch.data))
        return (
            0
            if train_state.device.type == "mps"
            else held + peak_bytes(lambda: self._take(batches), train_state.device)
        )

    def _load(self, steps: list[np.ndarray], epoch: int) -> Iterator[list[MicroBatch]]:
        shares = [
            self._setup.batch_plan.shard(each, self._setup.train_state.ranks.rank) for each in steps
        ]
        with closing(self._setup.loader.load(list(chain(*shares)), epoch)) as loaded:
            for share in shares:
                batches = list(islice(loaded, len(share)))
                if min(batch.size for batch in batches) < 1 + self._setup.batch_plan.no_singles:
                    raise RunFailed(NOTHING_READ)
                yield batches

    def _take(self, batches: list[MicroBatch]) -> None:
        setup, self._step = self._setup, self._step + 1
        for trick in setup.tricks:
            trick.before_step(self._step, batches)
        train_step(
            setup.train_state,
            batches,
            setup.train_state.ranks.all_reduce(sum(b.size for b in batches))[0],
            self._step,
        )
        for trick in setup.tricks:
            trick.after_step(self._step)
        setup.train_state.timer.forget()
