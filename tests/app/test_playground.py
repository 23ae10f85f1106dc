"""The Boundary panel, and the Monitor's layout around it."""

import numpy as np

from tests.support.planes import on_moons
from workbench_core.store.boundary import latest_boundary
from workbench_core.store.run import read_contents


def test_the_template_opens_on_its_points_which_follow_the_controls(driver, window, workbench):
    dock, panel = window.docks.by_title["Boundary"], window.panels["Boundary"]
    assert not dock.isVisible()
    workbench.files.new("playground")
    assert dock.isVisible() and window.docks.by_title["Curves"].isVisible()
    driver.wait(lambda: panel.shows_data and len(panel.plot.training.data) == 480)

    driver.click(panel.controls.sources["2d-circles"])
    panel.controls.sliders["noise"].slider.setValue(0)

    def radii():
        return set(np.hypot(*panel.plot.training.getData()).round(2))

    driver.wait(lambda: radii() == {0.4, 0.9})
    workbench.document.history.undo()
    workbench.document.history.undo()
    assert panel.controls.sources["2d-spirals"].isChecked()
    assert panel.controls.sliders["noise"].label.text() == "Noise: 0.04"
    workbench.files.new("starter")
    assert not dock.isVisible()


def test_an_old_run_shows_its_boundary_at_the_sliders_step(driver, window, workbench, fit):
    run = fit(base=on_moons())
    panel = window.panels["Boundary"]
    workbench.open_run(run.path)
    driver.wait_for_the_end()
    assert panel.isVisible() and not panel.controls.isVisible()
    assert panel.plot.boundary.step == 24

    workbench.playback.rewind(15)
    driver.wait(lambda: panel.plot.boundary.step == 10)
    earlier = latest_boundary(read_contents(run.path).until(10))
    np.testing.assert_array_equal(panel.plot.boundary.confidence, earlier.confidence)
    (axes,) = panel.plot.prepare_figure()().axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x1", "x2") and axes.images

    steps = []
    workbench.playback.changed.connect(lambda: steps.append(workbench.playback.step))
    driver.click(panel.replay)
    driver.wait(lambda: panel.replay.text() == "Replay")
    assert steps == [1, 10, 20, 24]


def test_a_presented_boundary_has_the_whole_height_and_stays_in_front(
    driver, window, workbench, fit
):
    run = fit(base=on_moons())
    workbench.open_run(run.path)
    driver.wait_for_the_end()
    window.docks.present(True)
    workbench.commands.show_in_monitor(run.path)
    driver.wait_for_the_end()
    boundary, curves = (window.docks.by_title[title] for title in ("Boundary", "Curves"))
    assert curves in window.tabifiedDockWidgets(boundary)
    driver.wait(lambda: curves.visibleRegion().isEmpty())
    assert not boundary.visibleRegion().isEmpty()
