"""Measures which weights make each pixel when a decoder enlarges its maps."""

import copy
from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from workbench_core.backend.demonstrations.starting_point import before_training
from workbench_core.backend.models.surgery import load_whole
from workbench_core.backend.tasks.drawing import to_pictures
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.images import EncodedImage
from workbench_core.spec.protocol.layer_views import Upsampling
from workbench_core.store.run import open_run

PATCH_SIDE = 6
_LONGEST_SIDE = 1024
"""Shrinking an output would blur its checkerboard away, so only huge ones are shrunk."""
_CONVOLUTIONS = (nn.Conv2d, nn.ConvTranspose2d)


def upsampling(experiment: Experiment, path: Path) -> Upsampling | None:
    run = open_run(path)
    if run.status != "finished":
        return None
    with before_training(experiment) as setup:
        model, dataset = setup.train_state.models.get("main"), setup.dataset
        if model is None:
            return None
        load_whole(model, {key: torch.as_tensor(array) for key, array in run.weights().items()})
        samples = dataset.validated if len(dataset.validated) else dataset.train
        with closing(setup.validation_loader.load([samples[:4]])) as loaded:
            images = next(loaded).data["inputs"]
        if not isinstance(images, Tensor) or images.ndim != 4 or not len(images):
            return None
        outputs, called = _call(model, images[:1])
        layers = last_enlargement(called)
        if not layers or not isinstance(outputs, Tensor) or outputs.shape != images[:1].shape:
            return None
        original, output = (
            EncodedImage.from_array(to_pictures(setup.task.schema.unscaled(each), _LONGEST_SIDE)[0])
            for each in (images[:1], outputs)
        )
        overlaps, weight_sets = trace_patch(layers)
        return Upsampling(
            original=original,
            output=output,
            overlaps=overlaps.tolist(),
            weight_sets=weight_sets.tolist(),
        )


def last_enlargement(called: Sequence[nn.Module]) -> list[nn.Module]:
    """The last layer that enlarges, with the convolution that belongs to it. It may be empty."""
    for index, layer in reversed(list(enumerate(called))):
        before = [each for each in called[:index] if isinstance(each, nn.Conv2d)]
        after = [each for each in called[index:] if isinstance(each, nn.Conv2d)]
        if isinstance(layer, nn.ConvTranspose2d) and max(layer.stride) > 1:
            return [layer]
        if isinstance(layer, nn.PixelShuffle) and before:
            return [before[-1], layer]
        if isinstance(layer, nn.Upsample) and after:
            return [layer, after[0]]
    return []


def trace_patch(layers: Sequence[nn.Module]) -> tuple[np.ndarray, np.ndarray]:
    """For a patch far from the edges: each pixel's count of overlaps, and its set of weights.

    The input is all ones, so a weight helps to make a pixel just if the pixel's gradient reaches
    it.
    """
    stack = copy.deepcopy(nn.Sequential(*layers)).cpu().float().requires_grad_()
    convolution = next(layer for layer in stack if isinstance(layer, _CONVOLUTIONS))
    side = 2 * (PATCH_SIDE + max(convolution.kernel_size) * max(convolution.dilation))
    output = stack(torch.ones(1, convolution.in_channels, side, side))[0, 0]
    top, left = ((length - PATCH_SIDE) // 2 for length in output.shape)
    overlaps = np.zeros((PATCH_SIDE, PATCH_SIDE), int)
    weight_sets = np.zeros_like(overlaps)
    numbers: dict[bytes, int] = {}
    for row, column in product(range(PATCH_SIDE), repeat=2):
        pixel = output[top + row, left + column]
        (gradient,) = torch.autograd.grad(pixel, convolution.weight, retain_graph=True)
        is_used = gradient.numpy() > 1e-3  # Some kernels leave rounding errors in place of 0.
        overlaps[row, column] = is_used.any(axis=(0, 1)).sum()
        weight_sets[row, column] = numbers.setdefault(is_used.tobytes(), len(numbers))
    return overlaps, weight_sets


@torch.no_grad()
def _call(model: nn.Module, images: Tensor) -> tuple[object, list[nn.Module]]:
    """The model's output, and its modules in the order in which they ran."""
    called: list[nn.Module] = []
    with ExitStack() as hooks:
        for module in model.modules():
            hooks.enter_context(module.register_forward_hook(lambda each, *_: called.append(each)))
        return model(images.clone()), called
