"""Tells masks from images by their names, and gives each image its mask."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from workbench_core.backend.data.sources.masks import names
from workbench_core.backend.data.sources.masks.names import File, Words

JPEG_SUFFIXES = ("jpg", "jpeg", "jfif")
_PREFERRED_WORDS = ("labeltrainids", "labelids", "manual")
"""DRIVE's `mask` is only the field of view, so its `1st_manual` comes first."""


class Pair(NamedTuple):
    image: str
    mask: str


class _Kind(NamedTuple):
    """What the masks of one set share, whichever split they are in."""

    folder: Words
    ending: Words
    suffix: str

    @property
    def rank(self) -> tuple[bool, int, bool]:
        """Of several masks of one image, the one with the lowest rank is used."""
        words = {*self.folder, *self.ending}
        preferences = (i for i, word in enumerate(_PREFERRED_WORDS) if word in words)
        preference = next(preferences, len(_PREFERRED_WORDS))
        return bool(words & names.VIEW_WORDS), preference, self.suffix in JPEG_SUFFIXES


@dataclass
class Pairing:
    """What became of every file."""

    pairs: list[Pair]
    without_mask: list[File]
    without_image: list[File]
    namesakes: list[File]
    """Images that claim the same mask."""
    passed_over: list[File]
    """Masks of images that have a better one."""
    close_call: tuple[File, File] | None
    """A mask that is used, and another of the same image that might as well have been."""


def pair_up(paths: list[str], pattern: str = "auto", by_suffix: bool = True) -> Pairing:
    """`pattern` picks the masks. With `by_suffix`, a.png may be the mask of a.jpg beside it."""
    files = [File.at(path) for path in paths]
    masks = _named_as_masks(files)
    if pattern != "auto":
        chosen = [file for file in files if matches(file.path, pattern)]
        others = _without(files, chosen)
        pairing = _match(_without(others, masks) or others, chosen)
        pairing.passed_over += _without(masks, chosen)
        return pairing
    pairing = _match(_without(files, masks), masks)
    if by_suffix and not pairing.pairs:
        jpegs = {(file.folder, file.stem) for file in files if file.suffix in JPEG_SUFFIXES}
        beside = [f for f in files if f.suffix == "png" and (f.folder, f.stem) in jpegs]
        if len(beside) > len(files) / 3:
            return _match(_without(files, beside), beside)
    return pairing


def matches(path: str, pattern: str) -> bool:
    """Whether a pattern such as `*_gt.png` or `1st_manual` fits a file, or a folder above it."""
    path = f"/{path}/".casefold()
    return fnmatchcase(path, f"*/{pattern.strip('/')}/*".casefold())


def _without(files: list[File], others: Iterable[File]) -> list[File]:
    paths = {file.path for file in others}
    return [file for file in files if file.path not in paths]


def _named_as_masks(files: list[File]) -> list[File]:
    stems = {(file.folder, file.stem) for file in files}
    # The images whose mask lies beside them, whatever else their names or folders may say.
    partnered = {(f.folder, f.without_ending) for f in files if f.ending} & stems
    roles = _folder_roles(files, {folder for folder, _ in partnered})
    masks = []
    for file in files:
        role = roles[file.folder]
        if role == "masks":
            is_mask = True
        elif (file.folder, file.stem) in partnered or not file.stem:
            is_mask = False
        elif file.stem[-1] in names.LETTER_ENDINGS:
            has_right_side = (file.folder, (*file.stem[:-1], "r")) in stems
            is_mask = (file.folder, file.stem[:-1]) in stems and not has_right_side
        else:
            is_mask = bool(file.ending) or (role is None and file.stem[0] in names.MASK_WORDS)
        if is_mask:
            masks.append(file)
    return masks


def _folder_roles(files: list[File], side_by_side: set[str]) -> dict[str, str | None]:
    """Each holds "images", "masks" or None. The innermost folder that is named for either decides.

    A folder that holds both is a whole dataset, even if it is called `face_masks`.
    """
    folders = {file.folder for file in files}
    folders_within = Counter(above for folder in folders for above in names.with_parents(folder))
    words = {each: set(names.words_of(each.rpartition("/")[2])) for each in folders_within}
    datasets = {folder for folder, count in folders_within.items() if count == len(folders)}
    datasets.update(above for folder in side_by_side for above in names.with_parents(folder))
    for folder in folders_within:
        if words[folder] & (names.MASK_WORDS | names.IMAGE_WORDS | names.TOPIC_WORDS):
            datasets.update(names.with_parents(folder)[1:])
    for folder in {file.folder for file in files if names.MASK_WORDS.intersection(file.stem)}:
        above = names.with_parents(folder)
        datasets.update(each for each in above if not words[each] & names.MASK_WORDS)

    def role_of(folder: str) -> str | None:
        for above in names.with_parents(folder):
            if above not in datasets and words[above] & (names.MASK_WORDS | names.TOPIC_WORDS):
                return "masks"
            if words[above] & names.IMAGE_WORDS:
                return "images"
        return None

    return {folder: role_of(folder) for folder in folders}


def _match(images: list[File], masks: list[File]) -> Pairing:
    candidates = _candidates(images, masks)
    losers, close_call = _losing_kinds(candidates.values())
    chosen: dict[File, File] = {}
    for image, found in candidates.items():
        usable = [mask for mask, kind in found.items() if kind not in losers]
        if usable:
            chosen[image] = usable[0]
        if len(usable) > 1:
            close_call = usable[0], usable[1]
    claims = Counter(chosen.values())
    matched = {mask for found in candidates.values() for mask in found}
    paired = [image for image in images if image in chosen and claims[chosen[image]] == 1]
    return Pairing(
        pairs=[Pair(image.path, chosen[image].path) for image in paired],
        without_mask=[image for image in images if image not in chosen],
        without_image=[mask for mask in masks if mask not in matched],
        namesakes=[image for image, mask in chosen.items() if claims[mask] > 1],
        passed_over=[mask for mask in masks if mask in matched and mask not in claims],
        close_call=close_call,
    )


_FOLDER_KEYS: tuple[Callable[[str], Hashable], ...] = (
    names.place_of,
    lambda folder: (names.split_of(folder), folder.rpartition("/")[0]),
    lambda folder: (names.split_of(folder), names.place_of(folder)[-1:]),
    names.split_of,
)
"""What the folders of an image and its mask must share, from the strictest to the loosest."""
_MOST_CANDIDATES = 16


def _candidates(images: list[File], masks: list[File]) -> dict[File, dict[File, _Kind]]:
    """Each image's masks. Folders that match are never compared with others more loosely."""
    found: dict[File, dict[File, _Kind]] = {}
    image_names = {name for image in images for name in (image.stem, image.sample)}
    name_of = {mask: _image_name(mask, image_names) for mask in masks}
    for folder_key in (*_FOLDER_KEYS, None):
        if folder_key is None and not _only_one_is_split(images, masks):
            break
        waiting = defaultdict(list)
        for mask in masks:
            waiting[folder_key and folder_key(mask.folder), name_of[mask]].append(mask)
        for image in images:
            place = folder_key and folder_key(image.folder)
            own = [
                mask
                for name in (image.stem, image.sample)
                for mask in waiting.get((place, name), [])[:_MOST_CANDIDATES]
            ]
            if own:
                found[image] = {mask: _kind_of(mask, name_of[mask]) for mask in own}
        image_folders = {image.folder for image in found}
        mask_folders = {mask.folder for own in found.values() for mask in own}
        images = [image for image in images if image.folder not in image_folders]
        masks = [mask for mask in masks if mask.folder not in mask_folders]
    return found


def _only_one_is_split(images: list[File], masks: list[File]) -> bool:
    """If so, any folders may match, as images/ and annotations/train/ do."""
    splits = ({names.split_of(file.folder) for file in side} - {None} for side in (images, masks))
    fewer, more = sorted(map(len, splits))
    return fewer == 0 or (fewer == 1 and more > 1)


def _image_name(mask: File, image_names: set[Words]) -> Words:
    """The name of a mask's image: the longest part of its own name that an image has."""
    guesses = [mask.stem, mask.without_ending, mask.sample]
    for index, word in reversed(list(enumerate(mask.stem))):
        if word.isalpha():  # Any one word more, as in a_L.png or KITTI's um_road_000001.png.
            guesses.append(mask.stem[:index] + mask.stem[index + 1 :])
    return next((name for name in guesses if name in image_names), mask.stem)


def _kind_of(mask: File, image_name: Words) -> _Kind:
    ending = mask.ending or tuple(word for word in mask.stem if word not in image_name)
    return _Kind(names.role_words(mask.folder), ending, mask.suffix)


def _losing_kinds(
    candidates: Iterable[dict[File, _Kind]],
) -> tuple[set[_Kind], tuple[File, File] | None]:
    """The kinds that lose to another for any image, and a case in which that was a close call.

    They are not used for other images either: DRIVE's test images have only a field of view.
    """
    losers = set()
    close_call = None
    for found in candidates:
        best, *others = sorted(found, key=lambda mask: (found[mask].rank, found[mask]))
        for other in others:
            if found[other] != found[best]:
                losers.add(found[other])
            if found[other].rank == found[best].rank:
                close_call = close_call or (best, other)
    return losers, close_call
