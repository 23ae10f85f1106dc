"""Answers the editor's request for the shapes, costs and faults of each model."""

from dataclasses import asdict

from workbench_core.backend.engine.builders import make_models
from workbench_core.backend.models.build import size_fault
from workbench_core.backend.models.factory import check_family
from workbench_core.backend.models.shapes import Fault, Inference, Placed
from workbench_core.backend.models.tracing import boxes_of
from workbench_core.backend.service.dataset_cache import task_for
from workbench_core.backend.tasks.base import Task
from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import model_key
from workbench_core.spec.experiment.formatting import describe_weights
from workbench_core.spec.experiment.nodes import outputs_of
from workbench_core.spec.protocol import models as protocol
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.models import ModelReport, NodeFigures, ShapesRequest


def report_models(request: ShapesRequest, progress: Progress) -> dict[str, ModelReport]:
    task = task_for(request.experiment, progress)
    return {
        name: _report_imported(task, name) if spec.imported else _report_drawn(task, name)
        for name, spec in request.experiment.models.items()
    }


def _report_imported(task: Task, name: str) -> ModelReport:
    built = make_models(task)[name]
    box, tracing_error = boxes_of(built.model, task.input_shape(name))
    notes = []
    if tracing_error:
        notes.append(
            f"It cannot be traced ({tracing_error}), so this is its tree of modules. It "
            "trains all the same."
        )
    notes += built.notes
    if built.weights:
        notes.append(describe_weights(built.weights))
    if name != "main":  # The options of tricks name these layers with their model in front.
        for inner in box.walk():
            if inner.layer:
                inner.layer = f"{name}.{inner.layer}"
    box.parameters = sum(parameter.numel() for parameter in built.model.parameters())
    return ModelReport(box=box, figures={}, faults=[], notes=notes)


def _report_drawn(task: Task, name: str) -> ModelReport:
    spec = task.experiment.models[name]
    input_shape = task.input_shape(name)
    check_family(spec, task.entry.family, model_key(name))
    inference = Inference(task.outputs(name))
    placed = inference.place(spec.nodes, input_shape)
    faults = list(inference.faults.values())
    for output in outputs_of(spec.nodes):
        inferred = output in placed and output not in inference.faults
        if inferred and (fault := _output_fault(task, name, output, placed[output].shape)):
            faults.append(fault)
    if not faults and (fault := size_fault(placed)):
        faults.append(fault)
    figures = _node_figures([placed], "")
    for block, inside in inference.partial.items():
        figures |= _node_figures([inside], f"{block}.")
    sent = [protocol.Fault(**asdict(fault)) for fault in faults]
    return ModelReport(box=None, figures=figures, faults=sent, notes=[])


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


def _node_figures(repeats: list[dict[str, Placed]], scope: str) -> dict[str, NodeFigures]:
    """Inside a repeated block, shapes are those of the first repeat and costs are summed."""
    figures = {}
    for name, first in repeats[0].items():
        copies = [repeat[name] for repeat in repeats]
        figures[scope + name] = NodeFigures(
            shape=first.shape,
            parameters=sum(copy.parameters for copy in copies),
            flops=sum(copy.flops for copy in copies),
            bytes=sum(copy.bytes for copy in copies),
        )
        if first.repeats:
            inside = [repeat for copy in copies for repeat in copy.repeats]
            figures |= _node_figures(inside, f"{scope}{name}.")
    return figures
