"""Finds the sections of the manual that have all the words of a query."""

from typing import NamedTuple

from app.panels.help.manual import GLOSSARY, Manual, Place, Section

_MOST_HITS = 60
_EXCERPT_LENGTH = 90


class Hit(NamedTuple):
    place: Place
    title: str
    excerpt: str


def words_of(query: str) -> list[str]:
    return query.lower().split()


def search(manual: Manual, query: str) -> list[Hit]:
    """The best sections first: those whose heading has the words, then those that use them most."""
    words = words_of(query)
    if not words:
        return []
    found = []
    for page in manual.pages:
        for section in manual.sections(page):
            text = f"{section.heading} {section.text}".lower()
            if section.text and all(word in text for word in words):
                found.append(section)
    found.sort(key=lambda section: _rank(section, words), reverse=True)
    return [_hit(manual, section, words) for section in found[:_MOST_HITS]]


def _rank(section: Section, words: list[str]) -> tuple[float, ...]:
    heading, text, phrase = section.heading.lower(), section.text.lower(), " ".join(words)
    in_heading = all(word in heading for word in words)
    is_definition = in_heading and section.place.page == GLOSSARY
    uses = sum(text.count(word) for word in words) / (len(text) + 500)
    return heading == phrase, is_definition, in_heading, phrase in text, uses


def _hit(manual: Manual, section: Section, words: list[str]) -> Hit:
    title = section.heading
    if section.level > 1:
        title = f"{manual.sections(section.place.page)[0].heading}: {title}"
    text = section.text
    first_use = max(text.lower().find(" ".join(words)), text.lower().find(words[0]))
    start = text.rfind(" ", 0, first_use - 20) + 1 if first_use > 40 else 0
    end = start + _EXCERPT_LENGTH
    excerpt = f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"
    return Hit(section.place, title, excerpt)
