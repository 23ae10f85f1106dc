"""Shortens the names that a sweep gives its runs, down to what tells those runs apart."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_SWEPT_NAME = re.compile(r"(?P<stem>.*?) \((?P<settings>[\w.]+=.*?)\)(?P<ending>[^=()]*)")
_BETWEEN_SETTINGS = re.compile(r", (?=[\w.]+=)")
_SECTIONS = ("train.", "tricks.")
"""A key is clear without these. `data.source` and `model.source` need theirs."""


class _Name(NamedTuple):
    stem: str
    settings: tuple[str, ...] = ()
    ending: str = ""
    """What follows the brackets, such as ", 3 seeds"."""


def short_names(names: Sequence[str]) -> list[str]:
    """Gives "lr=0.1" for "Starter (train.lr=0.1, seed=0)", among others of that sweep and seed.

    The experiment's name stays if the names are not all of one sweep. Other names are unchanged.
    """
    parsed = [_parse(name) for name in names]
    siblings: dict[str, set[tuple[str, ...]]] = {}
    for name in parsed:
        if name.settings:
            siblings.setdefault(name.stem, set()).add(name.settings)
    shared = {
        stem: set.intersection(*map(set, group)) if len(group) > 1 else set()
        for stem, group in siblings.items()
    }
    is_one_sweep = len(parsed) > 1 and len(siblings) == 1 and all(each.settings for each in parsed)
    shortened = []
    for original, (stem, settings, ending) in zip(names, parsed, strict=True):
        telling = ", ".join(_bare(each) for each in settings if each not in shared[stem])
        if not telling:
            shortened.append(original)
        elif is_one_sweep:
            shortened.append(telling + ending)
        else:
            shortened.append(f"{stem} ({telling}){ending}")
    return shortened if len(set(shortened)) == len(set(names)) else list(names)


def _parse(name: str) -> _Name:
    match = _SWEPT_NAME.fullmatch(name)
    if match is None:
        return _Name(name)
    return _Name(match["stem"], tuple(_BETWEEN_SETTINGS.split(match["settings"])), match["ending"])


def _bare(setting: str) -> str:
    return setting.partition(".")[2] if setting.startswith(_SECTIONS) else setting
