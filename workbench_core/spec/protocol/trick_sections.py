"""Sorts the tricks into the sections in which the window and `trickbench tricks` list them."""

from collections.abc import Mapping

from workbench_core.spec.catalog.trick_entry import TOPICS, TrickEntry
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.tricks import TrickAvailability

ON = "On"
SUGGESTED = "Worth a try"
UNAVAILABLE = "Cannot run here"
SECTIONS: tuple[str, ...] = (ON, SUGGESTED, *TOPICS, UNAVAILABLE)


def sort_into_sections(
    experiment: Experiment, availability: Mapping[str, TrickAvailability]
) -> dict[str, list[TrickEntry]]:
    """Every section in order, with its tricks by title. Each trick is in exactly one.

    `availability` lacks the tricks that the service has not yet checked.
    """
    sections: dict[str, list[TrickEntry]] = {section: [] for section in SECTIONS}
    for entry in sorted(experiment.catalog, key=lambda entry: entry.title.lower()):
        sections[_section_of(entry, experiment, availability.get(entry.name))].append(entry)
    return sections


def _section_of(
    entry: TrickEntry, experiment: Experiment, checked: TrickAvailability | None
) -> str:
    if entry.name in experiment.tricks:
        return ON
    if checked is None:
        return entry.heading
    if not checked.available:
        return UNAVAILABLE
    if entry.name in experiment.auto_tricks:
        return ON
    return SUGGESTED if checked.suggestion else entry.heading


def matches_search(entry: TrickEntry, search: str) -> bool:
    """Whether each word is in the trick's name, its description, or its options and choices."""
    parts = [entry.name, entry.title, entry.group, entry.heading, entry.card.does, entry.card.helps]
    for name, spec in entry.options.specs().items():
        parts += [name, *map(str, spec.choices)]
    text = " ".join(parts).lower()
    return all(word in text for word in search.lower().split())
