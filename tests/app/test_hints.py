"""Hints appear on the graph and in the Node panel, and a click that can be undone fixes them."""

import pytest

from app.panels.editor.controller import EditorController

NODES = [
    {"id": "conv", "op": "conv2d", "out_channels": 12},
    {"id": "norm", "op": "batch_norm"},
    {"id": "branch", "op": "conv2d", "out_channels": 12},
    {"id": "skip", "op": "add", "inputs": ["norm", "branch"]},
    {"id": "flat", "op": "flatten"},
    {"id": "head", "op": "linear"},
]


@pytest.mark.slow
def test_one_hint_or_all_are_fixed_by_a_click_that_can_be_undone(driver, small):
    window = driver.open_window(small.with_values({"model": {"nodes": NODES}}))
    driver.click(window.menus.toolbar.widgetForAction(window.menus.workspaces["Design"]))
    document, editor = window.workbench.document, window.panels.get(EditorController)
    model, hints = editor.model, editor.inspector.hints
    before = document.experiment

    def hinted():
        return {key for key, item in model.graph.nodes.items() if "hint" in item.look.badge}

    driver.wait(hints.fix_all.isVisible)
    assert hinted() == {"conv", "branch"} and not model.problem.text()
    driver.check_screen("hints-of-the-model")
    model.graph.select(["conv"])
    driver.check_screen("hints-of-a-node")
    assert "tensor cores" in hints.messages[1].text()
    driver.click(hints.fixes[1])
    driver.wait(hints.isVisible)
    assert [hint.title for hint in model.hints] == ["Remove the bias"]
    assert model.graph.boxes["skip"].shape == [16, 28, 28] and not model.faults

    driver.press("undo")
    assert document.experiment == before
    driver.wait(lambda: len(model.hints) == 2)
    driver.click(hints.fix_all)
    conv, _, branch, *_ = (node.arguments for node in model.editing.spec.nodes)
    assert (conv.bias, conv.out_channels, branch.bias, branch.out_channels) == (False, 16, True, 16)
    driver.press("undo")
    assert document.experiment == before
