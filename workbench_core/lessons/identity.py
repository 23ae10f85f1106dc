"""Tells by their content whether two files hold the same lesson."""

import hashlib
import json
from pathlib import Path
from typing import Any

from workbench_core.lessons.lesson import Lesson, values_between
from workbench_core.lessons.rounds import Round
from workbench_core.spec.experiment.experiment import Experiment


def lesson_identity(lesson: Lesson) -> str:
    """A digest of the title, and of what each round asks and races.

    It is the same on every machine, whether or not the lesson is packed. Mending a text or an
    explanation does not change it, so that a class is not split in two by a typing error.
    """
    content = [lesson.title, [_what_is_asked(round) for round in lesson.rounds]]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _what_is_asked(round: Round) -> list[object]:
    options = round.options
    defaults = Experiment.from_table({})
    return [
        options.question,
        [arm.name for arm in round.arms],
        [options.measure, options.layer, options.wins, options.margin, options.expect],
        options.demonstration,
        [_without_folders(values_between(defaults, arm.experiment)) for arm in round.arms],
    ]


def _without_folders(tree: Any) -> Any:
    """A lesson's files lie in another folder on each machine, so only their names count."""
    if isinstance(tree, dict):
        return {key: _without_folders(value) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [_without_folders(value) for value in tree]
    if isinstance(tree, str) and Path(tree).is_absolute():
        return Path(tree).name
    return tree
