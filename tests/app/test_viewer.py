"""The large viewer, with its heat maps, and the panel of feature importance."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from app.widgets.marks import class_colour
from app.widgets.picture import Marks, Picture
from app.widgets.picture_grid import PictureGrid
from app.widgets.viewer.canvas import ImageCanvas, Version
from app.widgets.viewer.opening import viewer_for
from tests.app.driver import LEFT, count_colours
from tests.support import planted
from workbench_core.spec.protocol.origins import Region
from workbench_core.spec.protocol.samples import Box

CLASSES = ["sky", "<b>road", "car"]


def grey(height, width):
    return np.full((height, width, 3), 128, np.uint8)


def colour_at(canvas, across, down):
    """The colour at a point of the image, given in shares of its width and height."""
    image = canvas.image_rect()
    point = image.topLeft() + QPointF(across * image.width(), down * image.height())
    return canvas.grab().toImage().pixelColor(point.toPoint())


def press(qtbot, viewer, key, modifier=Qt.KeyboardModifier.NoModifier):
    viewer.activateWindow()
    qtbot.waitUntil(viewer.isActiveWindow)
    qtbot.keyClick(viewer.canvas, key, modifier)


@pytest.fixture
def grid(qtbot):
    grid = PictureGrid("Pictures")
    qtbot.addWidget(grid)
    grid.resize(200, 200)
    grid.show_pictures([Picture(grey(40, 40), name=f"<i>{n}.png") for n in range(4)])
    grid.show()
    return grid


def test_a_click_or_the_keys_open_a_picture_and_step_through_the_others(qtbot, grid):
    qtbot.mouseClick(grid, LEFT, pos=grid.cells()[1].center())
    viewer = viewer_for(grid)
    assert viewer.isVisible() and viewer.name.text() == "<i>1.png"
    assert viewer.count.text() == "2 of 4" and not viewer.heat.isVisible()
    for _ in range(3):
        press(qtbot, viewer, Qt.Key.Key_Right)
    assert viewer.name.text() == "<i>3.png" and not viewer.next.isEnabled()
    press(qtbot, viewer, Qt.Key.Key_Escape)
    assert not viewer.isVisible()
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Down, Qt.Key.Key_Left, Qt.Key.Key_Return):
        qtbot.keyClick(grid, key)
    assert viewer.isVisible() and viewer.name.text() == "<i>2.png"


def test_the_keys_and_the_mouse_zoom_and_pan(qtbot, grid):
    qtbot.keyClick(grid, Qt.Key.Key_Return)
    viewer = viewer_for(grid)
    canvas = viewer.canvas
    fitted = canvas.image_rect()
    assert QRectF(canvas.rect()).contains(fitted.adjusted(0.01, 0.01, -0.01, -0.01))
    for _ in range(4):
        press(qtbot, viewer, Qt.Key.Key_Plus)
    zoomed = canvas.image_rect()
    assert zoomed.width() == pytest.approx(fitted.width() * 1.25**4)
    press(qtbot, viewer, Qt.Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
    assert canvas.image_rect().top() == pytest.approx(zoomed.top() - 60)
    qtbot.mousePress(canvas, LEFT, pos=QPoint(100, 100))
    qtbot.mouseMove(canvas, QPoint(110, 130))
    qtbot.mouseRelease(canvas, LEFT, pos=QPoint(110, 130))
    moved = canvas.image_rect().topLeft() - zoomed.topLeft()
    assert moved.toTuple() == pytest.approx((10, -30))
    press(qtbot, viewer, Qt.Key.Key_1)
    assert viewer.zoom_text.text() == "100%"
    press(qtbot, viewer, Qt.Key.Key_0)
    assert canvas.image_rect() == fitted


@given(st.integers(0, 299), st.integers(0, 199), st.integers(1, 8))
def test_the_wheel_keeps_the_point_under_the_pointer(qapp, x, y, notches):
    canvas = ImageCanvas()
    canvas.resize(300, 200)
    canvas.show_version(Version("Original", grey(400, 600)))
    point = QPointF(x, y)
    before = (point - canvas.image_rect().topLeft()) / canvas.scale
    buttons, keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    turn, phase = QPoint(0, 120 * notches), Qt.ScrollPhase.NoScrollPhase
    wheel = QWheelEvent(point, point, QPoint(), turn, buttons, keys, phase, False)
    QApplication.sendEvent(canvas, wheel)
    after = (point - canvas.image_rect().topLeft()) / canvas.scale
    assert canvas.scale > 0.5 and after.toTuple() == pytest.approx(before.toTuple(), abs=1e-6)


def test_masks_and_boxes_lie_in_the_models_frame_and_have_a_legend(qtbot, grid):
    halves = np.repeat([[0, 1]], 2, axis=0)
    box = Box(class_index=2, left=5, top=5, right=15, bottom=15)
    labelled = Marks("Labelled", CLASSES, halves, [box], size=(20, 20))
    predicted = Marks("Predicted", CLASSES, np.ones((2, 2), int))
    cropped = Version(
        "Original", grey(40, 80), Region(left=0.25, right=0.75), [labelled, predicted]
    )
    qtbot.keyClick(grid, Qt.Key.Key_Return)
    viewer = viewer_for(grid)
    viewer.show_versions([cropped])
    canvas, boxes = viewer.canvas, viewer.marks.boxes
    assert viewer.marks.shown == [predicted] and "sky" not in viewer.marks.legend.text()
    boxes["Labelled"].setChecked(True)
    assert not boxes["Predicted"].isChecked()
    assert "&lt;b&gt;road" in viewer.marks.legend.text() and "car" in viewer.marks.legend.text()
    for across, index in ((0.3, 0), (0.7, 1)):
        hue = colour_at(canvas, across, 0.9).hue()
        assert hue == pytest.approx(class_colour(index).hue(), abs=2)
    assert colour_at(canvas, 0.2, 0.9).name() == "#808080"
    assert colour_at(canvas, 0.625, 0.6) == class_colour(2)
    assert "dotted line" in viewer.size_note.text()


def choose(choice, text):
    choice.setCurrentText(text)
    choice.activated.emit(choice.currentIndex())


def test_a_picture_of_the_batch_opens_as_its_file_with_the_map_on_the_patch(
    driver, workbench, panels, tmp_path
):
    places = planted.write_planted(tmp_path / "images")
    values = {"data.resize": "crop", "data.image_size": 24, "data.augment": ["normalise"]}
    model = {"nodes": planted.POOLED_CNN}
    workbench.open_run(planted.train_on(tmp_path / "run.h5", tmp_path / "images", model, values))
    workbench.navigation.show_panel("Batch")
    driver.wait(lambda: panels["Batch"].shows_data and panels["Batch"].grid.cells())
    grid = panels["Batch"].grid
    driver.qtbot.mouseClick(grid, LEFT, pos=grid.cells()[0].center())
    viewer = viewer_for(grid)
    driver.wait(lambda: viewer.full)
    assert viewer.canvas.version.pixels.shape == (planted.HEIGHT, planted.WIDTH, 3)

    choose(viewer.heat.method, "Grad-CAM")
    for _ in range(2):
        driver.wait(lambda: viewer.heat.heat_map)
        left, top = next(at for file, at in places.items() if str(file) == viewer.name.text())
        across = (left + planted.PATCH / 2) / planted.WIDTH
        down = (top + planted.PATCH / 2) / planted.HEIGHT
        viewer.heat.slider.setValue(100)
        assert colour_at(viewer.canvas, across, down).lightness() > 110
        assert colour_at(viewer.canvas, across, (down + 0.5) % 1).lightness() < 70
        assert count_colours(viewer.heat.legend) > 100
        driver.click(viewer.next)
        assert viewer.canvas.heat is None  # The last picture's map must not lie on this one.
    assert viewer.heat.layer.texts()[1:3] == ["tokens (12×12)", "relu2 (12×12)"]
    choose(viewer.heat.target, "blue")
    choose(viewer.heat.method, "Occlusion")
    driver.wait(lambda: viewer.heat.heat_map)
    assert viewer.heat.message.text().startswith("Occlusion for blue")

    viewer.reject()
    workbench.navigation.show_panel("Importance")
    driver.click(panels["Importance"].measure)
    driver.wait(lambda: "needs a table" in panels["Importance"].summary.text())


@pytest.mark.slow
def test_the_importance_of_a_tables_columns_is_drawn(driver, workbench, panels, tmp_path):
    table = planted.write_shop(tmp_path / "shop.csv")
    workbench.open_run(planted.train_on(tmp_path / "run.h5", table, {"source": "mlp"}))
    driver.wait_for_the_end()
    workbench.navigation.show_panel("Importance")
    panel = panels["Importance"]
    driver.click(panel.measure)
    driver.wait(lambda: panel.importances)
    assert panel.importances.columns[0].name == "price" and "±" in panel.chart.figures[0]
    assert count_colours(panel.chart) > 3
    choose(panel.by, "By the loss")
    driver.wait(lambda: panel.importances and panel.importances.metric == "loss")
