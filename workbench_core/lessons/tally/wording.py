"""A tally in sentences, which the window and the command share."""

from collections import defaultdict

from workbench_core.errors import InputError
from workbench_core.lessons.measures import Measure, measure
from workbench_core.lessons.tally.counts import RoundTally, Spread, Tally
from workbench_core.lessons.tally.students import Student, comparable

LIMITS = (
    "The files are not signed, and a student can edit one or begin afresh. Use the tally to see "
    "what the class expected, and not to grade it."
)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {plural or noun + 's'}"


def describe_folder(tally: Tally) -> str:
    files = sum(len(student.files) for student in tally.students)
    if files:
        text = f"{count(len(tally.students), 'student')}, from {count(files, 'file')}."
    else:
        text = "This folder holds no answers files. Students make them with Save my answers."
    if tally.skipped:
        text += f" Skipped: {count(len(tally.skipped), 'file')}."
    return text


def describe_round(round: RoundTally) -> str:
    """How many were right, and whatever qualifies that."""
    if not round.guessed:
        sentences = ["Nobody made a guess."]
    elif round.expected is None:
        sentences = [
            f"{round.right} of {round.guessed} guessed what their own machine then measured. "
            "The lesson expects no answer."
        ]
    else:
        sentences = [f"{round.right} of {round.guessed} guessed right."]
    if without_guess := len(round.answers) - round.guessed:
        sentences.append(f"{without_guess} made no guess.")
    measured = sum(round.measured.values())
    if round.expected is not None and measured > round.measured[round.expected]:
        others = count(measured - round.measured[round.expected], "machine")
        sentences.append(
            f"{others} measured another answer than the expected one. "
            f"{count(round.as_measured, 'student')} guessed what their own machine measured."
        )
    if unfinished := len(round.answers) - measured:
        sentences.append(f"{count(unfinished, 'race')} gave no answer.")
    return " ".join(sentences)


def describe_knob_tries(round: RoundTally) -> str:
    tries = [f"{value} ({count(times, 'student')})" for value, times in round.knob_tries.items()]
    return f"Tried with the knob: {', '.join(tries)}." if tries else ""


def measure_named(name: str) -> Measure:
    """A file from a later release may hold a measure that this one does not know."""
    try:
        return measure(name)
    except InputError:
        return Measure(name or "figure", "{:.3g}".format, None)


def describe_spread(spread: Spread) -> str:
    """The median, and in brackets the lowest and the highest figure."""
    show = measure_named(spread.measure).format
    low, high = show(spread.values[0]), show(spread.values[-1])
    machines = count(len(spread.values), "machine")
    if low == high:
        return f"{low} on {machines}"
    return f"{show(spread.median)} ({low} to {high}) on {machines}"


def notes_on(tally: Tally, hide_names: bool = False) -> list[str]:
    """How doubtful files were counted. File names often hold students' names, so they hide too."""

    def listed(students: list[Student]) -> str:
        return " and ".join(student.shown_as(hide_names) for student in students)

    notes = []
    by_name: dict[str, list[Student]] = defaultdict(list)
    by_token: dict[str, list[Student]] = defaultdict(list)
    for student in in_order(tally.students, hide_names):
        by_name[comparable(student.name)].append(student)
        by_token[student.token].append(student)
        if len(student.files) > 1:
            files = "" if hide_names else f" ({', '.join(student.files)})"
            notes.append(
                f"{student.shown_as(hide_names)} handed in {len(student.files)} files{files}. "
                "They count once, with the first guess of each round."
            )
    for name, students in by_name.items():
        if name and len(students) > 1:
            notes.append(
                f"{listed(students)} have the same name, and count separately. They may be one "
                "student who used several computers."
            )
    for students in by_token.values():
        if len(students) > 1:
            notes.append(
                f"{listed(students)} saved from the same account, so they may share their first "
                "guesses. They count separately."
            )
    for title in dict.fromkeys(each.title for each in tally.lessons if each.label != each.title):
        notes.append(
            f"Students answered versions of '{title}' that differ in their questions or "
            "experiments. Each version is counted by itself."
        )
    for skipped in tally.skipped:
        notes.append(f"Skipped {'a file' if hide_names else skipped.file}. {skipped.reason}")
    return notes


def in_order(students: list[Student], hide_names: bool) -> list[Student]:
    return sorted(students, key=lambda student: student.shown_as(hide_names).casefold())
