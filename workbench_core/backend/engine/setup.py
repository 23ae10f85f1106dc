"""Assembles everything a run needs from its experiment, and refuses what cannot work."""

import random
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.dataset import Corpus, corpus_of
from workbench_core.backend.data.listing import Progress
from workbench_core.backend.data.loaders.base import Loader
from workbench_core.backend.data.loaders.choice import choose, make_loader
from workbench_core.backend.data.order import Cut, epoch_order, in_batches
from workbench_core.backend.data.preprocessing import Recipe
from workbench_core.backend.engine.builders import make_models, make_rig, make_task
from workbench_core.backend.engine.hardware import choose_threads, device_of_rank
from workbench_core.backend.engine.trick_set import TrickSet
from workbench_core.backend.models.factory import Made
from workbench_core.backend.optim.factory import grouped, make_optimizer
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.training.ranks import Ranks
from workbench_core.backend.training.state import Rig
from workbench_core.backend.tricks.base import Outlet
from workbench_core.backend.tricks.tf32 import allow_tf32
from workbench_core.errors import InputError
from workbench_core.spec.catalog.sources import DOWNLOADS
from workbench_core.spec.catalog.tasks import DRAWABLE, TASKS
from workbench_core.spec.experiment.experiment import Experiment, model_key
from workbench_core.spec.experiment.formatting import describe_weights
from workbench_core.spec.experiment.sections import TrainOptions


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
    corpus: Corpus
    task: Task
    rig: Rig
    tricks: TrickSet
    loader: Loader
    cut: Cut
    total_steps: int
    made: dict[str, Made]

    def plan(self) -> dict[str, Any]:
        """What the run will do. `choices` pins all that `auto` or a template decided."""
        corpus, experiment = self.corpus, self.experiment
        loader, why = choose(corpus)
        choices = {
            "data.loader": loader,
            **self.loader.choices,
            "train.device": str(self.rig.device),
            "train.threads": torch.get_num_threads(),
            "train.weight_decay": experiment.train.decay,
            **self.tricks.choices(),
        }
        for name, model in experiment.models.items():
            if not model.imported:
                choices[f"{model_key(name)}.nodes"] = [node.to_table() for node in model.nodes]
        return {
            "choices": choices,
            **self.task.schema.to_plan(),
            "samples": {name: len(samples) for name, samples in corpus.splits.items()},
            "loader": {"name": loader, "reason": why, "notes": self.loader.notes},
            "columns": corpus.listing.columns,
            "models": {
                n: {"notes": m.notes, "pretrained": m.weights} for n, m in self.made.items()
            },
            "steps_per_epoch": len(self.cut.step_ends(len(corpus.train))),
            "total_steps": self.total_steps,
            "legend": self.task.legend,
            "main_metric": TASKS.get(experiment.task).main_metric,
        }

    def close(self) -> None:
        self.tricks.close()
        self.loader.close()


def assemble(
    experiment: Experiment,
    outlet: Outlet,
    progress: Progress,
    ranks: Ranks,
    fresh: bool = True,
    position: Position | None = None,
    corpus: Corpus | None = None,
) -> Setup:
    """Unless `fresh`, a checkpoint will follow, so pretrained weights are not read."""
    train = experiment.train
    device = device_of_rank(experiment, ranks.local)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        allow_tf32(False)  # Or switching the trick off would leave it on for convolutions.
    torch.set_num_threads(choose_threads(train.threads))
    corpus = corpus or _open_data(experiment, outlet, progress, ranks)
    progress("Building the model", 0, 0)
    recipe = Recipe(corpus)
    task = make_task(experiment, recipe)
    made = make_models(task, load=fresh)
    _warn_of_weights(made, task, outlet)
    for caution in task.cautions():
        outlet.warn(caution)
    rig = make_rig(task, made, device)
    rig.ranks = ranks
    for model in rig.models.values():
        model.to(device)
    no_singles = needs_pairs(train, corpus, rig)
    tricks = TrickSet(rig, task)
    with ExitStack() as on_failure:
        on_failure.callback(tricks.close)
        tricks.apply(outlet)
        for phase in rig.phases:
            groups = grouped(rig.parameters(phase), rig.group_settings)
            rig.optimizers[phase.name] = make_optimizer(train, groups, rig.optimizer_arguments)
        cut = Cut(train.batch_size, rig.micro_batches, ranks.count, no_singles)
        total_steps = _length(train, cut, len(corpus.train), position or Position())
        loader = make_loader(choose(corpus)[0], recipe, device, rig.layout)
        on_failure.callback(loader.close)
        for warning in loader.warnings:
            outlet.warn(warning)
        rig.draw = partial(_draw, loader, train.batch_size)
        for trick in tricks:
            progress(f"Preparing the trick '{trick.entry.name}'", 0, 0)
            trick.start(total_steps)
        on_failure.pop_all()
    seeds = {"python": random.seed, "numpy": np.random.seed, "torch": torch.manual_seed}
    for name, seed in seeds.items():
        seed(rig.seeds.get(name, experiment.seed) + ranks.rank)  # type: ignore[operator]
    return Setup(experiment, corpus, task, rig, tricks, loader, cut, total_steps, made)


def _length(train: TrainOptions, cut: Cut, samples: int, at: Position) -> int:
    if at.total or train.steps != "auto":
        return at.total or int(train.steps)
    this, each = (len(cut.step_ends(count)) for count in (samples - at.consumed, samples))
    return max(
        at.step + (this + (train.epochs - at.epoch - 1) * each) * (at.epoch < train.epochs), 1
    )


def _open_data(experiment: Experiment, outlet: Outlet, progress: Progress, ranks: Ranks) -> Corpus:
    downloads = any(source in DOWNLOADS for source in experiment.data.sources)
    if downloads and ranks.local:
        ranks.total(0)  # One rank on each machine downloads, and the others wait.
    corpus = corpus_of(experiment, progress)
    if downloads and not ranks.local:
        ranks.total(0)
    if ranks.count > 1 and len(set(ranks.gather((corpus.fingerprint, _essence(experiment))))) > 1:
        raise InputError(
            "The ranks differ in their data or their experiment. Give every machine the same."
        )
    for warning in corpus.warnings:
        outlet.warn(warning)
    if experiment.train.score_test and not len(corpus.test):
        raise InputError(
            "train.score_test is on, but the data has no test split. Switch it off.",
            "train.score_test",
        )
    return corpus


def _warn_of_weights(made: dict[str, Made], task: Task, outlet: Outlet) -> None:
    for name, each in made.items():
        if each.weights and (each.weights["missing"] or each.weights["unexpected"]):
            outlet.warn(describe_weights(each.weights))
        unscaled = task.recipe.scaling is None and task.entry.family in DRAWABLE
        if task.experiment.models[name].weights == "hub" and unscaled:
            outlet.warn(
                "Pretrained weights expect normalised images. Add 'normalise' to data.augment."
            )


def _essence(experiment: Experiment) -> str:
    """What ranks must agree on. Paths and devices may differ from machine to machine."""
    table = experiment.to_table()
    table["train"] |= {"device": None, "threads": None}
    return repr([table["seed"], table["train"], table["tricks"], table["data"]["augment"]])


def _draw(loader: Loader, size: int, count: int) -> Generator[MicroBatch, None, None]:
    train, seed = loader.corpus.train, loader.corpus.seed
    whole = max(len(train) // size, 1)
    for epoch, done in enumerate(range(0, count, whole)):
        batches = in_batches(epoch_order(train, seed, epoch), size)[: min(whole, count - done)]
        with closing(loader.load(batches, epoch)) as loaded:
            yield from (batch for batch in loaded if batch.size >= min(size, len(train), 2))


def needs_pairs(train: TrainOptions, corpus: Corpus, rig: Rig) -> bool:
    """BatchNorm cannot train on a single value for each channel."""
    modules = [module for model in rig.models.values() for module in model.modules()]
    norms = [m for m in modules if isinstance(m, nn.modules.batchnorm._BatchNorm)]
    flat = any(isinstance(norm, nn.BatchNorm1d) for norm in norms)
    if flat and min(train.batch_size, len(corpus.train) // rig.ranks.count) <= 1:
        raise InputError(
            "BatchNorm cannot train on one sample at a time. Raise train.batch_size.",
            "train.batch_size",
        )
    return bool(norms) and train.batch_size > 1
