"""Puts an experiment's task and plain models on a rig, before any trick has touched them."""

import torch

from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.models.factory import BuiltModel, check_family, make_model, outputs_on
from workbench_core.backend.models.shapes import infer_shapes
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.tasks.schema import Schema
from workbench_core.backend.training.state import TrainState
from workbench_core.errors import InputError
from workbench_core.spec.catalog.tasks import DRAWABLE, TASKS
from workbench_core.spec.experiment.experiment import Experiment, model_key
from workbench_core.spec.experiment.nodes import outputs_of


def make_task(experiment: Experiment, preprocessing: Preprocessing) -> Task:
    return TASKS.get(experiment.task).load()(experiment, Schema.of(preprocessing), preprocessing)


def make_models(task: Task, load: bool = True) -> dict[str, BuiltModel]:
    """On the CPU, each checked against what the task needs at its end."""
    made, family, seed = {}, task.entry.family, task.experiment.seed
    for name, spec in task.experiment.models.items():
        shape, width, where = task.input_shape(name), task.outputs(name), model_key(name)
        check_family(spec, family, where)
        if not spec.imported:  # Before any memory is spent.
            placed = infer_shapes(spec.nodes, shape, width, where)
            for output in outputs_of(spec.nodes):
                task.check_output(name, placed[output].shape)
        made[name] = make_model(spec, shape, width, seed, where, load, family, task.sizes())
        if spec.imported and family in DRAWABLE:
            for found in outputs_on(made[name].model, shape, spec, where):
                task.check_output(name, tuple(found.shape[1:]))
        if made[name].outputs > 1 and task.entry.name != "classification":
            raise InputError("Only a classifier may have several outputs. Keep one.", where)
    return made


def make_train_state(task: Task, made: dict[str, BuiltModel], device: torch.device) -> TrainState:
    head = "[0]" * any(each.outputs > 1 for each in made.values())
    return TrainState(
        device, {name: each.model for name, each in made.items()}, task.phases(), head=head
    )
