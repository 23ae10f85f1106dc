"""Reads cells that list tags, such as `ants leaf`, `Mass|No Finding` or `['cat', 'dog']`."""

import ast
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice

SPACE = " "
MARKS = ("|", ";", "\n", ",")
"""The punctuation that may separate tags. Of two that are equally common, the earlier one does."""
_RARE_MARKS = ("/", "+", "&")
"""These are more often part of a tag, as in `AC/DC`, so they must show that they separate tags."""

_BRACKETS = re.compile(r"\[(.*)\]|\{(.*)\}|(?:c|set|character)?\((.*)\)|<(.*)>", re.DOTALL)
"""A list as Python, JSON, NumPy, R, PostgreSQL or Stack Exchange writes it."""
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"\s*(?:np\.\w+\(({_QUOTED}|[^()]*)\)|u?({_QUOTED})|([^,]+))")
_ITEM_OF_AN_ARRAY = re.compile(rf"({_QUOTED})|(\S+)")
_NAME_IN_A_RECORD = re.compile(rf"""['"]name['"]\s*:\s*({_QUOTED})""")
_INTERVAL = re.compile(r"[\[(][-+\d.einf]+, ?[-+\d.einf]+[\])]")
_MODIFIERS = {
    *("no", "not", "non", "very", "most", "mostly", "partly", "strongly", "somewhat", "slightly"),
    *("extremely", "light", "dark", "upper", "lower", "high", "low", "north", "south"),
}
"""Words that make another class of the word after them, as in "very good"."""
_MOST_EXAMINED = 2000


def is_bracketed(cell: str) -> bool:
    """Whether the cell is written as a list, such as `['cat', 'dog']` or `[]`."""
    return _BRACKETS.fullmatch(cell.strip()) is not None


def split_tags(cell: str, separator: str) -> list[str]:
    """The tags in a cell, in order. With an empty `separator`, the whole cell is one tag."""
    if separator == SPACE:
        return cell.split()
    parts = cell.split(separator) if separator else [cell]
    return [part.strip() for part in parts if part.strip()]


def split_bracketed(cell: str) -> list[str]:
    """The tags in a list. A cell without brackets is one tag, as R writes a list of one."""
    brackets = _BRACKETS.fullmatch(cell.strip())
    if brackets is None:
        return split_tags(cell, "")
    if brackets[0] == "character(0)":
        return []
    inside = brackets[brackets.lastindex or 0].strip()
    if brackets[0].startswith("<"):
        items = inside.split("><")
    elif inside.startswith("{"):  # Records, such as {"id": 16, "name": "Animation"}.
        items = _NAME_IN_A_RECORD.findall(inside) or [inside]
    elif _is_array(inside):
        items = ["".join(found) for found in _ITEM_OF_AN_ARRAY.findall(inside)]
    else:
        items = ["".join(found) for found in _ITEM.findall(inside)]
    tags = (_unquoted(item.strip()).strip() for item in items)
    return [tag for tag in tags if tag]


def _is_array(inside: str) -> bool:
    """NumPy prints `[1 2]` and `['cat' 'dog']`, which Python would read as `['catdog']`."""
    return re.fullmatch(r"[-\d.\s]*|(?:True|False|\s)*", re.sub(_QUOTED, "", inside)) is not None


def _unquoted(item: str) -> str:
    if not re.fullmatch(_QUOTED, item):
        return item
    if "\\" not in item:
        return item[1:-1]
    try:
        return str(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
    except (ValueError, SyntaxError):
        return item[1:-1]


def find_separator(values: Collection[str]) -> str:
    """What separates the tags in a column's distinct `values`. It is empty if nothing does.

    Punctuation comes before the space, since tags such as `No Finding` may hold spaces.
    """
    counts = {mark: sum(mark in value for value in values) for mark in MARKS}
    mark = max(MARKS, key=counts.__getitem__)
    if not counts[mark] and (rare := _rare_separator(values)):
        return rare
    if not any(len(value.split()) > 1 for value in values):
        return mark if counts[mark] else ""
    if not counts[mark]:
        return SPACE
    is_stray = 2 * _count_tags(values, SPACE) < _count_tags(values, mark)
    return SPACE if is_stray else mark


def _rare_separator(values: Collection[str]) -> str:
    """A mark that many values have, and that leaves fewer different tags than the space does."""
    for mark in _RARE_MARKS:
        is_common = sum(mark in value for value in values) > len(values) / 4
        if is_common and _count_tags(values, mark) < min(len(values), _count_tags(values, SPACE)):
            return mark
    return ""


def _count_tags(values: Iterable[str], separator: str) -> int:
    return len({tag for value in values for tag in split_tags(value, separator)})


def looks_like_tags(values: Iterable[str]) -> bool:
    """Whether a column's distinct `values` are lists of tags, and not names of several words.

    The parts of lists come back in other company. Those of `Golden Retriever` mostly do not.
    """
    examined = [value for value in islice(values, _MOST_EXAMINED) if value.strip()]
    if not examined or all(_INTERVAL.fullmatch(value) for value in examined):
        return False
    if sum(map(is_bracketed, examined)) > len(examined) / 2:
        return any(len(split_bracketed(value)) > 1 for value in examined)
    separator = find_separator(examined)
    lists = [split_tags(value, separator) for value in examined]
    several = [tags for tags in lists if len(tags) > 1]
    uses = Counter(tag for tags in lists for tag in set(tags))
    if separator in ("|", ";"):
        return any(uses[tag] > 1 for tags in several for tag in tags)
    if separator == "," and all(re.fullmatch(r"-?\d+(,\d+)?", value) for value in examined):
        return False  # Decimal commas.
    are_titles = separator == SPACE and all(value[0].isupper() for value in examined)
    if are_titles and sum(count == 1 for count in uses.values()) > len(uses) / 4:
        return False  # Names such as "Transit Timing Variations" share only some of their words.
    recombined = [
        tags
        for tags in several
        if sum(uses[tag] > 1 and tag.lower() not in _MODIFIERS for tag in tags) > 1
    ]
    return 2 * len(recombined) >= len(several) > 0 and _come_and_go(lists)


def _come_and_go(lists: list[list[str]]) -> bool:
    """Whether a part can be left out or can move, as it cannot in `red dress` and `blue shirt`."""
    firsts = {tags[0] for tags in lists if tags}
    whole = set(map(tuple, lists))
    return any(
        firsts.intersection(tags[1:]) or tuple(tags[:-1]) in whole or (tags[0],) in whole
        for tags in lists
        if len(tags) > 1
    )
