"""Times edits, scrolling and dragging of a 500-node graph in the real window.

python benchmarks/editor.py, under a display or xvfb-run.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable

from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QApplication

from app.shell.launch import make_application
from app.shell.window import MainWindow

NODES = 500


def graph() -> list[dict[str, object]]:
    nodes: list[dict[str, object]] = [{"id": "n0", "op": "conv2d", "out_channels": 8}]
    while (n := len(nodes)) < NODES - 3:
        nodes += [
            {"id": f"n{n}", "op": "conv2d", "out_channels": "same"},
            {"id": f"n{n + 1}", "op": "batch_norm"},
            {"id": f"n{n + 2}", "op": "relu"},
            {"id": f"n{n + 3}", "op": "add", "inputs": [f"n{n + 2}", f"n{n - 1}"]},
        ]
    return [*nodes, *({"id": op, "op": op} for op in ("global_avg_pool", "flatten", "linear"))]


def until(done: Callable[[], object]) -> None:
    while not done():
        QApplication.processEvents()
        time.sleep(0.001)


def measure(window: MainWindow) -> dict[str, list[float]]:
    canvas, boxes = window.panels["Model"].canvas, lambda: window.panels["Model"].graph.boxes
    window.workbench.document.edit({"model.nodes": graph()}, "")
    window.workbench.navigation.switch("Design")
    until(
        lambda: (
            window.workbench.analysis.shape_service_is_ready
            and window.panels["Code"].view.toPlainText()
        )
    )
    window.panels["Model"].graph.select(["n0"])
    assert window.panels["Node"].form is not None
    field = window.panels["Node"].form.fields["out_channels"]
    seconds: dict[str, list[float]] = {
        "An edit that changes every shape": [],
        "A frame of scrolling": [],
        "A frame of dragging a node": [],
        "Dropping it, which routes every edge again": [],
        "Connecting two nodes": [],
    }
    edits, frames, drags, drops, connections = seconds.values()
    for channels in range(9, 39):
        start = time.perf_counter()
        field.edited.emit(channels)
        until(lambda channels=channels: (boxes()["flatten"].shape or [0])[0] == channels)
        canvas.viewport().repaint()
        edits.append(time.perf_counter() - start)
        until(lambda start=start: time.perf_counter() > start + 0.7)
    for place in range(0, 20_000, 100):
        start = time.perf_counter()
        canvas.verticalScrollBar().setValue(place)
        canvas.viewport().repaint()
        frames.append(time.perf_counter() - start)
    for number in range(40, 440, 40):  # Each of these nodes starts and ends a skip connection.
        key = f"n{number}"
        node = canvas.graph.nodes[key]
        canvas.graph.select([key])
        canvas.centerOn(node)
        for _ in range(10):
            start = time.perf_counter()
            node.moveBy(25, 0)
            canvas.graph.route()
            canvas.viewport().repaint()
            drags.append(time.perf_counter() - start)
        node.go_home()
        for times, signal, arguments in (
            (drops, canvas.moved, ([key], QPointF(250, 0), None)),
            (connections, canvas.connected, (key, f"n{number + 12}")),
        ):
            start = time.perf_counter()
            signal.emit(*arguments)
            canvas.viewport().repaint()
            times.append(time.perf_counter() - start)
            until(lambda start=start: time.perf_counter() > start + 0.7)
    return seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TRICKBENCH_HOME"] = home
        application = make_application()
        window = MainWindow()
        window.show()
        for name, times in measure(window).items():
            middle, worst = statistics.median(times) * 1000, max(times) * 1000
            print(f"{name}: {middle:.0f} ms at the median, {worst:.0f} ms at worst")
        window.shut_down()
