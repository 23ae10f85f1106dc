"""The two commands that a judgement compares, the files that they name, and trust in them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pydantic import Field

from workbench_core.client.command_line import check_command, differing_words, split_command
from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.base import Model
from workbench_core.studies.saved.origin import hash_file

_CODE_AND_SETTINGS = (".py", ".sh", ".yaml", ".yml", ".toml")


class Commands(Model):
    """Two commands of the user's own, where they run, and the score to compare."""

    old: str
    new: str
    folder: str
    """The absolute path of their working folder."""
    metric: str
    higher_is_better: bool
    direction_from_name: bool = False
    """Whether `higher_is_better` was read from the metric's name, and not given."""
    timeout: float | None = None
    """The most seconds that one run may take."""
    warm_up: bool = False
    """Whether each command first runs once without being measured."""
    files: dict[str, str] = Field(default_factory=dict)
    """A hash of each script and settings file that they name or import, by path."""

    @property
    def by_arm(self) -> dict[str, str]:
        return {"old": self.old, "new": self.new}

    @property
    def title(self) -> str:
        """Such as "--lr 0.1 against --lr 0.01 (project)"."""
        old, new = differing_words(self.old, self.new)
        return f"{new} against {old} ({Path(self.folder).name})"

    def describe(self) -> str:
        """Three lines. Control characters are spelled out, so that they can hide nothing."""
        lines = (f"Old: {self.old}", f"New: {self.new}", f"In: {self.folder}")
        return "\n".join("".join(map(_visible, line)) for line in lines)

    def check(self) -> None:
        """Raises `InputError` if either command could not be started."""
        if not Path(self.folder).is_dir():
            raise InputError(f"There is no folder {self.folder} for the commands to run in.")
        for arm, command in self.by_arm.items():
            check_command(command, arm, Path(self.folder))

    def trust(self) -> None:
        """Lets this process run them. Call it when the user has typed them, or read them."""
        user_code.trusted.add(self._digest())

    @property
    def is_trusted(self) -> bool:
        return self._digest() in user_code.trusted

    def with_present_files(self) -> Self:
        self.check()
        files = {str(file): hash_file(file) for file in self._named_files()}
        return self.model_copy(update={"files": files})

    def change_since(self) -> str:
        """A sentence on a file that has changed since they were asked about, or ""."""
        for file, digest in self.files.items():
            if hash_file(Path(file)) != digest:
                return f"{file} has changed."
        return ""

    def _digest(self) -> str:
        return user_code.digest(json.dumps(["commands", self.old, self.new, self.folder]).encode())

    def _named_files(self) -> Iterator[Path]:
        for command in self.by_arm.values():
            for name in _file_names(split_command(command)):
                file = Path(self.folder, name)
                if file.suffix in _CODE_AND_SETTINGS and hash_file(file):
                    yield file
                    if file.suffix == ".py":
                        yield from user_code.neighbours(file)


def _file_names(words: list[str]) -> Iterator[str]:
    """Whatever may name a file: a word, the value in `--config=a.yaml`, or `-m package.module`."""
    for before, word in zip(["", *words], words, strict=False):
        yield word.rpartition("=")[2]
        if before == "-m":
            yield f"{word.replace('.', '/')}.py"
            yield f"{word.replace('.', '/')}/__main__.py"
        if before == "-c":  # As in `sh -c 'python train.py | tee log'`.
            yield from word.split()


def _visible(character: str) -> str:
    return character if character.isprintable() else ascii(character)[1:-1]
