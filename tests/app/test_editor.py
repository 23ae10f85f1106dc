"""The graph editor, worked with the mouse and the keyboard."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication

from app.panels.editor.controller import EditorController
from tests.app.figure_saving import save_as
from tests.support.rasterising import DPI, assert_same_in_all_formats, needs_rasterisers
from workbench_core.studies.plot_snapshot import Shape

LEFT = Qt.MouseButton.LeftButton


class EditorDriver:
    """Clicks, drags and drops on the canvas. Nodes are named by their keys."""

    def __init__(self, driver, window):
        self.driver = driver
        self.qtbot = driver.qtbot
        self.document = window.workbench.document
        self.controller = window.panels.get(EditorController)
        self.model = self.controller.model
        self.canvas = self.model.canvas
        self.graph = self.model.graph

    def at(self, key, down=0):
        return self.graph.nodes[key].area().center() + QPointF(40, down)

    def click(self, key):
        self.canvas.centerOn(self.graph.nodes[key])
        self.qtbot.mouseClick(
            self.canvas.viewport(), LEFT, pos=self.canvas.mapFromScene(self.at(key))
        )

    def drag(self, start, end):
        start, end = (self.canvas.mapFromScene(point) for point in (start, end))
        self.qtbot.mousePress(self.canvas.viewport(), LEFT, pos=start)
        for point in ((start + end) / 2, end):
            self.qtbot.mouseMove(self.canvas.viewport(), point)
        self.qtbot.mouseRelease(self.canvas.viewport(), LEFT, pos=end)

    def drop(self, search, point):
        palette = self.controller.palette
        palette.search.setText(search)
        data = palette.list.mimeData([palette.list.currentItem()])
        rest = Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier
        for kind in (QDragEnterEvent, QDropEvent):
            QApplication.sendEvent(
                self.canvas.viewport(), kind(self.canvas.mapFromScene(point), *rest)
            )

    def on_screen(self):
        points = (self.canvas.mapFromScene(self.at(key)) for key in self.graph.nodes)
        return np.array([point.toTuple() for point in points])

    def trigger(self, action):
        self.controller.actions[action].trigger()

    def wiring(self):
        return {node.id: list(node.inputs) for node in self.model.editing.spec.nodes}

    def label(self, target):
        return self.graph.label((target, 0))


@pytest.fixture
def editor(driver, small):
    window = driver.open_window(small.with_values({"model.source": "mlp"}))
    window.resize(1280, 900)
    driver.click(window.menus.toolbar.widgetForAction(window.menus.workspaces["Design"]))
    driver.qtbot.wait(50)
    return EditorDriver(driver, window)


def test_a_skip_connection_is_drawn_with_the_mouse_and_undone(editor):
    before = editor.document.experiment
    editor.drop("dropout", editor.graph.nodes["relu1"].port() + QPointF(0, 12))
    assert editor.wiring()["hidden2"] == ["dropout1"] and editor.wiring()["dropout1"] == ["relu1"]
    spot = editor.at("relu1") + QPointF(220, 0)
    editor.drop("concat", spot)
    assert (editor.graph.nodes["concat1"].area().center() - spot).manhattanLength() < 4
    editor.trigger("Automatic layout")
    for source, target in (("flatten", "concat1"), ("relu2", "concat1"), ("concat1", "head")):
        on_screen = editor.on_screen()
        editor.drag(editor.graph.nodes[source].port(), editor.at(target))
        editor.qtbot.wait(100)  # A message below the graph may come or go.
        assert np.abs(editor.on_screen() - on_screen).max() <= 1
    assert editor.wiring()["concat1"] == ["flatten", "relu2"] and editor.wiring()["head"] == [
        "concat1"
    ]
    editor.driver.wait(lambda: editor.label("head") == "912")
    editor.drag(editor.graph.nodes["head"].port(), editor.at("hidden1"))
    assert "cycle" in editor.model.problem.text()
    while editor.document.history.canUndo():
        editor.driver.press("undo")
    assert editor.document.experiment == before and "concat1" not in editor.graph.nodes


@pytest.mark.slow
def test_nodes_are_selected_copied_grouped_deleted_and_moved(editor):
    corner = editor.graph.nodes["hidden2"].area().topLeft() - QPointF(20, 4)
    editor.drag(corner, editor.at("relu2"))
    editor.trigger("Copy")
    editor.click("relu2")
    editor.trigger("Paste")
    assert editor.wiring()["head"] == ["relu3"]
    editor.trigger("Group into a block")
    editor.driver.type(editor.controller.inspector.form.fields["repeat"], "3")
    editor.driver.wait(lambda: editor.graph.boxes["block1"].parameters == 3 * 129 * 128)
    point = editor.canvas.mapFromScene(editor.at("block1"))
    editor.qtbot.mouseDClick(editor.canvas.viewport(), LEFT, pos=point)
    assert "block1.hidden3" in editor.graph.nodes
    editor.graph.select(["block1"])
    editor.trigger("Delete")
    assert editor.wiring()["head"] == ["relu2"]
    moved = editor.at("head") + QPointF(50, 30)
    editor.drag(editor.at("head"), moved)
    assert (editor.at("head") - moved).manhattanLength() < 4


def test_typing_updates_shapes_and_code_and_a_mismatch_offers_its_fix(editor):
    code, model = editor.controller.code.view, editor.model
    editor.driver.wait(lambda: "nn.Linear(784, 256)" in code.toPlainText())
    editor.click("hidden1")
    editor.driver.type(editor.controller.inspector.form.fields["out_features"], "100", enter=False)
    editor.driver.wait(lambda: editor.label("relu1") == "100" and "784, 100" in code.toPlainText())
    assert [code.toPlainText().splitlines()[n].split()[0] for n in code.marked] == [
        "self.hidden1",
        "self.hidden2",
    ]
    assert editor.document.history.count() == 1
    editor.controller.palette.search.setText("conv2d")
    editor.qtbot.keyClick(editor.controller.palette.search, Qt.Key.Key_Return)
    editor.driver.wait(model.fix.isVisible)
    assert (
        editor.graph.nodes["conv1"].look.tone == "fault"
        and "needs an image" in model.problem.text()
    )
    editor.driver.click(model.fix)
    editor.driver.wait(lambda: "Insert Flatten" in model.fix.text())
    assert editor.graph.nodes["hidden2"].look.tone == "fault"
    editor.driver.click(model.fix)
    editor.driver.wait(lambda: not model.problem.text())
    assert editor.wiring()["hidden2"] == ["flatten1"] and editor.label("head") == "128"
    assert editor.label("conv1") == "1×10×10"


@pytest.mark.slow
def test_a_node_is_frozen_checkpointed_and_given_a_rate_and_these_follow_its_name(editor):
    inspector, document = editor.controller.inspector, editor.document
    editor.driver.wait(lambda: editor.graph.boxes["hidden1"].parameters)
    editor.click("hidden1")
    editor.driver.tick(inspector.switches["freeze"])
    editor.driver.tick(inspector.switches["checkpointing"])
    for field, text in ((inspector.factors["layer_rates"], "0.5"), (inspector.name, "stem")):
        field.selectAll()
        editor.qtbot.keyClicks(field, text + "\r")
    tricks = document.experiment.tricks
    assert tricks["freeze"].layers == tricks["checkpointing"].blocks == ("stem",)
    assert tricks["layer_rates"].factors == {"stem": 0.5}
    editor.driver.wait(lambda: editor.graph.nodes["stem"].look.badge == "frozen · ckpt · lr ×0.5")
    editor.trigger("Group into a block")
    (block,) = editor.model.editing.keys
    assert document.experiment.tricks["freeze"].layers == (f"{block}.stem",)
    editor.trigger("Ungroup")
    assert document.experiment.tricks["freeze"].layers == (editor.model.editing.keys[0],)
    editor.driver.wait(inspector.switches["freeze"].isEnabled)
    editor.driver.tick(inspector.switches["freeze"])
    assert "freeze" not in document.experiment.tricks


@pytest.mark.slow
def test_nodes_show_dead_units_vanishing_gradients_and_feature_maps(driver, small):
    nodes = [{"id": "conv", "op": "conv2d"}, {"id": "flat", "op": "flatten"}]
    for index in range(6):
        nodes.append({"id": f"linear{index}", "op": "linear"})
        nodes.append({"id": f"sigmoid{index}", "op": "sigmoid"})
    nodes += [
        {"id": "wide", "op": "linear", "out_features": 64},
        {"id": "relu", "op": "relu"},
        {"id": "head", "op": "linear"},
    ]
    window = driver.open_window(
        small.with_values({"model.nodes": nodes, "tricks.histograms": True})
    )
    driver.press("train")
    driver.wait_for_the_end()
    looks = {key: item.look for key, item in window.panels["Model"].graph.nodes.items()}
    assert looks["conv"].badge == "gradient vanishes" and looks["relu"].badge.endswith("% dead")
    assert not looks["head"].badge
    window.workbench.navigation.switch("Design")
    EditorDriver(driver, window).click("conv")
    features = window.panels["Node"].features
    driver.wait(lambda: len(features.maps.pictures) == 16)
    assert (
        "step 14" in features.caption.text()
        and window.panels["Histograms"].layer.currentData() == "conv"
    )


def test_ctrl_0_lays_the_graph_out_on_the_canvas_and_opens_the_start_page_elsewhere(editor):
    driver = editor.driver
    home = editor.at("head")
    editor.drag(home, home + QPointF(50, 30))
    editor.canvas.setFocus()
    driver.key("0", Qt.KeyboardModifier.ControlModifier)
    assert editor.at("head") == home and driver.workbench.navigation.workspace == "Design"
    editor.controller.palette.search.setFocus()
    driver.key("0", Qt.KeyboardModifier.ControlModifier)
    assert driver.workbench.navigation.workspace == "Start"


@pytest.mark.slow
@needs_rasterisers
def test_the_graph_is_saved_without_its_selection_and_alike_in_all_formats(editor, tmp_path):
    editor.driver.wait(lambda: editor.label("head") == "128")
    shapes = [mark for mark in editor.graph.snapshot().marks if isinstance(mark, Shape)]
    arrowheads = [
        each for each in shapes if np.ptp(each.vertices, axis=0).round().tolist() == [6, 5]
    ]
    assert len(arrowheads) == len(editor.graph.edges)
    for kind in ("png", "pdf", "svg"):
        editor.trigger("Save as SVG, PDF or PNG")
        QApplication.activeModalWidget().form.dpi.setValue(DPI)
        save_as(editor.driver, tmp_path / f"graph.{kind}")
        editor.graph.select(["hidden1"])
    assert "hidden1" in (tmp_path / "graph.svg").read_text("utf-8")
    assert_same_in_all_formats(tmp_path / "graph")


def test_a_skip_connection_is_drawn_with_the_keys_alone(editor):
    def press(*names, modifier=Qt.KeyboardModifier.NoModifier):
        for name in names:
            editor.driver.key(name, modifier)
        return editor.model.editing.keys

    control = Qt.KeyboardModifier.ControlModifier
    editor.canvas.setFocus()
    assert press("Down") == ["input"] and press("Down", "Down") == ["hidden1"]
    assert press("Down", modifier=Qt.KeyboardModifier.ShiftModifier) == ["hidden1", "relu1"]
    assert press("Escape") == [] and press("End", "Up") == ["relu2"]
    press("I", modifier=control)
    editor.qtbot.keyClicks(editor.controller.palette.search, "concat\r")
    assert editor.canvas.hasFocus() and press("Up", "Up", "Up") == ["relu1"]
    press("J", modifier=control)
    assert "should read 'relu1'" in editor.model.prompt.text()
    press("Down", "Down", "Down", "Return")
    assert editor.wiring()["concat1"] == ["relu2", "relu1"] and not editor.model.prompt.text()

    before = editor.at("concat1")
    press("Right", "Right", modifier=control)
    assert editor.at("concat1") - before == QPointF(40, 0)
    press("E", "E", modifier=control)
    press("Delete")
    assert editor.wiring()["concat1"] == ["relu2"]
    press("End", "F2")
    editor.qtbot.keyClicks(editor.controller.inspector.name, "last\r")
    assert "last" in editor.wiring() and editor.canvas.hasFocus()


@pytest.mark.slow
def test_an_imported_model_opens_folded_and_its_modules_can_be_replaced(editor):
    editor.driver.import_resnet("torchvision:resnet18")
    assert (
        "layer4.0" not in editor.graph.nodes
        and "takes 1 channels" in editor.controller.inspector.facts.text()
    )
    editor.click("relu")
    editor.trigger("Delete")
    assert "keeps its own wiring" in editor.model.problem.text()
    menu = editor.controller.inspector.replace.menu()
    menu.aboutToShow.emit()
    families = menu.actions()[1].menu().actions()
    next(a for family in families for a in family.menu().actions() if a.text() == "GELU").trigger()
    editor.driver.wait(lambda: editor.graph.boxes["layer4.1.relu"].kind == "GELU")


def test_the_code_panel_shows_the_short_script_first_and_saves_the_one_on_show(editor, tmp_path):
    panel, driver = editor.controller.code, editor.driver
    driver.wait(lambda: "DataLoader(" in panel.view.toPlainText())
    driver.will_fill(driver.choosing(tmp_path / "short.py"))
    driver.click(panel.save)
    driver.wait((tmp_path / "short.py").exists)
    assert (tmp_path / "short.py").read_text("utf-8") == panel.view.toPlainText()

    panel.kind.setCurrentText("Exact script")
    driver.wait(lambda: "class Data:" in panel.view.toPlainText())
    assert panel.view.marked == [] and not panel.shows_short
