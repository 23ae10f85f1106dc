"""A researcher, a teacher and an admin, each from start to end.

To see them: TRICKBENCH_PICTURES=FOLDER QT_QPA_PLATFORM=xcb xvfb-run pytest -n0 -m '' THIS_FILE
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.app.figure_saving import save_as
from tests.support.photographs import write_patches
from workbench_core import open_run
from workbench_core.spec.catalog import bundled

pytestmark = pytest.mark.timeout(1800)


def write_messy_folder(folder):
    """Photographs, with the stray and broken files that real folders have."""
    write_patches(folder, each=14)
    first, second = sorted(folder.iterdir())[:2]
    (folder / ".ipynb_checkpoints").mkdir()
    (first / "._0.jpg").write_bytes(b"resource fork")
    (first / "cut.jpg").write_bytes((first / "0.jpg").read_bytes()[:700])
    (second / "notes.txt").write_text("to do")
    (second / "1.jpg").rename(second / "LOUD.JPG")
    return folder


@pytest.mark.exhaustive
def test_a_researcher_fine_tunes_asks_for_a_verdict_and_exports(driver, qtbot, tmp_path):
    """It downloads pretrained weights."""
    window = driver.open_window()
    window.begin(None)
    driver.check_screen("researcher-start")

    def name_the_data(dialog):
        dialog.path.setText(str(write_messy_folder(tmp_path / "leaves")))
        driver.check_screen("researcher-data")
        dialog.accept()

    driver.will_fill(name_the_data)
    driver.click(window.panels["Start"].my_data)
    driver.wait(lambda: "cut.jpg" in window.panels["Audit"].problems.toPlainText())
    assert len(window.panels["Audit"].chart.bars) == 12
    driver.check_screen("researcher-audit")
    driver.import_resnet("timm:resnet18.a1_in1k")
    window.workbench.document.edit(
        {"data.image_size": 48, "data.validation": 0.3, "train.epochs": 4, "train.batch_size": 16},
        "",
    )
    driver.check_screen("researcher-model")
    driver.press("train")
    qtbot.waitUntil(lambda: not window.workbench.runs.shown.live, timeout=600_000)
    run = open_run(driver.wait_for_the_end().path)
    assert run.metrics["val/accuracy"] > 3 / 12 and run.skipped["count"] <= 1
    driver.check_screen("researcher-trained")

    panel = window.panels["Verdicts"]
    window.workbench.document.edit({"train.epochs": 2}, "")
    window.workbench.navigation.show_panel("Verdicts")
    panel.form.seeds.setValue(2)
    qtbot.keyClicks(panel.form.change, "freeze")
    driver.click(panel.form.buttons["Try it"])
    qtbot.waitUntil(lambda: not window.workbench.studies.busy, timeout=1_200_000)
    assert panel.result.headline.text().startswith("With freeze")
    assert "as fast" in panel.result.scores.text()
    driver.wait(lambda: panel.result.figure.image)
    driver.check_screen("researcher-verdict")
    driver.click(panel.result.save_figure)
    save_as(driver, tmp_path / "verdict.svg")
    driver.wait(lambda: panel.result.message.text().startswith("Saved"))
    assert "freeze" in (tmp_path / "verdict.svg").read_text()

    window.workbench.document.edit({"train.steps": 3}, "")
    driver.will_fill(driver.choosing(tmp_path / "train.py"))
    window.workbench.save_script()
    driver.wait(lambda: window.banner.message.text().startswith("Wrote"))
    subprocess.run([sys.executable, "train.py"], cwd=tmp_path, check=True)
    assert list(tmp_path.glob("*-weights.pt"))


def leave_full_screen_for_a_projectors_size(driver, window):
    """The window system answers each change later, and would undo a resize that came too soon."""
    driver.qtbot.wait(500)
    window.showNormal()
    driver.qtbot.wait(500)
    window.resize(1280, 720)
    driver.wait(lambda: window.size().toTuple() == (1280, 720))


def wait_until_the_screen_is_complete(driver, player):
    driver.wait(lambda: player.text_pane.is_settled and not player.display.is_busy)


@pytest.mark.exhaustive
def test_a_teacher_gives_three_lessons_from_the_keyboard(driver):
    window = driver.open_window()
    window.resize(1280, 720)
    window.begin(None)
    driver.key("F11")
    if window.screen().size().toTuple() != (1280, 720):
        leave_full_screen_for_a_projectors_size(driver, window)
    driver.check_screen("teacher-start")
    for name in ("autograd", "checkerboards", "fp16"):
        cards = window.panels["Start"].lessons
        while cards.currentRow() < cards.keys.index(bundled.lessons()[name]):
            driver.key("Down")
        driver.key("Return")
        player = window.panels["Lesson"].player
        for round in player.lesson.rounds:
            wait_until_the_screen_is_complete(driver, player)
            driver.key(str(list(round.choices).index(round.options.expect) + 1))
            driver.check_screen(f"teacher-{name}-question")
            assert player.text_pane.verticalScrollBar().maximum() == 0
            driver.key("Space")
            driver.wait(lambda player=player: player.result)
            for _ in player.result.frames:
                driver.key("Space")
            wait_until_the_screen_is_complete(driver, player)
            driver.check_screen(f"teacher-{name}-conclusion")
            assert player.text_pane.guess.text().endswith("As you predicted.")
            assert player.text_pane.verticalScrollBar().maximum() == 0
            assert window.size().toTuple() == (1280, 720)
            driver.key("Space")
        assert window.panels["Start"].isVisible()


@pytest.mark.slow
def test_an_admin_checks_the_installation_in_the_window(driver, window):
    found = []

    def read(dialog):
        driver.wait(lambda: not dialog.summary.text().startswith("Checking"))
        driver.check_screen("admin-doctor")
        found.extend([dialog.summary.text(), *(check.name for check in dialog.checks)])
        dialog.reject()

    driver.will_fill(read)
    window.menus.doctor.trigger()
    assert found[0] == "Trickbench works on this machine." and "shared memory" in found


@pytest.mark.exhaustive
@pytest.mark.skipif(
    "TRICKBENCH_INSTALLER" not in os.environ, reason="needs a built installer, and root"
)
def test_an_admin_installs_checks_upgrades_and_removes_it():
    script = Path(__file__).parents[2] / "packaging" / "try_installer.sh"
    ended = subprocess.run(
        [script, os.environ["TRICKBENCH_INSTALLER"]], capture_output=True, text=True
    )
    assert ended.returncode == 0 and "== Passed" in ended.stdout, ended.stdout + ended.stderr
