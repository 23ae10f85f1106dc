"""Takes each image's class from its file's name, as in `cat.12.jpg` or `Maine_Coon_7.jpg`."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from workbench_core.backend.data.sources.folder_names import subject_of
from workbench_core.errors import InputError

_NUMBER = re.compile(r"[-_. (]*\d+[-_. )]*")
_ROBOFLOW_ENDING = re.compile(r"_[a-zA-Z]+\.rf\.[0-9a-f]+$")
_NO_CLASSES = frozenset(
    (
        *("", "dsc", "dscn", "dscf", "pxl", "p", "pic", "photo", "picture", "frame", "scan"),
        *("screenshot", "copy", "mask", "seg", "gt", "label", "left", "right", "l", "r"),
    )
)
"""What cameras and tools call their files, once the numbers are gone."""
_MOST_CLASSES = 2000


def classes_in_names(files: Sequence[str], pattern: str) -> list[str]:
    """The class of each file, or "" where its name gives none."""
    stems = [posixpath.basename(file).rpartition(".")[0] for file in files]
    if not pattern:
        return [_without_numbers(stem) for stem in stems]
    expression = _compiled(pattern)
    matches = map(expression.search, stems)
    return [(match[1] or "") if match else "" for match in matches]


def look_like_classes(classes: Sequence[str]) -> bool:
    """Whether nearly every file has one of a few names, which no camera would have given it."""
    counts = Counter(classes)
    believable = [
        count for name, count in counts.items() if count > 1 and subject_of(name) not in _NO_CLASSES
    ]
    return 2 <= len(believable) <= _MOST_CLASSES and sum(believable) >= 0.9 * len(classes)


def _without_numbers(stem: str) -> str:
    return _NUMBER.sub("_", _ROBOFLOW_ENDING.sub("", stem)).strip("-_. ")


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        expression = re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(
            f"data.name_pattern is not a regular expression: {error}. Correct it.",
            "data.name_pattern",
        ) from None
    if not expression.groups:
        raise InputError(
            "data.name_pattern has no group. Put brackets around the part that is the class, as "
            "in ^([a-z]+)_",
            "data.name_pattern",
        )
    return expression
