"""Names of the experiment templates, models, lessons and datasets that ship with Trickbench."""

import tomllib
from functools import cache
from pathlib import Path

from workbench_core.locations import resource


def templates() -> dict[str, Path]:
    return _by_stem("templates", "*.toml")


def models() -> dict[str, Path]:
    return _by_stem("models", "*.toml")


def lessons() -> dict[str, Path]:
    """In the order of the course. A file's name is its number, a dash and the lesson's name."""
    return {stem.partition("-")[2]: path for stem, path in _by_stem("lessons", "*.lesson").items()}


@cache
def lesson_titles() -> dict[Path, str]:
    return {path: _head(path)["title"] for path in lessons().values()}


def template_titles() -> dict[str, tuple[str, str]]:
    """Each template's title and task."""
    heads = {name: _head(path) for name, path in templates().items()}
    return {n: (head["name"], head.get("task", "classification")) for n, head in heads.items()}


def _head(path: Path) -> dict[str, str]:
    """The keys above the first table, which is all that a list needs."""
    return tomllib.loads(path.read_text("utf-8").partition("\n[")[0])


def datasets() -> dict[str, Path]:
    return _by_stem("data", "[a-z]*")


def _by_stem(folder: str, pattern: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted(resource(folder).glob(pattern))}
