"""Assembles everything a run needs from its experiment, and refuses what cannot work."""

import random
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from workbench_core.catalog.tasks import TASKS
from workbench_core.catalog.tricks import TRICKS
from workbench_core.data.corpus import Corpus, open_corpus
from workbench_core.data.listing import Progress
from workbench_core.data.loaders.base import Loader
from workbench_core.data.loaders.choice import choose, make_loader
from workbench_core.data.order import Cut
from workbench_core.data.recipe import Recipe
from workbench_core.engine.hardware import choose_device, choose_threads
from workbench_core.engine.trick_set import TrickSet
from workbench_core.errors import InputError
from workbench_core.experiment.experiment import Experiment, model_key
from workbench_core.experiment.sections import TrainOptions
from workbench_core.graph.build import build_model
from workbench_core.graph.shapes import NodeShape, infer_shapes
from workbench_core.tasks.base import Task
from workbench_core.tricks.base import Outlet, Rig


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

    def plan(self) -> dict[str, Any]:
        """What the run will do. `choices` pins all that `auto` or a template decided."""
        corpus, experiment = self.corpus, self.experiment
        loader, why = choose(corpus)
        scaling = self.loader.recipe.scaling
        choices = {
            "data.loader": loader,
            **self.loader.choices,
            "train.device": str(self.rig.device),
            "train.threads": torch.get_num_threads(),
            "train.weight_decay": _weight_decay(experiment.train),
            **self.tricks.choices(),
        }
        for name, model in experiment.models.items():
            choices[f"{model_key(name)}.nodes"] = [node.to_table() for node in model.nodes]
        return {
            "choices": choices,
            "classes": corpus.classes,
            "samples": {name: len(samples) for name, samples in corpus.splits.items()},
            "loader": {"name": loader, "reason": why, "notes": self.loader.notes},
            "scaling": scaling and {name: v.tolist() for name, v in scaling._asdict().items()},
            "input_shape": corpus.shape,
            "steps_per_epoch": len(self.cut.step_ends(len(corpus.train))),
            "total_steps": self.total_steps,
            "main_metric": TASKS.get(experiment.task).main_metric,
        }


def assemble(experiment: Experiment, outlet: Outlet, progress: Progress) -> Setup:
    train = experiment.train
    device = choose_device(train.device)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    torch.set_num_threads(choose_threads(train.threads))
    corpus = open_corpus(experiment.data, experiment.seed, progress)
    for warning in corpus.warnings:
        outlet.warn(warning)
    if train.score_test and not len(corpus.test):
        raise InputError(
            "train.score_test is on, but the data has no test split. Switch it off.",
            "train.score_test",
        )
    progress("Building the model", 0, 0)
    recipe = Recipe(corpus)
    task = make_task(experiment, recipe)
    models = {name: _build(task, name).to(device) for name in experiment.models}
    rig = Rig(device, models, task.phases())
    tricks = TrickSet({n: TRICKS.get(n).load()(o, device) for n, o in experiment.tricks.items()})
    tricks.apply(rig, outlet)
    for phase in rig.phases:
        parameters = [p for name in phase.trains for p in models[name].parameters()]
        rig.optimizers[phase.name] = _make_optimizer(train, parameters, rig.optimizer_arguments)
    cut = _make_cut(train, corpus, rig)
    per_epoch = len(cut.step_ends(len(corpus.train)))
    total_steps = train.epochs * per_epoch if train.steps == "auto" else train.steps
    tricks.start(total_steps)
    loader_name, _ = choose(corpus)
    loader = make_loader(loader_name, recipe, device, rig.layout)
    for warning in loader.warnings:
        outlet.warn(warning)
    random.seed(experiment.seed)
    np.random.seed(experiment.seed)
    torch.manual_seed(experiment.seed)
    return Setup(experiment, corpus, task, rig, tricks, loader, cut, total_steps)


def make_task(experiment: Experiment, recipe: Recipe) -> Task:
    return TASKS.get(experiment.task).load()(experiment, recipe)


def model_shapes(task: Task, name: str) -> dict[str, NodeShape]:
    """The shape at each node, checked against what the task needs at the end."""
    nodes, classes = task.experiment.models[name].nodes, len(task.corpus.classes)
    shapes = infer_shapes(nodes, task.input_shape(name), classes, model_key(name))
    task.check_output(name, shapes[nodes[-1].id].shape)
    return shapes


def _build(task: Task, name: str) -> nn.Module:
    model_shapes(task, name)
    nodes, classes = task.experiment.models[name].nodes, len(task.corpus.classes)
    return build_model(
        nodes, task.input_shape(name), classes, task.experiment.seed, model_key(name)
    )


def _weight_decay(train: TrainOptions) -> float:
    if train.weight_decay != "auto":
        return train.weight_decay
    return 0.01 if train.optimizer == "adamw" else 0.0


def _make_optimizer(
    train: TrainOptions, parameters: list[nn.Parameter], extra: dict[str, Any]
) -> torch.optim.Optimizer:
    shared = {"lr": train.lr, "weight_decay": _weight_decay(train), **extra}
    if train.optimizer == "sgd":
        return torch.optim.SGD(parameters, momentum=train.momentum, **shared)
    kind = torch.optim.AdamW if train.optimizer == "adamw" else torch.optim.Adam
    return kind(parameters, betas=(train.momentum, 0.999), **shared)


def _make_cut(train: TrainOptions, corpus: Corpus, rig: Rig) -> Cut:
    modules = [module for model in rig.models.values() for module in model.modules()]
    norms = [m for m in modules if isinstance(m, nn.modules.batchnorm._BatchNorm)]
    flat = any(isinstance(norm, nn.BatchNorm1d) for norm in norms)
    if flat and min(train.batch_size, len(corpus.train)) == 1:
        raise InputError(
            "BatchNorm cannot train on one sample at a time. Raise train.batch_size.",
            "train.batch_size",
        )
    return Cut(train.batch_size, rig.micro_batches, no_singles=bool(norms) and train.batch_size > 1)
