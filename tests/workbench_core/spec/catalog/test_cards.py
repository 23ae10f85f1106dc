"""Every bundled card is complete, explains its abbreviations, and links to real lessons."""

import re

import pytest

from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.optimizers import OPTIMIZERS
from workbench_core.spec.catalog.tricks import TRICKS

ABBREVIATION = re.compile(r"\b(?:\w*[A-Z]{2}\w*|NaN|[bf][fp]\d\d)\b")
EVERYDAY_NAMES = {"CPU", "CPUs", "GPU", "GPUs", "NVIDIA"}

for_every_card = pytest.mark.parametrize(
    "entry", [*TRICKS, *OPTIMIZERS], ids=lambda entry: entry.name
)


def texts_of(card):
    return [card.does, card.helps, card.hurts, card.trap]


@for_every_card
def test_a_card_has_all_its_parts_and_its_lessons_exist(entry):
    assert all(text.endswith(".") for text in texts_of(entry.card))
    assert set(entry.card.lessons) <= bundled.lessons().keys()


@for_every_card
def test_a_card_explains_each_abbreviation_where_it_first_appears(entry):
    text = " ".join(texts_of(entry.card))
    for name in set(ABBREVIATION.findall(f"{entry.title} {text}")) - EVERYDAY_NAMES:
        assert name in text, f"The title's {name} is not explained."
        start = text.index(name)
        follows_its_meaning = text[:start].endswith("(")
        precedes_its_meaning = text[start + len(name) :].startswith(" (")
        assert follows_its_meaning or precedes_its_meaning, name
