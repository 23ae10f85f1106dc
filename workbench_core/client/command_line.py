"""Reads a command of the user's as a program and its arguments. No shell is ever involved."""

import os
import re
import shlex
import shutil
import sys
from itertools import takewhile
from pathlib import Path

from workbench_core.errors import InputError

SEED = "{seed}"

_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"[|&;<>]+|`|\$[({]?\w+\}?")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SHELL_BUILTINS = ("cd", "export", "source", ".")
_LABEL_WIDTH = 28


def split_command(command: str, seed: int | None = None) -> list[str]:
    """Quotes work as in a shell. `{seed}` is filled in, and other braces are left alone."""
    if seed is not None:
        command = command.replace(SEED, str(seed))
    lexer = shlex.shlex(command.replace("\\\n", ""), posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if sys.platform == "win32":
        lexer.escape = ""  # There, a backslash separates folders.
    return [str(Path.home()) + word[1:] if word.startswith("~/") else word for word in lexer]


def differing_words(old: str, new: str) -> tuple[str, str]:
    """A short label for each, such as `--lr 0.1` and `--lr 0.2`, or `no --amp` and `--amp`."""
    old_words, new_words = old.split(), new.split()
    if old_words == new_words:
        return "the same command", _shortened(new_words)
    start = _count_shared(old_words, new_words)
    shared_at_end = _count_shared(old_words[start:][::-1], new_words[start:][::-1])
    old_end, new_end = len(old_words) - shared_at_end, len(new_words) - shared_at_end
    if old_end == start:
        return _shortened(["no", *new_words[start:new_end]]), _shortened(new_words[start:new_end])
    if new_end == start:
        return _shortened(old_words[start:old_end]), _shortened(["no", *old_words[start:old_end]])
    if start and old_words[start - 1].startswith("-"):
        start -= 1  # A value means little without its flag.
    return _shortened(old_words[start:old_end]), _shortened(new_words[start:new_end])


def _count_shared(first: list[str], second: list[str]) -> int:
    """How many words both lists begin with."""
    return sum(takewhile(bool, map(str.__eq__, first, second)))


def _shortened(words: list[str]) -> str:
    text = " ".join(words)
    return text if len(text) <= _LABEL_WIDTH else f"{text[: _LABEL_WIDTH - 1]}…"


def check_command(command: str, name: str, folder: Path) -> None:
    """Refuses a command that cannot run as its author means it. `name` is `old` or `new`."""
    try:
        words = split_command(command, seed=0)
    except ValueError as error:
        raise InputError(f"Cannot read the {name} command: {error}. Check its quotes.") from None
    if not words or "\0" in command:
        raise InputError(f"Give the {name} command, such as: python train.py --seed {SEED}")
    if _ASSIGNMENT.match(words[0]):
        raise InputError(
            f"Commands run without a shell, so the {name} command cannot begin with {words[0]}. "
            f"Put 'env' before it:\n    env {command}"
        )
    if words[0] in _SHELL_BUILTINS:
        raise _needs_a_shell(command, name, words[0])
    if syntax := _SHELL_SYNTAX.search(_QUOTED.sub(" ", command)):
        raise _needs_a_shell(command, name, syntax[0])
    _check_program(words[0], name, folder)


def _needs_a_shell(command: str, name: str, syntax: str) -> InputError:
    return InputError(
        f"Commands run without a shell, so '{syntax}' would not work in the {name} command. Put "
        f"it in quotes if it is plain text, or ask for a shell:\n    sh -c {shlex.quote(command)}"
    )


def _check_program(program: str, name: str, folder: Path) -> None:
    names_a_path = os.sep in program or "/" in program
    if shutil.which(folder / program if names_a_path else program):
        return
    if not (folder / program).is_file():
        where = f"from {folder}" if names_a_path else "on the PATH"
        raise InputError(
            f"Cannot find '{program}', the program of the {name} command, {where}. Check its "
            "spelling, or give its full path."
        )
    interpreter = "python" if program.endswith(".py") else "sh"
    raise InputError(
        f"The {name} command cannot start '{program}' by itself. Put its interpreter first, as "
        f"in: {interpreter} {shlex.quote(program)}"
    )
