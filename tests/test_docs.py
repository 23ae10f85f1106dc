"""The manual stays true to the code."""

import re
import runpy
from pathlib import Path

from workbench_core.lessons.lesson import Lesson
from workbench_core.spec.experiment.files import parse_experiment, parse_toml

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_reference_pages_are_up_to_date():
    for name, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert (ROOT / "docs" / name).read_text("utf-8") == text, "run: python docs/generate.py"


def test_links_lead_somewhere_and_example_experiments_parse():
    for page in PAGES:
        text = page.read_text("utf-8")
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
        for example in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
            if "[[rounds]]" in example:
                assert Lesson.from_table(parse_toml(example)).rounds
            else:
                experiment = parse_experiment(example)
                assert parse_experiment(experiment.to_toml()) == experiment
