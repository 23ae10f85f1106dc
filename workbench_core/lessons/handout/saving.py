"""Checks a handout's name, and writes the file."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

from workbench_core.errors import Cancelled, InputError
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.result import Result
from workbench_core.lessons.runner import LessonRunner
from workbench_core.store.outputs import creating, refuse_existing

_CHART_KINDS = {".html": "svg", ".htm": "svg", ".pdf": "pdf"}


def check_handout_path(path: Path, replace: bool = False) -> None:
    """Raises `InputError` for a name that cannot be written. Call it before the races are run."""
    if path.suffix.lower() not in _CHART_KINDS:
        raise InputError(f"Cannot save a handout as {path.name}. End its name in .html or .pdf.")
    if not replace:
        refuse_existing(path)
    folder = next(each for each in path.absolute().parents if os.path.lexists(each))
    if not os.access(folder, os.W_OK) or not folder.is_dir():
        raise InputError(f"Cannot write into {folder}. Choose another folder.")


def save_handout(
    lesson: Lesson,
    results: Mapping[int, Result] | Sequence[Result],
    path: Path,
    replace: bool = False,
    *,
    answers_last: bool = False,
    other_seeds: Mapping[int, Sequence[Result]] | None = None,
    runner: LessonRunner | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> list[str]:
    """Writes the handout, and returns a warning for each thing that it could not show.

    `results` and `other_seeds` go by the round's index. A `runner` that is already at work saves
    starting another, which the code, the networks and the data need.
    """
    from workbench_core.lessons.handout.contents import Composer  # It imports matplotlib.

    check_handout_path(path, replace)
    by_round = results if isinstance(results, Mapping) else dict(enumerate(results))
    all_results = []
    for index in range(len(lesson.rounds)):
        if index not in by_round:
            raise InputError(f"Round {index + 1} has no result yet. Race it first.")
        all_results.append([by_round[index], *(other_seeds or {}).get(index, ())])
    chart_kind = _CHART_KINDS[path.suffix.lower()]
    with nullcontext(runner) if runner else LessonRunner(cancelled) as at_work:
        composer = Composer(lesson, at_work, chart_kind)
        handout = composer.compose(all_results, answers_last)
    warnings = list(composer.warnings)
    if chart_kind == "pdf":
        from workbench_core.lessons.handout.pdf import handout_pdf

        content, missing_fonts = handout_pdf(handout)
        warnings.append(missing_fonts)
    else:
        from workbench_core.lessons.handout.html import handout_html

        content = handout_html(handout).encode()
    if cancelled():
        raise Cancelled("Cancelled.")
    with creating(path, replace) as temporary:
        temporary.write_bytes(content)
    return [warning for warning in dict.fromkeys(warnings) if warning]
