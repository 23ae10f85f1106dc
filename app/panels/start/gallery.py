"""What the start page says of each template, lesson and run."""

import math
import tomllib
from collections.abc import Container
from functools import cache
from typing import Any

from app.panels.start.lesson_pictures import LESSON_PICTURES
from app.panels.start.template_pictures import TEMPLATE_PICTURES
from app.state.library import describe_run
from app.widgets.card_list import Card, Section
from workbench_core.client.library import RunSummary
from workbench_core.lessons.course import CourseLesson, levels
from workbench_core.lessons.handed_out import HandedOut
from workbench_core.locations import resource
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.sources import DOWNLOADS
from workbench_core.spec.catalog.tasks import TASKS

_SEPARATOR = "  ·  "


@cache
def _gallery() -> dict[str, Any]:
    return tomllib.loads(resource("gallery.toml").read_text("utf-8"))


def describe_time(seconds: float, is_limit: bool = False) -> str:
    """A time as roughly as it carries over to another machine. A limit is rounded up."""
    rounding = math.ceil if is_limit else round
    lead = "up to about" if is_limit else "about"
    if seconds <= 50:
        return f"{lead} {max(rounding(seconds / 5), 2) * 5} s"
    return f"{lead} {max(rounding(seconds / 30) / 2, 1):g} min"


def template_time(name: str) -> str:
    entry = _gallery()["templates"].get(name, {})
    if "seconds" in entry:
        return describe_time(entry["seconds"])
    if "one_thread_seconds" in entry:
        return describe_time(entry["one_thread_seconds"], is_limit=True)
    return "not timed"


def template_cards() -> list[Card]:
    entries = _gallery()["templates"]
    titles = bundled.template_titles()
    cards = []
    for name in dict.fromkeys([*entries, *titles]):
        title, task = titles[name]
        facts = [template_time(name).capitalize()]
        if bundled.template_source(name) in DOWNLOADS:
            facts.append("downloads data")
        summary = entries.get(name, {}).get("summary", "")
        tip = f"With your data: {TASKS.get(task).takes}"
        picture = TEMPLATE_PICTURES.get(name)
        cards.append(Card(name, title, summary, _SEPARATOR.join(facts), picture, tip))
    return cards


def race_time() -> str:
    return describe_time(_gallery()["lessons"]["longest_seconds"], is_limit=True)


def lesson_cards(done: Container[str] = (), up_next: CourseLesson | None = None) -> list[Card]:
    """The course in its order. The cards have no numbers, which would suggest another order."""
    cards = []
    for level in levels():
        count = sum(lesson.name in done for lesson in level.lessons)
        section = Section(level.heading, level.summary, count, len(level.lessons))
        for lesson in level.lessons:
            facts = [_count_questions(lesson.rounds)]
            if lesson.name in done:
                facts.insert(0, "Done")
            elif lesson == up_next:
                facts.insert(0, "Next" if done else "Start here")
            card = Card(
                lesson.path,
                lesson.title,
                lesson.summary,
                _SEPARATOR.join(facts),
                LESSON_PICTURES.get(lesson.name),
                tip=f"Without a window: trickbench lesson {lesson.name}",
                is_done=lesson.name in done,
                section=section if lesson is level.lessons[0] else None,
            )
            cards.append(card)
    return cards


def handed_out_cards(copies: list[HandedOut], done: Container[str]) -> list[Card]:
    count = sum(copy.about.identity in done for copy in copies)
    summary = "The lesson files that you have opened."
    section = Section("Handed out to you", summary, count, len(copies))
    cards = []
    for copy in copies:
        about = copy.about
        is_done = about.identity in done
        facts = ["Done"] if is_done else []
        facts += [_count_questions(len(about.questions)), _shorten(about.file_name, 60)]
        card = Card(
            copy.path,
            _shorten(about.title, 120),
            _shorten(about.summary, 240),
            _SEPARATOR.join(facts),
            is_done=is_done,
            section=section if copy is copies[0] else None,
        )
        cards.append(card)
    return cards


def _shorten(text: str, most: int) -> str:
    """A teacher's text as one short paragraph. It may be in a language that has no spaces."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _count_questions(rounds: int) -> str:
    return "1 question" if rounds == 1 else f"{rounds} questions"


def run_card(run: RunSummary) -> Card:
    title, _, summary = describe_run(run).rpartition("\n")
    return Card(run.path, title, summary, tip=str(run.path))
