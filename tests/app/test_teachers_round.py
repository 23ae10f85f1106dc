"""A teacher's whole round: write, hand out, answer, tally and export."""

import json
import shutil
import subprocess

import pytest

from tests.app.lesson_writing import Teacher
from tests.support.menus import trigger
from workbench_core import open_run

pytestmark = pytest.mark.slow


@pytest.fixture
def sit_down(driver, monkeypatch, tmp_path):
    """Closes the open window, and opens one in the home folder of that person."""

    def sit_down(person, experiment=None):
        if driver.windows:
            driver.window.shut_down()
        monkeypatch.setenv("TRICKBENCH_HOME", str(tmp_path / person))
        return driver.open_window(experiment)

    return sit_down


def choose_in_menu(driver, text):
    trigger(driver.window.panels["Lesson"].menu, text)


def write_and_hand_out(driver, path):
    teacher = Teacher(driver)
    teacher.choose_in_menu("New lesson")
    teacher.type("title", "Rates & <steps>")
    teacher.type("text", r"A step is $\eta \nabla L$.")
    teacher.editor.lesson_form.words_fold.click()
    teacher.type("words.answers_save", "Сохранить")
    loss = {"measure": "val/loss"}
    teacher.show_round(0)
    teacher.write_round(
        "Which is *lower*?", ("Moves", "Still"), {"train.lr": 0}, **loss, expect="a"
    )
    teacher.type("explanation", "A rate of zero never moves.")
    teacher.type("knob.key", "train.lr")
    for value in ("0", "0.0001"):
        teacher.add_row("knob.values", value)
    driver.click(teacher.editor.outline.add)
    teacher.write_round("And twice?", ("Once", "Again"), {}, **loss, expect="same")
    teacher.hand_out(path, files="Yes")


def race(driver, key):
    """Guesses with that key, races, and returns the losses that the run files hold."""
    player = driver.window.panels["Lesson"].player
    driver.key(key)
    driver.key("Space")
    driver.wait(lambda: player.round_index in player.results)
    return [open_run(path).metrics["val/loss"] for path in player.result.paths]


def save_answers(driver, begin, path, name=None):
    def type_name(dialog):
        dialog.name.setText(name)
        dialog.accept()

    path.parent.mkdir(parents=True, exist_ok=True)
    driver.will_fill(*([] if name is None else [type_name]), driver.choosing(path))
    begin()
    assert path.is_file()


def export_handout(driver, path):
    choose_in_menu(driver, "Export as a handout…")
    driver.will_fill(driver.choosing(path))
    driver.click(driver.window.panels["Lesson"].handout_dialog.save)
    driver.wait(lambda: driver.window.banner.message.text().startswith(f"Saved {path}"))


def test_a_lesson_is_written_handed_out_answered_tallied_and_exported(
    driver, sit_down, small, tmp_path
):
    handed_out, handed_in = tmp_path / "rates.lesson", tmp_path / "handed-in"
    sit_down("teacher", small.with_values({"model.source": "mlp"}))
    write_and_hand_out(driver, handed_out)

    # Ana turns the knob, and saves from the banner that Finish brings up.
    window = sit_down("ana")
    driver.drop(window, handed_out)
    player = window.panels["Lesson"].player
    losses = race(driver, "1")
    tries = []
    player.knob_tried.connect(lambda index, value, result: tries.append(value))
    player.play.show_knob()
    player.play.turn_knob(1)
    player.play.race_again()
    driver.wait(lambda: tries)
    driver.key("Space")
    race(driver, "3")
    driver.key("Space")
    assert window.panels["Start"].lessons.cards[0].is_done
    (button,) = window.banner.action_buttons
    assert button.text() == "Сохранить"
    save_answers(driver, button.click, handed_in / "1" / "my.answers", name="=Ana")

    # Bo guesses wrong and hands in early. He loses the file, restarts, and tries a better guess.
    window = sit_down("bo")
    download = shutil.copy(handed_out, tmp_path / "download.lesson")
    window.workbench.files.open(download)
    race(driver, "2")
    driver.wait(lambda: window.workbench.course.handed_out)
    download.unlink()

    def save_from_menu():
        choose_in_menu(driver, "Save my answers…")

    save_answers(driver, save_from_menu, handed_in / "2" / "early.answers", name="Bo")
    window = sit_down("bo")
    window.workbench.navigation.switch("Start")
    window.panels["Start"].lessons.setFocus()
    driver.key("Return")
    for key in ("1", "3"):
        race(driver, key)
        driver.key("Space")
    save_answers(driver, save_from_menu, handed_in / "2" / "late.answers")
    text = (handed_in / "2" / "late.answers").read_text("utf-8")
    assert json.loads(text)["name"] == "Bo" and str(tmp_path) not in text

    window = sit_down("teacher")
    driver.will_fill(driver.choosing(handed_in))
    choose_in_menu(driver, "Tally a folder of answers…")
    driver.wait(lambda: window.panels["Tally"].view)
    view = window.panels["Tally"].view
    assert view.students.cells[1:] == [
        ["=Ana", "2 of 2", "✓ Moves", "✓ About the same", 1],
        ["Bo", "1 of 2", "✗ Still", "✓ About the same", 0],
    ]
    first = view.tally.lessons[0].rounds[0]
    assert (first.question, first.measured["a"]) == ("Which is lower?", 2)
    assert [spread.median for spread in first.spreads] == pytest.approx(losses, rel=1e-4)
    assert [chart.verdict.text() for chart in view.charts] == [
        "1 of 2 guessed right.",
        "2 of 2 guessed right.",
    ]

    window.workbench.files.open(handed_out)
    for name in ("handout.html", "handout.pdf"):
        export_handout(driver, tmp_path / name)
    html = (tmp_path / "handout.html").read_text("utf-8")
    expected = ["A rate of zero never moves.", "And twice?", f"{losses[0]:.3g}"]
    assert [text for text in ["Rates &amp; &lt;steps&gt;", *expected] if text not in html] == []
    assert (tmp_path / "handout.pdf").read_bytes().startswith(b"%PDF")
    if shutil.which("pdftotext"):  # It is part of poppler-utils.
        printed = subprocess.check_output(["pdftotext", tmp_path / "handout.pdf", "-"]).decode()
        assert [text for text in ["Rates & <steps>", *expected] if text not in printed] == []
