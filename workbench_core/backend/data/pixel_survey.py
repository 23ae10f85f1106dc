"""Looks at some of a dataset's images, to choose their window and to say what is doubtful."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from workbench_core.backend.data.channel_notes import (
    alpha_warnings,
    animation_warnings,
    channel_notes,
    count_warnings,
)
from workbench_core.backend.data.conversion import Conversion, Window
from workbench_core.backend.data.image_sample import ImageSample
from workbench_core.backend.data.images import ImageFacts
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.pixel_range import (
    Measured,
    choose_window,
    clipped_shares,
    crowded_range,
    format_span,
    format_window,
    measure_values,
    without_contrast,
)
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.stores import Store
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions

_A_LITTLE = 0.01
"""The share of the values that a window may clip without a warning."""
_DIM_LEVELS = 32
"""8-bit images that span fewer levels than this, all together, are dim."""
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


def survey_pixels(
    store: Store,
    train: np.ndarray,
    held_out: np.ndarray,
    channels: int,
    conversion: Conversion,
    options: DataOptions,
) -> Surveyed:
    """Adds the window to `conversion`. It is chosen from the training images."""
    training, others = (
        ImageSample(store, part, channels, conversion) for part in (train, held_out)
    )
    facts = training.facts | others.facts
    if not facts:  # A user's own Dataset converts its images itself.
        idle = "data.pixel_range has no effect on this kind of data."
        return conversion, PixelSurvey(warnings=[idle] if options.pixel_ranges else [])
    _require_channels(facts, channels)
    given = _given_window(options, channels)
    if training.deep or others.deep:
        conversion, survey = _survey_deep(training, others, given)
    else:
        conversion, survey = _survey_eight_bit(training, given)
    survey.notes.extend(channel_notes(facts, channels, conversion))
    if options.channels == "auto":
        survey.warnings.extend(count_warnings(store, facts, channels, conversion))
        survey.warnings.extend(animation_warnings(store, facts, channels))
        survey.warnings.extend(alpha_warnings(store, facts, channels))
    needs_own_reader = any(each.needs_own_reader for each in facts.values())
    survey.needs_only_pillow = not (needs_own_reader or conversion.window)
    return conversion, survey


def _require_channels(facts: dict[int, ImageFacts], channels: int) -> None:
    most = max(each.shape[0] + each.has_alpha for each in facts.values())
    if channels > most and not (
        channels == 3 and any(each.shape[0] == 1 for each in facts.values())
    ):
        raise InputError(
            f"data.channels is {channels}, but no image has more than {most}. Use 'auto'.",
            "data.channels",
        )


def _given_window(options: DataOptions, channels: int) -> Window:
    window = options.pixel_ranges
    if len(window) not in (0, 1, channels):
        raise InputError(
            f"data.pixel_range has {len(window)} ranges, but the number of channels is {channels}. "
            "Give one range, or one for each channel.",
            "data.pixel_range",
        )
    return window


def _survey_eight_bit(training: ImageSample, given: Window) -> Surveyed:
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


def _dim_warnings(training: ImageSample) -> Iterator[str]:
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


def _survey_deep(training: ImageSample, others: ImageSample, given: Window) -> Surveyed:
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
    in_files = training.store.file(next(iter(facts))) is not None
    is_usual = not given and all(_is_usual(window, name, in_files) for name in types)
    if eight_bit := training.eight_bit + others.eight_bit:
        notes.append("The 8-bit images among them are taken as they are, from 0 to 255.")
        if not (given or is_usual):
            warnings.append(
                f"8-bit images, such as {training.store.name(eight_bit[0])}, are mixed with deeper "
                f"ones, such as {training.store.name(next(iter(measured)))}, so their brightness "
                f"may not agree. Set data.pixel_range to the values that match 0 and 255; "
                f"{format_window(window)} is assumed."
            )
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


def _clipping_warnings(split: str, measured: list[Measured], window: Window) -> Iterator[str]:
    clipped = sum(clipped_shares(measured, window))
    if clipped > _A_LITTLE:
        yield (
            f"The pixel range {format_window(window)} clips {clipped:.1%} of the values of the "
            f"{split} images, which run from {format_span(measured)}. Set data.pixel_range to keep "
            "them, or to confirm this range."
        )


def _far_warnings(measured: list[Measured], window: Window) -> Iterator[str]:
    """A range is often set in order to clip a dark background, such as the air in a scan."""
    below, above = clipped_shares(measured, window)
    if above > 0.25 or below + above > 0.9:
        yield (
            f"data.pixel_range is {format_window(window)}, which clips {below + above:.0%} of the "
            f"values. They run from {format_span(measured)}. If that is not meant, widen it or "
            "use 'auto'."
        )


def _lost_warnings(store: Store, measured: dict[int, Measured], window: Window) -> Iterator[str]:
    lost = without_contrast(measured, window)
    if len(lost) > len(measured) * _A_LITTLE:
        yield (
            f"{len(lost):,} of {len(measured):,} images have no contrast left in the pixel range "
            f"{format_window(window)}, such as {store.name(lost[0])}, which runs from "
            f"{format_span([measured[lost[0]]])}. Save all images on one scale, or set "
            "data.pixel_range to the values that matter."
        )
    elif measured and (crowded := crowded_range(list(measured.values()), window)):
        yield (
            f"Most pixels lie from {crowded[0]:.6g} to {crowded[1]:.6g}, which is one level of the "
            f"pixel range {format_window(window)}. Set data.pixel_range to a narrower range if "
            "they matter, or to this one if only the few others do."
        )
