"""Reads the split and the kind of a metric from its name, however the user's loop spells it."""

import re
from collections.abc import Iterable

_SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "eval": "val",
    "test": "test",
}
_ENGINE_SPLITS = ("curve", "spot", "held_back")


def split_and_kind(name: str) -> tuple[str, str]:
    """Gives `("val", "loss")` for `val/loss`, `val_loss` and `Loss/validation`.

    A name without a split, such as `loss`, counts as a training metric.
    """
    split, _, kind = name.partition("/")
    if split in _ENGINE_SPLITS and kind:
        return split, kind
    words = "|".join(_SPLIT_WORDS)
    for pattern in (
        rf"(?P<split>{words})[/_. ](?P<kind>.+)",
        rf"(?P<kind>.+)[/_. ](?P<split>{words})",
    ):
        if match := re.fullmatch(pattern, name.lower()):
            return _SPLIT_WORDS[match["split"]], match["kind"]
    return "train", name.lower()


def likeliest_score(names: Iterable[str]) -> str:
    """The metric that runs are most likely compared by. Of equally likely ones, the first."""

    def rank(name: str) -> tuple[int, int]:
        split, kind = split_and_kind(name)
        is_accuracy = kind.endswith(("acc", "accuracy"))
        if split == "train":  # Other training metrics are often no scores, such as `grad_norm`.
            return 2, 0 if kind == "loss" else 1 if "loss" in kind else 2
        return 0 if split == "val" else 1, 0 if is_accuracy else 2 if "loss" in kind else 1

    return min(names, key=rank, default="train/loss")
