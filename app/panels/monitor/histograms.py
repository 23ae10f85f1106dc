"""One layer's activations and gradients over time, with its dead and non-finite shares."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QLabel, QVBoxLayout

from app.panels.monitor.view import View
from app.widgets.basic import Choice, Note, plain_tooltip
from app.widgets.plot import Plot
from app.widgets.ridges import Ridges
from workbench_core.store.contents import Table

_KINDS = {"activations": "Activation", "gradients": "Gradient"}
_EXPLAINED = (
    "Each ridge is one probe; its height is the square root of the count. A unit (a channel or "
    "a neuron) is dead when it is 0 for every probed sample. The gradient is the loss's, with "
    "respect to this layer's output."
)


class HistogramsView(View):
    topics = ("histograms/",)

    def __init__(self) -> None:
        super().__init__(
            "Each layer's activations and gradients appear here.\n"
            "Switch on the Histograms trick and press Train."
        )
        self.setMinimumWidth(340)

    def build(self, column: QVBoxLayout) -> None:
        self.layer = Choice("Layer")
        self.layer.setMinimumContentsLength(18)
        self.layer.activated.connect(self.refresh)
        controls = QHBoxLayout()
        controls.addWidget(QLabel("Layer"))
        controls.addWidget(self.layer)
        controls.addStretch()
        column.addLayout(controls)
        grid = QGridLayout()
        self.plots, self.ridges, self.shares = {}, {}, {}
        for place, (kind, title) in enumerate(_KINDS.items()):
            plot = self.plots[kind] = Plot(title, "Step")
            plot.invertY()
            plot.getAxis("left").lowest = 0
            self.ridges[kind] = Ridges()
            plot.addItem(self.ridges[kind])
            self.shares[kind] = Note()
            self.shares[kind].setAlignment(Qt.AlignmentFlag.AlignHCenter)
            self.shares[kind].setToolTip(plain_tooltip(_EXPLAINED))
            grid.addWidget(plot, 0, place)
            grid.addWidget(self.shares[kind], 1, place)
            grid.setColumnStretch(place, 1)
        grid.setRowStretch(0, 1)
        column.addLayout(grid, 1)

    def restyle(self) -> None:
        for plot in self.plots.values():
            plot.set_theme(self.theme)

    def select(self, layer: str) -> None:
        """A block stands for its last layer."""
        names = (
            [self.layer.itemData(i) for i in range(self.layer.count())]
            if self.currentIndex()
            else []
        )
        if found := [i for i, name in enumerate(names) if f"{name}.".startswith(f"{layer}.")]:
            self.layer.setCurrentIndex(found[-1])
            self.refresh()

    def draw(self) -> None:
        self._list_layers()
        for (kind, ridges), colour in zip(
            self.ridges.items(), self.theme.series[::2], strict=False
        ):
            table = self.contents.tables.get(f"histograms/{kind}/{self.layer.currentData()}")
            ridges.show_table(table, colour, self.theme)
            self.plots[kind].enableAutoRange()
            broken = table is not None and table["nonfinite"][-1] > 0
            self.shares[kind].say(_shares(table), "error" if broken else "muted")

    def _list_layers(self) -> None:
        """In the model's order, each with its trouble beside it."""
        tables = self.contents.under("histograms/activations")
        names = [name for name in self.contents.facts.get("layers", tables) if name in tables]
        if names != [self.layer.itemData(i) for i in range(self.layer.count())]:
            chosen = self.layer.currentData()
            self.layer.clear()
            for name in names:
                self.layer.addItem(name, name)
            self.layer.setCurrentIndex(max(self.layer.findData(chosen), 0))
        for i, name in enumerate(names):
            dead, broken = tables[name]["dead"][-1], tables[name]["nonfinite"][-1]
            trouble = " (not finite)" if broken else f" ({dead:.0%} dead)" if dead >= 0.01 else ""
            self.layer.setItemText(i, name + trouble)


def _shares(table: Table | None) -> str:
    if table is None:
        return "No gradient reaches this layer."
    dead, zero, broken, total = (table[name][-1] for name in ("dead", "zero", "nonfinite", "total"))
    return f"{dead:.0%} dead · {zero:.0%} zero\n{100 * broken / total:.2g}% not finite"
