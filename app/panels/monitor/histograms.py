"""One layer's activations and gradients over time, with its dead and non-finite shares."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QLabel, QVBoxLayout

from app.panels.monitor.view import View
from app.state.workbench import Workbench
from app.widgets.basic import Choice, Note, plain_tooltip
from app.widgets.plot import Plot
from app.widgets.ridges import Ridges
from workbench_core.store.contents import Table

_KINDS = {"activations": "Activation", "gradients": "Gradient"}
_EXPLANATION = (
    "Each ridge is one probe; its height is the square root of the count. A unit (a channel or "
    "a neuron) is dead when it is 0 for every probed sample. The gradient is that of the loss with "
    "respect to this layer's output."
)


class HistogramsView(View):
    """Two ridge plots of the layer that is chosen here or selected in the model."""

    table_prefixes = ("histograms/",)
    hint_for_watched_run = (
        "Each layer's activations and gradients appear here,\n"
        "once a backward pass of the watched model has been seen."
    )

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(
            workbench,
            "Each layer's activations and gradients appear here.\n"
            "Switch on the Histograms trick and press Train.",
        )
        self.setMinimumWidth(340)
        workbench.navigation.layer_selected.connect(self.select)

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
        self.plots: dict[str, Plot] = {}
        self.ridges: dict[str, Ridges] = {}
        self.shares: dict[str, Note] = {}
        for index, (kind, title) in enumerate(_KINDS.items()):
            plot = self.plots[kind] = Plot(title, "Step")
            plot.invertY()
            plot.getAxis("left").lowest = 0
            self.ridges[kind] = Ridges()
            plot.addItem(self.ridges[kind])
            self.shares[kind] = Note()
            self.shares[kind].setAlignment(Qt.AlignmentFlag.AlignHCenter)
            self.shares[kind].setToolTip(plain_tooltip(_EXPLANATION))
            grid.addWidget(plot, 0, index)
            grid.addWidget(self.shares[kind], 1, index)
            grid.setColumnStretch(index, 1)
        grid.setRowStretch(0, 1)
        column.addLayout(grid, 1)

    def restyle(self) -> None:
        for plot in self.plots.values():
            plot.set_theme(self.theme)

    def select(self, layer: str) -> None:
        """Show that layer or, if it is a block, the last layer inside it."""
        if not self.shows_data:
            return
        for index, name in reversed(list(enumerate(self.layer.values()))):
            if f"{name}.".startswith(f"{layer}."):
                self.layer.setCurrentIndex(index)
                self.refresh()
                return

    def draw(self) -> None:
        self._list_layers()
        colours = {"activations": self.theme.series[0], "gradients": self.theme.series[2]}
        for kind, ridges in self.ridges.items():
            table = self.contents.tables.get(f"histograms/{kind}/{self.layer.currentData()}")
            ridges.show_table(table, colours[kind], self.theme)
            self.plots[kind].enableAutoRange()
            has_nonfinite = table is not None and table["nonfinite"][-1] > 0
            self.shares[kind].say(_describe_shares(table), "error" if has_nonfinite else "muted")

    def _list_layers(self) -> None:
        """List the layers in the model's order, each with what is wrong with it."""
        tables = self.contents.under("histograms/activations")
        names = [name for name in self.contents.facts.get("layers", tables) if name in tables]
        if names != self.layer.values():
            chosen = self.layer.currentData()
            self.layer.clear()
            for name in names:
                self.layer.addItem(name, name)
            if chosen not in names:  # A first layer without weights, such as flatten, shows little.
                gradients = self.contents.under("histograms/gradients")
                chosen = next((name for name in names if name in gradients), None)
            self.layer.setCurrentIndex(max(self.layer.findData(chosen), 0))
        for index, name in enumerate(names):
            self.layer.setItemText(index, _describe_layer(name, tables[name]))


def _describe_layer(name: str, activations: Table) -> str:
    if activations["nonfinite"][-1]:
        return f"{name} (not finite)"
    dead = activations["dead"][-1]
    return f"{name} ({dead:.0%} dead)" if dead >= 0.01 else name


def _describe_shares(table: Table | None) -> str:
    if table is None:
        return "No gradient reaches this layer."
    percent_nonfinite = 100 * table["nonfinite"][-1] / table["total"][-1]
    dead = table["dead"][-1]
    zero = table["zero"][-1]
    return f"{dead:.0%} dead · {zero:.0%} zero\n{percent_nonfinite:.2g}% not finite"
