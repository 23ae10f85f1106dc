"""The start page's cards, its keys, and the first screen that follows it."""

import re
import tomllib
from pathlib import Path

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage, QPainter

from app.panels.start.gallery import describe_time, lesson_cards, template_cards
from app.widgets.sketch import HEIGHT, WIDTH, Sketch
from app.widgets.theme import THEMES
from workbench_core.lessons.files import load_lesson
from workbench_core.locations import resource
from workbench_core.spec.catalog import bundled

BENCHMARKS = (Path(__file__).parents[2] / "docs" / "benchmarks.md").read_text("utf-8")


def draw(card, theme):
    image = QImage(WIDTH, HEIGHT, QImage.Format.Format_RGB32)
    image.fill(theme.window)
    with QPainter(image) as painter:
        card.picture(Sketch(painter, theme))
    return bytes(image.constBits())


def test_every_template_and_lesson_has_a_line_and_a_picture_of_its_own(qapp):
    cards = template_cards() + lesson_cards()
    assert {card.key for card in cards} == {*bundled.templates(), *bundled.lessons().values()}
    assert all(card.summary.endswith((".", "?")) and card.facts for card in cards)
    pictures = {draw(card, theme) for card in cards for theme in THEMES.values()}
    assert len(pictures) == len(cards) * len(THEMES)
    card = lesson_cards()[3]
    assert card.facts.startswith(f"{len(load_lesson(card.key).rounds)} question")


def test_every_time_is_a_figure_of_the_benchmarks():
    gallery = tomllib.loads(resource("gallery.toml").read_text("utf-8"))
    assert f"takes {gallery['templates'].pop('starter')['seconds']} s on the starter" in BENCHMARKS
    assert f"takes {gallery['lessons']['longest_seconds']} s at most" in BENCHMARKS
    for name, entry in gallery["templates"].items():
        seconds = entry.get("seconds") or entry.get("one_thread_seconds")
        if seconds is not None:
            assert re.search(rf"\| `{name}` \| {seconds}\b", BENCHMARKS), name
    assert template_cards()[-1].facts == "Not timed  ·  downloads data"


def test_times_are_rough_and_a_limit_is_rounded_up():
    assert [describe_time(each) for each in (7.3, 41, 63)] == [
        "about 10 s",
        "about 40 s",
        "about 1 min",
    ]
    assert describe_time(63, is_limit=True) == "up to about 1.5 min"


@pytest.fixture
def laptop(driver):
    """A window on the start page, in what a desktop's bars leave of 1366x768."""
    window = driver.open_window()
    window.showNormal()
    window.resize(1366, 700)
    window.workbench.navigation.switch("Start")
    return window


def test_the_keyboard_starts_on_the_first_step_and_reaches_every_list(driver, laptop):
    start = laptop.panels["Start"]
    driver.key("Shift")
    assert start.starter.hasFocus()
    driver.key("F11")
    assert start.lessons.hasFocus()
    driver.key("Left")
    assert start.starter.hasFocus()
    driver.key("F11")
    for key in ("Right", "Right", "Down", "Return"):
        driver.key(key)
    assert laptop.workbench.document.experiment.name == template_cards()[1].title
    assert not start.isVisible()


def test_the_first_screen_suits_a_laptop_and_keeps_its_sizes(driver, laptop):
    docks, sizes = laptop.docks.by_title, []
    for _ in range(3):
        driver.key("0", Qt.KeyboardModifier.ControlModifier)
        driver.qtbot.wait(20)
        driver.key("1", Qt.KeyboardModifier.ControlModifier)
        driver.qtbot.wait(20)
        sizes.append([docks[title].size() for title in ("Training", "Tricks", "Curves")])
    assert sizes[0] == sizes[1] == sizes[2]

    rate = laptop.panels["Training"].form.fields["train.lr"]
    assert rate.visibleRegion().boundingRect() == rate.rect()
    assert laptop.size().toTuple() == (1366, 700)
    assert laptop.status.mapTo(laptop, QPoint(0, laptop.status.height())).y() <= 700
    assert len(laptop.tabifiedDockWidgets(docks["Curves"])) <= 2
    tricks = laptop.panels["Tricks"].toggles.built
    assert not {"cudnn_benchmark", "ddp"} & {name for name in tricks if tricks[name].isVisible()}


def test_the_presented_start_page_fits_a_projector(driver, laptop):
    laptop.appearance.present(True)
    driver.qtbot.wait(20)
    needed = laptop.minimumSizeHint()
    assert needed.width() <= 1280 and needed.height() <= 720
