"""What the names of files and folders say: image or mask, which split, and which sample."""

import re
from functools import lru_cache
from typing import NamedTuple

from workbench_core.backend.data.splits import split_within

Words = tuple[str, ...]


def _set_of(text: str) -> frozenset[str]:
    return frozenset(text.split())


IMAGE_WORDS = _set_of("image images img imgs input inputs frames photos original originals sat")
MASK_WORDS = _set_of(
    "mask masks label labels annotation annotations annot anno ann gt gts groundtruth "
    "groundtruths truth trimap trimaps manual lbl labelids labeltrainids instanceids"
)
TOPIC_WORDS = _set_of("seg segs segmentation segmentations labeled labelled target targets")
"""They name a folder of masks, but also whole datasets, as in lung_segmentation."""
VIEW_WORDS = _set_of(
    "color colors colour colours colored coloured rgb vis viz visualization visualisation overlay "
    "overlays superpixels instance instances instanceids object coarse second"
)
"""They mark a second version of a mask, which is used only if there is no other."""
LETTER_ENDINGS = _set_of("l p m lab")
"""They end the names of masks, as in CamVid's a_L.png, but may as well mean left."""
_FILLERS = _set_of("jpeg jpg png class classes fine ground dir full approved raw")
_SPLIT_WORDS = _set_of("train training val valid validation test testing trainval trainvaltest")
_MEANINGLESS = IMAGE_WORDS | MASK_WORDS | TOPIC_WORDS | VIEW_WORDS | _FILLERS

_PHRASES = {
    r"leftimg8bit": "_image_",
    r"label(train)?ids|instanceids": r"_\g<0>_",
    r"1st_manual|manual1$|1stho$": "_manual_",
    r"2nd_manual|manual2$|2ndho$": "_manual_second_",
    r"^(images|labels)tr$": r"\1_train",
    r"^(images|labels)ts$": r"\1_test",
}
"""The spellings of Cityscapes, DRIVE, CHASE and nnU-Net, which would split into other words."""
_GLUED = re.compile(
    r"(train|valid|val|test|jpeg|png|segmentation|gt)"
    r"(annot|annotations?|masks?|labels?|gt|images?|imgs?|class|object|fine|coarse)"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_A-Za-z]+")


@lru_cache(maxsize=2**12)
def words_of(name: str) -> Words:
    """The words and numbers of a name such as `trainannot` or `JPEGImages`, in lower case."""
    for phrase, spelling in _PHRASES.items():
        if found := re.search(phrase, name, re.IGNORECASE):
            name = name.replace(found[0], found.expand(spelling).lower())
    words: list[str] = []
    for word in map(str.casefold, _WORD.findall(name)):
        glued = _GLUED.fullmatch(word)
        words += glued.groups() if glued else [word]
    return tuple(words)


class File(NamedTuple):
    """An image file, which may turn out to be a mask."""

    path: str
    """From the source's folder."""
    folder: str
    stem: Words
    suffix: str

    @classmethod
    def at(cls, path: str) -> "File":
        folder, _, name = path.rpartition("/")
        stem, _, suffix = name.rpartition(".")
        if folder.endswith(("imagesTr", "imagesTs")):
            stem = stem.removesuffix("_0000")  # nnU-Net's name for the first, or only, channel.
        return cls(path, folder, words_of(stem), suffix.lower())

    @property
    def sample(self) -> Words:
        """The words that tell one sample from another: 21 of `21_training_mask`."""
        return tuple(w for w in self.stem if w not in _MEANINGLESS and w not in _SPLIT_WORDS)

    @property
    def ending(self) -> Words:
        """The last words of the name, from the first that calls it a mask. It may be empty."""
        stem = self.stem
        if len(stem) > 2 and stem[-2] == "mask" and len(stem[-1]) == 1 and stem[0].isalpha():
            return stem[-2:] if stem[-3].isdigit() else ()  # A further mask: `benign (4)_mask_1`.
        start = len(stem)
        for index in reversed(range(len(stem))):
            if stem[index] in MASK_WORDS or stem[index] in TOPIC_WORDS:
                start = index
            elif stem[index] not in VIEW_WORDS and stem[index] not in _FILLERS:
                break
        return stem[start:]

    @property
    def without_ending(self) -> Words:
        return self.stem[: len(self.stem) - len(self.ending)]


@lru_cache(maxsize=2**12)
def folder_words(folder: str) -> Words:
    return tuple(word for part in folder.split("/") for word in words_of(part))


def place_of(folder: str) -> Words:
    """What a folder of images shares with the folder of their masks: train, of train/masks."""
    return tuple(word for word in folder_words(folder) if word not in _MEANINGLESS)


def role_words(folder: str) -> Words:
    """What a folder of masks shares with those of the other splits: masks, of train/masks."""
    return tuple(word for word in folder_words(folder) if word in _MEANINGLESS)


@lru_cache(maxsize=2**12)
def split_of(folder: str) -> int | None:
    """The split that the innermost folder to name one names."""
    splits = (split_within(*words_of(part)) for part in reversed(folder.split("/")))
    return next((split for split in splits if split is not None), None)


def with_parents(folder: str) -> list[str]:
    """`a/b`, and then `a`."""
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:count]) for count in range(len(parts), 0, -1)]
