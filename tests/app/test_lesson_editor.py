"""The lesson editor: writing, rearranging, previewing, trying out and handing out."""

import pytest
from PySide6.QtCore import Qt

from tests.app.lesson_writing import Teacher
from tests.app.saved_verdicts import save_verdict
from workbench_core.lessons import markup
from workbench_core.lessons.files import load_lesson
from workbench_core.spec.catalog import bundled

CONTROL = Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def teacher(driver, small):
    driver.open_window(small.with_values({"data.source": "fashion-mini", "train.steps": 12}))
    teacher = Teacher(driver)
    teacher.choose_in_menu("New lesson")
    return teacher


def test_a_lesson_of_two_rounds_is_written_previewed_and_handed_out(driver, teacher, tmp_path):
    editor = teacher.editor
    teacher.type("title", "<b>Rates")
    teacher.type("text", "Read *this*.")
    picture = tmp_path / "hill.svg"
    picture.write_text('<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20"/>')
    driver.will_fill(driver.choosing(picture))
    driver.click(teacher.field("text").picture)
    driver.qtbot.keyClicks(teacher.field("text").text, "A hill")
    picture.unlink()
    assert editor.preview.title.text() == "<b>Rates"
    assert editor.preview.opening.text() == "Read this.\n\n[A hill]"
    editor.lesson_form.words_fold.click()
    teacher.type("words.about_the_same", "Поровну")

    teacher.show_round(0)
    teacher.write_round("Which?", ("Slow", "Fast"), {"train.lr": "0,01"}, expect="b")
    teacher.field("explanation").formula.menu().actions()[0].trigger()
    teacher.type("knob.key", "train.lr")
    teacher.add_row("knob.values", "0.1")
    teacher.add_row("knob.values", "1", "Huge")
    teacher.pick("view", "curves")
    labels = [button.text().split()[-1] for button in editor.preview.choices]
    assert labels == ["Slow", "Fast", "Поровну"]
    driver.click(editor.outline.add)
    teacher.write_round("And?", ("Plain", "Mixed"), {"tricks.mixup": "true"}, measure="val/loss")
    driver.check_screen("lesson-editor")

    teacher.hand_out(tmp_path / "rates.lesson")
    lesson = load_lesson(tmp_path / "rates.lesson")
    first, second = lesson.rounds
    assert lesson.title == "<b>Rates" and lesson.words.say("about_the_same") == "Поровну"
    assert list(markup.picture_files(lesson)) == ["pictures/hill.svg"]
    assert first.arms[1].experiment == lesson.experiment.with_values({"train.lr": 0.01})
    assert (first.options.expect, first.options.explanation) == ("b", "$x^2$")
    assert (first.knob.values, first.knob.names) == ((0.1, 1), ("0.1", "Huge"))
    assert "mixup" in second.arms[1].experiment.tricks and second.options.wins == "lower"


def test_rounds_are_rearranged_and_the_windows_undo_takes_each_step_back(driver, teacher):
    outline = teacher.editor.outline

    def questions():
        return [round.question for round in teacher.draft.rounds]

    teacher.workbench.document.edit({"seed": 5}, "seed")
    teacher.show_round(0)
    teacher.type("question", "one")
    driver.click(outline.duplicate)
    teacher.type("question", "two")
    driver.click(outline.up)
    assert questions() == ["two", "one"] and outline.round_index == 0
    driver.click(outline.remove)
    assert questions() == ["one"] and not outline.remove.isEnabled()
    teacher.field("question").setFocus()
    for expected in (["two", "one"], ["one", "two"], ["one", "one"], ["one"], [""]):
        driver.key("Z", CONTROL)
        assert questions() == expected
    driver.press("redo")
    assert teacher.field("question").text.toPlainText() == "one"
    assert teacher.workbench.document.experiment.seed == 5
    teacher.workbench.navigation.switch("Monitor")
    driver.press("undo")
    assert teacher.workbench.document.experiment.seed == 0 and questions() == ["one"]


def test_a_mistake_stands_beside_its_field_and_handing_out_leads_there(driver, teacher):
    teacher.show_round(0)
    teacher.add_row("b.settings", "train.lrr", "0.1")
    teacher.wait_for_the_check()
    problem = teacher.editor.round_form.problems["b", "settings"]
    assert "Did you mean 'lr'" in problem.text()
    key = teacher.field("b", "settings").cells[0][0].text
    assert "train.lr" in key.completer().model().stringList()
    teacher.show_round(None)
    driver.key("S", CONTROL)
    assert problem.isVisible() and "Round 1" in teacher.window.banner.message.text()


@pytest.mark.slow
def test_an_arm_goes_to_the_ordinary_editor_and_comes_back(driver, teacher):
    workbench = teacher.workbench
    teacher.show_round(0)
    teacher.add_row("b.settings", "train.lr", "0.25")
    driver.click(teacher.editor.round_form.tools["b"].edit)
    assert workbench.navigation.workspace == "Monitor"
    assert workbench.document.experiment.train.lr == 0.25
    workbench.document.edit({"tricks.mixup": True}, "mixup")
    teacher.press_in_banner("Take them back")
    assert teacher.editor.isVisible()
    assert teacher.draft.rounds[0].b.settings == (("train.lr", "0.25"), ("tricks.mixup", "true"))


@pytest.mark.slow
def test_the_lesson_in_the_player_is_edited_as_a_copy(driver, teacher, tmp_path):
    path = bundled.lessons()["autograd"]
    teacher.workbench.navigation.edit_lesson_requested.emit(path)
    teacher.type("title", "Mine")
    teacher.hand_out(tmp_path / "mine.lesson")
    assert load_lesson(tmp_path / "mine.lesson").rounds == load_lesson(path).rounds
    teacher.workbench.files.open(path)
    teacher.choose_in_menu("Edit this lesson")
    assert teacher.editor.isVisible() and teacher.draft.title == load_lesson(path).title != "Mine"


@pytest.mark.slow
def test_two_runs_become_a_lesson_and_then_a_further_round(
    driver, window, workbench, panels, fit, home, tmp_path
):
    (home / "runs").mkdir(parents=True, exist_ok=True)
    for number, rate in enumerate((0.1, 0.2)):
        fit({"train.lr": rate, "train.steps": 2}).path.rename(home / "runs" / f"{number}.h5")
    teacher = Teacher(driver)
    workbench.navigation.switch("Compare")
    driver.wait(lambda: len(panels["All runs"].runs) == 2)
    panels["All runs"].view.selectAll()
    actions = {action.text(): action for action in panels["All runs"].menu.actions()}
    actions["Save the comparison as a lesson…"].trigger()
    driver.wait(lambda: teacher.draft)
    teacher.press_in_banner("Attach the two runs")
    teacher.type("title", 'A "rate"')
    workbench.navigation.switch("Compare")
    teacher.choose_in_menu("Add the comparison as a round")
    driver.wait(lambda: len(teacher.draft.rounds) == 2)
    driver.will_fill(driver.choosing(home / "runs" / "1.h5"))
    teacher.editor.round_form.tools["a"].run.trigger()
    driver.wait(lambda: teacher.draft.rounds[1].a.settings == (("train.lr", "0.2"),))

    def agree(box):
        assert "4 of your files" in box.text() and "train-images" in box.detailedText()
        box.button(box.StandardButton.Yes).click()

    driver.will_fill(agree, driver.choosing(tmp_path / "rates"))
    driver.click(teacher.editor.hand_out)
    driver.wait(lambda: window.banner.message.text().startswith("Saved"))
    lesson = load_lesson(tmp_path / "rates.lesson")
    assert lesson.title == 'A "rate"' and len(lesson.rounds) == 2
    assert [(arm.name, arm.recorded.steps) for arm in lesson.rounds[0].arms] == [
        ("train.lr=0.1", (1, 2)),
        ("train.lr=0.2", (1, 2)),
    ]


@pytest.mark.slow
def test_a_verdict_becomes_a_lesson(driver, window, workbench):
    study = save_verdict(workbench.document.experiment, "mixup")
    workbench.saved_studies.take(study)
    workbench.saved_studies.select(study.id)
    workbench.navigation.save_as_lesson_requested.emit()
    driver.wait(lambda: workbench.lesson_draft.draft)
    assert ("tricks.mixup", "true") in workbench.lesson_draft.draft.rounds[0].b.settings


@pytest.mark.slow
def test_trying_it_plays_the_draft_and_offers_the_measured_answer(driver, teacher):
    form = teacher.editor.round_form
    finished = []
    teacher.workbench.navigation.lesson_finished.connect(finished.append)
    teacher.show_round(0)
    teacher.write_round("Which?", ("Learns", "Still"), {"train.lr": 0}, expect="b")
    driver.click(teacher.editor.try_it)
    player = teacher.window.panels["Lesson"].player
    assert player.isVisible()
    driver.key("Space")
    driver.wait(lambda: player.result)
    driver.key("Space")
    assert form.isVisible() and finished == []
    assert form.measured.text() == "You expect “Still”, but measured “Learns”."
    assert "Not as expected" in teacher.editor.outline.list.currentItem().text()
    driver.click(form.accept_measured)
    teacher.wait_for_the_check()
    assert teacher.draft.rounds[0].expect == "a" and form.measured.property("tone") == "good"
    assert "Learns" in teacher.editor.preview.headline.text()
