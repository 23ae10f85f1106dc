"""Names of the experiment templates, models, lessons and datasets that ship with Trickbench."""

import tomllib
from functools import cache
from pathlib import Path

from workbench_core.locations import resource
from workbench_core.spec.catalog.tasks import DEFAULT_TASK


def templates() -> dict[str, Path]:
    return _by_stem("templates", "*.toml")


def models() -> dict[str, Path]:
    return _by_stem("models", "*.toml")


def lessons() -> dict[str, Path]:
    """The lessons in the order of their numbers. Each file is named NUMBER-NAME.lesson."""
    return {stem.partition("-")[2]: path for stem, path in _by_stem("lessons", "*.lesson").items()}


def lesson_numbers() -> dict[str, int]:
    """Each lesson's number, by its name. `lessons/course.py` has the order for students."""
    return {name: int(path.stem.partition("-")[0]) for name, path in lessons().items()}


@cache
def lesson_titles() -> dict[Path, str]:
    return {path: _header(path)["title"] for path in lessons().values()}


def template_titles() -> dict[str, tuple[str, str]]:
    """Each template's title and task."""
    titles = {}
    for name, path in templates().items():
        header = _header(path)
        titles[name] = (header["name"], header.get("task", DEFAULT_TASK))
    return titles


def template_source(name: str) -> object:
    """A template's `data.source`, or None if it takes its task's own data."""
    text = resource("templates", f"{name}.toml").read_text("utf-8")
    return tomllib.loads(text).get("data", {}).get("source")


def _header(path: Path) -> dict[str, str]:
    return top_level_keys(path.read_text("utf-8"))


def top_level_keys(text: str) -> dict[str, str]:
    """The keys above a file's first table. Reading only these keeps a list of titles quick."""
    try:
        return tomllib.loads(text.partition("\n[")[0])
    except tomllib.TOMLDecodeError:  # The bracket began a line of a long text, and not a table.
        return tomllib.loads(text)


def datasets() -> dict[str, Path]:
    return _by_stem("data", "[a-z]*")


def _by_stem(folder: str, pattern: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted(resource(folder).glob(pattern))}
