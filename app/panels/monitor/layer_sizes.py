"""The size of each layer's gradient and of its update, on a log scale."""

import math
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QPointF
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QWidget

from app.widgets.basic import Line, LineHolder, plain_tooltip
from app.widgets.plot import Plot, log10_or_nan
from app.widgets.theme import LIGHT, Theme, blend
from workbench_core.store.parameters import LayerSizes

_AXIS_TITLES = {"gradient": "Gradient norm", "update": "Update ÷ weight"}
_EXPLANATIONS = {
    "gradient": "The norm of the gradient that the optimizer was given for each layer's weights, "
    "after any clipping. The input is at the top.",
    "update": "How far one step moved each layer's weights, as a share of their norm. Around 0.001 "
    "is a common rule of thumb: far less learns slowly, and near 1 the step overwrites the layer.",
}
_FAINT_PROBES = 4
_MOST_LAYERS_JOINED = 20
"""With more, lines would zigzag between kinds of layer, so thin ones join the dots."""
_LONGEST_NAME = 16
_HEIGHT_OF_AXIS_AND_LEGEND = 70
_WIDTH_OF_A_TICK = 48


class LayerSizesPage(QWidget):
    """Layers run down the page. Two probes are named, and some between them are faint."""

    def __init__(self) -> None:
        super().__init__()
        self.plots: dict[str, Plot] = {}
        self.readout = Line("muted")
        self._theme = LIGHT
        self._sizes: LayerSizes | None = None
        self._last_probe = 0
        self._decades: dict[str, tuple[int, int]] = {}
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        for index, (kind, title) in enumerate(_AXIS_TITLES.items()):
            plot = self.plots[kind] = Plot(title, "Layer")
            plot.add_legend()
            plot.invertY()
            plot.setMouseEnabled(False, False)
            plot.hideButtons()
            plot.getAxis("bottom").setLogMode(True)
            plot.getAxis("bottom").setToolTip(plain_tooltip(_EXPLANATIONS[kind]))
            plot.scene().sigMouseMoved.connect(partial(self._on_hover, plot))
            grid.addWidget(plot, 0, index)
            grid.setColumnStretch(index, 3 - index)  # The first also has the layers' names.
        grid.addWidget(LineHolder(self.readout), 1, 0, 1, 2)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        for plot in self.plots.values():
            plot.set_theme(theme)
        self.plots["update"].hideAxis("left")

    def show_sizes(self, sizes: LayerSizes, span: tuple[int, int] | None = None) -> None:
        """With a `span` of steps, only its probes are drawn, or else the one nearest to it."""
        self._sizes = sizes
        probes = _choose_probes(sizes, span)
        self._last_probe = probes[-1]
        theme = self._theme
        places = np.arange(len(sizes.layers))
        is_crowded = len(places) > _MOST_LAYERS_JOINED
        if is_crowded:
            probes = sorted({probes[0], probes[-1]})
        for kind, values, colour in (
            ("gradient", sizes.gradient, theme.series[2]),
            ("update", sizes.update, theme.series[3]),
        ):
            plot = self.plots[kind]
            exponents = log10_or_nan(np.where(np.isfinite(values), values, np.nan))
            plot.clear_lines()  # A line's colour depends on its place among the others.
            for probe in probes:
                is_last = probe == probes[-1]
                is_named = is_last or probe == probes[0]
                grey = blend(theme.base, theme.muted, 0.8 if is_named else 0.25)
                plot.draw_line(
                    f"step {sizes.steps[probe]:,}",
                    exponents[probe],
                    places,
                    colour if is_last else grey,
                    bold=is_named,
                    dots=is_named,
                    weight=0.2 if is_crowded else 1,
                )
            drawn = exponents[probes][np.isfinite(exponents[probes])]
            low, high = (drawn.min(), drawn.max()) if len(drawn) else (-4, 0)
            self._decades[kind] = math.floor(low - 0.05), math.ceil(high + 0.05)
            plot.setRange(xRange=self._decades[kind], padding=0.08)
            plot.setYRange(-0.5, len(places) - 0.5, padding=0)
            plot.getAxis("left").saved_ticks = dict(enumerate(sizes.layers))
        self._set_ticks()
        self._describe(None)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._set_ticks()

    def leaveEvent(self, event: QEvent) -> None:
        self._describe(None)

    def _set_ticks(self) -> None:
        """As many layers and powers of ten as have room are named, evenly spaced."""
        if self._sizes is None:
            return
        layers = self._sizes.layers
        line_height = self.readout.fontMetrics().height()
        room = max((self.height() - line_height - _HEIGHT_OF_AXIS_AND_LEGEND) // line_height, 2)
        named = range(0, len(layers), math.ceil(len(layers) / room))
        self.plots["gradient"].getAxis("left").setTicks(
            [[(index, _shortened(layers[index])) for index in named]]
        )
        most_ticks = max(int(self.width() * 0.36) // _WIDTH_OF_A_TICK, 2)
        for kind, (low, high) in self._decades.items():
            powers = range(high, low - 1, -math.ceil((high - low) / most_ticks))
            ticks = [
                (power, f"{10.0**power:g}" if -3 < power < 3 else f"1e{power}") for power in powers
            ]
            self.plots[kind].getAxis("bottom").setTicks([ticks])

    def _on_hover(self, plot: Plot, position: QPointF) -> None:
        if self._sizes is not None:
            place = round(plot.getViewBox().mapSceneToView(position).y())
            self._describe(min(max(place, 0), len(self._sizes.layers) - 1))

    def _describe(self, layer: int | None) -> None:
        """One layer's values, or else what a log scale cannot show."""
        sizes, probe = self._sizes, self._last_probe
        if sizes is None:
            return
        gradient, update = sizes.gradient[probe], sizes.update[probe]
        if layer is None:
            self.readout.setText(_describe_gaps(gradient, update))
        elif np.isnan(gradient[layer]):
            self.readout.setText(f"{sizes.layers[layer]}: no gradient in this step")
        else:
            self.readout.setText(
                f"{sizes.layers[layer]}: gradient {gradient[layer]:.3g}, update {update[layer]:.3g}"
            )


def _choose_probes(sizes: LayerSizes, span: tuple[int, int] | None) -> list[int]:
    """A probe whose step the loss scaler skipped has nothing to draw, and is passed over."""
    probes = np.flatnonzero(~np.isnan(sizes.gradient).all(axis=1))
    if not len(probes):
        return [len(sizes.steps) - 1]
    if span is not None:
        steps = sizes.steps[probes]
        distances = np.abs(steps - steps.clip(*span))
        probes = probes[distances == distances.min()]
    chosen = np.linspace(0, len(probes) - 1, _FAINT_PROBES + 2).round().astype(int)
    return list(dict.fromkeys(probes[chosen].tolist()))


def _describe_gaps(gradient: np.ndarray, update: np.ndarray) -> str:
    if np.isnan(gradient).all():
        return "No weights were updated in the steps that were probed."
    counts = {
        "frozen or unused": np.isnan(gradient).sum(),
        "with a gradient of 0": (gradient == 0).sum(),
        "not finite": np.isinf(gradient).sum(),
        "not moved": ((update == 0) & (gradient > 0)).sum(),
        "with weights of 0": (np.isinf(update) & np.isfinite(gradient)).sum(),
    }
    gaps = [f"{count} {kind}" for kind, count in counts.items() if count]
    if not gaps:
        return "Point at a layer to read its values."
    return f"Layers not drawn: {', '.join(gaps)}"


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[:8]}…{name[-7:]}"
