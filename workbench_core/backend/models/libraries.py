"""Makes torchvision's and timm's models, and fetches their weights."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from torch import Tensor, nn

from workbench_core.backend.models.layer_context import Shape
from workbench_core.errors import InputError, first_line, suggest
from workbench_core.spec.catalog.tasks import Family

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


def _torchvision_names(family: Family) -> list[str]:
    from torchvision import models

    home = {"scores": models, "maps": models.segmentation}.get(family, models.detection)
    names = [name for name in models.list_models(home) if "keypoint" not in name]
    if family in ("boxes", "masks"):
        return [name for name in names if ("mask" in name) == (family == "masks")]
    return [] if family == "words" else names


def list_models(family: Family = "scores") -> list[str]:
    names = [f"torchvision:{name}" for name in _torchvision_names(family)]
    if family == "scores" and find_spec("timm"):
        import timm

        names += [f"timm:{name}" for name in (*timm.list_models(), *timm.list_pretrained())]
    return names


def makers(
    source: str, shape: Shape, classes: int, hub: bool, key: str, family: Family
) -> tuple[Maker, Maker]:
    """For the model that suits the data, and for the library's own with its trained weights."""
    library, _, full = source.partition(":")
    if len(shape) != 3:
        instead = "seq2seq" if family == "words" else "mlp"
        raise InputError(
            f"{source} takes images, and this model's input is not one. Use {instead}.", key
        )
    if library == "torchvision":
        return _torchvision(full, shape, classes, hub, key, family)
    if family != "scores":
        raise InputError(
            "timm's models score whole images, which this task does not. Choose one of "
            "torchvision's.",
            key,
        )
    return _timm(full, shape, classes, hub, key)


def fetch_weights(trained: Maker, key: str) -> dict[str, Tensor]:
    try:
        return trained.make().state_dict()
    except Exception as error:  # Each hub's client has errors of its own.
        raise InputError(
            f"The weights of {trained.model} could not be fetched ({first_line(error)[:120]}). "
            f"Check the network, or set {key} to a file, or to false.",
            key,
        ) from None


def _torchvision(
    full: str, shape: Shape, classes: int, hub: bool, key: str, family: Family
) -> tuple[Maker, Maker]:
    from torchvision import models

    name, _, tag = full.partition(".")
    if name not in (known := _torchvision_names(family)):
        kind = f"classifier '{name}'" if family == "scores" else f"'{name}' for this task"
        raise InputError(f"torchvision has no {kind}. {suggest(name, known)}", key)
    if tag and tag not in (tags := list(models.get_model_weights(name).__members__)):
        raise InputError(f"{name} has no weights '{tag}'. Choose from: {', '.join(tags)}.", key)
    arguments: dict[str, Any] = {"num_classes": classes}
    if family != "scores":
        arguments["weights_backbone"] = None  # Or it would download those without being asked.
    elif name in ("googlenet", "inception_v3"):  # Their hub weights expect another normalisation.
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
