"""The operations that `data.augment` lists."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from workbench_core.errors import InputError
from workbench_core.spec.catalog.options import Options, as_table, option
from workbench_core.spec.catalog.registry import Entry, Registry

KEY = "data.augment"


class Flip(Options):
    """Mirrors some of the images."""

    p: float = option(0.5, "The probability of flipping an image.", label="Chance", low=0, high=1)
    direction: Literal["horizontal", "vertical"] = option(
        "horizontal", "'horizontal' swaps left and right; 'vertical' swaps top and bottom."
    )


class Shift(Options):
    """Moves each image by whole pixels."""

    pixels: int = option(
        2, "The largest shift in each direction. The gap is filled with black.", low=1, high=1024
    )


class ReflectedShift(Shift):
    """A shift whose gap a trick has asked to be filled by reflection. Files never hold it."""


class ResizedCrop(Options):
    """Cuts a random box from each image, and resizes it to the model's size."""

    min_area: float = option(
        0.08, "The smallest share of the image's area that a crop keeps.", low=0.001, high=1
    )
    max_aspect: float = option(
        1.33,
        "How many times wider or taller a crop may be than the proportions of image_size.",
        low=1,
        high=10,
    )


class FramedCrop(ResizedCrop):
    """A resized crop together with what the rest of `[data]` decides. Files never hold it."""

    aspect: float = option(1.0, "The width of a typical crop, divided by its height.")
    keeps_proportions: bool = option(
        False, "Whether areas are shares of the largest box of that aspect, not of the image."
    )


class Rotation(Options):
    """Rotates each image about its centre."""

    degrees: int = option(15, "The largest angle in either direction.", low=1, high=180)


class Colour(Options):
    """Changes each image's brightness, contrast, saturation and hue, in that order."""

    brightness: float = option(
        0.2, "Brightness is raised or lowered by up to this share.", low=0, high=1
    )
    contrast: float = option(
        0.2, "Contrast is raised or lowered by up to this share.", low=0, high=1
    )
    saturation: float = option(
        0.2,
        "Saturation is raised or lowered by up to this share. Grey images do not change.",
        low=0,
        high=1,
    )
    hue: float = option(
        0.0, "Hue is shifted by up to this share of the colour wheel.", low=0, high=0.5
    )


class Erasing(Options):
    """Blacks out a random box in some of the images."""

    p: float = option(
        0.5, "The probability that an image gets a black box.", label="Chance", low=0, high=1
    )
    max_area: float = option(
        0.25, "The largest share of the image's area that the box covers.", low=0.02, high=1
    )


class Normalise(Options):
    """Subtracts a mean and divides by a standard deviation. Validation images get it too."""

    mean: tuple[float, ...] | Literal["auto", "data", "imagenet"] = option(
        "auto",
        "Subtracted from pixels in 0 to 1: one number, or one for each channel. 'data' measures "
        "the training images. 'auto' is what pretrained weights expect, and otherwise 'data'.",
        low=-10,
        high=10,
    )
    std: tuple[float, ...] | Literal["auto", "data", "imagenet"] = option(
        "auto", "The standard deviation that the pixels are then divided by.", low=1e-6, high=1000
    )


_IN = "workbench_core.backend.data.augment:"

AUGMENTATIONS = Registry(
    "augmentation",
    Entry("resized_crop", "Resized crop", _IN + "resized_crop", ResizedCrop),
    Entry("flip", "Flip", _IN + "flip", Flip),
    Entry("shift", "Shift", _IN + "shift", Shift),
    Entry("rotation", "Rotation", _IN + "rotation", Rotation),
    Entry("colour", "Colour", _IN + "colour", Colour),
    Entry("erasing", "Erasing", _IN + "erasing", Erasing),
    Entry("trivial_augment", "TrivialAugment", _IN + "trivial_augment"),
    Entry("normalise", "Normalise", "workbench_core.backend.data.scaling:resolve", Normalise),
)


@dataclass(frozen=True)
class Operation:
    """One item of `data.augment`: the name of an augmentation, and its options."""

    op: str
    arguments: Options

    @classmethod
    def parse(cls, value: Any, where: str) -> Self:
        """Reads a name, or a table with `op` and the options. Raises `InputError`."""
        table = {"op": value} if isinstance(value, str) else dict(as_table(value, where))
        entry = AUGMENTATIONS.get(table.pop("op", ""), KEY)
        return cls(entry.name, entry.options.parse(table, where))

    def to_table(self) -> dict[str, Any]:
        return {"op": self.op, **self.arguments.to_table()}


def parse_operations(values: Any) -> tuple[Operation, ...]:
    """Reads the value of `data.augment`. Raises `InputError`."""
    if not isinstance(values, list | tuple):
        raise InputError(f'{KEY} must be a list, such as ["flip", {{op = "shift"}}].', KEY)
    operations = tuple(Operation.parse(value, f"{KEY}.{i}") for i, value in enumerate(values))
    if any(isinstance(operation.arguments, Normalise) for operation in operations[:-1]):
        raise InputError(f"'normalise' can only be last in {KEY}. Move it to the end.", KEY)
    return operations
