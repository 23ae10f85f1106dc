"""The player's views, its knob, its memory of each round, and its languages."""

import re
from pathlib import Path

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel

from app.state.lesson_play import Stage
from app.widgets.lesson_text import LessonText
from app.widgets.viewer.opening import viewer_for
from tests.app.driver import count_colours
from tests.support.fork_server import ROOT
from tests.support.lessons import write_lesson
from workbench_core import InputError
from workbench_core.lessons.views.curves import Curves

PERSIAN = Path(ROOT, "tests", "fixtures", "format-2", "persian.lesson")
KEYS_AND_NAMES = {"C", "R", "K", "ReLU"}


def english_words(player):
    """The Latin words on the player's labels and buttons, apart from formulas."""
    widgets = [*player.findChildren(QLabel), *player.findChildren(QAbstractButton)]
    shown = [each for each in widgets if each.isVisible() and not isinstance(each, LessonText)]
    text = re.sub(r"<[^>]*>|&nbsp;", " ", " ".join(each.text() for each in shown))
    return set(re.findall("[A-Za-z]+", text)) - KEYS_AND_NAMES


@pytest.mark.slow
def test_a_persian_lesson_is_played_and_its_knob_turned(driver, workbench, panels, monkeypatch):
    workbench.files.open(PERSIAN)
    player = panels["Lesson"].player
    play, text, display = player.play, player.text_pane, player.display
    concluded = []
    player.round_concluded.connect(concluded.append)
    driver.wait(lambda: display.setup.setup)
    assert text.x() > display.x() and not display.code.isRightToLeft()
    assert display.setup.glimpses[0].plot.isVisible()
    assert count_colours(display.setup.diagrams[1]) > 3 and english_words(player) == set()

    driver.key("1")
    driver.key("Space")
    driver.wait(lambda: player.result and not display.is_busy)
    result = player.result
    assert result.as_claimed and text.guess.text().startswith("✘")
    assert text.guess.property("tone") == "error" and english_words(player) == set()
    assert text.table.rows[0].figures == [f"{each:.1%}" for each in result.figures["val/accuracy"]]
    assert count_colours(display.view) > 10
    driver.click(display.view)
    driver.wait(viewer_for(player).isVisible)
    viewer_for(player).close()

    for key in ("Left", "2", "Space"):
        driver.key(key)
    assert play.stage is Stage.CONCLUSION and player.result is result and not player.racing

    for key in ("K", "Down", "Down", "Space"):
        driver.key(key)
    driver.wait(lambda: 0 in play.tried)
    assert play.tried[0].paths[0] == result.paths[0]
    assert play.tried[0].figures["val/accuracy"][1] < result.figures["val/accuracy"][1]
    assert [row.title for row in text.table.rows] == ["1", "16"]
    assert not text.problems.isVisible() and english_words(player) == set()
    assert (player.results, player.guesses, concluded) == ({0: result}, {0: "a"}, [0])

    def refuse(view, figure, scene):
        raise InputError("It needs two features.")

    monkeypatch.setattr(Curves, "draw", refuse)
    driver.key("Left")
    driver.wait(lambda: display.view.problem)
    assert "It needs two features." in display.view.problem and text.explanation.isVisible()

    driver.key("R")
    assert player.racing and player.result is result
    driver.wait(lambda: player.result is not result)
    assert player.result.figures == result.figures and player.guesses == {0: "a"}


@pytest.mark.parametrize(("letter", "digit"), [("с", "2"), ("ز", "۲")])
def test_the_keys_work_on_russian_and_persian_keyboards(
    driver, workbench, panels, small, tmp_path, monkeypatch, letter, digit
):
    monkeypatch.setattr(workbench.races, "fetch_setup", lambda *_: None)
    monkeypatch.setattr(workbench.races, "write_code", lambda *_: None)
    workbench.files.open(write_lesson(tmp_path / "a.lesson", small))
    player = panels["Lesson"].player

    def press(text, scan_code):
        details = ord(text.upper()), Qt.KeyboardModifier.NoModifier, scan_code, 0, 0, text
        QApplication.sendEvent(player.next, QKeyEvent(QEvent.Type.KeyPress, *details))

    press(letter, 54)
    assert player.display.page == "code"
    if digit.isascii():
        driver.key(digit)
    else:
        press(digit, 11)
    assert player.guesses == {0: "b"}
