"""The course: the bundled lessons in levels, as `resources/course.toml` orders them.

The start page reads this before the first paint, so it parses only the top of each lesson.
"""

import tomllib
from collections.abc import Container
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from workbench_core.locations import resource
from workbench_core.spec.catalog import bundled


@dataclass(frozen=True)
class CourseLesson:
    """What a list shows of a bundled lesson."""

    name: str
    number: int
    """Its handle on the command line. This is not its place in the course."""
    path: Path
    title: str
    summary: str
    rounds: int


@dataclass(frozen=True)
class Level:
    """A group of lessons on one subject."""

    number: int
    title: str
    summary: str
    lessons: tuple[CourseLesson, ...]

    @property
    def heading(self) -> str:
        return f"Level {self.number}: {self.title}"


@cache
def levels() -> tuple[Level, ...]:
    """The levels in order. A bundled lesson that the course does not name comes in a last one."""
    numbers = bundled.lesson_numbers()
    unplaced = {
        name: _read_lesson(name, numbers[name], path) for name, path in bundled.lessons().items()
    }
    found: list[Level] = []
    for table in tomllib.loads(resource("course.toml").read_text("utf-8"))["levels"]:
        lessons = tuple(unplaced.pop(name) for name in table["lessons"] if name in unplaced)
        found.append(Level(len(found) + 1, table["title"], table["summary"], lessons))
    if unplaced:
        summary = "Take these in any order."
        found.append(Level(len(found) + 1, "Further lessons", summary, tuple(unplaced.values())))
    return tuple(found)


def course_lessons() -> list[CourseLesson]:
    """Every bundled lesson, in course order."""
    return [lesson for level in levels() for lesson in level.lessons]


def course_lesson_at(path: Path) -> CourseLesson | None:
    """The bundled lesson in that file, or None if it is another file."""
    for lesson in course_lessons():
        if lesson.path.name == path.name and lesson.path.resolve() == path.resolve():
            return lesson
    return None


def next_lesson(done: Container[str], after: str = "") -> CourseLesson | None:
    """The first lesson that is not done, looking on from the one named `after` and then around."""
    lessons = course_lessons()
    names = [lesson.name for lesson in lessons]
    start = names.index(after) + 1 if after in names else 0
    return next((each for each in lessons[start:] + lessons[:start] if each.name not in done), None)


def _read_lesson(name: str, number: int, path: Path) -> CourseLesson:
    text = path.read_text("utf-8")
    heading = bundled.top_level_keys(text)
    rounds = text.count("\n[[rounds]]")
    return CourseLesson(name, number, path, heading["title"], heading.get("summary", ""), rounds)
