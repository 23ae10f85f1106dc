"""How the window names the run on show, points to evidence in it, and tells the user things."""

from PySide6.QtWidgets import QLabel

from app.state.notices import Notice, NoticeAction


def caption_of(window, title):
    return window.docks.by_title[title].findChild(QLabel, "run")


def test_views_name_their_run_and_say_when_the_forms_differ(driver, window, workbench, fit):
    window.resize(1366, 700)
    run = fit({"name": "<b>First</b>", "train.lr": 0.002, "tricks.channels_last": True})
    workbench.document.replace(run.experiment, None)
    curves = window.panels["Curves"]
    driver.qtbot.wait(20)
    before = curves.geometry()
    workbench.runs.open(run.path)
    driver.wait_for_the_end()
    caption = caption_of(window, "Curves")
    assert caption.isVisible() and caption.text().startswith("<b>First</b>, ")
    assert "differ" not in caption.text() and workbench.shown_run.matches_forms
    assert curves.geometry().top() == before.top()
    assert caption.geometry().bottom() < curves.geometry().top()

    workbench.document.edit({"train.lr": 0.5}, "")
    assert caption.text().endswith("the forms differ") and "train.lr" in caption.toolTip()
    workbench.document.history.undo()
    assert "differ" not in caption.text()

    evidence = window.panels["Tricks"].toggles["channels_last"].evidence
    assert "In this run" in evidence.text() and not caption_of(window, "Model").isHidden()
    workbench.document.edit({"tricks.channels_last": False, "model.source": "mlp"}, "")
    assert evidence.text().startswith("In the run '<b>First</b>, ")
    assert caption_of(window, "Model").isHidden()

    workbench.navigation.switch("Compare")
    workbench.playback.rewind(2)
    workbench.navigation.show_evidence("val/accuracy", 3, 14)
    assert curves.isVisible() and workbench.playback.rewound_to is None
    spans = {kind: plot.shaded_span for kind, plot in curves.plots.items()}
    assert spans == {"loss": None, "score": (3, 14), "lr": None}
    workbench.navigation.show_evidence("memory/process", 1, 5)
    assert window.panels["Memory"].plot.shaded_span == (1, 5)
    assert curves.plots["score"].shaded_span is None


def test_a_notice_moves_nothing_and_only_a_success_fades(driver, window, workbench):
    banner, dock = window.banner, window.docks.by_title["Curves"]
    driver.qtbot.wait(20)
    before = dock.geometry()
    workbench.notices.confirm("Saved it.")
    driver.qtbot.wait(20)
    assert banner.property("notice") == "success" and dock.geometry() == before
    assert banner.fading.isActive()
    banner.fading.timeout.emit()
    assert not banner.isVisible()

    pressed = []
    action = NoticeAction("Show why", lambda: pressed.append(True))
    workbench.notices.post(Notice("It went wrong. " * 30, actions=(action,)))
    assert banner.property("notice") == "warning" and not banner.fading.isActive()
    workbench.navigation.switch("Compare")
    driver.wait(lambda: banner.isAncestorOf(window.childAt(banner.geometry().center())))
    assert window.rect().contains(banner.geometry())
    assert banner.message.height() >= banner.message.heightForWidth(banner.message.width())
    driver.click(banner.action_buttons[0])
    assert pressed == [True] and not banner.isVisible()
