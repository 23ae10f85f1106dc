"""Typing numbers into the forms, and moving through them with Tab."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication

from app.panels.settings.train_panel import TrainPanel
from app.widgets.basic import Fold


@pytest.fixture
def panel(headless, qtbot):
    panel = TrainPanel(headless)
    qtbot.addWidget(panel)
    panel.resize(340, 900)
    with qtbot.waitActive(panel):
        panel.show()
    return panel


def enter(qtbot, field, text):
    field.text.setFocus()
    field.text.setText(text)
    qtbot.keyClick(field.text, Qt.Key.Key_Return)


def test_a_decimal_comma_and_persian_digits_are_taken_and_shown_as_read(panel, headless, qtbot):
    fields = panel.form.fields
    enter(qtbot, fields["train.lr"], "0,01")
    enter(qtbot, fields["train.epochs"], "۱۲")
    enter(qtbot, fields["name"], "۱,۵")
    experiment = headless.document.experiment
    assert (experiment.train.lr, experiment.train.epochs, experiment.name) == (0.01, 12, "۱,۵")
    assert [fields[key].text.text() for key in ("train.lr", "train.epochs")] == ["0.01", "12"]


def test_a_comma_that_may_be_a_thousands_mark_holds_up_training(panel, headless, qtbot):
    before = headless.document.experiment
    enter(qtbot, panel.form.fields["train.lr"], "1,000")
    assert "Type 1000 or 1.000" in panel.form.errors["train.lr"].text()
    assert headless.document.experiment == before and not headless.checks.commit_forms()
    enter(qtbot, panel.form.fields["train.lr"], "1,0")
    assert headless.document.experiment.train.lr == 1 and headless.checks.commit_forms()


def test_tab_goes_down_the_form_with_every_fold_open(panel, headless, qtbot):
    headless.document.edit({"train.optimizer": "sgd"}, "")
    for fold in panel.findChildren(Fold):
        fold.setChecked(True)
    qtbot.wait(20)
    first = panel.form.fields["name"].text
    first.setFocus()
    stops = [first]
    for _ in range(60):
        qtbot.keyClick(stops[-1], Qt.Key.Key_Tab)
        if QApplication.focusWidget() in (first, panel):
            break
        stops.append(QApplication.focusWidget())
    heights = [stop.mapTo(panel.widget(), QPoint(0, stop.height() // 2)).y() // 8 for stop in stops]
    assert heights == sorted(heights)
    shown = {field.spec.label for field in panel.form.fields.values() if field.isVisible()}
    assert {"Batch size", "Steps"} <= shown <= {stop.accessibleName() for stop in stops}
