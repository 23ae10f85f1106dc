"""Provides `torchvision:NAME`: torchvision's classifiers, segmentation models and detectors."""

from torchvision import models

from workbench_core.backend.data.expected_inputs import ExpectedInputs
from workbench_core.backend.models.call import Call, LibraryFunction
from workbench_core.backend.models.providers.base import ImportProvider, require_images
from workbench_core.backend.models.request import ModelRequest
from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.tasks import Family

_GET_MODEL = LibraryFunction("torchvision", "models.get_model")
_USUAL_EPS = 1e-5
_FROZEN_EPS = {
    "fasterrcnn_resnet50_fpn": 0.0,
    "maskrcnn_resnet50_fpn": 0.0,
    "retinanet_resnet50_fpn": 0.0,
    "fcos_resnet50_fpn": _USUAL_EPS,
    "fasterrcnn_mobilenet_v3_large_fpn": _USUAL_EPS,
    "fasterrcnn_mobilenet_v3_large_320_fpn": _USUAL_EPS,
}
"""The detectors whose BatchNorm torchvision freezes once they are pretrained, with its `eps`."""
_DETECTOR_SIDES = {
    "ssd300_vgg16": 300,
    "ssdlite320_mobilenet_v3_large": 320,
    "fasterrcnn_mobilenet_v3_large_320_fpn": 320,
}
"""The detectors that were not trained on images with a shorter side of 800 pixels."""


class TorchvisionProvider(ImportProvider):
    """A source may name a set of weights after a dot: `torchvision:resnet50.IMAGENET1K_V1`."""

    def list_models(self, family: Family) -> list[str]:
        return [f"torchvision:{name}" for name in _names(family)]

    def constructor(self, request: ModelRequest) -> Call:
        require_images(request)
        name, _, weights = request.name.partition(".")
        _check_names(name, weights, request)
        arguments = {**_arguments(name, request), **request.spec.options.arguments}
        return Call(_GET_MODEL, name, **arguments)

    def hub_inputs(self, name: str) -> ExpectedInputs | None:
        name, _, weights = name.partition(".")
        try:
            preset = models.get_model_weights(name)[weights or "DEFAULT"].transforms()
        except (KeyError, ValueError):
            return None
        if name in models.list_models(models.detection):  # Detectors normalise for themselves.
            side = _DETECTOR_SIDES.get(name, 800)
            return ExpectedInputs(image_size=(side, side))
        if not hasattr(preset, "mean"):
            return None
        resized = preset.resize_size[0]
        is_cropped = hasattr(preset, "crop_size")
        side = preset.crop_size[0] if is_cropped else resized
        return ExpectedInputs(
            image_size=(side, side),
            resize="crop" if is_cropped else "squash",
            interpolation=preset.interpolation.value,
            crop_share=min(side / resized, 1.0),
            mean=tuple(preset.mean),
            std=tuple(preset.std),
        )

    def frozen_batch_norm_eps(self, request: ModelRequest) -> float | None:
        name, _, weights = request.name.partition(".")
        if request.spec.weights is None or name not in _FROZEN_EPS:
            return None
        is_their_weights = request.spec.weights == "hub" or bool(weights)
        return _FROZEN_EPS[name] if is_their_weights else _USUAL_EPS

    def hub_model(self, request: ModelRequest) -> Call:
        name, _, weights = request.name.partition(".")
        return Call(_GET_MODEL, name, weights=weights or "DEFAULT", progress=False)


def _names(family: Family) -> list[str]:
    if family == "scores":
        return models.list_models(models)
    if family == "maps":
        return models.list_models(models.segmentation)
    detectors = [name for name in models.list_models(models.detection) if "keypoint" not in name]
    if family == "boxes":
        return [name for name in detectors if "mask" not in name]
    if family == "masks":
        return [name for name in detectors if "mask" in name]
    return []


def _check_names(name: str, weights: str, request: ModelRequest) -> None:
    key = request.key("source")
    known = _names(request.family)
    if name not in known:
        wanted = f"classifier '{name}'" if request.family == "scores" else f"'{name}' for this task"
        raise InputError(f"torchvision has no {wanted}. {suggest(name, known)}", key)
    known_weights = list(models.get_model_weights(name).__members__)
    if weights and weights not in known_weights:
        raise InputError(
            f"{name} has no weights '{weights}'. Choose from: {', '.join(known_weights)}.", key
        )


def _arguments(name: str, request: ModelRequest) -> dict[str, int | None]:
    arguments: dict[str, int | None] = {"num_classes": request.classes}
    if request.family != "scores":
        arguments["weights_backbone"] = None  # Or it would download those without being asked.
    elif name in ("googlenet", "inception_v3"):
        arguments["aux_logits"] = False
        arguments["init_weights"] = True
        # The hub's weights for these two expect another normalisation than ImageNet's usual one.
        arguments["transform_input"] = request.spec.weights == "hub" and request.shape[0] == 3
    elif name.startswith("vit_"):
        _, height, width = request.shape
        if height != width:
            raise InputError(
                f"torchvision's {name} takes square images only. Set data.image_size to one "
                "number, or choose one of timm's, such as timm:vit_base_patch16_224.",
                "data.image_size",
            )
        arguments["image_size"] = height
    return arguments
