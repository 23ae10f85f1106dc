"""Matches the layer names and patterns in a trick's options against a model's own layers."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from workbench_core.errors import InputError, suggest

_MAX_SUGGESTIONS = 40


def covers(pattern: str, name: str) -> bool:
    """Whether `pattern` names that layer, or a block around it."""
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")


def matching(
    pattern: str, names: Iterable[str], key: str, noun: str = "layer with weights"
) -> list[str]:
    """The names that `pattern` covers. Raises `InputError` at the experiment's `key` for none."""
    known = list(names)
    matches = [name for name in known if covers(pattern, name)]
    if matches:
        return matches
    if "." in pattern and len(known) < _MAX_SUGGESTIONS:
        candidates = known
    else:
        candidates = list(dict.fromkeys(map(_outermost_block, known)))[:_MAX_SUGGESTIONS]
    hint = suggest(pattern, candidates)
    raise InputError(f"{key} names '{pattern}', and the model has no such {noun}. {hint}", key)


def list_names(names: Iterable[str], most: int = 8) -> str:
    """The names for a message, with a count in place of those after the first `most`."""
    listed = list(names)
    text = ", ".join(listed[:most])
    if len(listed) > most:
        text += f" and {len(listed) - most} more"
    return text


def shortened(names: Iterable[str], known: Iterable[str]) -> list[str]:
    """The names, with an outermost block's name in place of its layers if all of them are named."""
    chosen = list(names)
    incomplete_blocks = {_outermost_block(name) for name in set(known) - set(chosen)}
    short_names = []
    for name in chosen:
        block = _outermost_block(name)
        short_names.append(name if block in incomplete_blocks else block)
    return list(dict.fromkeys(short_names))


def is_inside_code(names: Iterable[str]) -> str:
    """A script's expression for whether the parameter called `name` is in one of those layers."""
    prefixes = tuple(f"{layer}." for layer in names)
    return f'f"{{name}}.".startswith({prefixes!r})'


def _outermost_block(name: str) -> str:
    return name.partition(".")[0]
