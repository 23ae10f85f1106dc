"""Adapts an imported model to the data: its image size, its input channels and its head."""

import torch
from torch import nn

from workbench_core.backend.models import surgery
from workbench_core.backend.models.blank_pass import checked_output, outputs_on, run_on_zeros
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.request import BuiltModel, ModelRequest
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.tasks import DRAWABLE


def adapt_to_data(built: BuiltModel, request: ModelRequest) -> None:
    """Changes the model in place, and records each change in its lines and notes."""
    if request.family in ("boxes", "masks"):
        _keep_image_size(built, request)
        _adapt_detector_channels(built, request)
    if request.family not in DRAWABLE:
        if torch.get_default_device().type != "meta":  # These models need values to run.
            checked_output(built.model, request.shape, request.spec, request.where)
    elif request.family == "maps":
        _unwrap_output(built)
        _adapt_input_channels(built, request)
    else:
        _adapt_input_channels(built, request)
        _adapt_head(built, request)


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


def _unwrap_output(built: BuiltModel) -> None:
    built.model.register_forward_hook(surgery.main_output)
    line = "model.register_forward_hook(main_output)"
    built.lines.append(Snippet(line, helpers=(surgery.main_output,)))


def _adapt_input_channels(built: BuiltModel, request: ModelRequest) -> None:
    convolutions = [
        (path, layer) for path, layer in built.model.named_modules() if isinstance(layer, nn.Conv2d)
    ]
    if not convolutions or len(request.shape) != 3:
        return
    path, first = convolutions[0]
    channels = request.shape[0]
    # A model may change the channels itself before its first convolution. Then it runs as it is.
    if not path or first.in_channels == channels or _runs(built, request):
        return
    surgery.adapt_input(built.model, path, channels)
    line = f"adapt_input(model, {path!r}, {channels})"
    built.lines.append(Snippet(line, helpers=(surgery.adapt_input,)))
    built.notes.append(f"'{path}' now takes {channels} channels, not {first.in_channels}.")


def _runs(built: BuiltModel, request: ModelRequest) -> bool:
    try:
        run_on_zeros(built.model, request.shape)
    except Exception:  # The model's own code may raise anything.
        return False
    return True


def _adapt_head(built: BuiltModel, request: ModelRequest) -> None:
    """The head is the last linear layer that is as wide as the model's output."""
    width = outputs_on(built.model, request.shape, request.spec, request.where)[0].shape[-1]
    candidates = [
        (path, layer)
        for path, layer in built.model.named_modules()
        if path and isinstance(layer, nn.Linear) and layer.out_features == width
    ]
    if width == request.classes or not candidates:
        return
    path, old_head = candidates[-1]
    head = Call(nn.Linear, old_head.in_features, request.classes)
    built.model.set_submodule(path, head.make())
    line = f"model.set_submodule({path!r}, {head.code()})"
    built.lines.append(Snippet(line, includes=(head.snippet(),)))
    built.notes.append(f"The head '{path}' now has {request.classes} outputs, not {width}.")
