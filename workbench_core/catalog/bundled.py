"""Names of the experiment templates, models and datasets that ship with Trickbench."""

from pathlib import Path

from workbench_core.locations import resource


def templates() -> dict[str, Path]:
    return _by_stem("templates", "*.toml")


def models() -> dict[str, Path]:
    return _by_stem("models", "*.toml")


def datasets() -> dict[str, Path]:
    return _by_stem("data", "[a-z]*")


def _by_stem(folder: str, pattern: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted(resource(folder).glob(pattern))}
