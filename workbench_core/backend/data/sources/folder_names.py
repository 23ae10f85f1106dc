"""What the name of a folder or a table says of it: a split, a mere container, or neither."""

import re

from workbench_core.backend.data.splits import split_named

_CONTAINER_WORDS = frozenset(
    (
        *("image", "images", "img", "imgs", "photos", "pictures", "pics", "jpeg", "jpg", "png"),
        *("jpegimages", "data", "dataset", "set", "files", "folder", "part", "batch", "fold"),
        *("split", "all", "raw", "resized", "v", "unknown", "unlabelled", "unlabeled"),
    )
)
"""Words that say how images are kept, and nothing of what they show."""


def words_of(name: str) -> list[str]:
    """The words of a name such as `trainLabels` or `test_set2`, in lower case, without digits."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.casefold())


def split_mentioned(name: str) -> int | None:
    """The split that a name such as `seg_train` mentions, if it mentions exactly one."""
    splits = set(map(split_named, words_of(name))) - {None}
    return splits.pop() if len(splits) == 1 else None


def split_meant(name: str) -> int | None:
    """The split that a name says, if it says nothing else: `test1`, but not `test_tube`."""
    return None if subject_of(name) else split_mentioned(name)


def subject_of(name: str) -> str:
    """What is left of a name without the words for splits and containers: `cat` of `cat_train`."""
    words = words_of(name)
    return " ".join(
        word for word in words if word not in _CONTAINER_WORDS and split_named(word) is None
    )


def is_container(name: str) -> bool:
    """Whether a name is like `images` or `HAM_images_part_2`, and so is unlikely to be a class."""
    words = words_of(name)
    if not words:
        return False
    is_numbered_part = words[-1] in ("part", "batch", "fold") and name[-1].isdigit()
    return is_numbered_part or all(word in _CONTAINER_WORDS for word in words)
