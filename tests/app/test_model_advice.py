"""A model that ends in a softmax gets a warning in the window, and a click fixes it."""

import pytest

from tests.support.written_models import WRITTEN_MODELS
from workbench_core.spec.experiment.user_code import trust

ENDS_IN_SOFTMAX = [
    {"id": "flat", "op": "flatten"},
    {"id": "head", "op": "linear", "out_features": "classes"},
    {"id": "softmax", "op": "softmax"},
]


def ends_with(workbench):
    return workbench.document.experiment.models["main"].options.ends_with


@pytest.mark.slow
def test_the_editor_and_the_banner_offer_to_undo_a_softmax(driver, small, tmp_path):
    window = driver.open_window(small.with_values({"model": {"nodes": ENDS_IN_SOFTMAX}}))
    workbench, panel = window.workbench, window.panels["Model"]
    workbench.navigation.show_panel("Model")
    driver.wait(panel.fix.isVisible)
    assert "ends in a softmax" in panel.problem.text()
    driver.click(panel.fix)
    driver.wait(lambda: not panel.problem.text())
    assert ends_with(workbench) == "softmax"

    file = tmp_path / "written.py"
    file.write_text(WRITTEN_MODELS)
    trust([file])
    model = {"source": f"{file}:Net", "arguments": {"returns": "z.softmax(1)"}}
    workbench.document.edit({"model": model, "train.steps": 2}, "change of model")
    driver.wait(panel.fix.isVisible)
    driver.check_screen("softmax-editor")
    driver.press("train")
    driver.wait_for_the_end()
    assert "model.ends_with=softmax" in window.banner.message.text()
    driver.check_screen("softmax-banner")
    (action,) = window.banner.remedies.menu().actions()
    action.trigger()
    assert ends_with(workbench) == "softmax"
