"""Turns the paths of a host back into the laptop's, wherever a run or a message holds them."""

import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import TypeVar, cast

import numpy as np

from workbench_core.errors import InputError, TrickbenchError, error_of
from workbench_core.spec.experiment.experiment import format_toml
from workbench_core.spec.experiment.files import parse_toml
from workbench_core.spec.experiment.records import Fact, Rows

Tree = TypeVar("Tree")

_START_OF_PATH = r"(?<![\w./\\:~-])"
_END_OF_NAME = r"(?![\w-]|\.\w)"
_NOT_IN_A_NAME = r"[\\:]" if os.name == "nt" else r"\x00"


def inside(folder: Path, name: str) -> Path:
    """The path of a name that the other machine has sent. It cannot lead out of `folder`."""
    parts = PurePosixPath(name).parts
    if not parts or name.startswith("/") or ".." in parts or re.search(_NOT_IN_A_NAME, name):
        raise InputError(f"{name!r} cannot be the name of a file that travels. Rename it.")
    return folder.joinpath(*parts)


class HomePaths:
    """Replaces paths by `moves`, which may name folders. The longest one that fits is taken."""

    def __init__(self, moves: Mapping[str, str]) -> None:
        self._moves = moves
        choices = [
            re.escape(path) + ("" if path.endswith("/") else _END_OF_NAME)
            for path in sorted(moves, key=len, reverse=True)
        ]
        self._pattern = re.compile(f"{_START_OF_PATH}(?:{'|'.join(choices)})")

    def in_text(self, text: str) -> str:
        if not self._moves:
            return text
        return self._pattern.sub(lambda match: self._moves[match[0]], text)

    def in_tree(self, tree: Tree) -> Tree:
        """A copy of nested tables and lists."""
        moved: object = tree
        if isinstance(tree, dict):
            moved = {key: self.in_tree(value) for key, value in tree.items()}
        elif isinstance(tree, list):
            moved = [self.in_tree(each) for each in tree]
        elif isinstance(tree, str):
            moved = self.in_text(tree)
        return cast(Tree, moved)

    def in_error(self, error: TrickbenchError) -> TrickbenchError:
        text = self.in_text(str(error))
        return error if text == str(error) else error_of(text, error.exit_status, error.key)

    def in_record(self, record: Rows | Fact) -> Rows | Fact:
        match record:
            case Rows(table, columns):
                return Rows(table, {name: self._in_column(each) for name, each in columns.items()})
            case Fact("experiment", text):
                return Fact("experiment", format_toml(self.in_tree(parse_toml(text))))
            case Fact("files", texts):
                return Fact("files", self._in_names(texts))
            case Fact("earlier_code", versions):
                moved = [each | {"files": self._in_names(each["files"])} for each in versions]
                return Fact("earlier_code", moved)
        return Fact(record.name, self.in_tree(record.value))

    def _in_names(self, texts: Mapping[str, str]) -> dict[str, str]:
        """The text of a Python file must stay as it is, whatever paths it holds."""
        return {self.in_text(file): text for file, text in texts.items()}

    def _in_column(self, column: np.ndarray) -> np.ndarray:
        if column.dtype.kind != "S":
            return column
        texts = [self.in_text(os.fsdecode(cell)) for cell in column.ravel().tolist()]
        return np.array([os.fsencode(text) for text in texts], "S").reshape(column.shape)
