"""Says how the channels, pages and frames of some images are taken, and what is doubtful."""

from collections.abc import Iterator
from contextlib import suppress

from workbench_core.backend.data.channels import own_channels
from workbench_core.backend.data.conversion import Conversion
from workbench_core.backend.data.images import ImageFacts
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.stores import Store


def count_warnings(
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


def channel_notes(
    facts: dict[int, ImageFacts], channels: int, conversion: Conversion
) -> Iterator[str]:
    most = max(each.shape[0] for each in facts.values())
    if conversion.drops_channels and most > channels and not (conversion.is_colour and most == 3):
        yield f"Of up to {most} channels, data.channels keeps the first {channels}."
    if channels == 2:
        yield "The model sees 2 channels. Pictures show them in green and magenta."
    elif channels > 3:
        yield (
            f"The model sees {channels} channels. Pictures average them in three groups, which "
            "are red, green and blue."
        )
    if any(each.has_pages for each in facts.values()):
        yield "The pages of a TIFF file are its channels, in the file's order."
    if any(each.is_animated for each in facts.values()):
        yield "An animated image gives its first frame."
    if any(each.other_pages for each in facts.values()):
        yield "A TIFF file's smaller pages, such as thumbnails, are not used."
    if channels in (1, 3) and any(each.has_alpha for each in facts.values()):
        yield "The last channel is taken as transparency, and the images are laid over white."


def animation_warnings(store: Store, facts: dict[int, ImageFacts], channels: int) -> Iterator[str]:
    if animated := [index for index, each in facts.items() if each.is_animated]:
        yield (
            f"Only the first frame of an animated image is used, such as {store.name(animated[0])}."
            f" Set data.channels to {channels} to confirm that, or save the frames as the pages of "
            "a TIFF file, which are channels."
        )


def alpha_warnings(store: Store, facts: dict[int, ImageFacts], channels: int) -> Iterator[str]:
    """PNG has no other place than alpha for a fourth band, such as infrared."""
    with_alpha = [index for index, each in facts.items() if each.has_alpha and each.shape[0] == 3]
    if channels != 3 or len(with_alpha) < len(facts) / 2:
        return
    with suppress(BadSample):
        tried = (with_alpha[place] for place in evenly_spaced(len(with_alpha), 8))
        if all(own_channels(store.unconverted(index, 4)) == 4 for index in tried):
            yield (
                f"The fourth channel of {store.name(with_alpha[0])} and others is taken as "
                "transparency, but looks like data. Set data.channels to 4 to train on it, or to "
                "3 to lay the images over white."
            )
