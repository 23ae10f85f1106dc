"""Matches the layer names and patterns in a trick's options against a model's own."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from workbench_core.errors import InputError, suggest


def covers(pattern: str, name: str) -> bool:
    """Whether `pattern` names that layer, or a block around it."""
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")


def matching(
    pattern: str, names: Iterable[str], key: str, noun: str = "layer with weights"
) -> list[str]:
    known = list(names)
    if found := [name for name in known if covers(pattern, name)]:
        return found
    tops = dict.fromkeys(name.partition(".")[0] for name in known)
    hint = suggest(pattern, known if "." in pattern and len(known) < 40 else list(tops)[:40])
    raise InputError(f"{key} names '{pattern}', and the model has no such {noun}. {hint}", key)


def list_names(names: Iterable[str], most: int = 8) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if listed[most:] else "")


def shortened(names: Iterable[str], known: Iterable[str]) -> list[str]:
    """With a block's name in place of all its layers'."""
    chosen = list(names)
    mixed = {name.partition(".")[0] for name in set(known) - set(chosen)}
    tops = ((name.partition(".")[0], name) for name in chosen)
    return list(dict.fromkeys(name if top in mixed else top for top, name in tops))


def is_inside_code(names: Iterable[str]) -> str:
    """Python that tells whether the parameter `name` belongs to one of those layers."""
    return f'f"{{name}}.".startswith({tuple(f"{each}." for each in names)!r})'
