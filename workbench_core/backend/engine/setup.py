"""Assembles everything a run needs from its experiment, and refuses what cannot work."""

import random
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
import torch
from pydantic_core import to_jsonable_python
from torch import nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.dataset import SplitDataset, dataset_of
from workbench_core.backend.data.listing import Progress
from workbench_core.backend.data.loaders.base import Loader
from workbench_core.backend.data.loaders.choice import choose, make_loader
from workbench_core.backend.data.order import epoch_order, in_batches
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.engine.builders import make_models, make_task, make_train_state
from workbench_core.backend.engine.hardware import choose_threads, device_of_rank
from workbench_core.backend.engine.trick_set import TrickSet
from workbench_core.backend.models.factory import BuiltModel
from workbench_core.backend.optim.factory import grouped, make_optimizer
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.training.ranks import Ranks
from workbench_core.backend.training.state import TrainState
from workbench_core.backend.tricks.base import RecordSink
from workbench_core.backend.tricks.tf32 import allow_tf32
from workbench_core.errors import InputError
from workbench_core.spec.catalog.sources import DOWNLOADS
from workbench_core.spec.catalog.tasks import DRAWABLE, TASKS
from workbench_core.spec.experiment.batch_plan import BatchPlan
from workbench_core.spec.experiment.experiment import Experiment, model_key
from workbench_core.spec.experiment.sections import TrainOptions
from workbench_core.spec.protocol.plan import Plan


@dataclass
class Position:
    step: int = 0
    epoch: int = 0
    consumed: int = 0
    """Samples of this epoch's global order that are behind us."""
    changes: int = 0
    """How many of the experiment's changes have been made."""
    total: int = 0
    """The run's length in steps, as worked out at its start or at its last change."""


@dataclass(frozen=True)
class Setup:
    experiment: Experiment
    dataset: SplitDataset
    task: Task
    train_state: TrainState
    tricks: TrickSet
    loader: Loader
    batch_plan: BatchPlan
    total_steps: int
    made: dict[str, BuiltModel]

    def plan(self) -> Plan:
        """What the run will do. `choices` pins all that `auto` or a template decided."""
        dataset, experiment = self.dataset, self.experiment
        loader, why = choose(dataset)
        choices = {
            "data.loader": loader,
            **self.loader.choices,
            "train.device": str(self.train_state.device),
            "train.threads": torch.get_num_threads(),
            "train.weight_decay": experiment.train.decay,
            **self.tricks.choices(),
        }
        for name, model in experiment.models.items():
            if not model.imported:
                choices[f"{model_key(name)}.nodes"] = [node.to_table() for node in model.nodes]
        return Plan.model_validate(
            to_jsonable_python(
                {
                    "choices": choices,
                    **self.task.schema.to_plan(),
                    "samples": {name: len(samples) for name, samples in dataset.splits.items()},
                    "loader": {"name": loader, "reason": why, "notes": self.loader.notes},
                    "columns": dataset.listing.columns,
                    "models": {
                        n: {"notes": m.notes, "pretrained": m.pretrained and asdict(m.pretrained)}
                        for n, m in self.made.items()
                    },
                    "steps_per_epoch": len(self.batch_plan.step_ends(len(dataset.train))),
                    "total_steps": self.total_steps,
                    "legend": self.task.legend,
                    "main_metric": TASKS.get(experiment.task).main_metric,
                }
            )
        )

    def close(self) -> None:
        self.tricks.close()
        self.loader.close()


def assemble(
    experiment: Experiment,
    sink: RecordSink,
    progress: Progress,
    ranks: Ranks,
    fresh: bool = True,
    position: Position | None = None,
    dataset: SplitDataset | None = None,
) -> Setup:
    """Unless `fresh`, a checkpoint will follow, so pretrained weights are not read."""
    train = experiment.train
    device = device_of_rank(experiment, ranks.local)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        allow_tf32(False)  # Or switching the trick off would leave it on for convolutions.
    torch.set_num_threads(choose_threads(train.threads))
    dataset = dataset or _open_data(experiment, sink, progress, ranks)
    progress("Building the model", 0, 0)
    preprocessing = Preprocessing(dataset)
    task = make_task(experiment, preprocessing)
    made = make_models(task, load=fresh)
    _warn_of_weights(made, task, sink)
    for warning in task.warnings():
        sink.warn(warning)
    train_state = make_train_state(task, made, device)
    train_state.ranks = ranks
    for model in train_state.models.values():
        model.to(device)
    no_singles = needs_pairs(train, dataset, train_state)
    tricks = TrickSet(train_state, task)
    with ExitStack() as on_failure:
        on_failure.callback(tricks.close)
        tricks.apply(sink)
        for phase in train_state.phases:
            groups = grouped(train_state.parameters(phase), train_state.group_settings)
            train_state.optimizers[phase.name] = make_optimizer(
                train, groups, train_state.optimizer_arguments
            )
        batch_plan = BatchPlan(train.batch_size, train_state.micro_batches, ranks.count, no_singles)
        total_steps = _length(train, batch_plan, len(dataset.train), position or Position())
        loader = make_loader(choose(dataset)[0], preprocessing, device, train_state.layout)
        on_failure.callback(loader.close)
        for warning in loader.warnings:
            sink.warn(warning)
        train_state.draw = partial(_draw, loader, train.batch_size)
        for trick in tricks:
            progress(f"Preparing the trick '{trick.entry.name}'", 0, 0)
            trick.start(total_steps)
        on_failure.pop_all()
    seeds = {"python": random.seed, "numpy": np.random.seed, "torch": torch.manual_seed}
    for name, seed in seeds.items():
        seed(train_state.seeds.get(name, experiment.seed) + ranks.rank)  # type: ignore[operator]
    return Setup(
        experiment, dataset, task, train_state, tricks, loader, batch_plan, total_steps, made
    )


def _length(train: TrainOptions, batch_plan: BatchPlan, samples: int, at: Position) -> int:
    if at.total or train.steps != "auto":
        return at.total or int(train.steps)
    this, each = (len(batch_plan.step_ends(count)) for count in (samples - at.consumed, samples))
    return max(
        at.step + (this + (train.epochs - at.epoch - 1) * each) * (at.epoch < train.epochs), 1
    )


def _open_data(
    experiment: Experiment, sink: RecordSink, progress: Progress, ranks: Ranks
) -> SplitDataset:
    downloads = any(source in DOWNLOADS for source in experiment.data.sources)
    if downloads and ranks.local:
        ranks.all_reduce(0)  # One rank on each machine downloads, and the others wait.
    dataset = dataset_of(experiment, progress)
    if downloads and not ranks.local:
        ranks.all_reduce(0)
    if ranks.count > 1 and len(set(ranks.gather((dataset.fingerprint, _essence(experiment))))) > 1:
        raise InputError(
            "The ranks differ in their data or their experiment. Give every machine the same."
        )
    for warning in dataset.warnings:
        sink.warn(warning)
    if experiment.train.score_test and not len(dataset.test):
        raise InputError(
            "train.score_test is on, but the data has no test split. Switch it off.",
            "train.score_test",
        )
    return dataset


def _warn_of_weights(made: dict[str, BuiltModel], task: Task, sink: RecordSink) -> None:
    for name, each in made.items():
        if each.pretrained and (each.pretrained.missing or each.pretrained.unexpected):
            sink.warn(each.pretrained.describe())
        unscaled = task.preprocessing.scaling is None and task.entry.family in DRAWABLE
        if task.experiment.models[name].weights == "hub" and unscaled:
            sink.warn(
                "Pretrained weights expect normalised images. Add 'normalise' to data.augment."
            )


def _essence(experiment: Experiment) -> str:
    """What ranks must agree on. Paths and devices may differ from machine to machine."""
    table = experiment.to_table()
    table["train"] |= {"device": None, "threads": None}
    return repr([table["seed"], table["train"], table["tricks"], table["data"]["augment"]])


def _draw(loader: Loader, size: int, count: int) -> Generator[MicroBatch, None, None]:
    train, seed = loader.dataset.train, loader.dataset.seed
    whole = max(len(train) // size, 1)
    for epoch, done in enumerate(range(0, count, whole)):
        batches = in_batches(epoch_order(train, seed, epoch), size)[: min(whole, count - done)]
        with closing(loader.load(batches, epoch)) as loaded:
            yield from (batch for batch in loaded if batch.size >= min(size, len(train), 2))


def needs_pairs(train: TrainOptions, dataset: SplitDataset, train_state: TrainState) -> bool:
    """BatchNorm cannot train on a single value for each channel."""
    modules = [module for model in train_state.models.values() for module in model.modules()]
    norms = [m for m in modules if isinstance(m, nn.modules.batchnorm._BatchNorm)]
    flat = any(isinstance(norm, nn.BatchNorm1d) for norm in norms)
    if flat and min(train.batch_size, len(dataset.train) // train_state.ranks.count) <= 1:
        raise InputError(
            "BatchNorm cannot train on one sample at a time. Raise train.batch_size.",
            "train.batch_size",
        )
    return bool(norms) and train.batch_size > 1
