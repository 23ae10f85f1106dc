"""A run that the user's own loop writes, in the window."""

import pytest
import torch
from torch import nn

import workbench_core as tb
from app.panels.monitor.curves import CurvesView
from app.panels.monitor.histograms import HistogramsView
from app.panels.monitor.images import ImagesView
from app.panels.runs.overlay_panel import OverlayPanel
from app.panels.runs.run_list import RunList


@pytest.mark.slow
def test_a_watched_run_is_listed_drawn_live_and_explained(driver, window, workbench, tmp_path):
    listed = window.panels.get(RunList).list
    driver.wait(lambda: workbench.runs.folder.is_dir())
    workbench.navigation.switch("Monitor")
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten())
    actions = window.menus.run
    with tb.watch(model, name="My loop") as watcher:
        driver.wait(listed.count)
        assert "My loop" in listed.item(0).text()
        listed.itemClicked.emit(listed.item(0))
        loss = model(torch.randn(2, 1, 8, 8)).sum()
        loss.backward()
        watcher.log(1, {"loss": loss, "val_loss": 2, "accuracy": 75})
        views = [window.panels.get(kind) for kind in (CurvesView, HistogramsView, ImagesView)]
        driver.wait(lambda: all(view.shows_data for view in views))
        assert list(views[0].plots["loss"].legend.pens) == ["train", "val"]
        assert "accuracy 75.00%" in views[0].readout.text()
        assert "not this run's" in workbench.notices.latest.text
        for action in (actions.pause, actions.step, actions.stop):
            assert not action.isEnabled() and "only watches" in action.toolTip()
        watcher.close(KeyboardInterrupt())

    assert driver.wait_for_the_end().status == "stopped"
    assert not actions.resume.isEnabled() and "cannot be resumed" in actions.resume.toolTip()
    edited = workbench.document.experiment
    for attempt in (
        actions.branch.trigger,
        actions.reuse.trigger,
        workbench.checks.trusted_run_path,
        lambda: workbench.exports.export("script"),
    ):
        workbench.notices.say("")
        attempt()
        assert "It has no experiment" in workbench.notices.latest.text
    assert workbench.document.experiment == edited
    workbench.exports.export("csv", tmp_path / "curves.csv")
    driver.wait((tmp_path / "curves.csv").exists)

    overlay = window.panels.get(OverlayPanel)
    workbench.library.select([watcher.path])
    driver.wait(lambda: overlay.lines)
    assert (overlay.curve.currentText(), overlay.lines[0].y.tolist()) == ("val_loss", [2])
