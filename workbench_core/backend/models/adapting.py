"""Adapts an imported model to the data: its inputs, its prediction and its head."""

import torch
from torch import nn

from workbench_core.backend.models import surgery
from workbench_core.backend.models.blank_pass import checked_output, runs_on_zeros
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.calling import connect_inputs
from workbench_core.backend.models.outputs import choose_output
from workbench_core.backend.models.request import BuiltModel, ModelRequest
from workbench_core.errors import InputError
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.tasks import DRAWABLE
from workbench_core.spec.experiment.model import ALL_OUTPUTS


def adapt_to_data(built: BuiltModel, request: ModelRequest) -> None:
    """Changes the model in place, and records each change in its lines and notes."""
    if request.family in ("boxes", "masks"):
        _keep_image_size(built, request)
        _adapt_detector_channels(built, request)
    if request.family not in DRAWABLE:
        refuse_idle_options(request)
        if torch.get_default_device().type != "meta":  # These models need values to run.
            checked_output(built.model, request.sample, request.spec, request.where)
        return
    connect_inputs(built, request)
    _adapt_input_channels(built, request)
    shape = choose_output(built, request)
    built.choices["one_logit"] = request.spec.options.one_logit
    if request.family == "scores":
        _adapt_head(built, request, shape[-1] if shape else 1)


def refuse_idle_options(request: ModelRequest) -> None:
    """For a model whose inputs and outputs leave nothing to choose."""
    options = request.spec.options
    is_set = {
        "inputs": bool(options.inputs),
        "output": options.output not in ("auto", ALL_OUTPUTS),
        "ends_with": options.ends_with != "logits",
    }
    for name, given in is_set.items():
        if given:
            key = request.key(name)
            raise InputError(f"What this model takes and returns is fixed. Remove {key}.", key)


def _keep_image_size(built: BuiltModel, request: ModelRequest) -> None:
    _, height, width = request.shape
    surgery.keep_size(built.model, height, width)
    line = f"keep_size(model, {height}, {width})"
    built.lines.append(Snippet(line, helpers=(surgery.keep_size,)))


def _adapt_detector_channels(built: BuiltModel, request: ModelRequest) -> None:
    channels = request.shape[0]
    if channels == 3:
        return
    surgery.normalise_alike(built.model, channels)
    line = f"normalise_alike(model, {channels})"
    built.lines.append(Snippet(line, helpers=(surgery.normalise_alike,)))
    _adapt_input_channels(built, request)


def _adapt_input_channels(built: BuiltModel, request: ModelRequest) -> None:
    convolutions = [
        (path, layer) for path, layer in built.model.named_modules() if isinstance(layer, nn.Conv2d)
    ]
    if not convolutions or len(request.shape) != 3:
        return
    path, first = convolutions[0]
    channels = request.shape[0]
    # A model may change the channels itself before its first convolution. Then it runs as it is.
    if not path or first.in_channels == channels or runs_on_zeros(built.model, request.sample):
        return
    surgery.adapt_input(built.model, path, channels)
    line = f"adapt_input(model, {path!r}, {channels})"
    built.lines.append(Snippet(line, helpers=(surgery.adapt_input,)))
    built.notes.append(f"'{path}' now takes {channels} channels, not {first.in_channels}.")


def _adapt_head(built: BuiltModel, request: ModelRequest, width: int) -> None:
    """The head is the last linear layer that is as wide as the model's prediction."""
    candidates = [
        (path, layer)
        for path, layer in built.model.named_modules()
        if path and isinstance(layer, nn.Linear) and layer.out_features == width
    ]
    if width == request.classes or (width == 1 and request.keeps_one_logit) or not candidates:
        return
    path, old_head = candidates[-1]
    head = Call(nn.Linear, old_head.in_features, request.classes)
    built.model.set_submodule(path, head.make())
    line = f"model.set_submodule({path!r}, {head.code()})"
    built.lines.append(Snippet(line, includes=(head.snippet(),)))
    change = f"The head '{path}' now has {request.classes} outputs, not {width}."
    if width == 1:  # Its author meant another loss, so this is more than a change of size.
        built.warnings.append(change)
    else:
        built.notes.append(change)
