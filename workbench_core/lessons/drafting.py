"""Makes drafts: a new one, one of an existing lesson, and further rounds for either."""

import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench_core.errors import InputError
from workbench_core.lessons.authoring import default_margin, default_question
from workbench_core.lessons.draft import Draft, DraftArm, DraftKnob, DraftRound
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.lesson_options import SIDES
from workbench_core.lessons.markup import plain_to_markdown
from workbench_core.lessons.measures import measure
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.settings import cell_of, settings_between
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment

PLAIN_KEYS = ("measure", "wins", "expect", "layer", "show", "gpu", "demonstration", "view")
"""The keys of a round that a draft holds just as the lesson file does."""
MARKDOWN_KEYS = ("text", "question", "explanation")


def new_draft(experiment: Experiment) -> Draft:
    """A lesson of one round, whose arms both start as this experiment."""
    table = experiment.with_values({"train.device": "auto"}).to_table()
    return Draft(experiment=table, rounds=(new_round(experiment.task),))


def new_round(task: str) -> DraftRound:
    name = TASKS.get(task).main_metric
    return DraftRound(measure=name, wins=measure(name).better, margin=str(default_margin(name)))


def duplicate(round: DraftRound) -> DraftRound:
    return round.model_copy(update={"id": uuid.uuid4().hex})


def with_measure(round: DraftRound, name: str) -> DraftRound:
    """Which way wins and the margin follow the measure, unless the teacher has changed them."""
    changes = {"measure": name}
    try:
        before, after = measure(round.measure), measure(name)
    except InputError:
        return round.model_copy(update=changes)
    if round.wins == before.better:
        changes["wins"] = after.better
    if round.margin == str(default_margin(round.measure)):
        changes["margin"] = str(default_margin(name))
    return round.model_copy(update=changes)


def question_of(round: DraftRound) -> str:
    """A round without a question of its own asks about its measure."""
    if round.question.strip():
        return round.question
    try:
        return plain_to_markdown(default_question(round.measure.strip(), round.wins))
    except InputError:
        return ""


def shared_experiment(draft: Draft, folder: Path | None) -> Experiment:
    """Raises `InputError`, for instance if a plugin that it names is gone."""
    return Experiment.from_table(draft.experiment, folder)


def draft_of(lesson: Lesson) -> Draft:
    """Plain texts become Markdown that reads the same. Nothing else of the lesson changes."""
    table = lesson.to_table()
    del table["format"], table["rounds"]
    fields = _take(table, "title", "summary", "language", "text", "words", "experiment")
    fields["text"] = _markdown(lesson, fields["text"])
    return Draft(**fields, rounds=_rounds_of(lesson, lesson.experiment), kept=table)


def draft_of_comparison(lesson: Lesson) -> Draft:
    """`lesson` comes from `lesson_of`."""
    rounds = (round_of_comparison(lesson, lesson.experiment),)
    return draft_of(lesson).model_copy(update={"rounds": rounds})


def round_of_comparison(lesson: Lesson, base: Experiment) -> DraftRound:
    """The question is left empty, so that it follows the measure until the teacher writes one."""
    (round,) = lesson.rounds
    a, b = (
        replace(arm, experiment=arm.experiment.with_values({"name": base.name}))
        for arm in round.arms
    )
    (drafted,) = _rounds_of(replace(lesson, rounds=(replace(round, arms=(a, b)),)), base)
    return drafted.model_copy(update={"question": ""})


def _rounds_of(lesson: Lesson, base: Experiment) -> tuple[DraftRound, ...]:
    """The lesson's rounds, for a draft whose arms start from `base`."""
    tables = lesson.to_table()["rounds"]
    return tuple(
        _draft_round(lesson, round, table, base)
        for round, table in zip(lesson.rounds, tables, strict=True)
    )


def _draft_round(
    lesson: Lesson, round: Round, table: dict[str, Any], base: Experiment
) -> DraftRound:
    """Takes each key that the editor shows out of `table`, and keeps the rest as it is."""
    fields = _take(table, *PLAIN_KEYS)
    for key, text in _take(table, *MARKDOWN_KEYS).items():
        fields[key] = _markdown(lesson, text)
    fields["margin"] = str(table.pop("margin"))
    fields["also"] = [(name,) for name in table.pop("also")]
    fields["view_options"] = {
        name: cell_of(value) for name, value in table.pop("view_options", {}).items()
    }
    fields["checks"] = [
        (check["measure"], check["of"], str(check.get("above", "")), str(check.get("below", "")))
        for check in table.pop("checks", [])
    ]
    if knob := table.pop("knob", None):
        fields["knob"] = _draft_knob(lesson, knob)
    for side, arm in zip(SIDES, round.arms, strict=True):
        arm_table = table.pop(side)
        del arm_table["set"]
        shown = _take(arm_table, "name", "recorded")
        settings = settings_between(base, arm.experiment)
        fields[side] = DraftArm(**shown, settings=settings, kept=arm_table)
    return DraftRound(**fields, kept=table)


def _draft_knob(lesson: Lesson, table: dict[str, Any]) -> DraftKnob:
    fields = _take(table, "key", "label", "arm")
    values = table.pop("values")
    names = table.pop("names") or [""] * len(values)
    rows = [
        (cell_of(value, fields["key"]), name) for value, name in zip(values, names, strict=False)
    ]
    hint = _markdown(lesson, table.pop("hint"))
    return DraftKnob(**fields, values=tuple(rows), hint=hint, kept=table)


def _take(table: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: table.pop(key) for key in keys if key in table}


def _markdown(lesson: Lesson, text: str) -> str:
    return plain_to_markdown(text) if lesson.format == 1 else text
