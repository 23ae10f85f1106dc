"""Puts an experiment's task and plain models on a rig, before any trick has touched them."""

import torch
from torch import nn

from workbench_core.catalog.tasks import TASKS
from workbench_core.data.recipe import Recipe
from workbench_core.experiment.experiment import Experiment, model_key
from workbench_core.graph.build import build_model
from workbench_core.graph.shapes import NodeShape, infer_shapes
from workbench_core.tasks.base import Task
from workbench_core.tricks.rig import Rig


def make_task(experiment: Experiment, recipe: Recipe) -> Task:
    return TASKS.get(experiment.task).load()(experiment, recipe)


def make_rig(task: Task, device: torch.device) -> Rig:
    """The models are still on the CPU."""
    return Rig(device, {name: _build(task, name) for name in task.experiment.models}, task.phases())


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
