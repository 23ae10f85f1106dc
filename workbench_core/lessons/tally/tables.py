"""A tally as tables and as JSON."""

from dataclasses import asdict

from workbench_core.lessons.answers import RoundAnswers
from workbench_core.lessons.lesson_options import Answer
from workbench_core.lessons.tally.counts import LessonTally, RoundTally, Tally
from workbench_core.lessons.tally.wording import LIMITS, in_order, notes_on

Table = list[list[object]]
"""A header, and then the rows."""

_COLUMNS = (
    "student file lesson version round question guess expected measured right "
    "measure figure_a figure_b device knob_tries"
)


def answers_table(tally: Tally, hide_names: bool = False) -> Table:
    """A row for each round that each student began. The figures are those that settle it."""
    table: Table = [list(_COLUMNS.split())]
    for lesson in tally.lessons:
        for student in in_order(lesson.students, hide_names):
            who = [student.shown_as(hide_names), "" if hide_names else student.files[-1]]
            for each in student.lessons[lesson.identity].rounds:
                table.append([*who, lesson.title, lesson.identity, *_cells_of(each)])
    return table


def _cells_of(answers: RoundAnswers) -> list[object]:
    figures = answers.figures.get(answers.measure, [None])
    return [
        answers.round,
        answers.question,
        *(_label(answers, each) for each in (answers.guess, answers.expected, answers.measured)),
        None if answers.is_right is None else int(answers.is_right),
        answers.measure,
        figures[0],
        figures[1] if len(figures) == 2 else None,
        answers.device,
        "; ".join(each.value for each in answers.knob_tries),
    ]


def _label(answers: RoundAnswers, answer: Answer | None) -> str:
    return "" if answer is None else answers.choices.get(answer, answer)


def students_table(lesson: LessonTally, hide_names: bool = False) -> Table:
    """A row for each student, with their guess in each round."""
    rounds = [f"Round {round.number}" for round in lesson.rounds]
    table: Table = [["Student", "Right", *rounds, "Knob tries"]]
    for student in in_order(lesson.students, hide_names):
        answers = lesson.answers_of(student)
        begun = [each for each in answers if each is not None]
        right = f"{sum(each.is_right is True for each in begun)} of {len(lesson.rounds)}"
        tries = sum(len(each.knob_tries) for each in begun)
        table.append([student.shown_as(hide_names), right, *map(_describe_guess, answers), tries])
    return table


def _describe_guess(answers: RoundAnswers | None) -> str:
    if answers is None:
        return "Not begun"
    if answers.guess is None:
        return "No guess"
    sign = {True: "✓ ", False: "✗ ", None: ""}[answers.is_right]
    return sign + _label(answers, answers.guess)


def tally_json(tally: Tally, hide_names: bool = False) -> dict[str, object]:
    """What `trickbench tally --json` prints."""
    lessons = [
        {
            "identity": lesson.identity,
            "title": lesson.title,
            "students": len(lesson.students),
            "rounds": [_round_json(round) for round in lesson.rounds],
        }
        for lesson in tally.lessons
    ]
    students = [
        {
            "name": student.shown_as(hide_names),
            "files": [] if hide_names else student.files,
            "lessons": [each.model_dump(mode="json") for each in student.lessons.values()],
        }
        for student in in_order(tally.students, hide_names)
    ]
    skipped = [asdict(each) | ({"file": ""} if hide_names else {}) for each in tally.skipped]
    return {
        "lessons": lessons,
        "students": students,
        "skipped": skipped,
        "notes": [*notes_on(tally, hide_names), LIMITS],
    }


def _round_json(round: RoundTally) -> dict[str, object]:
    spreads = [
        {
            "measure": spread.measure,
            "arm": spread.arm,
            "machines": len(spread.values),
            "lowest": spread.values[0],
            "median": spread.median,
            "highest": spread.values[-1],
        }
        for spread in round.spreads
    ]
    return {
        "round": round.number,
        "question": round.question,
        "choices": round.choices,
        "expected": round.expected,
        "students": len(round.answers),
        "guesses": round.guesses,
        "measured": round.measured,
        "right": round.right,
        "as_measured": round.as_measured,
        "spreads": spreads,
        "knob_tries": round.knob_tries,
    }
