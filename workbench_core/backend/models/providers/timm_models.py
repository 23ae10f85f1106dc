"""Provides `timm:NAME`: timm's image classifiers. timm is an extra, so it may be missing."""

import inspect
from importlib.util import find_spec

from torch import nn

from workbench_core.backend.data.expected_inputs import ExpectedInputs
from workbench_core.backend.models.call import Call, LibraryFunction
from workbench_core.backend.models.layer_context import Shape
from workbench_core.backend.models.providers.base import ImportProvider, require_images
from workbench_core.backend.models.request import BuiltModel, ModelRequest
from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.tasks import Family

_CREATE_MODEL = LibraryFunction("timm", "create_model")
_RESIZE_OF_CROP_MODE = {"center": "crop", "squash": "squash", "border": "pad"}


class TimmProvider(ImportProvider):
    """A source may name a set of weights after a dot: `timm:resnet18.a1_in1k`."""

    def list_models(self, family: Family) -> list[str]:
        if family != "scores" or find_spec("timm") is None:
            return []
        import timm

        return [f"timm:{name}" for name in (*timm.list_models(), *timm.list_pretrained())]

    def constructor(self, request: ModelRequest) -> Call:
        require_images(request)
        _check_request(request)
        arguments = {
            "num_classes": request.classes,
            "in_chans": request.shape[0],
            **_size_argument(request),
            **request.spec.options.arguments,
        }
        return Call(_CREATE_MODEL, request.name, **arguments)

    def hub_inputs(self, name: str) -> ExpectedInputs | None:
        if find_spec("timm") is None:
            return None
        import timm

        try:
            config = timm.get_pretrained_cfg(name)
        except RuntimeError:  # The architecture has no weights of that name.
            return None
        if config is None:
            return None
        _, height, width = config.input_size
        return ExpectedInputs(
            image_size=(height, width),
            resize=_RESIZE_OF_CROP_MODE[config.crop_mode],
            interpolation="bilinear" if config.interpolation == "bilinear" else "bicubic",
            crop_share=min(config.crop_pct, 1.0),
            mean=tuple(config.mean),
            std=tuple(config.std),
        )

    def hub_model(self, request: ModelRequest) -> Call:
        # Given the size, timm resamples the position embeddings to suit it.
        return Call(_CREATE_MODEL, request.name, pretrained=True, **_size_argument(request))

    def plain_hub_lines(self, built: BuiltModel, request: ModelRequest) -> dict[str, Snippet]:
        building, *adapting, loading = built.lines
        # With other channels or arguments, timm adapts or refuses weights by rules of its own.
        if adapting or request.shape[0] != 3 or request.spec.options.arguments:
            return {}
        arguments = self.constructor(request).kwargs
        call = Call(_CREATE_MODEL, request.name, pretrained=True, **arguments)
        both = Snippet(f"model = {call.code()}", includes=(call.snippet(),))
        return {building.lines: both, loading.lines: Snippet("")}


def _check_request(request: ModelRequest) -> None:
    key = request.key("source")
    if request.family != "scores":
        raise InputError(
            "timm's models score whole images, which this task does not do. Choose one of "
            "torchvision's models.",
            key,
        )
    if find_spec("timm") is None:
        raise InputError("timm is not installed. Install Trickbench with its 'timm' extra.", key)
    import timm

    architecture, _, weights = request.name.partition(".")
    if not timm.is_model(architecture):
        hint = suggest(architecture, timm.list_models(), most=0)
        raise InputError(f"timm has no model '{architecture}'. {hint}", key)
    with_weights = timm.list_pretrained(f"{architecture}.*")
    names_unknown_weights = bool(weights) and request.name not in with_weights
    if names_unknown_weights or (request.spec.weights == "hub" and not with_weights):
        hint = suggest(request.name, with_weights) if with_weights else "Set pretrained to false."
        raise InputError(f"timm has no weights for '{request.name}'. {hint}", key)


def _size_argument(request: ModelRequest) -> dict[str, Shape]:
    """`img_size` for a model that is built for one image size, and nothing for the others."""
    import timm

    architecture = request.name.partition(".")[0]
    module = inspect.getmodule(timm.models.model_entrypoint(architecture))
    if not any(_is_model_with_size(member) for member in vars(module).values()):
        return {}
    if not getattr(timm.get_pretrained_cfg(request.name), "fixed_input_size", False):
        return {}
    return {"img_size": request.shape[1:]}


def _is_model_with_size(member: object) -> bool:
    return (
        isinstance(member, type)
        and issubclass(member, nn.Module)
        and hasattr(member, "forward_features")
        and "img_size" in inspect.signature(member).parameters
    )
