"""Shows where a run's model looked in one image."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from workbench_core.backend.data.inputs.base import Inputs
from workbench_core.backend.data.inputs.tensors import Tensors
from workbench_core.backend.inference.explaining.answers import Answers, answers_of
from workbench_core.backend.inference.explaining.grad_cam import Score, grad_cam
from workbench_core.backend.inference.explaining.integrated_gradients import (
    integrated_gradients,
    smoothed,
)
from workbench_core.backend.inference.explaining.occlusion import blank_colour, occlusion
from workbench_core.backend.inference.explaining.spatial_layers import (
    Layout,
    default_layer,
    find_layers,
)
from workbench_core.backend.inference.trained import NOT_FINITE, TrainedModel, as_list
from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.tasks import TaskEntry
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.explaining import EncodedMap, HeatMap, HeatMapChoice, SpatialLayer

_PATCH_RANGE = (0.02, 0.5)
_MOST_PIXELS_AT_ONCE = 2**19
_MOST_PIXELS_WITH_GRADIENTS = 2**17
_ON_TOKENS = (
    "In a transformer, Grad-CAM can miss what the model used, since attention moves it between "
    "patches. Check it with integrated gradients."
)


class ImageInput(NamedTuple):
    """One image as validation gives it to a model, before it is normalised."""

    values: np.ndarray
    unpadded: tuple[slice, slice]
    """The rows and the columns that are not padding."""
    labelled: list[int]
    """Its classes, if they are known."""
    warnings: list[str]


class _Drawn(NamedTuple):
    heat: Tensor
    layer: SpatialLayer | None = None
    layers: Sequence[SpatialLayer] = ()
    notes: Sequence[str] = ()


def why_no_heat_map(task: TaskEntry, inputs: Inputs) -> str:
    """Why a run of that task on those inputs has no heat maps. It is empty if it has them."""
    if task.predicts_from == "text":
        return "Heat maps need images, and this run's model takes text."
    if "whole_image_targets" not in task.provides:
        return (
            "Heat maps need a model that gives a class, labels or a number for the whole image. "
            f"This run's task is {task.name}."
        )
    if inputs.are_rows:
        return "Heat maps need images. For a table, measure the importance of its features."
    if not inputs.has_image_axes or not inputs.batch_dtype.is_floating_point:
        return (
            "Heat maps need a model whose only input is an image, as floats with the channels "
            f"first. This one takes {inputs.noun}."
        )
    if isinstance(inputs, Tensors) and inputs.are_collated:
        return "Heat maps need single images, and this run's own collate function joins them."
    return ""


def heat_map(
    trained: TrainedModel,
    sample: ImageInput,
    choice: HeatMapChoice,
    progress: Progress,
    run: str,
    step: int,
) -> HeatMap:
    """`run` and `step` say whose weights `trained` has."""
    image = trained.inputs.to_tensor(sample.values[None].copy(), trained.scaling)
    assert isinstance(image, Tensor)
    (prediction,) = trained.answers(image.clone(), [tuple(image.shape[2:])])
    outputs = trained.outputs(image)[0].float()
    answers = answers_of(trained.task)
    target = _choose_target(answers, outputs, sample.labelled, choice)
    name = answers.names[target]
    strength = partial(answers.strength, target=target)
    unit = answers.unit
    if choice.method == "grad-cam":
        unit = ""
        drawn = _by_grad_cam(trained, image, choice.layer, partial(answers.logit, target=target))
    elif choice.method == "occlusion":
        drawn = _by_occlusion(trained, image, sample.unpadded, choice.patch, strength, progress)
    else:
        unit += " per pixel"
        drawn = _by_integrated_gradients(trained, image, sample.unpadded, strength, progress)
    if not drawn.heat.isfinite().all():
        raise InputError(NOT_FINITE)
    notes = [trained.failure] if trained.failure else []
    notes += drawn.notes
    if not drawn.heat.any():
        advice = " Try another layer or method." if drawn.layer else ""
        notes.append(f"The map is empty: it finds nothing that speaks for {name}.{advice}")
    if trained.tricks:
        notes.append("The prediction averages several views. The map is of the plain one alone.")
    return HeatMap(
        run=run,
        step=step,
        method=choice.method,
        heat=EncodedMap.from_array(drawn.heat.numpy()),
        unit=unit,
        target=name,
        targets=answers.names,
        labelled=[answers.names[index] for index in sample.labelled],
        prediction=prediction.lines[0],
        probability=answers.probability(outputs, target),
        layer=drawn.layer,
        layers=list(drawn.layers),
        notes=sample.warnings + notes + trained.device_warnings,
        device=str(trained.device.current),
    )


def _choose_target(
    answers: Answers, outputs: Tensor, labelled: list[int], choice: HeatMapChoice
) -> int:
    if choice.of_label:
        if not labelled:
            raise InputError("This image is labelled with no class. Choose a class by its name.")
        return max(labelled, key=lambda index: float(outputs[0, index]))
    if choice.target is None:
        return answers.predicted(outputs)
    if choice.target not in answers.names:
        raise InputError(
            f"This run has no class '{choice.target}'. {suggest(choice.target, answers.names)}"
        )
    return answers.names.index(choice.target)


def _by_grad_cam(trained: TrainedModel, image: Tensor, wanted: str | None, score: Score) -> _Drawn:
    def work(device: torch.device) -> _Drawn:
        placed = image.to(device)
        layouts = find_layers(trained.model, placed)
        if not layouts:
            raise InputError(
                "Grad-CAM needs a layer that keeps the image's rows and columns and that gets a "
                "gradient, such as a convolution. This model has none. Use occlusion, which works "
                "with any model."
            )
        name = default_layer(layouts) if wanted is None else wanted
        if name not in layouts:
            raise InputError(
                f"'{name}' is no layer that Grad-CAM can use in this model. "
                f"{suggest(name, list(layouts)[::-1])}"
            )
        grid = grad_cam(trained.model, placed, name, layouts[name], score).cpu()
        heat = functional.interpolate(grid[None, None], image.shape[2:], mode="bilinear")[0, 0]
        layers = {
            each: SpatialLayer(name=each, rows=layout.rows, columns=layout.columns)
            for each, layout in layouts.items()
        }
        notes = [_ON_TOKENS] if _has_attention(trained.model, layouts[name]) else []
        return _Drawn(heat / (float(heat.max()) or 1), layers[name], list(layers.values()), notes)

    return trained.device.run(work)


def _has_attention(model: nn.Module, layout: Layout) -> bool:
    kinds = {type(module).__name__ for module in model.modules()}
    return layout.kind == "tokens" and any("Attention" in kind for kind in kinds)


def _by_integrated_gradients(
    trained: TrainedModel,
    image: Tensor,
    unpadded: tuple[slice, slice],
    score: Score,
    progress: Progress,
) -> _Drawn:
    """The way starts from an image of one colour. Any padding stays as it is."""
    rows, columns = unpadded
    blank = image.clone()
    blank[..., rows, columns] = blank_colour(image[..., rows, columns])
    fitting = max(_MOST_PIXELS_WITH_GRADIENTS // (image.shape[2] * image.shape[3]), 1)

    def score_images(images: Tensor) -> Tensor:
        return score(as_list(trained.model(images))[0].float())

    def work(device: torch.device) -> _Drawn:
        batch_size = min(trained.batch_size, fitting)
        shares = integrated_gradients(
            score_images, image.to(device), blank.to(device), batch_size, progress
        )
        if shares is None:
            raise InputError(
                "No gradient reaches this model's input. Use occlusion, which works with any model."
            )
        return _Drawn(smoothed(shares.cpu()))

    return trained.device.run(work)


def _by_occlusion(
    trained: TrainedModel,
    image: Tensor,
    unpadded: tuple[slice, slice],
    patch: float,
    score: Score,
    progress: Progress,
) -> _Drawn:
    """Padding is never covered: the model has seen no other colour there, and would be misled."""
    smallest, largest = _PATCH_RANGE
    if not smallest <= patch <= largest:
        raise InputError(
            f"The patch is a share of the image's side, and cannot be {patch:g}. Give a number "
            f"from {smallest:g} to {largest:g}."
        )

    rows, columns = unpadded

    def score_parts(parts: Tensor) -> Tensor:
        images = image.repeat(len(parts), 1, 1, 1)
        images[..., rows, columns] = parts
        with torch.no_grad():
            return score(as_list(trained.device.call(trained.model, images))[0].float())

    fitting = max(_MOST_PIXELS_AT_ONCE // (image.shape[2] * image.shape[3]), 1)
    batch_size = min(trained.batch_size, fitting)
    heat = torch.zeros(image.shape[2:])
    heat[unpadded] = occlusion(score_parts, image[..., rows, columns], patch, batch_size, progress)
    return _Drawn(heat)
