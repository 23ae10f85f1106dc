"""Answers the editor's request for the shapes, costs and faults of each model."""

from workbench_core.backend.models.build import size_fault
from workbench_core.backend.models.factory import check_family
from workbench_core.backend.models.final_activation import activations_of_graph
from workbench_core.backend.models.hints import find_hints
from workbench_core.backend.models.logits import activation_advice
from workbench_core.backend.models.missing_flatten import linears_over_images
from workbench_core.backend.models.shapes import ShapeInference
from workbench_core.backend.models.tracing import boxes_of
from workbench_core.backend.service.dataset_cache import task_for
from workbench_core.backend.service.registry import handles
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.training.builders import cause_of_wrong_output, make_models
from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import model_key
from workbench_core.spec.experiment.faults import Fault
from workbench_core.spec.experiment.nodes import outputs_of
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.models import ModelReport, ShapesRequest


@handles(ShapesRequest)
def report_models(request: ShapesRequest, progress: Progress) -> dict[str, ModelReport]:
    task = task_for(request.experiment, progress)
    return {
        name: _report_imported(task, name) if spec.imported else _report_drawn(task, name)
        for name, spec in request.experiment.models.items()
    }


def _report_imported(task: Task, name: str) -> ModelReport:
    built = make_models(task)[name]
    box, tracing_error = boxes_of(built.model, task.sample(name))
    notes = []
    if tracing_error:
        notes.append(
            f"It cannot be traced ({tracing_error}), so this is its tree of modules. It "
            "trains all the same."
        )
    notes += built.warnings + built.notes
    if built.pretrained:
        notes.append(built.pretrained.describe())
    if name != "main":  # The options of tricks name these layers with their model in front.
        for inner in box.walk():
            if inner.layer:
                inner.layer = f"{name}.{inner.layer}"
    box.parameters = sum(parameter.numel() for parameter in built.model.parameters())
    return ModelReport(box=box, figures={}, faults=[], notes=notes, advice=built.advice)


def _report_drawn(task: Task, name: str) -> ModelReport:
    spec = task.experiment.models[name]
    input_shape = task.input_shape(name)
    check_family(spec, task.entry.family, model_key(name))
    inference = ShapeInference(task.outputs(name), task.sizes())
    placed = inference.place(spec.nodes, input_shape)
    faults = list(inference.faults.values())
    figures = inference.figures(placed)
    for output in outputs_of(spec.nodes):
        inferred = output in placed and output not in inference.faults
        if inferred and (fault := _output_fault(task, name, output, placed[output].shape)):
            faults.append(fault)
    suspect = linears_over_images(spec.nodes, figures, task.outputs(name))
    if inference.faults:  # They may follow from a missing flatten, which is therefore named first.
        faults = [*suspect, *faults]
    elif any(fault.key for fault in faults) and (
        cause := cause_of_wrong_output(task, name, figures)
    ):
        faults = [cause]
    if not faults and (fault := size_fault(placed)):
        faults.append(fault)
    advice = None
    if not faults and task.loss_activation(name):
        advice = activation_advice(spec, activations_of_graph(spec.nodes), model_key(name))
    hints = []
    if not faults and spec.weights is None:  # Pretrained weights need the layers as they are.
        hints = find_hints(spec.nodes, figures, task.outputs(name), task.sizes())
    return ModelReport(
        box=None,
        figures=figures,
        faults=faults,
        notes=[],
        advice=advice,
        hints=hints,
        suspect=suspect,
    )


def _output_fault(task: Task, name: str, output: str, shape: tuple[int, ...]) -> Fault | None:
    """The fault of an output that the task cannot use, with a head that fixes it if one does."""
    try:
        task.check_output(name, shape)
    except InputError as error:
        if str(error.key).startswith("model"):
            node = next(node for node in task.experiment.models[name].nodes if node.id == output)
            if fix := task.head_for(name, shape, node):
                return Fault(output, str(error), fix)
        return Fault("", str(error))
    return None
