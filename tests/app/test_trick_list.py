"""The order of the trick list, its folds, and that it holds still under the user's hand."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication

from app.panels.settings.trick_list import TrickList
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.protocol.trick_sections import ON, SUGGESTED, UNAVAILABLE
from workbench_core.spec.protocol.tricks import TrickAvailability


def report(**fields_by_trick):
    """What the service might say: every trick runs, but for the fields given."""
    usual = {"available": True, "reason": "", "code": {}, "layers": []}
    return [
        TrickAvailability(name=name, **usual | fields_by_trick.get(name, {}))
        for name in TRICKS.names()
    ]


def rows_in_view(panel):
    toggles = [toggle for toggle in panel.toggles.built.values() if toggle.isVisible()]
    return [toggle.entry.name for toggle in sorted(toggles, key=top_of)]


def top_of(widget):
    for _ in range(5):  # A change of size travels up through the layouts, one in each round.
        QApplication.processEvents()
    return widget.mapTo(widget.window(), QPoint()).y()


@pytest.fixture
def panel(qtbot, headless):
    headless.document.edit({"tricks.set_to_none": True}, "")
    panel = TrickList(headless.document, headless.settings)
    qtbot.addWidget(panel)
    panel.setGeometry(200, 200, 340, 420)
    with qtbot.waitActive(panel):
        panel.show()
    panel.show_availability(
        report(ema={"suggestion": "It helps."}, tf32={"available": False, "reason": "No GPU."})
    )
    return panel


def test_only_what_is_on_or_suggested_is_built_and_a_search_finds_the_rest(panel):
    assert rows_in_view(panel) == list(panel.toggles.built) == ["set_to_none", "ema"]
    assert panel.toggles["ema"].suggestion.text() == "It helps."
    listed = [name for names in panel.listed.values() for name in names]
    assert sorted(listed) == sorted(TRICKS.names()) and listed[-1] == "tf32"
    panel.search.setText("tf32")
    assert rows_in_view(panel) == panel.listed[UNAVAILABLE] == ["tf32"]
    assert panel.toggles["tf32"].reason.text() == "No GPU."
    panel.search.clear()
    assert rows_in_view(panel) == ["set_to_none", "ema"]


def test_folds_are_remembered_but_not_those_of_a_search(qtbot, panel, headless):
    panel.sections["Memory"].fold.click()
    panel.sections[SUGGESTED].fold.click()
    panel.search.setText("tf32")
    panel.sections[UNAVAILABLE].fold.click()
    again = TrickList(headless.document, headless.settings)
    qtbot.addWidget(again)
    opened = {title for title, section in again.sections.items() if section.fold.isChecked()}
    assert opened == {ON, "Your own", "Memory"}


def test_a_ticked_row_stays_put_and_keeps_the_focus_until_the_user_leaves(qtbot, panel):
    for title in ("Averaging and validation", "Debugging"):
        panel.sections[title].fold.click()
    box = panel.toggles["overfit_batch"].box
    box.setFocus()
    top_of(box)
    panel.list.verticalScrollBar().setValue(panel.list.verticalScrollBar().maximum())
    place = top_of(box)
    for is_on in (True, False, True):
        qtbot.keyClick(box, Qt.Key.Key_Space)
        panel.show_availability(report(mixup={"suggestion": "It helps too."}))
        # The row of the trick that conflicts with it lies above, and gains or loses a note.
        assert panel.toggles["early_stopping"].reason.isVisible() == is_on
        assert top_of(box) == place and box.hasFocus() and box.isChecked() == is_on
    panel.search.setFocus()
    assert rows_in_view(panel)[:3] == ["overfit_batch", "set_to_none", "mixup"]


def test_folding_a_ticked_row_away_does_not_make_the_next_one_move(panel):
    panel.sections["Speed"].fold.click()
    panel.sections["Memory"].fold.click()
    box = panel.toggles["accumulation"].box
    box.setFocus()
    panel.toggles["inplace"].box.click()
    panel.sections["Speed"].fold.click()
    place = top_of(box)
    box.click()
    assert top_of(box) == place and panel.listed[ON] == ["set_to_none"]


def test_a_trick_that_comes_on_inside_a_fold_is_shown_at_once(panel, headless):
    box = panel.toggles["ema"].box
    box.setFocus()
    headless.document.edit({"tricks.clipping": True}, "")
    assert rows_in_view(panel) == ["clipping", "set_to_none", "ema"] and box.hasFocus()


def test_tab_goes_down_the_list_and_space_opens_a_fold(qtbot, panel):
    def press(key):
        qtbot.keyClick(panel.focusWidget(), key)
        return panel.focusWidget()

    panel.sections["Memory"].fold.setFocus()
    press(Qt.Key.Key_Space)
    first = panel.toggles[panel.listed["Memory"][0]]
    stops = [press(Qt.Key.Key_Tab) for _ in range(3)]
    assert stops == [first.box, first.helps, first.about]
