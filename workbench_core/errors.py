"""Errors that are meant for people: each message names the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class TrickbenchError(Exception):
    """An error that is shown to the user as a message, never as a traceback."""

    exit_status = 1

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key
        """The experiment key at fault, such as `train.lr`, so a form can mark its field."""


class InputError(TrickbenchError):
    """An experiment, data source, path or run file cannot be used as given."""

    exit_status = 2


class RunFailed(TrickbenchError):
    """Training began and could not go on."""


class Cancelled(TrickbenchError):
    """The user stopped the work before there was a run to keep."""

    exit_status = 130


def error_of(message: str, exit_status: int, key: str | None) -> TrickbenchError:
    """Rebuild an error that another process has sent as these three values."""
    kinds = {kind.exit_status: kind for kind in (RunFailed, InputError, Cancelled)}
    return kinds.get(exit_status, TrickbenchError)(message, key)


def suggest(word: str, known: Iterable[str], most: int = 100) -> str:
    """A sentence offering the nearest known word, or up to `most` of them when none is near."""
    names = list(known)
    spelled = {name.lower(): name for name in names}
    nearest = get_close_matches(word.lower(), spelled, n=1)
    if nearest:
        return f"Did you mean '{spelled[nearest[0]]}'?"
    if len(names) > most:
        return "Check the spelling."
    return f"Choose from: {', '.join(names)}." if names else "It takes no options."


def first_line(error: BaseException) -> str:
    """The first line of a library's error, whose full text may run to pages."""
    lines = str(error).strip().splitlines()
    return lines[0][:300] if lines else type(error).__name__
