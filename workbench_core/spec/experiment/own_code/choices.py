"""Which code the user has chosen for runs whose Python files have changed since they trained."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, get_args

from workbench_core.errors import InputError

CodeChoice = Literal["stored", "current"]
"""The copy that the run stores, or the files as they are now."""

chosen: dict[str, CodeChoice] = {}
"""The choice for each run file. Like trust, a parent hands it to its workers with every job."""


def choice_for(run: Path) -> CodeChoice | None:
    return chosen.get(os.path.realpath(run))


def choose(run: Path, choice: CodeChoice | None) -> None:
    """None takes back an earlier choice."""
    if choice is None:
        chosen.pop(os.path.realpath(run), None)
    else:
        chosen[os.path.realpath(run)] = choice


@contextmanager
def choosing(run: Path, choice: CodeChoice | None) -> Iterator[None]:
    """Makes the choice for the length of the block."""
    if choice is not None and choice not in get_args(CodeChoice):
        raise InputError(f'code is {choice!r}. Pass "stored" or "current".')
    earlier = choice_for(run)
    choose(run, choice)
    try:
        yield
    finally:
        choose(run, earlier)
