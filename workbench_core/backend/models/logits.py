"""Turns a model's prediction into what the task's loss takes: logits, of the right shape."""

from functools import partial

from workbench_core.backend.models import adapters
from workbench_core.backend.models.blank_pass import checked_output
from workbench_core.backend.models.final_activation import activations_of_graph
from workbench_core.backend.models.layer_context import Shape, format_shape
from workbench_core.backend.models.outputs import Output, returned_in_eval, returned_in_training
from workbench_core.backend.models.request import BuiltModel, ModelRequest
from workbench_core.errors import InputError
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.remedies import Advice, Remedy


def prepare_for_loss(built: BuiltModel, request: ModelRequest) -> None:
    """The last step of building a model. It also notes the shapes that an imported one returns."""
    spec = request.spec
    if not spec.imported:
        if request.task.input_form is not None:  # Its shapes were checked, but not its types.
            checked_output(built.model, request.sample, spec, request.where)
        _handle_activation(built, request, activations_of_graph(spec.nodes))
        return
    outputs = returned_in_eval(built, request).outputs
    _check_probabilities(outputs, request)
    _handle_activation(built, request, [output.activation for output in outputs])
    built.output_shapes = [output.shape for output in outputs]
    if built.outputs == 1:
        built.output_shapes = [_to_task_shape(built, request, outputs[0].shape)]


def activation_advice(spec: ModelSpec, activations: list[str], where: str) -> Advice | None:
    """The warning for a model whose outputs end in those `activations`. The loss takes logits."""
    declared, key = spec.options.ends_with, f"{where}.ends_with"
    if set(activations) == {"" if declared == "logits" else declared}:
        return None
    if declared != "logits":
        message = f"The model does not end in a {declared}. Set {key} to logits."
        return Advice(message, Remedy(f"Stop undoing a {declared}", {key: "logits"}))
    activation = next(filter(None, activations))
    if len(set(activations)) == 1:
        remedy = Remedy(f"Undo the {activation} for the loss", {key: activation})
        subject = "The model"
    elif spec.imported and "" in activations:
        place = str(activations.index(""))
        remedy = Remedy("Train only the output of logits", {f"{where}.output": place})
        subject = "One of the model's outputs"
    else:
        return Advice(f"One of the model's outputs ends in a {activation}. Remove that layer.")
    return Advice(
        f"{subject} ends in a {activation}, but the loss takes logits, so it will learn slowly and "
        f"its probabilities will be wrong. Remove the {activation}, or set "
        f"{describe_values(remedy.values)}.",
        remedy,
    )


def _handle_activation(built: BuiltModel, request: ModelRequest, activations: list[str]) -> None:
    declared, key = request.spec.options.ends_with, request.key("ends_with")
    if declared == "logits":
        if request.task.loss_activation:
            built.advice = activation_advice(request.spec, activations, request.where)
        return
    if not request.task.loss_activation:
        raise InputError(
            f"This task's loss takes the model's outputs as they are. Set {key} to logits.", key
        )
    if not request.spec.imported and (
        advice := activation_advice(request.spec, activations, request.where)
    ):
        raise InputError(advice.message, key)
    in_training = True
    if request.spec.imported and any(activations):
        returned = returned_in_training(built, request)
        in_training = returned is None or any(output.activation for output in returned.outputs)
    built.hook_output(partial(adapters.undo_activation, declared, in_training))
    built.notes.append(f"The final {declared} is undone, so that the loss gets logits.")


def _check_probabilities(outputs: list[Output], request: ModelRequest) -> None:
    """Refuses an `ends_with` that is not true, since a logarithm of logits would still train."""
    declared, key = request.spec.options.ends_with, request.key("ends_with")
    if declared == "logits":
        return
    for output in outputs:
        # A softmax is known by its values, so only a sigmoid can go unseen.
        may_be_sigmoid = output.tensor.is_meta or bool(output.tensor.sub(0.5).abs().max() <= 0.5)
        is_unseen = declared == "sigmoid" and not output.activation and may_be_sigmoid
        if output.activation != declared and not is_unseen:
            raise InputError(
                f"{request.source} does not end in a {declared}. Set {key} to "
                f"{output.activation or 'logits'}.",
                key,
            )


def _to_task_shape(built: BuiltModel, request: ModelRequest, shape: Shape) -> Shape:
    """Adds the hooks that give the prediction the task's shape, where only one way can be meant."""
    if wanted := request.fitting_reshape(shape):
        built.hook_output(partial(adapters.reshape_output, list(wanted)))
        built.notes.append(f"Each sample's output is reshaped to {format_shape(wanted)}.")
        shape = wanted
    if request.family == "maps" and request.task.loss_activation and _is_reduced(shape, request):
        size = request.shape[1:]
        built.hook_output(partial(adapters.enlarge_output, list(size)))
        built.warnings.append(
            f"The model's map of {format_shape(shape[1:])} is scaled up to {format_shape(size)}."
        )
        shape = (shape[0], *size)
    if shape[:1] == (1,) and request.keeps_one_logit:
        built.hook_output(partial(adapters.two_logits))
        built.one_logit = True
        built.warnings.append(
            "The model puts out one logit, which is trained with binary cross-entropy and stands "
            f"for the second class. For a head with two, set {request.key('one_logit')}=replace."
        )
        shape = (2, *shape[1:])
    return shape


def _is_reduced(shape: Shape, request: ModelRequest) -> bool:
    """Whether it is a map at a half, a quarter or an eighth of the images' height and width."""
    if len(shape) != 3:
        return False
    _, height, width = shape
    return any((height * factor, width * factor) == request.shape[1:] for factor in (2, 4, 8))
