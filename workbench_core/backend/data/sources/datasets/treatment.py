"""Settles `data.tensors`: whether a Dataset's samples reach the model as they are."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor

from workbench_core.backend.data.channels import channels_come_first
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.datasets.probing import Probe
from workbench_core.backend.data.sources.datasets.store import Roles, converted
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import IMAGE_OPTIONS, DataOptions

_MOST_OBLONG = 4
"""Two axes that differ by more than this factor are a signal's, and not a grey image's."""
_LARGE_FEATURE = 20
_CONVERTED = "so your Dataset's samples go through the image pipeline, as 8-bit pixels"


class Treatment(NamedTuple):
    name: Literal["untouched", "float32", "converted"]
    warning: str = ""


def choose_treatment(
    probe: Probe, roles: Roles, options: DataOptions, takes_float32: bool, is_spatial: bool
) -> Treatment:
    """`takes_float32` says that the model is a graph or a library's, and can take nothing else."""
    if probe.holds_pil_images(roles.inputs[0]):
        return Treatment("converted")
    tensors = probe.tensors(roles.inputs[0])
    if options.tensors == "converted" or len(options.sources) > 1:
        _check_convertible(probe, roles, options)
        warning = "Joined sources share one pipeline, so your Dataset's samples are converted."
        return Treatment("converted", warning if options.tensors != "converted" else "")
    if options.tensors != "auto":
        return Treatment(options.tensors)
    first = tensors[0]
    if len(roles.inputs) == 1 and all(map(_holds_pixels, tensors)):
        if takes_float32 and not _is_ready_image(first):
            why = f"The model cannot take images of {_describe(first)}, {_CONVERTED}."
            return Treatment("converted", why)
        asked = _image_options_asked(options, first)
        if asked and not is_spatial:
            return Treatment(
                "converted",
                f"The experiment sets {' and '.join(asked)}, {_CONVERTED}. Remove that to keep "
                "them untouched, or set data.tensors to 'converted' to confirm it.",
            )
    if takes_float32 and first.dtype != torch.float32 and not first.is_complex():
        why = f"The model takes float32, so your tensors of {_describe(first)} are cast to that."
        return Treatment("float32", why + _scale_advice(tensors))
    return Treatment("untouched", _scale_advice(tensors).strip() if takes_float32 else "")


def _describe(tensor: Tensor) -> str:
    return f"{'x'.join(map(str, tensor.shape))} {str(tensor.dtype).removeprefix('torch.')}"


def _holds_pixels(tensor: Tensor) -> bool:
    """Whether it is shaped as an image, and its values are 8-bit or lie between 0 and 1."""
    if tensor.ndim not in (2, 3) or not tensor.numel():
        return False
    if tensor.ndim == 2 and max(tensor.shape) > _MOST_OBLONG * min(tensor.shape):
        return False
    if tensor.is_floating_point():
        return bool(tensor.min() >= 0 and tensor.max() <= 1)
    return tensor.dtype in (torch.uint8, torch.uint16)


def _is_ready_image(tensor: Tensor) -> bool:
    is_float_stack = tensor.ndim == 3 and tensor.is_floating_point()
    return is_float_stack and (len(tensor) in (1, 3) or channels_come_first(tuple(tensor.shape)))


def _image_options_asked(options: DataOptions, image: Tensor) -> list[str]:
    """The keys that ask for a change to such an image."""
    asked = [name for name in IMAGE_OPTIONS if getattr(options, name) != "auto"]
    height, width = image.shape[-2:]
    if options.image_size in ((height, width), height if height == width else None):
        asked.remove("image_size")
    return [f"data.{name}" for name in (*asked, *(["augment"] if options.augment else []))]


def _scale_advice(tensors: list[Tensor]) -> str:
    if tensors[0].ndim != 1 or not tensors[0].numel() or tensors[0].is_complex():
        return ""
    largest = torch.cat(tensors).double().abs().max().item()
    if not largest > _LARGE_FEATURE:
        return ""
    return (
        f" The features reach {largest:.3g} and are not scaled. To standardise them, set "
        "data.tensors to 'converted'."
    )


def _check_convertible(probe: Probe, roles: Roles, options: DataOptions) -> None:
    try:
        if len(roles.inputs) > 1:
            raise BadSample("an item holds several inputs")
        converted(probe.values(roles.inputs[0])[0])
    except BadSample as error:
        fix = "Set data.tensors to 'auto'."
        if len(options.sources) > 1:
            fix = "Join the Datasets with a ConcatDataset, and name that as the only source."
        raise InputError(
            f"The samples of {probe.items.source_name} cannot be converted to images or rows: "
            f"{error}. {fix}",
            "data.tensors",
        ) from None
