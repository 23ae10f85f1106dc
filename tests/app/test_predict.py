"""The Predict panel translates typed sentences, and generates a GAN's images."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt

from tests.support.tasks import tiny


@pytest.mark.slow
def test_a_sentence_is_translated_and_images_are_generated_and_saved(
    driver, workbench, panels, fit, task_data, tmp_path
):
    panel = panels["Predict"]
    workbench.open_run(fit(base=tiny("translation", task_data)).path)
    driver.wait_for_the_end()
    workbench.navigation.show_panel("Predict")
    assert panel.sentence.isVisible() and not panel.generator.isVisible()
    for count, sentence in enumerate(("The dog", "The <b>zebra"), 1):
        driver.qtbot.keyClicks(panel.sentence.text, sentence)
        driver.qtbot.keyClick(panel.sentence.text, Qt.Key.Key_Return)
        driver.wait(lambda count=count: panel.table.rowCount() == count)
    header, newest, oldest = panel.table.cells
    assert header == ["Source", "Translation", "Not in the vocabulary"]
    assert (newest[0], oldest[0], oldest[2]) == ("The <b>zebra", "The dog", "")
    assert "zebra" in newest[2] and "'zebra'" in panel.warnings.text()
    driver.check_screen("predict-sentences")

    workbench.open_run(fit(base=tiny("gan", task_data)).path)
    driver.wait(panel.generator.isVisible)
    assert panel.placeholder.isVisible() and not panel.save.isEnabled()
    assert not (panel.table.isVisible() or panel.sentence.isVisible() or panel.warnings.text())
    panel.generator.count.setValue(5)
    driver.click(panel.generator.generate)
    driver.wait(lambda: len(panel.grid.pictures) == 5)
    first = panel.grid.pictures[0]
    assert "% real" in first.lines[0][0] and "discriminator" in panel.explanation.text()
    driver.click(panel.generator.new_seed)
    driver.wait(lambda: panel.grid.pictures[0] is not first)
    shown = panel.grid.pictures[0].pixels
    assert not np.array_equal(shown, first.pixels)
    assert f"from seed {panel.generator.seed.value()}." in panel.message.text()

    panel.generator.count.setValue(9)  # What is saved is what is shown.
    driver.will_fill(driver.choosing(tmp_path / "made.csv"))
    driver.click(panel.save)
    driver.wait(lambda: "Saved 5 predictions" in panel.message.text())
    files = sorted((tmp_path / "made-images").iterdir())
    assert len(files) == 5 and np.array_equal(np.reshape(Image.open(files[0]), shown.shape), shown)
