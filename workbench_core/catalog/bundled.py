"""Names of the experiment templates, models, lessons and datasets that ship with Trickbench."""

from pathlib import Path

from workbench_core.locations import resource


def templates() -> dict[str, Path]:
    return _by_stem("templates", "*.toml")


def models() -> dict[str, Path]:
    return _by_stem("models", "*.toml")


def lessons() -> dict[str, Path]:
    """In the order of the course. A file's name is its number, a dash and the lesson's name."""
    return {stem.partition("-")[2]: path for stem, path in _by_stem("lessons", "*.lesson").items()}


def datasets() -> dict[str, Path]:
    return _by_stem("data", "[a-z]*")


def _by_stem(folder: str, pattern: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted(resource(folder).glob(pattern))}
