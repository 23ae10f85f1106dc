"""Says quickly whether a folder holds images with masks."""

from collections import deque
from contextlib import suppress
from pathlib import Path

from workbench_core.backend.data.formats.folder_tree import contents_of
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.sources.masks import names
from workbench_core.backend.data.sources.masks.pairing import JPEG_SUFFIXES, Pair, pair_up

_MOST_FOLDERS = 150
_FOLDERS_IN_EACH = 12
_NAMES_IN_EACH = 200


def looks_like_masks(path: Path) -> bool:
    """Whether many of the images in or below `path` have a mask, going by some of their names."""
    pairing = pair_up(_some_images(path), by_suffix=False)
    pairs = [pair for pair in pairing.pairs if not _may_be_two_classes(pair)]
    # Only a fifth of Pascal VOC's images have a mask.
    return len(pairs) > max(len(pairing.without_image) / 2, len(pairing.without_mask) / 20)


def _may_be_two_classes(pair: Pair) -> bool:
    """As in face/1.jpg and mask/1.jpg."""
    image, mask = map(names.File.at, pair)
    named_as_image = names.IMAGE_WORDS.intersection(names.folder_words(image.folder))
    return mask.suffix in JPEG_SUFFIXES and not named_as_image and not mask.ending


def _some_images(root: Path) -> list[str]:
    paths: list[str] = []
    waiting = deque([""])
    for _ in range(_MOST_FOLDERS):
        if not waiting:
            break
        prefix = waiting.popleft()
        with suppress(OSError):
            folders, files = contents_of(root / prefix)
            paths += [prefix + name for name in files if is_image_name(name)][:_NAMES_IN_EACH]
            waiting += (f"{prefix}{name}/" for name in folders[:_FOLDERS_IN_EACH])
    return paths
