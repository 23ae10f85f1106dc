"""The sample browser in the window."""

import numpy as np
import pytest
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter

from app.panels.data.sample_drawing import SamplePainter, legend_of
from app.widgets.marks import class_colour
from app.widgets.theme import LIGHT
from tests.support.datasets import write_classes
from workbench_core.spec.protocol.images import EncodedImage
from workbench_core.spec.protocol.samples import (
    IGNORED_PIXEL,
    Box,
    EncodedMask,
    SamplePage,
    ShownSample,
)


def captions(panel):
    return [panel.grid.item(row).text() for row in range(panel.grid.count())]


def choose(choice, text):
    choice.setCurrentText(text)
    choice.activated.emit(choice.currentIndex())


@pytest.fixture
def browser(driver, workbench, panels, tmp_path):
    folder = write_classes(tmp_path / "pets", {"<b>cat": 60, "dog": 40}, size=(8, 8))
    (folder / "dog" / "9.png").write_text("no picture")
    workbench.document.edit({"data.source": folder}, "")
    workbench.navigation.show_panel("Samples")
    driver.wait(lambda: workbench.sample_pages.page)
    return panels["Samples"]


def test_samples_are_paged_filtered_and_enlarged(driver, workbench, browser):
    assert captions(browser) == ["<b>cat"] * 48
    browser.grid.setFocus()
    driver.key("PageDown")
    driver.wait(lambda: browser.position.text() == "49 to 96 of 100")
    browser.page_number.setValue(3)
    driver.wait(lambda: browser.position.text() == "97 to 100 of 100")
    assert "Left out: 9.png" in captions(browser) and not browser.next.isEnabled()

    choose(browser.classes, "dog")
    choose(browser.split, "Validation")
    driver.wait(lambda: browser.position.text() == "1 to 4 of 4")
    browser.grid.setCurrentRow(1)
    driver.qtbot.keyClick(browser.grid, Qt.Key.Key_Return)
    dialog, samples = browser.dialog, workbench.sample_pages.page.samples
    driver.wait(dialog.isVisible)
    assert dialog.name.text() == samples[1].name and "Target: dog" in dialog.facts.text()
    dialog.activateWindow()
    driver.wait(dialog.isActiveWindow)
    driver.qtbot.keyClick(dialog, Qt.Key.Key_Right)
    driver.wait(lambda: dialog.name.text() == samples[2].name)


def test_a_page_of_earlier_settings_never_shows(driver, workbench, browser):
    pages = workbench.sample_pages
    shapes = []
    pages.changed.connect(lambda: pages.page and shapes.append(pages.page.input_shape))
    pages.go_to(1)
    pages.enlarge(0)
    workbench.document.edit({"data.image_size": 5}, "")
    assert pages.page is None and not browser.grid.isVisible()
    driver.wait(lambda: pages.page)
    assert shapes == [(3, 5, 5)] and pages.page.start == 48 and not browser.dialog.isVisible()


def test_masks_and_boxes_are_drawn_where_they_lie_and_named_in_the_legend(qapp):
    mask = np.zeros((10, 20), int)
    mask[:, 10:] = 30
    mask[5:, :10] = IGNORED_PIXEL
    sample = ShownSample(
        name="scene",
        split="train",
        image=EncodedImage.from_array(np.zeros((10, 20, 1), np.uint8)),
        mask=EncodedMask.from_array(mask),
        boxes=[Box(class_index=2, left=24, top=4, right=36, bottom=16)],
    )
    classes = ["sky", "absent", "car", *["absent"] * 27, "<b>road"]
    page = SamplePage(total=1, start=0, samples=[sample], classes=classes, input_shape=(1, 20, 40))
    image = QImage(200, 100, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        SamplePainter(page, LIGHT, True, names=False).paint(painter, sample, QRectF(image.rect()))
    for x, index in ((50, 0), (150, 30)):
        assert image.pixelColor(x, 40).hue() == pytest.approx(class_colour(index).hue(), abs=2)
    assert len({image.pixelColor(x, 75).name() for x in range(20, 40)}) == 2  # The stripes.
    assert image.pixelColor(120, 50) == class_colour(2)
    legend = legend_of([sample], classes)
    assert "&lt;b&gt;road" in legend and "car" in legend and "ignored" in legend
    assert "absent" not in legend
