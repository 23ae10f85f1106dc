"""How saved studies are listed and shown, and how they come back beside the toggles."""

import subprocess
import sys

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication

from app.state.measured import trick_verdicts
from app.widgets.theme import DARK
from tests.app.figure_saving import save_as
from tests.app.saved_verdicts import row_on, save_answer, save_verdict
from tests.app.test_sweeps import save_simulated_sweep
from tests.support.sweeps import plan_of
from workbench_core.lessons.draft_checks import check_draft
from workbench_core.locations import resource
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.tuning import Tuned, TuningTrial
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.studies.saved.files import list_studies
from workbench_core.studies.saved.question import Question


def open_studies(driver, experiment):
    """A new window, once it has listed every saved study."""
    window = driver.open_window(experiment)
    window.workbench.navigation.switch("Studies")
    driver.wait(lambda: window.panels["Saved studies"].list.count() == len(list_studies()))
    return window.panels


@pytest.mark.parametrize(
    ("measured", "edit", "is_shown"),
    [
        ({}, {}, True),
        ({}, {"name": "Another name"}, True),
        ({}, {"tricks.mixup": True}, True),
        ({"tricks.mixup.alpha": 0.7}, {"tricks.mixup": False}, True),
        ({}, {"tricks.mixup.alpha": 0.7}, False),
        ({"tricks.mixup.alpha": 0.7}, {"tricks.mixup.alpha": 0.6}, False),
        ({}, {"train.lr": 0.5}, False),
        ({}, {"tricks.ema": True}, False),
    ],
)
def test_a_verdict_belongs_to_the_experiment_that_it_measured(small, measured, edit, is_shown):
    experiment = small.with_values(measured)
    save_verdict(experiment, "mixup")
    found = trick_verdicts(list_studies(), experiment.with_values(edit))
    assert list(found) == (["mixup"] if is_shown else [])


def test_a_toggle_says_which_way_round_its_verdict_is(small):
    both = small.with_values({"tricks.mixup": True, "tricks.ema": True})
    cumulative = VerdictSettings(cumulative=True)
    steps = [row_on("mixup", on_top_of=[]), row_on("ema", on_top_of=["mixup"])]
    staircase = save_answer(
        Question(kind="ablation", experiment=both, settings=cumulative), rows=steps
    )
    assert trick_verdicts([staircase], both) == {}

    forest = save_answer(
        Question(kind="ablation", experiment=both), rows=[row_on("mixup"), row_on("ema")]
    )
    removal = save_answer(
        Question(kind="verdict", experiment=both, tried={"tricks.ema": False}),
        rows=[row_on(None, tried="tricks.ema=false", gain=0.03)],
    )
    found = trick_verdicts([removal, forest], both)
    assert found["mixup"].describe().startswith("With it: accuracy +2.0 points")
    assert found["ema"].describe().startswith("Without it: accuracy +3.0 points")


@pytest.mark.slow
def test_a_result_reads_as_a_sentence_and_a_figure(driver, small, tmp_path):
    save_verdict(small.with_values({"name": "<b>Mine</b>"}), "mixup", gain=0.005, more_seeds=7)
    panels = open_studies(driver, small)
    result, toggle = panels["Verdicts"].result, panels["Tricks"].toggles["mixup"]
    assert not result.isVisible()
    driver.click(toggle.verdict)
    assert result.headline.text().startswith("With mixup,")
    assert "81.5%" in result.scores.text() and "81.0%" in result.scores.text()
    assert "seeds" in result.limit.text() and result.more_seeds.value() == 7
    assert "<b>Mine</b>" in result.caption.text() and not result.moved_on.isVisible()

    assert not result.table.isVisible()
    form = panels["Verdicts"].form
    form.change.setFocus()
    for control in (
        *(form.seeds, form.buttons["Try it"], form.buttons["Ablate"], form.options, form.others),
        form.own_commands,
        *(result.more_seeds, result.add_seeds, result.copy_method, result.save_figure),
        *(result.as_lesson, result.details),
    ):
        driver.key("Tab")
        assert control.hasFocus()
    driver.key("Space")
    assert result.table.isVisible() and result.table.cells[1][:2] == ["mixup", 0.9]
    driver.click(result.copy_method)
    assert "3 seeds" in QApplication.clipboard().text()

    driver.window.menus.themes["dark"].trigger()
    driver.wait(
        lambda: result.figure.image and result.figure.image.pixelColor(0, 0) == QColor(DARK.base)
    )
    driver.click(result.save_figure)
    save_as(driver, tmp_path / "verdict.svg")
    driver.wait(lambda: result.message.text().startswith("Saved"))
    drawn = (tmp_path / "verdict.svg").read_text()
    assert "Accuracy" in drawn and DARK.base not in drawn

    driver.workbench.document.edit({"train.lr": 0.5}, "")
    assert "train.lr" in result.moved_on.text() and not toggle.verdict.text()
    driver.will_answer("Discard")
    driver.click(result.reopen)
    assert driver.workbench.document.experiment.name == "<b>Mine</b>"
    assert toggle.verdict.text() and not result.moved_on.isVisible()


def test_the_list_is_worked_by_keyboard_and_outlives_a_damaged_study(driver, small):
    damaged = save_verdict(small, "ema")
    (damaged.folder / "study.json").write_text("{")
    tuned = Tuned({"train.threads": 1}, "One thread is faster.", [TuningTrial("threads", "kept")])
    save_answer(Question(kind="tuning", experiment=small, goal="speed"), tuned=tuned)
    panels = open_studies(driver, small)
    studies, panel = panels["Saved studies"], panels["Verdicts"]

    studies.list.setFocus()
    driver.key("Home")
    assert panel.result.headline.text() == "One thread is faster."
    driver.click(panel.result.apply)
    assert driver.workbench.document.experiment.train.threads == 1
    assert not panel.result.apply.isVisible()
    driver.press("undo")
    assert driver.workbench.document.experiment == small and panel.result.apply.isVisible()

    studies.list.setFocus()
    driver.key("Down")
    assert "is damaged" in panel.hint.text() and not panel.result.isVisible()
    driver.will_answer("No")
    driver.click(studies.delete)
    assert damaged.folder.exists()
    studies.list.setFocus()
    driver.will_answer("Yes")
    driver.key("Delete")
    driver.wait(lambda: studies.list.count() == 1)
    assert not damaged.folder.exists()


@pytest.mark.slow
def test_a_verdict_on_an_own_trick_appears_when_its_experiment_is_opened(
    driver, small, monkeypatch
):
    monkeypatch.setattr(user_code, "trusted", set())
    own = small.with_values({"plugins": [str(resource("examples", "my_ideas.py"))]})
    trick = next(entry.name for entry in own.catalog if entry.name not in small.catalog)
    user_code.trust(own.python_files())
    save_verdict(own, trick)
    panels = open_studies(driver, small)
    driver.workbench.document.replace(own, None)
    assert panels["Tricks"].toggles[trick].verdict.text().startswith("With it: accuracy +2.0")


@pytest.mark.slow
def test_a_study_that_a_command_makes_appears_and_says_why_it_failed(driver, small):
    panels = open_studies(driver, small)
    studies, result = panels["Saved studies"], panels["Verdicts"].result
    question = Question(kind="verdict", experiment=small, trick="mixup")
    save_answer(question, status="failed", error="The disk is full.")
    driver.wait(studies.list.count)
    studies.list.setCurrentRow(0)
    assert "The disk is full." in studies.list.item(0).text()
    assert result.status.text() == "This study failed. The disk is full."
    assert result.resume.isVisible() and not result.figure.isVisible()
    assert not result.add_seeds.isVisible() and not studies.open_runs.isEnabled()


@pytest.mark.slow
def test_a_sweeps_entry_opens_its_own_panel_and_its_runs(driver, small):
    verdict = save_verdict(small, "mixup")
    save_simulated_sweep(small, plan_of(["train.lr=0.001,0.01", "train.optimizer=sgd"], seeds=2))
    panels = open_studies(driver, small)
    studies, workbench = panels["Saved studies"], driver.workbench
    studies.list.setCurrentRow(0)
    driver.wait(lambda: panels["Sweep"].table.rowCount() == 2)
    assert panels["Verdicts"].visibleRegion().isEmpty()

    requested = []
    workbench.library.selection_requested.connect(requested.append)
    workbench.library.show_folder(verdict.folder, verdict.title)
    driver.click(studies.open_runs)
    driver.wait(lambda: requested)
    assert len(requested[0]) == 4 and not panels["All runs"].all_runs.isVisible()

    workbench.navigation.switch("Studies")
    driver.will_answer("Yes")
    driver.click(studies.delete)
    driver.wait(lambda: studies.list.count() == 1)
    assert workbench.sweeps.shown is None


@pytest.mark.slow
def test_a_row_of_an_ablation_opens_from_its_toggle_and_becomes_a_lesson(driver, small):
    both = small.with_values({"tricks.mixup": True, "tricks.ema": True})
    rows = [row_on(trick) for trick in both.tricks]
    save_answer(Question(kind="ablation", experiment=both), rows=rows)
    panels = open_studies(driver, both)
    workbench = driver.window.workbench
    result = panels["Verdicts"].result
    driver.qtbot.keyClick(panels["Tricks"].toggles["ema"].verdict, Qt.Key.Key_Space)
    assert result.rows.currentText() == "ema" and result.headline.text().startswith("With ema,")

    driver.click(result.as_lesson)
    driver.wait(lambda: workbench.lesson_draft.draft)
    arms = check_draft(workbench.lesson_draft.draft, None).lesson.rounds[0].arms
    assert [set(arm.experiment.tricks) for arm in arms] == [{"mixup"}, {"mixup", "ema"}]

    workbench.navigation.switch("Studies")
    driver.qtbot.keyClick(result.rows, Qt.Key.Key_Home)
    assert "2 tricks" in result.headline.text() and not result.as_lesson.isVisible()


@pytest.mark.slow
@pytest.mark.cold_start
def test_the_window_opens_without_the_libraries_that_results_need():
    program = (
        "import sys, app.shell.window; print(*{'matplotlib', 'scipy', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
