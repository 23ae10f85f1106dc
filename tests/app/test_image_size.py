"""Typing a height and a width, and a size that is too large for the memory."""

import pytest

from app.widgets.fields import make_field
from workbench_core.spec.experiment.data_options import DataOptions


def test_two_numbers_are_read_however_they_are_typed(qtbot):
    field = make_field(DataOptions.specs()["image_size"])
    qtbot.addWidget(field)
    for text in ("360x480", "360 × 480", "[360, 480]", "360 480", "W=480, H=360", "h360 w480"):
        assert field.parse(text) == [360, 480]
    assert [field.parse(text) for text in ("64", "auto", "w 3, w 4")] == [64, "auto", "w 3, w 4"]
    for value in ([-1000.5, 1e-05], [[0, 1], [2, 3]], 64):
        assert field.parse(field.format(value)) == value


@pytest.mark.slow
def test_the_form_names_the_height_and_a_huge_size_is_refused(driver, window, workbench, panels):
    field = panels["Data"].corrections.fields["data.image_size"]
    driver.type(field, "36x48")
    assert workbench.document.experiment.data.image_size == (36, 48)
    assert field.text.text() == "height 36, width 48"
    driver.press("undo")
    assert field.text.text() == "auto"

    workbench.document.edit({"data.source": "fashion-mini", "data.share": 1.0}, "")
    workbench.document.edit({"data.image_size": 4096, "train.batch_size": 8192}, "")
    driver.wait(lambda: "a step needs at least" in panels["Data"].too_large.text())
    driver.press("train")
    driver.wait(lambda: "a step needs at least" in window.banner.message.text())
