"""Makes students' answers without training anything."""

from workbench_core.lessons.answer_book import AnswerBook
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.result import Result


def two_rounds(title="Rates", **second_round):
    """Both rounds expect the first arm, whose validation loss should be the lower one."""
    arms = {"a": {"name": "Learns"}, "b": {"name": "=R&D <b>", "set": {"train.lr": 0.0}}}
    usual = {"measure": "val/loss", "wins": "lower", "expect": "a", **arms}
    rounds = [{**usual, "question": "Which?"}, {**usual, "question": "And now?", **second_round}]
    return Lesson.from_table({"title": title, "rounds": rounds})


def result_of(lesson, round_index, losses):
    return Result(lesson.rounds[round_index], {"val/loss": losses})


def play(book, lesson, guesses, losses=(0.5, 2.0)):
    for index, guess in enumerate(guesses):
        book.note_guess(lesson, index, guess)
        book.note_result(lesson, index, result_of(lesson, index, losses))


def hand_in(path, name, lesson, guesses, losses=(0.5, 2.0)):
    """A new student plays, and saves to `path`. Returns their book, which is a hidden file."""
    book = AnswerBook(path.with_name(f".book-{path.name}"))
    book.set_name(name)
    play(book, lesson, guesses, losses)
    book.save_copy(path)
    return book
