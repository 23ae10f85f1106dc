"""Assembles everything a run needs from its experiment, and refuses what cannot work."""

import random
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.dataset import SplitDataset, dataset_of
from workbench_core.backend.data.inputs.tensors import Tensors
from workbench_core.backend.data.loaders.base import Loader
from workbench_core.backend.data.loaders.choice import choose, make_loader
from workbench_core.backend.data.loaders.placement import place_data
from workbench_core.backend.data.order import epoch_order, in_batches
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.engine.evaluated_models import EvaluatedModels
from workbench_core.backend.engine.hardware import (
    choose_auto_tricks,
    choose_threads,
    device_of_rank,
    prepare_gpu,
)
from workbench_core.backend.engine.memory_check import check_memory, generous_step_bytes
from workbench_core.backend.engine.position import Position, run_length
from workbench_core.backend.engine.process_memory import keep_freed_memory
from workbench_core.backend.models.request import BuiltModel
from workbench_core.backend.optim.constructors import constructor_of
from workbench_core.backend.optim.evaluation_weights import norm_batches
from workbench_core.backend.optim.factory import make_optimizer, parameter_groups
from workbench_core.backend.probes.eager_pass import leaving_no_trace
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.training.builders import make_models, make_task, make_train_state
from workbench_core.backend.training.ranks import Ranks
from workbench_core.backend.training.state import TrainState
from workbench_core.backend.tricks.base import RecordSink
from workbench_core.backend.tricks.layer_changes import with_inherited_changes
from workbench_core.backend.tricks.trick_set import TrickSet
from workbench_core.errors import InputError
from workbench_core.spec.catalog.optimizers import DEFAULT_MOMENTUM
from workbench_core.spec.catalog.sources import DOWNLOADS
from workbench_core.spec.catalog.tasks import DRAWABLE
from workbench_core.spec.experiment.batch_plan import BatchPlan
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.live import is_live
from workbench_core.spec.experiment.sections import TrainOptions
from workbench_core.spec.protocol.base import Progress


@dataclass(frozen=True)
class Setup:
    """The parts of a run, ready to train. Make one with `assemble`, and `close` it after use."""

    experiment: Experiment
    dataset: SplitDataset
    task: Task
    train_state: TrainState
    tricks: TrickSet
    loader: Loader
    validation_loader: Loader
    """It is `loader` itself, unless held-out images have a size of their own."""
    batch_plan: BatchPlan
    total_steps: int
    built_models: dict[str, BuiltModel]
    preparing_seconds: float
    """The time that the tricks and the loader took before the first step."""
    auto_tricks: dict[str, bool]
    """What each trick that was set to "auto" came to in `experiment`, by its dotted key."""

    def restore_bad_samples(self, known: Mapping[int, str]) -> None:
        """Go back to an earlier list of them, in place, since both loaders hold that list."""
        self.loader.bad.clear()
        self.loader.bad.update(known)

    def close(self) -> None:
        self.tricks.close()
        self.loader.close()
        if self.validation_loader is not self.loader:
            self.validation_loader.close()


def assemble(
    experiment: Experiment,
    sink: RecordSink,
    progress: Progress,
    ranks: Ranks,
    fresh: bool = True,
    position: Position | None = None,
    dataset: SplitDataset | None = None,
) -> Setup:
    """Build the data, models, tricks, optimizers and loader, in that order.

    Pass `fresh=False` if the initial weights do not matter, so that no pretrained ones are read.
    """
    train = experiment.train
    device = _claim_hardware(experiment, ranks)
    dataset = dataset or _open_data(experiment, sink, progress, ranks)
    keep_freed_memory()  # Not before, since what reading the data has freed is not needed again.
    auto_tricks = choose_auto_tricks(experiment, device)
    if auto_tricks:
        experiment = experiment.with_values(auto_tricks)
    if fresh:  # Otherwise the run's recorded choices have switched these on already.
        experiment, notes = with_inherited_changes(experiment)
        for note in notes:
            sink.warn(note)

    progress("Building the model", 0, 0)
    preprocessing = Preprocessing(dataset, experiment.tricks)
    task = make_task(experiment, preprocessing)
    check_memory(task, device, ranks.count)
    built_models = make_models(task, load=fresh)
    _warn_of_models(built_models, task, sink)
    _warn_of_adapted_live_models(built_models, experiment, sink)
    state = make_train_state(task, built_models, device)
    with leaving_no_trace(state.models.values(), torch.device("cpu")), torch.no_grad():
        model_warnings = task.check_models(state.models)
    for warning in task.warnings() + model_warnings:
        sink.warn(warning)
    state.ranks = ranks
    state.sample_order = partial(epoch_order, dataset.train, experiment.seed)
    for model in state.models.values():
        model.to(device)
    no_singles = needs_pairs(train, dataset, state)

    constructor = constructor_of(train)
    if train.momentum != DEFAULT_MOMENTUM and not constructor.takes_momentum:
        sink.warn(f"train.momentum has no effect on {train.optimizer_entry.title}.")

    tricks = TrickSet(state, task, sink)
    with ExitStack() as on_failure:
        on_failure.callback(tricks.close)
        began = time.perf_counter()
        tricks.apply()
        preparing_seconds = time.perf_counter() - began
        # The optimizers are not timed, since a process's first one imports much of torch.
        for phase in state.phases:
            groups = parameter_groups(state.parameters(phase), state.group_settings)
            state.optimizers[phase.name] = make_optimizer(
                train, state.models, groups, state.optimizer_arguments
            )

        batch_plan = BatchPlan(train.batch_size, state.micro_batches, ranks.count, no_singles)
        total_steps = run_length(train, batch_plan, len(dataset.train), position or Position())
        began = time.perf_counter()
        loader_name, _ = choose(dataset)
        if _is_single_pass(state, batch_plan, total_steps, len(dataset.train)):
            preprocessing = preprocessing.for_single_pass()
        loader = make_loader(loader_name, preprocessing, device, state.layout)
        on_failure.callback(loader.close)
        place_data(loader, loader_name, partial(generous_step_bytes, task, device, ranks.count))
        for warning in loader.warnings:
            sink.warn(warning)
        state.load_batches = loader.load
        validation_loader = loader
        if state.validation.size is not None:
            held_out = loader.preprocessing.held_out_at(*state.validation.size)
            validation_loader = make_loader(loader_name, held_out, device, state.layout)
            on_failure.callback(validation_loader.close)
            validation_loader.bad = loader.bad  # The run keeps one list of the samples left out.
            for warning in validation_loader.warnings:
                sink.warn(warning)
        state.sample_batches = partial(
            _sample_batches, loader, state.sample_order, train.batch_size
        )

        if constructor.has_evaluation_weights:
            EvaluatedModels(state, norm_batches(len(dataset.train), train.batch_size)).install()
        for trick in tricks:
            progress(f"Preparing the trick '{trick.entry.name}'", 0, 0)
            trick.start(total_steps)
        preparing_seconds += time.perf_counter() - began
        on_failure.pop_all()

    _seed_generators(state, experiment.seed)
    return Setup(
        experiment,
        dataset,
        task,
        state,
        tricks,
        loader,
        validation_loader,
        batch_plan,
        total_steps,
        built_models,
        preparing_seconds,
        auto_tricks,
    )


def _is_single_pass(
    train_state: TrainState, batch_plan: BatchPlan, total_steps: int, samples: int
) -> bool:
    """Whether the run trains on no sample twice."""
    if train_state.one_batch or total_steps > len(batch_plan.step_ends(samples)):
        return False
    return bool(np.bincount(train_state.sample_order(0)).max() == 1)


def needs_pairs(train: TrainOptions, dataset: SplitDataset, train_state: TrainState) -> bool:
    """Whether batches must have at least two samples, because a model has BatchNorm.

    Raises `InputError` if they cannot, and BatchNorm would get a single value for each channel.
    """
    modules = [module for model in train_state.models.values() for module in model.modules()]
    norms = [module for module in modules if isinstance(module, nn.modules.batchnorm._BatchNorm)]
    samples_per_batch = min(train.batch_size, len(dataset.train) // train_state.ranks.count)
    if samples_per_batch <= 1 and any(isinstance(norm, nn.BatchNorm1d) for norm in norms):
        raise InputError(
            "BatchNorm cannot train on one sample at a time. Raise train.batch_size.",
            "train.batch_size",
        )
    return bool(norms) and train.batch_size > 1


def _claim_hardware(experiment: Experiment, ranks: Ranks) -> torch.device:
    """Set this process's device and thread count, and return the device."""
    device = device_of_rank(experiment, ranks.local)
    if device.type == "cuda":
        prepare_gpu(device)
    torch.set_num_threads(choose_threads(experiment.train.threads))
    return device


def _open_data(
    experiment: Experiment, sink: RecordSink, progress: Progress, ranks: Ranks
) -> SplitDataset:
    # The first rank on each machine downloads, while the others wait.
    downloads = any(source in DOWNLOADS for source in experiment.data.sources)
    if downloads and ranks.local != 0:
        ranks.barrier()
    dataset = dataset_of(experiment, progress)
    if downloads and ranks.local == 0:
        ranks.barrier()

    if ranks.count > 1:
        by_rank = ranks.gather((dataset.fingerprint, _shared_settings(experiment)))
        if len(set(by_rank)) > 1:
            raise InputError(
                "The ranks differ in their data or their experiment. Give every machine the same."
            )
    for warning in dataset.warnings:
        sink.warn(warning)
    if experiment.train.score_test and len(dataset.test) == 0:
        raise InputError(
            "train.score_test is on, but the data has no test split. Switch it off.",
            "train.score_test",
        )
    if experiment.train.curve_points and len(dataset.val) == 0:
        raise InputError(
            "train.curve_points needs a validation split. Raise data.validation, or set it to 0.",
            "train.curve_points",
        )
    return dataset


def _shared_settings(experiment: Experiment) -> str:
    """The settings that all ranks must agree on. Paths and devices may differ between machines."""
    table = experiment.to_table()
    table["train"] |= {"device": None, "threads": None}
    return repr([table["seed"], table["train"], table["tricks"], table["data"]["augment"]])


def _warn_of_models(built_models: dict[str, BuiltModel], task: Task, sink: RecordSink) -> None:
    inputs = task.dataset.inputs
    are_pixels = inputs.are_plain_pixels if isinstance(inputs, Tensors) else inputs.are_images
    is_ours_to_scale = task.entry.family in DRAWABLE and are_pixels
    not_normalised = is_ours_to_scale and task.preprocessing.scaling is None
    for name, built in built_models.items():
        if built.advice is not None:
            sink.warn(built.advice.message)
        for warning in built.warnings:
            sink.warn(warning)
        if built.pretrained and (built.pretrained.missing or built.pretrained.unexpected):
            sink.warn(built.pretrained.describe())
        if task.experiment.models[name].weights == "hub" and not_normalised:
            sink.warn(
                "Pretrained weights expect normalised images. Add 'normalise' to data.augment."
            )


def _warn_of_adapted_live_models(
    built_models: dict[str, BuiltModel], experiment: Experiment, sink: RecordSink
) -> None:
    """The editor shows how any other model was adapted, but a live one never passes through it."""
    for name, built in built_models.items():
        if is_live(experiment.models[name].source):
            for note in built.notes:
                sink.warn(f"The trained copy of your model was adapted. {note}")


def _sample_batches(
    loader: Loader, order_of: Callable[[int], np.ndarray], size: int, count: int
) -> Generator[MicroBatch, None, None]:
    """Up to `count` training batches, from as many epochs as that takes."""
    train = loader.dataset.train
    per_epoch = max(len(train) // size, 1)
    smallest_usable = min(size, len(train), 2)
    for epoch, done in enumerate(range(0, count, per_epoch)):
        batches = in_batches(order_of(epoch), size)[: min(per_epoch, count - done)]
        with closing(loader.load(batches, epoch)) as loaded:
            yield from (batch for batch in loaded if batch.size >= smallest_usable)


def _seed_generators(state: TrainState, seed: int) -> None:
    """Give each rank a seed of its own, so that their dropout masks differ."""
    rank = state.ranks.rank
    random.seed(state.seeds.get("python", seed) + rank)
    np.random.seed(state.seeds.get("numpy", seed) + rank)
    torch.manual_seed(state.seeds.get("torch", seed) + rank)
