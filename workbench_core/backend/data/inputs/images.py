"""Images as a model's input."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from pydantic import JsonValue, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python
from torch import Tensor

from workbench_core.backend.data import images
from workbench_core.backend.data.augment_plan import AugmentPlan, decoded_side
from workbench_core.backend.data.channels import showable
from workbench_core.backend.data.conversion import Conversion
from workbench_core.backend.data.framing import Frame, frame_for
from workbench_core.backend.data.framing_notes import Sizes, framing_notes
from workbench_core.backend.data.inputs import image_script
from workbench_core.backend.data.inputs.base import (
    BatchWriter,
    Details,
    Inputs,
    NewSample,
    SavedInputs,
    Sized,
    TrainingSamples,
)
from workbench_core.backend.data.new_images import warnings_about_new
from workbench_core.backend.data.pixel_survey import PixelSurvey, survey_pixels
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.scaling import Scaling, measure
from workbench_core.backend.data.stores import Store
from workbench_core.errors import InputError
from workbench_core.spec.catalog.augmentations import (
    AUGMENTATIONS,
    KEY,
    Colour,
    Normalise,
    Operation,
)
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.data_options import IMAGE_OPTIONS, DataOptions

_AUTO_SIDE = 64
"""The side that `image_size = "auto"` gives to images that are large, or of mixed sizes."""
_MEASURED_IMAGES = 256
_MEASURED_SIDE = 64
"""Statistics are taken from images that have been reduced to about this side."""
_CHUNK = 2**18
"""Values converted at a time, so that the second pass over them finds them in the CPU's cache."""

_LEAST_COLOUR_SHARE = 2 / 3
_COLOURS = {1: "grey", 3: "RGB"}
_FITS = {
    "squash": "stretch to this size",
    "crop": "keep the proportions, cover this size, and crop the centre",
    "pad": "keep the proportions, fit inside this size, centre, and pad with pixels of 0",
}


@dataclass(frozen=True, kw_only=True)
class Images(Inputs):
    """Images with any number of channels.

    They are stored as height x width x channels in uint8, and reach the model as channels x
    height x width, divided by 255 and then normalised if `data.augment` asks for that.
    """

    fit: str = "squash"
    """The value of `data.resize`."""
    interpolation: str = "bilinear"
    crop_share: float = 1.0
    own_sizes: Sizes = field(default_factory=Counter, compare=False)
    """The sizes of the images that the shape was chosen from."""
    conversion: Conversion = field(default_factory=Conversion)
    survey: PixelSurvey = field(default_factory=PixelSurvey, compare=False)

    are_images = True
    options_used = IMAGE_OPTIONS
    stored_dtype = torch.uint8

    @property
    def noun(self) -> str:
        return "images"

    def sized(
        self, shapes: Counter[tuple[int, ...]], options: DataOptions, channels: int | None
    ) -> Self:
        counts = Counter(shape[0] for shape in shapes.elements())
        chosen = _choose_channels(counts, options)
        channels = channels if channels is not None and chosen in (1, 3) else chosen
        conversion = Conversion(
            is_colour=_are_colour(counts),
            drops_channels=options.channels != "auto",
            first_rules=options.first_rules,
        )
        sizes = Counter(shape[1:] for shape in shapes.elements())
        if isinstance(options.image_size, int):
            size: tuple[int, ...] = (options.image_size, options.image_size)
        elif options.image_size != "auto":
            size = options.image_size
        elif len(sizes) > 1 or max(map(max, sizes)) > _AUTO_SIDE:
            size = (_AUTO_SIDE, _AUTO_SIDE)
        else:
            size = next(iter(sizes))
        frame = frame_for(options, *size)
        return replace(
            self,
            shape=(channels, *size),
            fit=frame.resize,
            interpolation=frame.interpolation,
            crop_share=frame.crop_share,
            own_sizes=sizes,
            conversion=conversion,
        )

    def fitted(
        self, store: Store, train: np.ndarray, held_out: np.ndarray, options: DataOptions
    ) -> Self:
        if options.first_rules:
            return self
        store.convert_by(self.conversion)
        conversion, survey = survey_pixels(
            store, train, held_out, self.shape[0], self.conversion, options
        )
        store.convert_by(conversion)
        return replace(self, conversion=conversion, survey=survey)

    def warnings(self) -> Iterator[str]:
        yield from self.survey.warnings

    @property
    def digest(self) -> bytes:
        return b"" if self.survey.is_usual else repr(self.conversion.window).encode()

    @property
    def frame(self) -> Frame:
        _, height, width = self.shape
        return Frame(height, width, self.fit, self.interpolation, self.crop_share)

    def join_key(self, store: Store) -> Hashable:
        return None  # Images of any size and colour can be joined.

    def details(self) -> Details:
        details: Details = {} if self.fit == "squash" else {"fit": self.fit}
        if self.interpolation != "bilinear":
            details["interpolation"] = self.interpolation
        if self.crop_share != 1:
            details["crop_share"] = self.crop_share
        recorded = self.conversion._replace(first_rules=False)  # The run's options say that.
        if recorded != Conversion():
            details["pixels"] = to_jsonable_python(recorded._asdict())
        return details

    @classmethod
    def restore(cls, saved: SavedInputs) -> Self | None:
        if len(saved.shape) != 3:
            return None
        try:
            conversion = TypeAdapter(Conversion).validate_python(saved.details.get("pixels", {}))
        except ValidationError:
            raise InputError(
                "This run file is damaged at plan.details.pixels. Use another copy of it."
            ) from None
        return cls(
            shape=saved.shape,
            fit=str(saved.details.get("fit", "squash")),
            interpolation=str(saved.details.get("interpolation", "bilinear")),
            crop_share=float(str(saved.details.get("crop_share", 1))),
            conversion=conversion,
        )

    def check_augmentation(self, operations: tuple[Operation, ...]) -> None:
        channels = self.shape[0]
        for operation in operations:
            arguments = operation.arguments
            if isinstance(arguments, Colour) and arguments.hue and channels not in (1, 3):
                raise InputError(
                    f"Images with {channels} channels have no hue. Set the hue of colour to 0.", KEY
                )

    def find_scaling(
        self, operations: tuple[Operation, ...], training_samples: TrainingSamples
    ) -> Scaling | None:
        if not operations or not isinstance(operations[-1].arguments, Normalise):
            return None
        channels = self.shape[0]
        height, width = (min(side, _MEASURED_SIDE) for side in self.shape[1:])

        def measure_data() -> Scaling:
            samples = training_samples(_MEASURED_IMAGES)
            reduced = (images.resize(sample, height, width) / 255 for sample in samples)
            return measure(reduced, channels)

        resolve = AUGMENTATIONS.get(operations[-1].op).load()
        return resolve(operations[-1].arguments, channels, measure_data)

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return (*self.shape[1:], self.shape[0])

    def resized(self, sample: np.ndarray) -> np.ndarray:
        return self._framed(sample, *sample.shape[:2])

    def resized_from(self, store: Store, index: int, sample: np.ndarray) -> np.ndarray:
        if self.fit == "squash" or store.file(index) is None:
            return self.resized(sample)
        # A draft's sides are rounded up, so its own proportions could place it a pixel off.
        return self._framed(sample, *store.header(index)[1:])

    def _framed(self, sample: np.ndarray, own_height: int, own_width: int) -> np.ndarray:
        resize = partial(images.resize, mode=self.interpolation)
        return self.frame.place(own_height, own_width).to_frame(sample, resize, fill=0)

    def in_model_order(self, stacked: Tensor) -> Tensor:
        return stacked.permute(0, 3, 1, 2)

    def batch_writer(self, scaling: Scaling | None, example: Tensor) -> BatchWriter:
        at_once = max(_CHUNK // example.numel(), 1) if example.is_cpu else 2**31
        if scaling is not None:
            scale = _as_pixel_row(1 / (255 * scaling.std), example)
            offset = _as_pixel_row(-scaling.mean / scaling.std, example)

        def write(pixels: Tensor, out: Tensor) -> None:
            for source, target in zip(pixels.split(at_once), out.split(at_once), strict=True):
                target.copy_(source)
                if scaling is None:
                    target.div_(255)
                else:
                    torch.addcmul(offset, target, scale, out=target)

        return write

    def notes(self) -> Iterator[str]:
        yield from self.survey.notes
        yield from framing_notes(self.frame, self.own_sizes)

    def picture(self, sample: np.ndarray) -> np.ndarray:
        return showable(sample)

    def size_of(self, sample: np.ndarray) -> tuple[int, int]:
        return sample.shape[0], sample.shape[1]

    @property
    def audited_channels(self) -> int:
        return self.shape[0]

    def audited_values(self, sample: np.ndarray) -> np.ndarray:
        stride = max(min(sample.shape[:2]) // _MEASURED_SIDE, 1)
        return sample[::stride, ::stride].reshape(-1, sample.shape[2]) / 255

    def new_samples_in(self, store: Store, options: DataOptions) -> list[NewSample]:
        store.convert_by(self.conversion._replace(first_rules=options.first_rules))
        return super().new_samples_in(store, options)

    def warnings_about_new(self, store: Store, options: DataOptions) -> Iterator[str]:
        if not options.first_rules:
            yield from warnings_about_new(store, self.shape[0], self.conversion)

    def _read_new(self, store: Store, index: int, options: DataOptions) -> Sized:
        draft = options.draft == "on" and options.loader == "fast"
        sample = store.read(index, self.shape[0], decoded_side(self.shape, False, draft))
        if sample.ndim != 3:
            raise BadSample(f"the model takes {self.noun}")
        return self.resized_from(store, index, sample), store.header(index)[1:]

    def _as_floats(self, stacked: Tensor) -> Tensor:
        return self.in_model_order(stacked.float()).contiguous() / 255

    def describe(self) -> dict[str, JsonValue]:
        channels, height, width = self.shape
        steps: dict[str, JsonValue] = {"colour": _COLOURS.get(channels, f"{channels} channels")}
        if window := self.conversion.window:
            steps["pixel_range"] = {
                "ranges": [list(each) for each in window],
                "by": "round(255 * (value - low) / (high - low)), clipped to 0 to 255; NaN is 0",
                "applies_to_8_bit": self.conversion.windows_eight_bit,
            }
        if self.crop_share != 1:
            steps["centre_crop"] = "fit to the size divided by crop_share, and keep the centre"
        return steps | {
            "resize": {
                "height": height,
                "width": width,
                "by": f"{self.interpolation}, antialiased",
            },
            "fitting": _FITS[self.fit],
            "divide_by": 255,
        }

    def script_batch(self, plan: AugmentPlan, scaling: Scaling | None, from_files: bool) -> Snippet:
        is_plain = self.survey.needs_only_pillow and self.shape[0] in _COLOURS
        conversion = None if is_plain else self.conversion
        return image_script.inputs_snippet(plan, self.frame, scaling, from_files, conversion)


def _are_colour(counts: Counter[int]) -> bool:
    """Whether the images are grey or colour, rather than stacks of which some have three pages."""
    return counts[1] + counts[3] >= counts.total() * _LEAST_COLOUR_SHARE


def _choose_channels(counts: Counter[int], options: DataOptions) -> int:
    """The commonest number, except that a few colour images among grey ones make all colour."""
    if options.channels != "auto":
        return options.channels
    colour = counts[1] + counts[3]
    others = {count: images for count, images in counts.items() if count not in _COLOURS}
    if colour >= max(others.values(), default=0):
        return 3 if counts[3] else 1
    return max(others, key=lambda count: (others[count], -count))


def _as_pixel_row(per_channel: np.ndarray, example: Tensor) -> Tensor:
    """The values repeated along one row of pixels, in the batch's memory layout.

    Broadcasting a whole row lets torch vectorise the arithmetic; a single pixel would not.
    """
    row = torch.empty_like(example)[:, :, :1]
    return row.copy_(torch.tensor(per_channel).view(1, -1, 1, 1))
