"""How a sample that cannot be used is reported."""

from collections.abc import Sequence

from workbench_core.spec.protocol.data import SampleProblem


class BadSample(Exception):
    """One sample cannot be read. The message says why."""


def problem(path: object, reason: object) -> SampleProblem:
    """The record of a file or a row that is left out."""
    return SampleProblem(path=str(path), reason=str(reason))


def first_problem(problems: Sequence[SampleProblem]) -> str:
    """A sentence to append to an error message, or nothing if there are no problems."""
    if not problems:
        return ""
    return f" For example, {problems[0].path}: {problems[0].reason}."
