"""The graph editor, worked with the mouse and the keyboard."""

from xml.etree import ElementTree

import pytest
from hypothesis import given
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage
from PySide6.QtWidgets import QApplication

from app.panels.editor.layout import lay_out
from tests.app.test_window import tick
from tests.support.graphs import tables
from workbench_core.spec.experiment.boxes import Box, drawn_boxes
from workbench_core.spec.experiment.nodes import parse_nodes

LEFT = Qt.MouseButton.LeftButton


class Hands:
    def __init__(self, driver, window):
        self.driver, self.window, self.qtbot = driver, window, driver.qtbot
        self.desk, self.canvas, self.graph = window.desk, window.model.canvas, window.model.graph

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
        palette = self.desk.palette
        palette.search.setText(search)
        data = palette.list.mimeData([palette.list.currentItem()])
        rest = Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier
        for kind in (QDragEnterEvent, QDropEvent):
            QApplication.sendEvent(
                self.canvas.viewport(), kind(self.canvas.mapFromScene(point), *rest)
            )

    def do(self, action):
        self.desk.actions[action].trigger()

    def wiring(self):
        return {node.id: list(node.inputs) for node in self.window.model.editing.spec.nodes}

    def label(self, target):
        return self.graph.label((target, 0))


@pytest.fixture
def hands(driver, small):
    window = driver.open_window(small.with_values({"model.source": "mlp"}))
    window.resize(1280, 900)
    driver.click(window.menus.toolbar.widgetForAction(window.menus.workspaces["Design"]))
    driver.qtbot.wait(50)
    return Hands(driver, window)


def test_drawing_a_skip_by_hand_and_undoing_it_all(hands):
    before = hands.window.document.experiment
    hands.drop("dropout", hands.graph.nodes["relu1"].port() + QPointF(0, 12))
    assert hands.wiring()["hidden2"] == ["dropout1"] and hands.wiring()["dropout1"] == ["relu1"]
    spot = hands.at("relu1") + QPointF(130, 0)
    hands.drop("concat", spot)
    assert (hands.graph.nodes["concat1"].area().center() - spot).manhattanLength() < 4
    hands.do("Automatic layout")
    for source, target in (("flatten", "concat1"), ("relu2", "concat1"), ("concat1", "head")):
        hands.drag(hands.graph.nodes[source].port(), hands.at(target))
    assert hands.wiring()["concat1"] == ["flatten", "relu2"] and hands.wiring()["head"] == [
        "concat1"
    ]
    hands.driver.wait(lambda: hands.label("head") == "912")
    hands.drag(hands.graph.nodes["head"].port(), hands.at("hidden1"))
    assert "cycle" in hands.window.model.problem.text()
    while hands.window.document.history.canUndo():
        hands.driver.press("undo")
    assert hands.window.document.experiment == before and "concat1" not in hands.graph.nodes


@pytest.mark.slow
def test_box_select_copy_paste_group_and_delete(hands):
    corner = hands.graph.nodes["hidden2"].area().topLeft() - QPointF(20, 4)
    hands.drag(corner, hands.at("relu2"))
    hands.do("Copy")
    hands.click("relu2")
    hands.do("Paste")
    assert hands.wiring()["head"] == ["relu3"]
    hands.do("Group into a block")
    hands.driver.type(hands.desk.inspector.form.fields["repeat"], "3")
    hands.driver.wait(lambda: hands.graph.boxes["block1"].parameters == 3 * 129 * 128)
    point = hands.canvas.mapFromScene(hands.at("block1"))
    hands.qtbot.mouseDClick(hands.canvas.viewport(), LEFT, pos=point)
    assert "block1.hidden3" in hands.graph.nodes
    hands.graph.select(["block1"])
    hands.do("Delete")
    assert hands.wiring()["head"] == ["relu2"]
    moved = hands.at("head") + QPointF(50, 30)
    hands.drag(hands.at("head"), moved)
    assert (hands.at("head") - moved).manhattanLength() < 4


def test_typing_updates_shapes_and_code_and_a_mismatch_offers_its_fix(hands):
    code, model = hands.desk.code.view, hands.window.model
    hands.driver.wait(lambda: "nn.Linear(784, 256)" in code.toPlainText())
    hands.click("hidden1")
    hands.driver.type(hands.desk.inspector.form.fields["out_features"], "100", enter=False)
    hands.driver.wait(lambda: hands.label("relu1") == "100" and "784, 100" in code.toPlainText())
    assert [code.toPlainText().splitlines()[n].split()[0] for n in code.marked] == [
        "self.hidden1",
        "self.hidden2",
    ]
    assert hands.window.document.history.count() == 1
    hands.desk.palette.search.setText("conv2d")
    hands.qtbot.keyClick(hands.desk.palette.search, Qt.Key.Key_Return)
    hands.driver.wait(model.fix.isVisible)
    assert (
        hands.graph.nodes["conv1"].look.tone == "fault" and "needs an image" in model.problem.text()
    )
    hands.driver.click(model.fix)
    hands.driver.wait(lambda: "linear head" in model.fix.text())
    hands.driver.click(model.fix)
    hands.driver.wait(lambda: not model.problem.text())
    assert hands.label("conv1") == "1×10×10"


@pytest.mark.slow
def test_a_node_is_frozen_checkpointed_and_given_a_rate_and_these_follow_its_name(hands):
    inspector, document = hands.desk.inspector, hands.window.document
    hands.driver.wait(lambda: hands.graph.boxes["hidden1"].parameters)
    hands.click("hidden1")
    tick(hands.driver, inspector.frozen)
    tick(hands.driver, inspector.checkpointed)
    for field, text in ((inspector.rate, "0.5"), (inspector.name, "stem")):
        field.selectAll()
        hands.qtbot.keyClicks(field, text + "\r")
    tricks = document.experiment.tricks
    assert tricks["freeze"].layers == tricks["checkpointing"].blocks == ("stem",)
    assert tricks["layer_rates"].factors == {"stem": 0.5}
    hands.driver.wait(lambda: hands.graph.nodes["stem"].look.badge == "frozen · ckpt · lr ×0.5")
    for action in ("Group into a block", "Ungroup"):
        hands.do(action)
        assert document.experiment.tricks["freeze"].layers == (
            hands.window.model.editing.keys[0] + ".stem" * (action != "Ungroup"),
        )
    hands.driver.wait(inspector.frozen.isEnabled)
    tick(hands.driver, inspector.frozen)
    assert "freeze" not in document.experiment.tricks


@pytest.mark.slow
def test_nodes_show_dead_units_vanishing_gradients_and_feature_maps(driver, small):
    deep = [
        n
        for i in range(6)
        for n in ({"id": f"l{i}", "op": "linear"}, {"id": f"s{i}", "op": "sigmoid"})
    ]
    nodes = [{"id": "conv", "op": "conv2d"}, {"id": "flat", "op": "flatten"}, *deep]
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
    looks = {key: item.look for key, item in window.model.graph.nodes.items()}
    assert looks["conv"].badge == "gradient vanishes" and looks["relu"].badge.endswith("% dead")
    assert not looks["head"].badge
    window.docks.switch("Design")
    Hands(driver, window).click("conv")
    features = window.desk.inspector.features
    driver.wait(lambda: len(features.maps.pictures) == 16)
    assert "step 14" in features.caption.text() and window.histograms.layer.currentData() == "conv"


def test_the_graph_is_saved_as_svg_and_png(hands, tmp_path):
    for name in ("graph.svg", "graph.png"):
        hands.graph.save_picture(tmp_path / name)
    assert "hidden1" in ElementTree.parse(tmp_path / "graph.svg").getroot().itertext()
    assert QImage(str(tmp_path / "graph.png")).height() > 2 * hands.graph.extent.height() - 40


def import_model(driver, window, name):
    window.desk.actions["Import a model"].trigger()
    dialog = window.desk.dialog
    driver.qtbot.keyClicks(dialog.search, name)
    driver.wait(dialog.list.count)
    driver.qtbot.keyClick(dialog.search, Qt.Key.Key_Return)
    driver.wait(lambda: "layer4" in window.model.graph.nodes)


@pytest.mark.slow
def test_an_imported_model_opens_folded_and_its_modules_can_be_replaced(hands):
    import_model(hands.driver, hands.window, "torchvision:resnet18")
    assert (
        "layer4.0" not in hands.graph.nodes
        and "takes 1 channels" in hands.desk.inspector.facts.text()
    )
    hands.click("relu")
    hands.do("Delete")
    assert "keeps its own wiring" in hands.window.model.problem.text()
    menu = hands.desk.inspector.replace.menu()
    menu.aboutToShow.emit()
    families = menu.actions()[1].menu().actions()
    next(a for family in families for a in family.menu().actions() if a.text() == "GELU").trigger()
    hands.driver.wait(lambda: hands.graph.boxes["layer4.1.relu"].kind == "GELU")


@given(tables())
def test_no_two_nodes_overlap_and_no_lane_crosses_one(drawn):
    top = drawn_boxes(parse_nodes(drawn, "nodes"))
    layout = lay_out(top, {box.key for box in Box("", "", "", children=top).walk()})
    rects = {key: QRectF(*rect) for key, rect in layout.rects.items()}
    for key, rect in rects.items():
        for other, theirs in rects.items():
            if other.startswith(f"{key}."):
                assert rect.contains(theirs)
            elif other != key and not key.startswith(f"{other}."):
                assert not rect.intersects(theirs)
        for (target, _), (_, points) in layout.edges.items():
            assert target.startswith(f"{key}.") or not any(
                rect.contains(QPointF(*p)) for p in points
            )
