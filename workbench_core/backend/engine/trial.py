"""A trial: a few training steps that measure speed and peak memory, and write no run."""

import gc
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.grouping import largest_step, typical_steps
from workbench_core.backend.data.input_group import tensors_of
from workbench_core.backend.data.loaders.placement import data_bytes
from workbench_core.backend.data.order import epoch_order
from workbench_core.backend.engine.batches import NOTHING_READ
from workbench_core.backend.engine.recorder import NullRecorder
from workbench_core.backend.engine.setup import Setup, assemble
from workbench_core.backend.engine.step import train_step
from workbench_core.backend.probes.tensor_memory import held_bytes, peak_bytes
from workbench_core.backend.training.ranks import Ranks
from workbench_core.errors import RunFailed
from workbench_core.spec.catalog.trick_queries import has_trait
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.training import TrialResult

WARM_UP_STEPS = 3


def run_trial(
    experiment: Experiment,
    samples: int,
    memory: bool,
    ranks: Ranks,
    dataset: SplitDataset | None = None,
) -> TrialResult:
    """Warms up, and then times about `samples` samples twice: as a first epoch and as a later one.

    With `memory`, it takes one more step to measure the peak memory.
    """
    # Which layers are pretrained may decide which ones train, and so what a step costs.
    fresh = has_trait(experiment.tricks, Trait.TRAINS_BY_PRETRAINED)
    setup = assemble(
        experiment, NullRecorder(), ignore_progress, ranks, fresh=fresh, dataset=dataset
    )
    with closing(setup):
        stepper = Stepper(setup)
        train_size = len(setup.dataset.train)
        samples_per_step = min(setup.batch_plan.effective_batch, train_size)
        step_count = max(samples // samples_per_step, 1)
        order = epoch_order(setup.dataset.train, experiment.seed, 0)
        timed_steps = typical_steps(setup.dataset, step_count, samples_per_step)
        # The warm-up takes other samples, so that the timed ones are not in any cache yet.
        warm_up_steps = list(np.resize(order[::-1], (WARM_UP_STEPS, samples_per_step)))

        warm_up_seconds = stepper.warm_up(warm_up_steps)
        timed_samples = step_count * samples_per_step
        first_epoch_pace = stepper.time(timed_steps, epoch=0) / timed_samples
        later_epoch_pace = stepper.time(timed_steps, epoch=1) / timed_samples
        epochs = max(setup.total_steps / len(setup.batch_plan.step_ends(train_size)), 1)
        usual_warm_up_seconds = WARM_UP_STEPS * samples_per_step * first_epoch_pace

        peak = None
        if memory:
            largest = largest_step(setup.dataset, warm_up_steps[0])
            peak = max(ranks.gather(stepper.peak_memory(largest))) or None
        return TrialResult(
            seconds_per_sample=(first_epoch_pace + (epochs - 1) * later_epoch_pace) / epochs,
            warm_up_seconds=max(warm_up_seconds - usual_warm_up_seconds, 0),
            samples_per_step=samples_per_step,
            total_steps=setup.total_steps,
            samples=train_size,
            peak_bytes=peak,
            idle=_idle_tricks(setup) | _idle_options(setup),
            left_out=setup.tricks.left_out(),
        )


def _idle_tricks(setup: Setup) -> dict[str, str]:
    """Each trick that had no effect, with the reason."""
    reasons = {}
    for name, status in setup.tricks.report().items():
        if "reason" in status["evidence"]:
            reasons[name] = str(status["evidence"]["reason"])
    return reasons


def _idle_options(setup: Setup) -> dict[str, str]:
    """The key of each option that could not be followed, with a sentence that says so."""
    if setup.dataset.options.on_device == "on" and not setup.loader.is_on_device:
        return {"data.on_device": setup.loader.placement}
    return {}


class Stepper:
    """Takes training steps on chosen samples. A step is given as an array of sample indices."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._state = setup.train_state
        self._step = 0
        self._synchronize = torch.get_device_module(self._state.device).synchronize

    def time(self, steps: list[np.ndarray], epoch: int) -> float:
        """The seconds that the slowest rank takes to load and train on the steps.

        If the run has stages, each takes some of the steps, and counts by its share of the run.
        """
        shares = self._state.stage_shares
        seconds_per_step = 0.0
        for stage, share in enumerate(shares):
            own_steps = steps[stage :: len(shares)] or steps[:1]
            seconds_per_step += share * self._time_stage(stage, own_steps, epoch) / len(own_steps)
        return seconds_per_step * len(steps)

    def warm_up(self, steps: list[np.ndarray]) -> float:
        """Takes the steps in every stage, which may each compile anew.

        Returns the seconds of one pass over them, with all that the stages took to start.
        """
        stages = range(len(self._state.stage_shares))
        seconds = sum(self._time_stage(stage, steps, epoch=0) for stage in stages)
        if len(stages) > 1:
            seconds -= sum(self._time_stage(stage, steps, epoch=0) for stage in stages)
            seconds += self.time(steps, epoch=0)
        return seconds

    def _time_stage(self, stage: int, steps: list[np.ndarray], epoch: int) -> float:
        self._state.timed_stage = stage
        gc.collect(1)
        self._synchronize()
        start = time.perf_counter()
        for batches in self.load(steps, epoch):
            self.take_step(batches)
        self._synchronize()
        return max(self._state.ranks.gather(time.perf_counter() - start))

    def peak_memory(self, step: np.ndarray) -> int:
        """The most bytes of tensors alive during a step. 0 on an Apple GPU, which does not tell."""
        self._state.timed_stage = len(self._state.stage_shares) - 1
        (batches,) = self.load([step], epoch=0)
        if self._state.device.type == "mps":
            return 0
        held = self.held_before_step(batches)
        return held + peak_bytes(lambda: self.take_step(batches), self._state.device)

    def held_before_step(self, batches: list[MicroBatch]) -> int:
        """Clears the gradients, and returns the bytes of the tensors that a step starts with."""
        for optimizer in self._state.optimizers.values():
            # Otherwise the step would free gradients that it was never seen to allocate.
            self._state.zero_grad(optimizer)
        held = held_bytes(self._lasting_tensors())
        held += sum(trick.bytes_held_later() for trick in self._setup.tricks)
        # What 'auto' keeps there gives way to a larger model, so it is no part of the need.
        if self._setup.loader.is_on_device and self._setup.dataset.options.on_device == "on":
            held += data_bytes(self._setup.dataset)
        values = tree_leaves([batch.data for batch in batches])
        held += sum(tensor.nbytes for value in values for tensor in tensors_of(value))
        return held

    def _lasting_tensors(self) -> Iterator[Tensor]:
        """The tensors that live from one step to the next."""
        state = self._state
        for models in (state.models, state.validated_models, state.final_models):
            for model in models.values():
                yield from model.state_dict().values()
        for optimizer in state.optimizers.values():
            for parameter_state in optimizer.state.values():
                yield from parameter_state.values()
        yield from state.gradients()

    def load(self, steps: list[np.ndarray], epoch: int) -> Iterator[list[MicroBatch]]:
        """This rank's micro-batches for each step."""
        batch_plan = self._setup.batch_plan
        smallest_batch = 2 if batch_plan.no_singles else 1
        shards = [batch_plan.shard(step, self._state.ranks.rank) for step in steps]
        with closing(self._setup.loader.load(list(chain(*shards)), epoch)) as loaded:
            for shard in shards:
                batches = list(islice(loaded, len(shard)))
                if min(batch.size for batch in batches) < smallest_batch:
                    raise RunFailed(NOTHING_READ)
                yield batches

    def take_step(self, batches: list[MicroBatch]) -> None:
        self._step += 1
        for trick in self._setup.tricks:
            trick.before_step(self._step, batches)
        sample_count = self._state.ranks.all_reduce(sum(batch.size for batch in batches))[0]
        train_step(self._state, batches, sample_count, self._step)
        for trick in self._setup.tricks:
            trick.after_step(self._step)
        self._state.timer.forget()
