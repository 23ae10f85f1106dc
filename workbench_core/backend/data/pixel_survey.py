"""Looks at some of a dataset's images, to choose their window and to say what is doubtful."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from workbench_core.backend.data.channels import own_channels
from workbench_core.backend.data.conversion import Conversion, Window
from workbench_core.backend.data.images import ImageFacts
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.pixel_range import (
    Measured,
    choose_window,
    clipped_shares,
    format_window,
    levels_kept,
    measure_values,
)
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.stores import Store
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions

_MOST_IMAGES = 256
_FEWEST_IMAGES = 16
_MOST_VALUES = 2**25
"""Fewer than `_MOST_IMAGES` are measured if they would hold more values than this."""
_A_LITTLE = 0.01
"""The share of the values that a window may clip without a warning."""
_DIM_LEVELS = 32
"""8-bit images that span fewer levels than this, all together, are dim."""
_LOST_LEVELS = 2
"""An image that spans fewer levels than this after the window has lost its content."""
_GLANCE_SIDE = 64
_FULL_BYTE: Window = ((0, 255),)


@dataclass
class PixelSurvey:
    """What a look at the images found, besides their conversion."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    is_usual: bool = True
    """Whether the window is the one that the type of the values implies, or there is none."""
    needs_only_pillow: bool = True


Surveyed = tuple[Conversion, PixelSurvey]


class _Sample:
    """Some evenly spaced images of a store. Those that cannot be read are left out."""

    def __init__(self, store: Store, indices: np.ndarray, channels: int, by: Conversion) -> None:
        self.store, self.channels, self.conversion = store, channels, by
        self.facts: dict[int, ImageFacts] = {}
        for index in indices[evenly_spaced(len(indices), min(len(indices), _MOST_IMAGES))].tolist():
            with suppress(BadSample):
                if (facts := store.facts(index)) is not None:
                    self.facts[index] = facts
        self.eight_bit = [index for index, each in self.facts.items() if each.dtype == "uint8"]
        self.deep = [index for index, each in self.facts.items() if each.dtype != "uint8"]

    def measure(self, indices: list[int]) -> dict[int, Measured]:
        """Measures as many of the images as is quick."""
        if not indices:
            return {}
        largest = max(math.prod(self.facts[index].shape) for index in indices)
        count = max(_MOST_VALUES // largest, _FEWEST_IMAGES)
        measured = {}
        for place in evenly_spaced(len(indices), min(count, len(indices))):
            with suppress(BadSample):
                raw = self.store.unconverted(indices[place], self.channels)
                values, _ = self.conversion.select(raw, self.channels)
                measured[indices[place]] = measure_values(values)
        return measured


def survey_pixels(
    store: Store,
    train: np.ndarray,
    held_out: np.ndarray,
    channels: int,
    conversion: Conversion,
    options: DataOptions,
) -> Surveyed:
    """Adds the window to `conversion`. It is chosen from the training images."""
    training, others = (_Sample(store, part, channels, conversion) for part in (train, held_out))
    facts = training.facts | others.facts
    if not facts:  # A user's own Dataset converts its images itself.
        idle = "data.pixel_range has no effect on this kind of data."
        return conversion, PixelSurvey(warnings=[idle] if options.pixel_ranges else [])
    given = _given_window(options, channels)
    if training.deep or others.deep:
        conversion, survey = _survey_deep(training, others, given)
    else:
        conversion, survey = _survey_eight_bit(training, given)
    survey.notes.extend(_channel_notes(facts, channels, conversion))
    if not conversion.drops_channels:
        survey.warnings.extend(_count_warnings(store, facts, channels, conversion))
    survey.warnings.extend(_animation_warnings(store, facts))
    if options.channels == "auto" and channels == 3:
        survey.warnings.extend(_alpha_warnings(store, facts))
    needs_own_reader = any(each.needs_own_reader for each in facts.values())
    survey.needs_only_pillow = not (needs_own_reader or conversion.window)
    return conversion, survey


def _given_window(options: DataOptions, channels: int) -> Window:
    window = options.pixel_ranges
    if len(window) not in (0, 1, channels):
        raise InputError(
            f"data.pixel_range has {len(window)} ranges, but the number of channels is {channels}. "
            "Give one range, or one for each channel.",
            "data.pixel_range",
        )
    return window


def _survey_eight_bit(training: _Sample, given: Window) -> Surveyed:
    conversion = training.conversion
    as_they_are = ["Pixel range: 0 to 255. The 8-bit images are taken as they are."]
    if not given or given == _FULL_BYTE:
        warnings = [] if given else list(_dim_warnings(training))
        return conversion, PixelSurvey(as_they_are, warnings)
    if any(low < 0 or high > 255 for low, high in given):
        # Deep images that the survey has missed get the window.
        warning = (
            f"data.pixel_range is {format_window(given)}, which reaches beyond 0 to 255, so it has "
            "no effect on these 8-bit images."
        )
        return conversion._replace(window=given), PixelSurvey(
            as_they_are, [warning], is_usual=False
        )
    measured = list(training.measure(training.eight_bit).values())
    notes = [_window_note(given, "8-bit", "as data.pixel_range says", measured)]
    conversion = _with_window(conversion, given, measured)._replace(windows_eight_bit=True)
    return conversion, PixelSurvey(notes, list(_far_warnings(measured, given)), is_usual=False)


def _dim_warnings(training: _Sample) -> Iterator[str]:
    """Most data is settled by its first image, so this costs next to nothing."""
    low, high, is_flat = math.inf, -math.inf, True
    for place in evenly_spaced(len(training.eight_bit), min(len(training.eight_bit), 32)):
        with suppress(BadSample):
            pixels = training.store.read(training.eight_bit[place], training.channels, _GLANCE_SIDE)
            stride = max(max(pixels.shape[:2]) // (8 * _GLANCE_SIDE), 1)
            content = measure_values(pixels[::stride, ::stride]).content
            low, high = min(low, content.min()), max(high, content.max())
            is_flat = is_flat and bool((content[:, 0] == content[:, 1]).all())
        if high - low >= _DIM_LEVELS:
            return
    if not is_flat:
        window = choose_window(list(training.measure(training.eight_bit).values()), 1)
        yield (
            f"The images are dim or faint: their 8-bit pixels run only from {low:.0f} to "
            f"{high:.0f}. Set data.pixel_range to {format_window(window)} to stretch them, or to "
            "[0, 255] to keep them as they are."
        )


def _survey_deep(training: _Sample, others: _Sample, given: Window) -> Surveyed:
    facts = training.facts | others.facts
    held_out = others.measure(others.deep)
    measured = training.measure(training.deep) or held_out
    if not measured and not given:  # Each of them is reported when it is read.
        return training.conversion, PixelSurvey()
    images = list(measured.values())
    window = given or choose_window(images, training.channels)
    types = sorted({each.dtype for each in facts.values()} - {"uint8"})
    origin = "as data.pixel_range says" if given else f"found from {len(images):,} images"
    notes = [_window_note(window, " and ".join(types), origin, images)]
    if any(np.isnan(image.grid).any() for image in images):
        notes.append(
            "Missing pixels, such as NaN or -9999, do not count for the range. NaN becomes 0, "
            "and the others are clipped."
        )
    if given:
        warnings = list(_far_warnings(images, window))
    else:
        warnings = [
            *_clipping_warnings("training", images, window),
            *_clipping_warnings("held-out", list(held_out.values()), window),
            *_lost_warnings(training.store, measured | held_out, window),
        ]
    if eight_bit := training.eight_bit + others.eight_bit:
        notes.append("The 8-bit images among them are taken as they are, from 0 to 255.")
        if not given:
            warnings.append(
                f"8-bit images, such as {training.store.name(eight_bit[0])}, are mixed with deeper "
                f"ones, such as {training.store.name(next(iter(measured)))}, so their brightness "
                f"may not agree. Set data.pixel_range to the values that match 0 and 255; "
                f"{format_window(window)} is assumed."
            )
    in_files = training.store.file(next(iter(facts))) is not None
    is_usual = not given and all(_is_usual(window, name, in_files) for name in types)
    conversion = _with_window(training.conversion, window, images)
    return conversion, PixelSurvey(notes, warnings, is_usual)


def _with_window(conversion: Conversion, window: Window, measured: list[Measured]) -> Conversion:
    clipped = round(sum(clipped_shares(measured, window)), 3)
    return conversion._replace(window=window, clipped=clipped)


def _is_usual(window: Window, dtype: str, in_files: bool) -> bool:
    """Whether the first release took this range for this type, so that fingerprints agree."""
    if np.dtype(dtype).kind in "fb":
        return window in (((0, 1),), _FULL_BYTE)
    return window == ((0, 65535),) or (window == _FULL_BYTE and not in_files)


def _window_note(window: Window, types: str, origin: str, measured: list[Measured]) -> str:
    if len(window) == 1:
        ranges = f"{window[0][0]:.10g} to {window[0][1]:.10g}"
    else:
        ranges = f"one for each channel, {format_window(window)}"
    note = f"Pixel range: {ranges}, {origin}. It maps the {types} values of every image to 0 to 255"
    clipped = sum(clipped_shares(measured, window))
    return f"{note}, and clips {clipped:.1%} of them." if clipped >= 0.001 else f"{note}."


def _span(measured: list[Measured]) -> str:
    values = np.concatenate([image.grid.ravel() for image in measured])
    return f"{np.fmin.reduce(values):.6g} to {np.fmax.reduce(values):.6g}"


def _clipping_warnings(split: str, measured: list[Measured], window: Window) -> Iterator[str]:
    clipped = sum(clipped_shares(measured, window))
    if clipped > _A_LITTLE:
        yield (
            f"The pixel range {format_window(window)} clips {clipped:.1%} of the values of the "
            f"{split} images, which run from {_span(measured)}. Set data.pixel_range to keep "
            "them, or to confirm this range."
        )


def _far_warnings(measured: list[Measured], window: Window) -> Iterator[str]:
    """A range is often set in order to clip a dark background, such as the air in a scan."""
    below, above = clipped_shares(measured, window)
    if above > 0.25 or below + above > 0.9:
        yield (
            f"data.pixel_range is {format_window(window)}, which clips {below + above:.0%} of the "
            f"values. They run from {_span(measured)}. If that is not meant, widen it or use 'auto'."
        )


def _lost(measured: dict[int, Measured], window: Window) -> list[int]:
    """The images that have content, but are nearly of one colour after the window."""
    kept = {index: levels_kept(image, window) for index, image in measured.items()}
    return [index for index, levels in kept.items() if levels is not None and levels < _LOST_LEVELS]


def _lost_warnings(store: Store, measured: dict[int, Measured], window: Window) -> Iterator[str]:
    lost = _lost(measured, window)
    if len(lost) > len(measured) * _A_LITTLE:
        yield (
            f"{len(lost):,} of {len(measured):,} images have no contrast left in the pixel range "
            f"{format_window(window)}, such as {store.name(lost[0])}, which runs from "
            f"{_span([measured[lost[0]]])}. Save all images on one scale, or set data.pixel_range "
            "to the values that matter."
        )


def _count_warnings(
    store: Store, facts: dict[int, ImageFacts], channels: int, conversion: Conversion
) -> Iterator[str]:
    counts = {index: each.shape[0] for index, each in facts.items()}
    usable = (1, 3) if conversion.is_colour and channels in (1, 3) else (channels,)
    if odd := [index for index, count in counts.items() if count not in usable]:
        yield (
            f"Images differ in their number of channels or pages: most have {channels}, but "
            f"{store.name(odd[0])} has {counts[odd[0]]}. To train on the first "
            f"{min(counts.values())} of every image, set data.channels to that."
        )


def _channel_notes(
    facts: dict[int, ImageFacts], channels: int, conversion: Conversion
) -> Iterator[str]:
    most = max(each.shape[0] for each in facts.values())
    if conversion.drops_channels and most > channels and not (conversion.is_colour and most == 3):
        yield f"Of up to {most} channels, only the first {channels} are used, as data.channels says."
    if channels == 2:
        yield "The model sees 2 channels. Pictures show them in green and magenta."
    elif channels > 3:
        yield (
            f"The model sees {channels} channels. Pictures average them in three groups, which "
            "are red, green and blue."
        )
    if any(each.has_pages for each in facts.values()):
        yield "The pages of a TIFF file are its channels, in the file's order."
    if any(each.other_pages for each in facts.values()):
        yield "A TIFF file's smaller pages, such as thumbnails, are not used."
    if channels in (1, 3) and any(each.has_alpha for each in facts.values()):
        yield "The fourth channel is taken as transparency, and the images are laid over white."


def _animation_warnings(store: Store, facts: dict[int, ImageFacts]) -> Iterator[str]:
    if animated := [index for index, each in facts.items() if each.is_animated]:
        yield (
            f"Only the first frame of an animated image is used, such as {store.name(animated[0])}."
            " To use every frame as a channel, save the frames as the pages of a TIFF file."
        )


def _alpha_warnings(store: Store, facts: dict[int, ImageFacts]) -> Iterator[str]:
    """PNG has no other place than alpha for a fourth band, such as infrared."""
    with_alpha = [index for index, each in facts.items() if each.has_alpha]
    if len(with_alpha) < len(facts) / 2:
        return
    with suppress(BadSample):
        tried = (with_alpha[place] for place in evenly_spaced(len(with_alpha), 8))
        if all(own_channels(store.unconverted(index, 4)) == 4 for index in tried):
            yield (
                f"The fourth channel of {store.name(with_alpha[0])} and others is taken as "
                "transparency, but looks like data. Set data.channels to 4 to train on it, or to "
                "3 to lay the images over white."
            )


def warnings_about_new(store: Store, channels: int, conversion: Conversion) -> Iterator[str]:
    """Says where images that are to be predicted do not suit the model's window."""
    new = _Sample(store, np.arange(len(store)), channels, conversion)
    yield from _animation_warnings(store, new.facts)
    window = conversion.window
    if not window:
        if new.deep:
            yield (
                f"The model was trained on 8-bit images, but {store.name(new.deep[0])} is "
                f"{new.facts[new.deep[0]].dtype}. It is scaled from the whole range of its type."
            )
        return
    if new.eight_bit and not conversion.windows_eight_bit:
        yield (
            f"The model's pixel range is {format_window(window)}, but {store.name(new.eight_bit[0])}"
            " has 8 bits. It is taken as it is, as if it had been saved through that range."
        )
    measured = new.measure(new.deep + new.eight_bit if conversion.windows_eight_bit else new.deep)
    lost = set(_lost(measured, window))
    far = [
        index for index, image in measured.items() if index in lost or _is_far(image, conversion)
    ]
    if far:
        yield (
            f"{len(far):,} of {len(measured):,} images lie far outside the model's pixel range, "
            f"{format_window(window)}, or fill almost none of it. {store.name(far[0])} runs from "
            f"{_span([measured[far[0]]])}. Save them on the scale of the training images."
        )


def _is_far(image: Measured, conversion: Conversion) -> bool:
    """Whether much more of the image is clipped than was of the training images."""
    return sum(clipped_shares([image], conversion.window)) > (1 + 3 * conversion.clipped) / 4
