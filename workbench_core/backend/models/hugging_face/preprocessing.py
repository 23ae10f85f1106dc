"""Translates an image processor of transformers into our own options."""

from typing import Any

from workbench_core.backend.data.expected_inputs import ExpectedInputs

_BILINEAR = 2
"""Pillow's number for it, which the processors use."""
_UNCROPPED_FROM = 384
"""ConvNeXt's processor, which ResNets use too, squashes images of this size or more."""


def inputs_of_processor(processor: Any) -> ExpectedInputs | None:
    """None if the processor does not bring images to one size."""
    size = _height_and_width(processor.size)
    if size is None:
        return None
    resize, crop_share = "squash", 1.0
    keeps_proportions = bool(processor.size.get("shortest_edge"))
    crop_size = _height_and_width(getattr(processor, "crop_size", None))
    share = getattr(processor, "crop_pct", None)
    if getattr(processor, "do_center_crop", False) and crop_size is not None:
        if keeps_proportions or crop_size != size:
            resize, crop_share = "crop", share or min(crop_size[0] / size[0], 1.0)
        size = crop_size
    elif keeps_proportions and not (share and size[0] >= _UNCROPPED_FROM):
        resize, crop_share = "crop", share or 1.0
    mean, std = _statistics(processor)
    return ExpectedInputs(
        image_size=size,
        resize=resize,
        interpolation="bilinear" if processor.resample == _BILINEAR else "bicubic",
        crop_share=crop_share,
        mean=mean,
        std=std,
    )


def unmatched_steps(processor: Any) -> list[str]:
    """What the processor does that our preprocessing does not."""
    steps = []
    if getattr(processor, "do_flip_channel_order", False):
        steps.append("reverses the order of the colours")
    if getattr(processor, "include_top", False):
        steps.append("divides by the std twice")
    if getattr(processor, "do_color_quantize", False):
        steps.append("turns the colours into ids")
    return steps


def _height_and_width(size: Any) -> tuple[int, int] | None:
    if size is None:
        return None
    if side := size.get("shortest_edge"):
        return side, side
    if size.get("height") and size.get("width"):
        return size.get("height"), size.get("width")
    return None


def _statistics(processor: Any) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The mean and the std that give the processor's values from pixels between 0 and 1."""
    scale = 255.0
    if getattr(processor, "do_rescale", True):
        scale = round(255 * getattr(processor, "rescale_factor", 1 / 255), 6)
    offset = 1.0 if getattr(processor, "rescale_offset", False) else 0.0
    mean, std = [0.0], [1.0]
    if getattr(processor, "do_normalize", False):
        mean, std = _listed(processor.image_mean), _listed(processor.image_std)
    return tuple((each + offset) / scale for each in mean), tuple(each / scale for each in std)


def _listed(values: Any) -> list[float]:
    return [values] if isinstance(values, int | float) else list(values)
