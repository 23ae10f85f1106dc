"""The operations that `data.augment` lists."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from workbench_core.errors import InputError
from workbench_core.spec.catalog.options import Options, as_table, option
from workbench_core.spec.catalog.registry import Entry, Registry

KEY = "data.augment"


class Flip(Options):
    p: float = option(0.5, "Chance of a flip.", label="Chance", low=0, high=1)
    direction: Literal["horizontal", "vertical"] = option("horizontal", "Which way to mirror.")


class Shift(Options):
    pixels: int = option(2, "The most it moves each way; the gap is black.", low=1, high=1024)


class ResizedCrop(Options):
    min_area: float = option(0.08, "The smallest share of the image kept.", low=0.001, high=1)
    max_aspect: float = option(1.33, "How far from square the crop may be.", low=1, high=10)


class Rotation(Options):
    degrees: int = option(15, "The most it turns each way.", low=1, high=180)


class Colour(Options):
    brightness: float = option(0.2, "Scaled by up to this much either way.", low=0, high=1)
    contrast: float = option(0.2, "Scaled by up to this much either way.", low=0, high=1)
    saturation: float = option(0.2, "Scaled by up to this much; not in grey.", low=0, high=1)
    hue: float = option(0.0, "Turned by up to this share of the wheel.", low=0, high=0.5)


class Erasing(Options):
    p: float = option(0.5, "Chance that a box is blacked out.", label="Chance", low=0, high=1)
    max_area: float = option(0.25, "The largest share of the image erased.", low=0.02, high=1)


class Normalise(Options):
    mean: tuple[float, ...] | Literal["data", "imagenet"] = option(
        "data", "Subtracted from pixels in 0 to 1: one number, or one a channel.", low=-10, high=10
    )
    std: tuple[float, ...] | Literal["data", "imagenet"] = option(
        "data", "What they are then divided by.", low=1e-6, high=1000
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
    op: str
    arguments: Options

    @classmethod
    def parse(cls, value: Any, where: str) -> Self:
        """From a name, or a table with `op` and the arguments."""
        table = {"op": value} if isinstance(value, str) else dict(as_table(value, where))
        entry = AUGMENTATIONS.get(table.pop("op", ""), KEY)
        return cls(entry.name, entry.options.parse(table, where))

    def to_table(self) -> dict[str, Any]:
        return {"op": self.op, **self.arguments.to_table()}


def parse_operations(values: Any) -> tuple[Operation, ...]:
    if not isinstance(values, list | tuple):
        raise InputError(f'{KEY} must be a list, such as ["flip", {{op = "shift"}}].', KEY)
    operations = tuple(Operation.parse(value, f"{KEY}.{i}") for i, value in enumerate(values))
    if any(operation.op == "normalise" for operation in operations[:-1]):
        raise InputError(f"'normalise' can only be last in {KEY}. Move it to the end.", KEY)
    return operations
