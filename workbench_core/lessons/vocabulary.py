"""Every word that a lesson's `[words]` table may replace, and the direction in which it reads."""

import re
from collections.abc import Iterable, Sequence

from workbench_core.errors import InputError, suggest
from workbench_core.lessons.answer_words import ANSWER_WORDS
from workbench_core.lessons.handout_words import HANDOUT_WORDS
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.measure_curves import plotted_measure
from workbench_core.lessons.measures import MEASURES, measure
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.text.direction import is_right_to_left_language, reads_right_to_left
from workbench_core.lessons.words import PLAYER_WORDS, measure_key
from workbench_core.spec.catalog.demonstrations import DEMONSTRATIONS
from workbench_core.spec.catalog.lesson_views import LESSON_VIEWS
from workbench_core.spec.catalog.tasks import TASKS

_COMMON_METRICS = ("train/loss", "train/accuracy", "val/loss", "val/accuracy", "test/accuracy")
_PAGE_KEY = re.compile(r"(?P<demonstration>.+)_page_[1-9]\d*_(title|text)")


def word_groups(rounds: Sequence[Round] | None = None) -> dict[str, dict[str, str]]:
    """The keys with their English, under the name of the part that shows them.

    With `rounds`, it has only the measures and views that they use. Views import matplotlib.
    """
    if rounds is None:
        measures = [*_COMMON_METRICS, *(task.main_metric for task in TASKS), *MEASURES]
        views = [entry.name for entry in LESSON_VIEWS]
    else:
        measures = [name for each in rounds for name in (*each.measures, plotted_measure(each))]
        views = ["curves", *(each.options.view for each in rounds if each.options.view)]
    return {
        "The player": dict(PLAYER_WORDS),
        "Measures": _measure_words(measures),
        **{f"The view `{name}`": dict(LESSON_VIEWS.get(name).load().words) for name in views},
        "The handout": dict(HANDOUT_WORDS),
        "Saving answers": dict(ANSWER_WORDS),
    }


def all_words(rounds: Sequence[Round] | None = None) -> dict[str, str]:
    """All of `word_groups` in one table."""
    return {key: text for group in word_groups(rounds).values() for key, text in group.items()}


def check_words(lesson: Lesson) -> None:
    """Refuses a key that nothing would ever show. One that another lesson might use is allowed."""
    keys = [key for key in lesson.words.own if key not in PLAYER_WORDS and not _is_page_key(key)]
    if not keys:
        return
    known = all_words(lesson.rounds)
    if not known.keys() >= set(keys):
        known |= all_words()
    for key in keys:
        if key not in known:
            raise InputError(f"Unknown key 'words.{key}'. {suggest(key, known)}", f"words.{key}")


def right_to_left(lesson: Lesson) -> bool:
    """Its `language` decides, or without one, its own texts do."""
    if lesson.language:
        return is_right_to_left_language(lesson.language)
    questions = [round.options.question for round in lesson.rounds]
    return reads_right_to_left(" ".join([lesson.title, lesson.text, *questions]))


def _measure_words(names: Iterable[str]) -> dict[str, str]:
    return {measure_key(name): measure(name).capitalised_title for name in names}


def _is_page_key(key: str) -> bool:
    found = _PAGE_KEY.fullmatch(key)
    return found is not None and found["demonstration"] in DEMONSTRATIONS
