"""Nothing that a teacher has typed is ever lost."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtWidgets import QMessageBox

from app.state.workbench import Workbench
from tests.app.lesson_writing import Teacher
from workbench_core.lessons.draft import DraftFile
from workbench_core.lessons.drafting import new_draft
from workbench_core.lessons.files import load_lesson
from workbench_core.spec.catalog import bundled

TYPE_UNTIL_KILLED = """
from itertools import count
from PySide6.QtCore import QCoreApplication
from app.state.lesson_draft import LessonDraft
from workbench_core.lessons.draft import Draft, DraftRound
application = QCoreApplication()
document = LessonDraft(None, None, application)
document.start(Draft(rounds=(DraftRound(),)))
for letters in count(1):
    document.edit(("title",), "x" * letters, "typing", merges=True)
    print(letters, flush=True)
"""


def stored_titles(home):
    files = (home / "config" / "lesson-drafts").glob("*/draft.json")
    return sorted(DraftFile.read(file).draft.title for file in files)


def begin(workbench, title):
    workbench.lesson_draft.start(new_draft(workbench.document.experiment))
    workbench.lesson_draft.edit(("title",), title, "typing")


@pytest.fixture
def teacher(driver, window):
    teacher = Teacher(driver)
    teacher.choose_in_menu("New lesson")
    teacher.type("title", "Precious")
    return teacher


def test_every_key_press_survives_a_kill(headless):
    command = [sys.executable, "-c", TYPE_UNTIL_KILLED]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            while int(process.stdout.readline()) < 30:
                pass
            assert headless.lesson_draft.others() == []  # Its window is still there.
        finally:
            process.kill()
        typed = int(["30", *process.stdout.read().split()][-1])
    assert os.name == "nt" or process.returncode == -signal.SIGKILL
    (stored,) = headless.lesson_draft.others()
    headless.lesson_draft.resume(stored.folder)
    assert len(headless.lesson_draft.draft.title) in (typed, typed + 1)


@pytest.mark.slow
def test_an_invalid_draft_outlives_its_window_and_is_offered_again(driver, teacher):
    teacher.show_round(0)
    teacher.add_row("b.settings", "half a k")
    typed = teacher.draft
    teacher.window.close()
    driver.open_window().begin(None)
    teacher = Teacher(driver)
    driver.wait(lambda: "“Precious” is unfinished" in teacher.window.banner.message.text())
    teacher.press_in_banner("Go on writing")
    assert teacher.draft == typed and teacher.field("title").text.text() == "Precious"


@pytest.mark.slow
def test_opening_other_lessons_keeps_the_draft_until_it_is_discarded(driver, teacher, home):
    teacher.workbench.navigation.edit_lesson_requested.emit(bundled.lessons()["autograd"])
    teacher.choose_in_menu("New lesson")
    assert stored_titles(home) == ["Precious"]  # The two that were never edited leave nothing.

    def choose(text):
        menu = teacher.editor.drafts.menu()
        menu.aboutToShow.emit()
        next(action for action in menu.actions() if action.text().startswith(text)).trigger()

    choose("Precious (unfinished")
    assert teacher.field("title").text.text() == "Precious"
    for answer, left in (("Cancel", ["Precious"]), ("Discard", [])):
        driver.will_answer(answer)
        choose("Discard")
        assert stored_titles(home) == left


def test_two_windows_never_write_one_draft(headless, prompts, home):
    other = Workbench(prompts)
    try:
        begin(headless, "First")
        begin(other, "Second")
        assert stored_titles(home) == ["First", "Second"]
        assert headless.lesson_draft.others() == other.lesson_draft.others() == []
        other.lesson_draft.resume(headless.lesson_draft.folder)
        assert "another window" in other.notices.latest.text
        assert other.lesson_draft.draft.title == "Second"
    finally:
        other.shut_down()
    assert [stored.title for stored in headless.lesson_draft.others()] == ["Second"]


def test_a_damaged_draft_is_left_alone(headless, home):
    file = home / "config" / "lesson-drafts" / "broken" / "draft.json"
    file.parent.mkdir(parents=True)
    file.write_text('{"draft": {"title": "Half')
    headless.lesson_draft.resume(file.parent)
    assert "damaged" in headless.notices.latest.text and file.read_text().endswith("Half")


def test_a_full_disk_is_reported_and_holds_the_window_open(teacher, home, monkeypatch):
    def write_half(path, text, *_):
        path.write_bytes(text[:20].encode())
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full_disk:
        full_disk.setattr(Path, "write_text", write_half)
        teacher.type("title", "More precious")
        assert "NOT saved" in teacher.editor.status.text() and stored_titles(home) == ["Precious"]
        teacher.choose_in_menu("New lesson")
        assert not teacher.window.close() and teacher.draft.title == "More precious"
    assert teacher.window.close() and stored_titles(home) == ["More precious"]


@pytest.mark.slow
def test_no_answer_or_failure_while_handing_out_loses_the_text(driver, teacher, home, tmp_path):
    document = teacher.workbench.lesson_draft
    buttons = QMessageBox.StandardButton
    (tmp_path / "disk").mkdir()
    answered = []

    def answer(button):
        return lambda box: (answered.append(button), box.button(button).click())

    def cancel(dialog):
        answered.append("cancelled")
        dialog.reject()

    def choose_a_disk_that_goes_away(dialog):
        driver.choosing(tmp_path / "disk" / "a.lesson")(dialog)
        (tmp_path / "disk").rmdir()
        (tmp_path / "disk").write_text("no longer a folder")

    for fillers, has_ended in (
        ([answer(buttons.Cancel)], lambda: buttons.Cancel in answered),
        ([answer(buttons.Yes), cancel], lambda: "cancelled" in answered),
        (
            [answer(buttons.Yes), choose_a_disk_that_goes_away],
            lambda: (
                "a.lesson" in (notice := teacher.workbench.notices.latest).text
                and notice.tone == "warning"
            ),
        ),
    ):
        driver.will_fill(*fillers)
        driver.click(teacher.editor.hand_out)
        driver.wait(has_ended)
        assert stored_titles(home) == ["Precious"] and not document.handed_out

    teacher.hand_out(tmp_path / "by-path.lesson", files="No")
    lesson = load_lesson(tmp_path / "by-path.lesson")
    assert lesson.title == "Precious"
    assert lesson.experiment.data == teacher.workbench.document.experiment.data
    assert DraftFile.read(document.folder / "draft.json").handed_out.endswith("by-path.lesson")
    teacher.type("summary", "More")
    assert not DraftFile.read(document.folder / "draft.json").handed_out
