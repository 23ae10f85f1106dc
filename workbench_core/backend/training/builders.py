"""Builds an experiment's task, models and training state, before any trick has changed them."""

from collections.abc import Iterable
from functools import partial

import torch

from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.models.factory import check_family, make_model
from workbench_core.backend.models.hints import Figures
from workbench_core.backend.models.missing_flatten import linears_over_images, unflattened_head
from workbench_core.backend.models.request import BuiltModel, TaskNeeds
from workbench_core.backend.models.shapes import ShapeInference, infer_shapes
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.tasks.schema import Schema
from workbench_core.backend.training.state import TrainState
from workbench_core.errors import InputError
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment, model_key
from workbench_core.spec.experiment.faults import Fault
from workbench_core.spec.experiment.fine_tuning_rate import rate_advice
from workbench_core.spec.experiment.model import MODEL_FOR_IDS, MODEL_FOR_ROWS
from workbench_core.spec.experiment.nodes import outputs_of


def make_task(experiment: Experiment, preprocessing: Preprocessing) -> Task:
    task_class = TASKS.get(experiment.task).load()
    return task_class(experiment, Schema.of(preprocessing), preprocessing)


def make_models(
    task: Task, load: bool = True, names: Iterable[str] | None = None
) -> dict[str, BuiltModel]:
    """Build the task's models on the CPU, or only those with these `names`.

    Without `load`, no pretrained weights are read.
    """
    wanted = task.experiment.models if names is None else names
    return {name: _make_checked_model(task, name, load) for name in wanted}


def _make_checked_model(task: Task, name: str, load: bool) -> BuiltModel:
    """Raises `InputError` if the model's outputs do not suit the task."""
    spec, family, key = task.experiment.models[name], task.entry.family, model_key(name)
    shape, width = task.input_shape(name), task.outputs(name)
    check_family(spec, family, key)
    suspect = []
    if not spec.imported:  # A graph can be checked before any memory is spent on it.
        _check_kind_of_input(task, name)
        placed = infer_shapes(spec.nodes, shape, width, key, task.sizes())
        figures = ShapeInference(width).figures(placed)
        for output in outputs_of(spec.nodes):
            is_wrong = not _fits(task, name, placed[output].shape)
            if is_wrong and (cause := cause_of_wrong_output(task, name, figures)):
                raise cause.error(key)
            task.check_output(name, placed[output].shape)
        suspect = linears_over_images(spec.nodes, figures, width)
    needs = TaskNeeds(
        task.input_form(name),
        partial(_fits, task, name),
        task.accepts_several_outputs,
        task.loss_activation(name),
        tuple(task.schema.classes),
        task.schema.details,
    )
    seed = task.experiment.seed
    built = make_model(spec, shape, width, seed, key, load, family, task.sizes(), needs)
    built.warnings.extend(fault.message for fault in suspect)
    built.advice = built.advice or rate_advice(task.experiment, name)
    for output_shape in built.output_shapes:
        task.check_output(name, output_shape)
    if built.outputs > 1 and not task.accepts_several_outputs:
        advice = f"Name one in {key}.output" if spec.imported else "Keep one"
        raise InputError(f"Only a classifier may have several outputs. {advice}.", key)
    return built


def cause_of_wrong_output(task: Task, name: str, figures: Figures) -> Fault | None:
    """The missing flatten, if that is why a graph without other faults does not suit the task."""
    nodes, width = task.experiment.models[name].nodes, task.outputs(name)
    if over_images := linears_over_images(nodes, figures, width):
        return over_images[0]
    return unflattened_head(nodes, figures, width, partial(_fits, task, name))


def _fits(task: Task, name: str, shape: tuple[int, ...]) -> bool:
    try:
        task.check_output(name, shape)
    except InputError as error:
        if not str(error.key).startswith("model"):
            raise  # No output would do, because the fault is in the data.
        return False
    return True


def _check_kind_of_input(task: Task, name: str) -> None:
    """For a graph that was made for other data, another model is better advice than a new node."""
    spec, shape = task.experiment.models[name], task.input_shape(name)
    key = f"{model_key(name)}.source"
    if task.experiment.data.array_kind == "ids" and len(shape) == 1 and not spec.may_take_ids:
        raise InputError(
            f"The samples are ids, which need a model that starts with an embedding. Set {key} "
            f"to {MODEL_FOR_IDS}, or data.array_kind to features.",
            key,
        )
    if spec.source is not None and spec.needs_vocabulary:
        if "vocabulary_size" in task.sizes():
            return
        usual = task.entry.models[name][0] if len(shape) == 3 else MODEL_FOR_ROWS
        raise InputError(
            f"The model {spec.source} takes text, and these samples are not text. Set {key} to "
            f"{usual}.",
            key,
        )
    if spec.source is None or len(shape) == 3:
        return
    inference = ShapeInference(task.outputs(name), task.sizes())
    inference.place(spec.nodes, shape)
    if inference.faults:
        raise InputError(
            f"The model {spec.source} takes images, and these samples are not images. Set {key} "
            f"to {MODEL_FOR_ROWS}.",
            key,
        )


def make_train_state(task: Task, built: dict[str, BuiltModel], device: torch.device) -> TrainState:
    models = {name: each.model for name, each in built.items()}
    several_outputs = any(each.outputs > 1 for each in built.values())
    return TrainState(device, models, task.phases(), head="[0]" if several_outputs else "")
