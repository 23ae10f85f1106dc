"""The pages of the Histograms panel that draw ridges: a layer's outputs, and a weight tensor."""

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QVBoxLayout, QWidget

from app.widgets.basic import Note, plain_tooltip
from app.widgets.plot import Plot
from app.widgets.ridges import Ridges
from app.widgets.theme import Theme
from workbench_core.store.contents import RunContents, Table

_KINDS = {"activations": "Activation", "gradients": "Gradient"}
_RIDGES = "Each ridge is one probe; its height is the square root of the count."
_ABOUT_OUTPUTS = (
    f"{_RIDGES} A unit (a channel or a neuron) is dead when it is 0 for every probed sample. The "
    "gradient is that of the loss with respect to this layer's output."
)


def _ridge_plot(title: str) -> tuple[Plot, Ridges]:
    plot = Plot(title, "Step")
    plot.invertY()
    plot.getAxis("left").lowest = 0
    ridges = Ridges()
    plot.addItem(ridges)
    return plot, ridges


def _caption(explanation: str) -> Note:
    note = Note()
    note.setAlignment(Qt.AlignmentFlag.AlignHCenter)
    note.setToolTip(plain_tooltip(explanation))
    return note


class OutputsPage(QWidget):
    """One layer's activations and their gradients, with the dead and non-finite shares."""

    def __init__(self) -> None:
        super().__init__()
        self.plots: dict[str, Plot] = {}
        self.ridges: dict[str, Ridges] = {}
        self.shares: dict[str, Note] = {}
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        for index, (kind, title) in enumerate(_KINDS.items()):
            self.plots[kind], self.ridges[kind] = _ridge_plot(title)
            self.shares[kind] = _caption(_ABOUT_OUTPUTS)
            grid.addWidget(self.plots[kind], 0, index)
            grid.addWidget(self.shares[kind], 1, index)
            grid.setColumnStretch(index, 1)
        grid.setRowStretch(0, 1)

    def set_theme(self, theme: Theme) -> None:
        for plot in self.plots.values():
            plot.set_theme(theme)

    def show_layer(self, contents: RunContents, layer: str, theme: Theme) -> None:
        colours = {"activations": theme.series[0], "gradients": theme.series[2]}
        for kind, ridges in self.ridges.items():
            table = contents.tables.get(f"histograms/{kind}/{layer}")
            ridges.show_table(table, colours[kind], theme)
            plot = self.plots[kind]
            plot.enableAutoRange()
            plot.show_placeholder("No gradient reaches this layer." if table is None else "")
            if table is None:
                self.shares[kind].say("")
            else:
                tone = "error" if table["nonfinite"][-1] else "muted"
                self.shares[kind].say(_describe_shares(table), tone)


def _describe_shares(table: Table) -> str:
    text = f"{table['dead'][-1]:.0%} dead · {table['zero'][-1]:.0%} zero"
    if nonfinite := table["nonfinite"][-1]:
        text += f"\n{100 * nonfinite / table['total'][-1]:.3g}% not finite"
    return text


class WeightsPage(QWidget):
    """The values of one parameter, such as a layer's weight or its bias."""

    def __init__(self) -> None:
        super().__init__()
        self.plot, self.ridges = _ridge_plot("Value")
        self.caption = _caption(f"{_RIDGES} The values are those before the probed step.")
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.plot, 1)
        column.addWidget(self.caption)

    def set_theme(self, theme: Theme) -> None:
        self.plot.set_theme(theme)

    def show_parameter(self, table: Table, theme: Theme) -> None:
        self.ridges.show_table(table, theme.series[1], theme)
        self.plot.enableAutoRange()
        norms = table["norm"]
        text = f"{table['total'][-1]:,} values · norm {norms[-1]:.3g}"
        if not math.isfinite(norms[-1]):
            self.caption.say(f"{text}: some are not finite", "error")
        elif len(table) > 1:
            self.caption.say(f"{text}, from {norms[0]:.3g} at step {table['step'][0]:,}", "muted")
        else:
            self.caption.say(text, "muted")
