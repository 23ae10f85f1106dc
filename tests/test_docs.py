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
        prose = re.sub(r"```.*?```|`!\[.*?`", "", text, flags=re.DOTALL)  # Examples link nowhere.
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
        for example in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
            if "[[rounds]]" in example:
                assert Lesson.from_table(parse_toml(example)).rounds
            else:
                experiment = parse_experiment(example)
                assert parse_experiment(experiment.to_toml()) == experiment


def test_the_source_files_that_the_manual_names_exist():
    folders = ("app", "workbench_core", "resources", "tests", "benchmarks", "packaging", "docs")
    paths = [path.as_posix() for folder in folders for path in (ROOT / folder).rglob("*")]
    named = set()
    for page in PAGES:
        named.update(re.findall(r"[` ](\w+/[\w/]+\.(?:py|sh))[` ]", page.read_text("utf-8")))
    assert "engine/segments.py" in named
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []


def test_links_to_sections_name_real_headings():
    for page in PAGES:
        for target, section in re.findall(r"\]\(([\w./-]*)#([^)]+)\)", page.read_text("utf-8")):
            linked = page.parent / target if target else page
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert section in anchors, f"{page.name} links to {target}#{section}"
