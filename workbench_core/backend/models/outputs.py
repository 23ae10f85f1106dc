"""Finds the prediction among the things that a model returns."""

import copy
import dataclasses
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from torch import Tensor

from workbench_core.backend.models import adapters
from workbench_core.backend.models.blank_pass import checked_output, run_on_zeros
from workbench_core.backend.models.final_activation import ActivationTracker
from workbench_core.backend.models.layer_context import Shape, format_shape
from workbench_core.backend.models.request import BuiltModel, ModelRequest
from workbench_core.errors import InputError
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.experiment.model import ALL_OUTPUTS

_USUAL_NAMES = (
    ("logits",),
    ("out", "output", "pred", "preds", "prediction", "predictions", "reconstruction", "recon"),
)
"""What people call a model's prediction. A name in an earlier row wins over those in later ones."""


class Output(NamedTuple):
    """One tensor that a model returned for two made-up samples."""

    name: str
    """Such as `logits`, `0` or `aux.1`. It is empty if the model returns only this tensor."""
    path: tuple[object, ...]
    """The keys, indices and attributes that lead to it."""
    tensor: Tensor
    activation: str
    """The softmax or sigmoid that it came out of, if any."""

    @property
    def shape(self) -> Shape:
        return tuple(self.tensor.shape[1:])

    def describe(self) -> str:
        return f"{self.name} ({format_shape(self.shape)})"


class Returned(NamedTuple):
    """All that a model returned in one of its modes."""

    whole: object
    outputs: list[Output]

    @property
    def is_flat_sequence(self) -> bool:
        is_flat = all(len(output.path) == 1 for output in self.outputs)
        return isinstance(self.whole, tuple | list) and is_flat


def returned_in_eval(built: BuiltModel, request: ModelRequest) -> Returned:
    """Raises `InputError` if the model cannot take the samples, or returns no tensor."""
    with ActivationTracker() as tracker:
        whole = checked_output(built.model, request.sample, request.spec, request.where)
    outputs = list(_outputs_in(whole, tracker))
    if not outputs:
        raise InputError(
            f"{request.source} returns {type(whole).__name__}, which holds no tensor. Make it "
            "return a tensor, or a tuple or dict of them.",
            request.where,
        )
    return Returned(whole, outputs)


def returned_in_training(built: BuiltModel, request: ModelRequest) -> Returned | None:
    """None if it cannot be found out, or if it is known to be the same as in eval mode."""
    if request.spec.provider.has_hub and not request.spec.options.arguments:
        return None
    try:
        model = copy.deepcopy(built.model)  # A training pass changes statistics, and perhaps more.
        with ActivationTracker() as tracker:
            whole = run_on_zeros(model, request.sample, training=True)
    except Exception:  # The model's own code may raise anything. A real step will report it.
        return None
    outputs = list(_outputs_in(whole, tracker))
    return Returned(whole, outputs) if outputs else None


def _outputs_in(
    value: object, tracker: ActivationTracker, name: str = "", path: tuple[object, ...] = ()
) -> Iterator[Output]:
    if isinstance(value, Tensor):
        yield Output(name, path, value, tracker.activation_of(value))
    for label, step, member in _members_of(value):
        inner_name = f"{name}.{label}" if name else label
        yield from _outputs_in(member, tracker, inner_name, (*path, step))


def _members_of(value: object) -> list[tuple[str, object, object]]:
    """Each member's name, the key or index that leads to it, and the member itself."""
    if isinstance(value, Mapping):  # Hugging Face's outputs are ordered dicts.
        return [(str(key), key, member) for key, member in value.items()]
    if isinstance(value, tuple | list):
        names = getattr(value, "_fields", range(len(value)))
        return [(str(names[index]), index, member) for index, member in enumerate(value)]
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        return [(name, name, getattr(value, name)) for name in names]
    return []


def choose_output(built: BuiltModel, request: ModelRequest) -> Shape:
    """Hooks the model so that it returns its prediction, or a tuple of heads that are all trained.

    Returns the shape of one sample's prediction.
    """
    in_eval = returned_in_eval(built, request)
    modes = [mode for mode in (in_eval, returned_in_training(built, request)) if mode is not None]
    containers = [mode for mode in modes if not isinstance(mode.whole, Tensor)]
    wanted, key = request.spec.options.output, request.key("output")
    if not containers:
        if wanted not in ("auto", ALL_OUTPUTS):
            raise InputError(f"{request.source} returns only one tensor. Set {key} to auto.", key)
        built.choices["output"] = ALL_OUTPUTS
        return in_eval.outputs[0].shape

    if wanted == ALL_OUTPUTS and isinstance(in_eval.whole, Mapping) and request.family == "maps":
        wanted = "out"  # Earlier releases took this of torchvision's segmentation models.
    if wanted == ALL_OUTPUTS or (wanted == "auto" and _are_all_heads(containers, request)):
        _train_all(built, request, containers)
        return in_eval.outputs[0].shape

    outputs = containers[0].outputs
    if wanted == "auto":
        chosen = _only_possible(outputs, in_eval, request)
        _announce(chosen, outputs, built, key)
    else:
        chosen = _named(wanted, outputs, request)
    if any(chosen.path not in (each.path for each in mode.outputs) for mode in containers):
        raise InputError(
            f"{request.source} returns '{chosen.name}' in eval mode, but in training only "
            f"{_listed(containers[-1].outputs)}. Set {key} to one that it always returns.",
            key,
        )
    built.hook_output(partial(adapters.pick_output, list(chosen.path)))
    built.choices["output"] = chosen.name
    return in_eval.outputs[0].shape if isinstance(in_eval.whole, Tensor) else chosen.shape


def _are_all_heads(containers: list[Returned], request: ModelRequest) -> bool:
    return request.task.trains_several_outputs and all(
        mode.is_flat_sequence and all(request.fits(output.shape) for output in mode.outputs)
        for mode in containers
    )


def _train_all(built: BuiltModel, request: ModelRequest, containers: list[Returned]) -> None:
    key = request.key("output")
    outputs = max((mode.outputs for mode in containers), key=len)
    if not all(mode.is_flat_sequence for mode in containers):
        raise InputError(
            f"{key} = '{ALL_OUTPUTS}' needs a tuple or a list of tensors. Set it to one of "
            f"{_listed(outputs)}.",
            key,
        )
    built.choices["output"] = ALL_OUTPUTS
    if len(outputs) == 1:
        built.hook_output(partial(adapters.pick_output, list(outputs[0].path)))
        return
    built.hook_output(partial(adapters.all_outputs))
    built.outputs = len(outputs)
    if request.spec.options.output == "auto":
        built.warnings.append(
            f"The model returns {_listed(outputs)}. Each is trained on the labels, and the first "
            f"is the prediction. To train only one, name it in {key}."
        )


def _only_possible(outputs: list[Output], in_eval: Returned, request: ModelRequest) -> Output:
    """The output with a usual name, or else the only one whose shape suits the task."""

    def suits(shape: Shape) -> bool:
        if isinstance(in_eval.whole, Tensor):  # That is the prediction, even if its head is wrong.
            return shape == in_eval.outputs[0].shape
        return request.fits(shape) or (request.keeps_one_logit and shape[:1] == (1,))

    per_sample = [each for each in outputs if each.tensor.ndim and each.tensor.is_floating_point()]
    choices = [[each for each in per_sample if each.name in names] for names in _USUAL_NAMES]
    choices.append([each for each in per_sample if suits(each.shape)])
    choices.append([each for each in per_sample if request.fitting_reshape(each.shape)])
    choices.append(per_sample)
    for candidates in choices:
        if len(candidates) == 1:
            return candidates[0]
        if candidates:  # A later, weaker sign must not decide among these.
            break
    key = request.key("output")
    raise InputError(
        f"{request.source} returns {_listed(outputs)}, and neither their names nor their shapes "
        f"say which is the prediction. Name it in {key}.",
        key,
    )


def _named(name: str, outputs: list[Output], request: ModelRequest) -> Output:
    for output in outputs:
        if name in (output.name, ".".join(map(str, output.path))):
            return output
    key = request.key("output")
    raise InputError(
        f"{request.source} returns no '{name}'. Set {key} to one of {_listed(outputs)}.", key
    )


def _announce(chosen: Output, outputs: list[Output], built: BuiltModel, key: str) -> None:
    text = f"The model's output {chosen.describe()} is taken as the prediction."
    if len(outputs) == 1:
        built.notes.append(text)
        return
    others = [output for output in outputs if output is not chosen]
    built.warnings.append(
        f"{text} The loss does not use {_listed(others)}. To choose another, set {key}."
    )


def _listed(outputs: list[Output]) -> str:
    return list_names([output.describe() for output in outputs], 6)
