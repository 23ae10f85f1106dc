"""Says quickly whether a folder holds images with masks."""

from collections import deque
from contextlib import suppress
from pathlib import Path

from workbench_core.backend.data.formats.folder_tree import contents_of
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.sources.masks import names
from workbench_core.backend.data.sources.masks.pairing import JPEG_SUFFIXES, Pair, Pairing, pair_up

_MOST_FOLDERS = 150
_FOLDERS_IN_EACH = 12
_NAMES_IN_EACH = 200


def looks_like_masks(path: Path) -> bool:
    """Whether many of the images in or below `path` have a mask, going by some of their names."""
    pairing = pair_up(_some_images(path), by_suffix=False)
    pairs = [pair for pair in pairing.pairs if not _may_be_two_classes(pair)]
    if not pairing.pairs:
        return _has_both_folders(pairing)
    # Only a fifth of Pascal VOC's images have a mask.
    return len(pairs) > max(len(pairing.without_image) / 2, len(pairing.without_mask) / 20)


def _has_both_folders(pairing: Pairing) -> bool:
    """Such as images/ and masks/, which are no classes even if their files' names do not match."""

    def lie_in(files: list[names.File], words: frozenset[str]) -> bool:
        own_folders = {file.folder.rpartition("/")[2] for file in files}
        return any(words.intersection(names.words_of(folder)) for folder in own_folders)

    masks = [mask for mask in pairing.without_image if mask.suffix not in JPEG_SUFFIXES]
    return lie_in(pairing.without_mask, names.IMAGE_WORDS) and lie_in(masks, names.MASK_WORDS)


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
