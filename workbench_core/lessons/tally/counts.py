"""Counts a class's guesses and results, by lesson and round."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from workbench_core.lessons.answers import RoundAnswers
from workbench_core.lessons.lesson_options import Answer
from workbench_core.lessons.tally.students import Skipped, Student, read_folder


@dataclass(frozen=True)
class Spread:
    """What the students' machines measured for one arm."""

    measure: str
    arm: str
    """The arm's name, which is empty for a measure of the pair."""
    side: int
    values: tuple[float, ...]
    """In rising order, and never empty."""

    @property
    def median(self) -> float:
        return statistics.median(self.values)


@dataclass(frozen=True)
class RoundTally:
    """One round, over all the students who began it."""

    number: int
    question: str
    choices: dict[Answer, str]
    expected: Answer | None
    answers: list[RoundAnswers]

    @property
    def guesses(self) -> dict[Answer, int]:
        return {key: sum(each.guess == key for each in self.answers) for key in self.choices}

    @property
    def measured(self) -> dict[Answer, int]:
        return {key: sum(each.measured == key for each in self.answers) for key in self.choices}

    @property
    def guessed(self) -> int:
        """How many students made a guess."""
        return sum(each.guess is not None for each in self.answers)

    @property
    def right(self) -> int:
        return sum(each.is_right is True for each in self.answers)

    @property
    def as_measured(self) -> int:
        """How many guessed what their own machine then measured."""
        return sum(each.guess is not None and each.guess == each.measured for each in self.answers)

    @property
    def knob_tries(self) -> dict[str, int]:
        """How many students tried each value of the knob, the most tried first."""
        values = Counter(tried.value for each in self.answers for tried in each.knob_tries)
        return dict(values.most_common())

    @property
    def spreads(self) -> list[Spread]:
        """Those of the measure that settles the question come first."""
        values: dict[tuple[str, int, str], list[float]] = defaultdict(list)
        for each in self.answers:
            for measure, figures in each.figures.items():
                for side, figure in enumerate(figures):
                    of_arm = values[measure, side, each.arms[side] if len(figures) == 2 else ""]
                    if figure is not None:
                        of_arm.append(figure)
        spreads = [
            Spread(measure, arm, side, tuple(sorted(figures)))
            for (measure, side, arm), figures in values.items()
            if figures
        ]
        settling = self.answers[0].measure
        return sorted(spreads, key=lambda each: (each.measure != settling, each.measure, each.side))


@dataclass(frozen=True)
class LessonTally:
    """One version of one lesson."""

    identity: str
    title: str
    label: str
    """The title, with the version if the folder holds several."""
    students: list[Student]
    rounds: list[RoundTally]

    def answers_of(self, student: Student) -> list[RoundAnswers | None]:
        """One item for each round, which is None if the student has not begun it."""
        return [student.lessons[self.identity].numbered(each.number) for each in self.rounds]


@dataclass(frozen=True)
class Tally:
    """All that a folder holds."""

    folder: Path
    lessons: list[LessonTally]
    """The lesson that most students answered comes first."""
    students: list[Student]
    skipped: list[Skipped]


def tally_folder(folder: Path) -> Tally:
    students, skipped = read_folder(folder)
    by_lesson: dict[str, list[Student]] = defaultdict(list)
    for student in students:
        for identity in student.lessons:
            by_lesson[identity].append(student)
    titles = {
        identity: Counter(each.lessons[identity].title for each in takers).most_common(1)[0][0]
        for identity, takers in by_lesson.items()
    }
    versions = Counter(titles.values())
    lessons = []
    for identity, takers in by_lesson.items():
        title = titles[identity]
        label = f"{title} (version {identity[:6]})" if versions[title] > 1 else title
        lessons.append(LessonTally(identity, title, label, takers, _count_rounds(identity, takers)))
    lessons.sort(key=lambda lesson: (-len(lesson.students), lesson.label))
    return Tally(folder, lessons, students, skipped)


def _count_rounds(identity: str, students: list[Student]) -> list[RoundTally]:
    by_number: dict[int, list[RoundAnswers]] = defaultdict(list)
    for student in students:
        for answers in student.lessons[identity].rounds:
            by_number[answers.round].append(answers)
    rounds = []
    for number, all_answers in sorted(by_number.items()):
        # The files state the same question, unless one was edited or has words of its own.
        statements = Counter(map(_statement, all_answers))
        usual = max(all_answers, key=lambda each: statements[_statement(each)])
        for each in all_answers:
            each.expected = usual.expected
        rounds.append(
            RoundTally(number, usual.question, usual.choices, usual.expected, all_answers)
        )
    return rounds


def _statement(answers: RoundAnswers) -> tuple[object, ...]:
    return answers.question, frozenset(answers.choices.items()), answers.expected
