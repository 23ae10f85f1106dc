"""Writes how images are resized, augmented and normalised, as torchvision's transforms."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from workbench_core.backend.data.framing import Frame
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.export.rendering import render
from workbench_core.spec.catalog import augmentations as declared
from workbench_core.spec.catalog.snippets import Snippet


@dataclass(frozen=True)
class _Setting:
    """What an augmentation's transform depends on, besides its own options."""

    frame: Frame
    channels: int
    moves_targets: bool
    fill: str
    """The argument, with its comma, that says what fills the gaps that a move leaves."""

    @property
    def size(self) -> tuple[int, int]:
        return self.frame.height, self.frame.width

    @property
    def interpolation(self) -> str:
        """The argument with its comma, or nothing for torchvision's default."""
        if self.frame.interpolation == "bilinear":
            return ""
        return f", interpolation=v2.InterpolationMode.{self.frame.interpolation.upper()}"


def _resized_crop(options: declared.FramedCrop, setting: _Setting) -> str:
    ratio = options.aspect / options.max_aspect, options.aspect * options.max_aspect
    limits = f"scale=({options.min_area}, 1.0), ratio=({ratio[0]:.3g}, {ratio[1]:.3g})"
    return f"v2.RandomResizedCrop({setting.size}, {limits}{setting.interpolation})"


def _flip(options: declared.Flip, setting: _Setting) -> str:
    return f"v2.Random{options.direction.title()}Flip({options.p})"


def _shift(options: declared.Shift, setting: _Setting) -> str:
    reflects = isinstance(options, declared.ReflectedShift)
    gap = ', padding_mode="reflect"' if reflects else setting.fill
    return f"v2.RandomCrop({setting.size}, padding={options.pixels}{gap})"


def _rotation(options: declared.Rotation, setting: _Setting) -> str:
    return f"v2.RandomRotation({options.degrees}, v2.InterpolationMode.BILINEAR{setting.fill})"


def _colour(options: declared.Colour, setting: _Setting) -> str | None:
    if setting.channels not in (1, 3):
        return None
    amounts = [f"{name}={amount}" for name, amount in options.to_table().items() if amount]
    return f"v2.ColorJitter({', '.join(amounts)})"


def _erasing(options: declared.Erasing, setting: _Setting) -> str:
    return f"v2.RandomErasing({options.p}, scale=(0.02, {options.max_area}))"


def _trivial_augment(options: object, setting: _Setting) -> str | None:
    if setting.moves_targets or setting.channels not in (1, 3):
        return None
    return "v2.TrivialAugmentWide()"


_TRANSFORMS: dict[str, Callable[[Any, _Setting], str | None]] = {
    "resized_crop": _resized_crop,
    "flip": _flip,
    "shift": _shift,
    "rotation": _rotation,
    "colour": _colour,
    "erasing": _erasing,
    "trivial_augment": _trivial_augment,
}
"""Each gives an augmentation's transform, or None if torchvision has none for such data."""


class Transforms:
    """The steps from a stored image to the model's input, as expressions."""

    def __init__(
        self, preprocessing: Preprocessing, is_fitted: bool, fill: str, last_step: str
    ) -> None:
        """`is_fitted` says that the stored images have the model's size and framing already.

        `fill` and `last_step` are what the targets need, if they move with the image.
        """
        dataset, plan = preprocessing.dataset, preprocessing.augmentation
        assert isinstance(dataset.inputs, Images)
        setting = _Setting(dataset.inputs.frame, dataset.shape[0], dataset.targets.spatial, fill)
        self.notes: list[str] = []
        self.definitions: list[Snippet] = []
        """The functions that the steps need."""
        self._fitting = [] if is_fitted else self._fitting_steps(setting)
        self._setting = setting
        self._validation = self._fitting
        # An early crop is cut from the whole image, and so takes the place of resizing.
        self._training = [_resized_crop(plan.crop, setting)] if plan.crop else list(self._fitting)
        for position, operation in plan.on_batch.items():
            if position == plan.alternating:
                continue  # It depends on the epoch, which no transform knows. Its trick writes it.
            write = _TRANSFORMS.get(operation.op)
            if write and (step := write(operation.arguments, setting)):
                self._training.append(step)
            else:
                self.notes.append(
                    f"The augmentation '{operation.op}' is left out. torchvision has no such "
                    "transform for this data."
                )
        if self.augments:
            self.notes.append("torchvision's augmentations differ in details from the run's.")
        self._ending = [last_step] if last_step else []
        self._ending.append("v2.ToDtype(torch.float32, scale=True)")
        if preprocessing.scaling is not None:
            mean, std = ([float(f"{x:.4g}") for x in values] for values in preprocessing.scaling)
            self._ending.append(f"v2.Normalize({mean}, {std})")

    @property
    def augments(self) -> bool:
        return self._training != self._fitting

    def validate_as(self, held_out: Preprocessing, is_fitted: bool) -> None:
        """Gives validation images another size. `is_fitted` says that they are stored at it."""
        assert isinstance(held_out.dataset.inputs, Images)
        setting = replace(self._setting, frame=held_out.dataset.inputs.frame)
        self._validation = [] if is_fitted else self._fitting_steps(setting, "resize_to_validate")

    def code(self, from_pillow: bool) -> Snippet:
        """The lines that make `transform` for the split named `split`."""
        start = ["v2.ToImage()"] if from_pillow else []
        return render(
            "short/transform",
            splits_differ=self._training != self._validation,
            training=start + self._training,
            validation=start + self._validation,
            ending=self._ending,
        )

    def _fitting_steps(self, setting: _Setting, name: str = "resize_in_proportion") -> list[str]:
        """torchvision's CenterCrop pads an image that is too small, so it serves `pad` too."""
        frame = setting.frame
        if frame.only_stretches:
            return [f"v2.Resize({setting.size}{setting.interpolation})"]
        stretched = frame._replace(resize="squash").place(1, 1)
        height, width = stretched.height, stretched.width
        if frame.resize == "squash":
            resize = f"v2.Resize({(height, width)}{setting.interpolation})"
        elif height == width and frame.resize == "crop":
            resize = f"v2.Resize({height}{setting.interpolation})"
        elif height == width:
            resize = f"v2.Resize(None, max_size={height}{setting.interpolation})"
        else:
            resize = name
            definition = render(
                "short/resize_in_proportion",
                name=name,
                height=height,
                width=width,
                choose="max" if frame.resize == "crop" else "min",
                interpolation=setting.interpolation,
            )
            self.definitions.append(definition)
        return [resize, f"v2.CenterCrop({setting.size})"]
