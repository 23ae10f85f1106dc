"""Marks, lessons that were handed out, saving answers, and the tally, in the window."""

import csv

import pytest
from PySide6.QtCore import QPoint, Qt

from tests.app.driver import LEFT, count_colours
from tests.support.answers import hand_in, two_rounds
from tests.support.lessons import write_lesson
from tests.support.menus import trigger
from workbench_core.lessons.course import course_lessons, levels
from workbench_core.lessons.handed_out import handed_out_lessons


def open_start_page(driver):
    window = driver.open_window()
    window.workbench.navigation.switch("Start")
    return window.panels["Start"].lesson_column


def current_card(column):
    return column.cards.cards[column.cards.currentRow()]


def test_finishing_marks_a_lesson_and_leads_on_even_after_a_restart(driver):
    first, second, third = course_lessons()[:3]
    column = open_start_page(driver)
    assert column.cards.keys == [lesson.path for lesson in course_lessons()]
    assert current_card(column).facts.startswith("Start here")
    driver.workbench.navigation.lesson_finished.emit(second.path)
    assert current_card(column).key == third.path
    driver.window.shut_down()

    column = open_start_page(driver)
    assert [card.key for card in column.cards.cards if card.is_done] == [second.path]
    assert column.level_buttons[0].text() == f"Level 1\n1 of {len(levels()[0].lessons)}"
    assert current_card(column).key == third.path
    assert column.up_next.text() == f"Next: {third.title}"
    trigger(column.menu_of(second.path), "Mark as not done")
    trigger(column.menu_of(first.path), "Mark as done")
    assert column.up_next.text() == f"Next: {second.title}"

    opened = []
    column.cards.chosen.disconnect()
    column.cards.chosen.connect(opened.append)
    driver.qtbot.keyClick(column.cards, Qt.Key.Key_3)
    row = column.cards.visualRect(column.cards.currentIndex())
    for y in (row.top() + 15, row.bottom() - 20):  # The level's heading, and then its first card.
        driver.qtbot.mouseClick(column.cards.viewport(), LEFT, pos=QPoint(60, y))
    assert opened == [levels()[2].lessons[0].path]


@pytest.mark.slow
def test_a_dropped_lesson_stays_until_it_is_removed_and_its_code_needs_trust(
    driver, small, tmp_path
):
    column = open_start_page(driver)
    driver.drop(driver.window, write_lesson(tmp_path / "week.lesson", small))
    driver.wait(lambda: column.cards.cards[0].title == "<i>Rates")
    (tmp_path / "week.lesson").unlink()
    driver.window.shut_down()

    column = open_start_page(driver)
    assert column.cards.cards[0].section.title == "Handed out to you"
    driver.qtbot.keyClick(column.cards, Qt.Key.Key_Return)
    assert driver.window.panels["Lesson"].player.lesson.title == "<i>Rates"
    driver.workbench.navigation.switch("Start")

    (copy,) = handed_out_lessons()
    (tmp_path / "net.py").write_text("class Net: ...  # Not trusted.\n")
    write_lesson(copy.path, small.with_values({"model.source": f"{tmp_path / 'net.py'}:Net"}))
    asked = []
    driver.will_fill(asked.append)
    driver.qtbot.keyClick(column.cards, Qt.Key.Key_Return)
    assert asked and driver.workbench.navigation.workspace == "Start"

    driver.will_answer("Yes")
    driver.qtbot.keyClick(column.cards, Qt.Key.Key_Delete)
    assert handed_out_lessons() == [] and column.cards.count() == len(course_lessons())


def test_the_tally_shows_bars_and_hides_names_everywhere(driver, window, panels, tmp_path):
    lesson = two_rounds()
    hand_in(tmp_path / "in" / "ana.answers", "Ana", lesson, ["a", "b"])
    hand_in(tmp_path / "in" / "bo.answers", "@Bo", lesson, ["a", "a"], losses=(3.0, 2.0))
    (tmp_path / "in" / "Ana's essay.txt").write_text("Words.")
    panels["Tally"].open(tmp_path / "in")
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
