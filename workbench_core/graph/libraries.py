"""Makes torchvision's and timm's models, and fetches their weights."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from torch import Tensor, nn

from workbench_core.errors import InputError, first_line, suggest
from workbench_core.graph.site import Shape

_NO_TIMM = "timm is not installed. Install Trickbench with its 'timm' extra."


@dataclass(frozen=True)
class Maker:
    """A library's function with its arguments, to call or to write down."""

    name: str
    function: Callable[..., nn.Module]
    model: str
    arguments: dict[str, Any]

    def make(self) -> nn.Module:
        with warnings.catch_warnings(action="ignore"):
            return self.function(self.model, **self.arguments)

    def code(self) -> str:
        given = "".join(f", {key}={value!r}" for key, value in self.arguments.items())
        return f"{self.name}({self.model!r}{given})"


def list_models() -> list[str]:
    import torchvision

    names = [f"torchvision:{name}" for name in torchvision.models.list_models(torchvision.models)]
    if find_spec("timm"):
        import timm

        names += [f"timm:{name}" for name in (*timm.list_models(), *timm.list_pretrained())]
    return names


def makers(source: str, shape: Shape, classes: int, hub: bool, key: str) -> tuple[Maker, Maker]:
    """For the model that suits the data, and for the library's own with its trained weights."""
    library, _, full = source.partition(":")
    if len(shape) != 3:
        raise InputError(f"{source} takes images, but the data is rows of numbers. Use mlp.", key)
    return (_timm if library == "timm" else _torchvision)(full, shape, classes, hub, key)


def fetch_weights(trained: Maker, key: str) -> dict[str, Tensor]:
    try:
        return trained.make().state_dict()
    except Exception as error:  # Each hub's client has errors of its own.
        raise InputError(
            f"The weights of {trained.model} could not be fetched ({first_line(error)[:120]}). "
            f"Check the network, or set {key} to a file, or to false.",
            key,
        ) from None


def _torchvision(full: str, shape: Shape, classes: int, hub: bool, key: str) -> tuple[Maker, Maker]:
    from torchvision import models

    name, _, tag = full.partition(".")
    if name not in (known := models.list_models(models)):
        raise InputError(f"torchvision has no classifier '{name}'. {suggest(name, known)}", key)
    if tag and tag not in (tags := list(models.get_model_weights(name).__members__)):
        raise InputError(f"{name} has no weights '{tag}'. Choose from: {', '.join(tags)}.", key)
    arguments: dict[str, Any] = {"num_classes": classes}
    if name in ("googlenet", "inception_v3"):  # Their hub weights expect another normalisation.
        arguments |= {
            "aux_logits": False,
            "init_weights": True,
            "transform_input": hub and shape[0] == 3,
        }
    elif name.startswith("vit_"):
        arguments["image_size"] = shape[1]
    call = "torchvision.models.get_model"
    trained = {"weights": tag or "DEFAULT", "progress": False}
    return Maker(call, models.get_model, name, arguments), Maker(
        call, models.get_model, name, trained
    )


def _timm(full: str, shape: Shape, classes: int, hub: bool, key: str) -> tuple[Maker, Maker]:
    if find_spec("timm") is None:
        raise InputError(_NO_TIMM, key)
    import timm

    name, _, tag = full.partition(".")
    if not timm.is_model(name):
        raise InputError(
            f"timm has no model '{name}'. {suggest(name, timm.list_models(), most=0)}", key
        )
    tagged = timm.list_pretrained(f"{name}.*")
    if (tag and full not in tagged) or (hub and not tagged):
        hint = suggest(full, tagged) if tagged else "Set pretrained to false."
        raise InputError(f"timm has no weights for '{full}'. {hint}", key)
    fitted: dict[str, Any] = {"in_chans": shape[0]}
    home = inspect.getmodule(timm.models.model_entrypoint(name))
    sized = any(
        "img_size" in inspect.signature(c).parameters
        for c in vars(home).values()
        if isinstance(c, type) and issubclass(c, nn.Module) and hasattr(c, "forward_features")
    )
    if sized and getattr(timm.get_pretrained_cfg(full), "fixed_input_size", False):
        fitted["img_size"] = shape[1:]
    call = "timm.create_model"
    size = {key: value for key, value in fitted.items() if key == "img_size"}
    return (
        Maker(call, timm.create_model, full, {"num_classes": classes, **fitted}),
        Maker(call, timm.create_model, full, {"pretrained": True, **size}),
    )
