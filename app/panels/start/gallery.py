"""What the start page says of each template, lesson and run."""

import math
import tomllib
from functools import cache
from typing import Any

from app.panels.start.lesson_pictures import LESSON_PICTURES
from app.panels.start.template_pictures import TEMPLATE_PICTURES
from app.state.library import describe_run
from app.widgets.card_list import Card
from workbench_core.client.library import RunSummary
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


def lesson_cards() -> list[Card]:
    entries = _gallery()["lessons"]
    time = describe_time(entries["longest_seconds"], is_limit=True)
    cards = []
    for number, (name, path) in enumerate(bundled.lessons().items(), 1):
        title = f"{number}. {bundled.lesson_titles()[path]}"
        rounds = path.read_text("utf-8").count("\n[[rounds]]")
        questions = "1 question" if rounds == 1 else f"{rounds} questions"
        facts = f"{questions}{_SEPARATOR}runs take {time}"
        summary = entries["summaries"].get(name, "")
        cards.append(Card(path, title, summary, facts, LESSON_PICTURES.get(name)))
    return cards


def run_card(run: RunSummary) -> Card:
    title, _, summary = describe_run(run).rpartition("\n")
    return Card(run.path, title, summary, tip=str(run.path))
