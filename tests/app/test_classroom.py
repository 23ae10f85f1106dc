"""Marks, lessons that were handed out, saving answers, and the tally, in the window."""

import csv

import pytest
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtWidgets import QApplication, QMessageBox

from app.panels.start.lesson_column import LessonColumn
from app.state.workbench import Workbench
from tests.app.driver import LEFT, count_colours
from tests.support.answers import hand_in, two_rounds
from tests.support.lessons import write_lesson
from tests.support.menus import trigger
from workbench_core.lessons.course import course_lessons, levels
from workbench_core.lessons.files import load_lesson
from workbench_core.lessons.handed_out import handed_out_lessons


@pytest.fixture
def restart(qtbot, prompts):
    """Shows the start page's lessons alone, on a new Workbench each time."""
    workbenches = []

    def restart():
        if workbenches:
            workbenches[-1].shut_down()
        workbenches.append(Workbench(prompts))
        column = LessonColumn(workbenches[-1])
        qtbot.addWidget(column)
        column.resize(500, 600)
        column.show()
        return workbenches[-1], column

    yield restart
    workbenches[-1].shut_down()


def current_card(column):
    return column.cards.cards[column.cards.currentRow()]


def test_finishing_marks_a_lesson_and_leads_on_even_after_a_restart(qtbot, restart):
    first, second, third = course_lessons()[:3]
    workbench, column = restart()
    assert column.cards.keys == [lesson.path for lesson in course_lessons()]
    assert current_card(column).facts.startswith("Start here")
    workbench.navigation.lesson_finished.emit(second.path)
    assert current_card(column).key == third.path

    workbench, column = restart()
    assert [card.key for card in column.cards.cards if card.is_done] == [second.path]
    assert column.level_buttons[0].text() == f"Level 1\n1 of {len(levels()[0].lessons)}"
    assert current_card(column).key == third.path
    assert column.up_next.text() == f"Next: {third.title}"
    trigger(column.menu_of(second.path), "Mark as not done")
    trigger(column.menu_of(first.path), "Mark as done")
    assert column.up_next.text() == f"Next: {second.title}"

    opened = []
    workbench.navigation.lesson_requested.connect(opened.append)
    qtbot.keyClick(column.cards, Qt.Key.Key_3)
    row = column.cards.visualRect(column.cards.currentIndex())
    for y in (row.top() + 15, row.bottom() - 20):  # The level's heading, and then its first card.
        qtbot.mouseClick(column.cards.viewport(), LEFT, pos=QPoint(60, y))
    assert opened == [levels()[2].lessons[0].path]


def test_a_lesson_that_was_handed_out_stays_until_it_is_removed(qtbot, restart, small, tmp_path):
    workbench, column = restart()
    path = write_lesson(tmp_path / "week.lesson", small)
    workbench.course.keep(path, load_lesson(path))
    qtbot.waitUntil(lambda: column.cards.cards[0].title == "<i>Rates", timeout=60_000)
    workbench.navigation.lesson_finished.emit(path)
    assert current_card(column).title == "<i>Rates" and current_card(column).is_done
    path.unlink()

    workbench, column = restart()
    card = column.cards.cards[0]
    assert card.is_done and card.section.title == "Handed out to you"
    assert load_lesson(card.key).title == "<i>Rates"
    column.cards.setCurrentRow(0)
    yes = QMessageBox.StandardButton.Yes
    QTimer.singleShot(0, lambda: QApplication.activeModalWidget().button(yes).click())
    qtbot.keyClick(column.cards, Qt.Key.Key_Delete)
    assert handed_out_lessons() == [] and column.cards.count() == len(course_lessons())


@pytest.mark.slow
def test_the_copy_of_a_lesson_still_needs_trust(driver, window, small, tmp_path):
    (tmp_path / "net.py").write_text("class Net: ...  # Not trusted.\n")
    with_code = small.with_values({"model.source": f"{tmp_path / 'net.py'}:Net"})
    path = write_lesson(tmp_path / "week.lesson", with_code)
    window.workbench.course.keep(path, load_lesson(path))
    window.workbench.navigation.switch("Start")
    cards = window.panels["Start"].lessons
    driver.wait(lambda: cards.cards[0].title == "<i>Rates")
    cards.setCurrentRow(0)
    asked = []
    driver.will_fill(asked.append)
    driver.qtbot.keyClick(cards, Qt.Key.Key_Return)
    assert asked and window.panels["Lesson"].player is None


def test_the_tally_shows_bars_and_hides_names_everywhere(driver, window, panels, tmp_path):
    lesson = two_rounds()
    hand_in(tmp_path / "in" / "ana.answers", "Ana", lesson, ["a", "b"])
    hand_in(tmp_path / "in" / "bo.answers", "@Bo", lesson, ["a", "a"], losses=(3.0, 2.0))
    (tmp_path / "in" / "Ana's essay.txt").write_text("Words.")
    driver.drop(panels["Tally"], tmp_path / "in")
    driver.wait(lambda: panels["Tally"].view)
    view = panels["Tally"].view
    assert view.isVisible() and view.summary.text() == "2 students, from 2 files. Skipped: 1 file."
    assert [chart.bars.guesses["a"] for chart in view.charts] == [2, 1]
    assert view.charts[0].bars.measured == {"a": 1, "b": 1, "same": 0}
    assert "1.75 (0.5 to 3) on 2 machines" in view.charts[0].spreads[0].accessibleDescription()
    assert count_colours(view.charts[0].bars) > 3
    assert [row[0] for row in view.students.cells[1:]] == ["@Bo", "Ana"]
    assert "Ana's essay.txt" in view.files.toPlainText()

    driver.tick(view.hide_names)
    driver.will_fill(driver.choosing(tmp_path / "class"))
    driver.click(view.save)
    driver.wait(lambda: window.banner.message.text().startswith("Saved"))
    with (tmp_path / "class.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["student"] for row in rows} == {"Student 1", "Student 2"}
    shown = f"{view.students.cells} {view.files.toPlainText()} {rows}"
    assert "Ana" not in shown and "Bo" not in shown and ".answers" not in shown
