"""The viewer's controls for where the model looked, with the heat map's colour legend."""

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QLinearGradient, QPainter, QPaintEvent
from PySide6.QtWidgets import QFormLayout, QSlider, QVBoxLayout, QWidget

from app.widgets.basic import Choice, Heading, Note
from app.widgets.picture import to_image
from app.widgets.progress import ProgressRow
from workbench_core.spec.protocol.explaining import (
    DEFAULT_PATCH,
    METHOD_TITLES,
    HeatMap,
    HeatMapChoice,
)
from workbench_core.studies.explaining.colours import DEFAULT_OPACITY, ColourScale, scale_of
from workbench_core.studies.explaining.wording import (
    describe_answer,
    describe_heat_map,
    how_to_read,
)

_HINT = "Choose a method to see which parts of the image led the model to its answer."
_PATCHES = {"Small (slow)": 0.1, "Medium": DEFAULT_PATCH, "Large": 0.35}
_PREDICTED, _LABELLED = range(2)
"""The rows of the list of classes that come before the classes' own."""
_BAR_HEIGHT = 12
_LONGEST_SIDE = 512


class ColourLegend(QWidget):
    """A heat map's colours, with the values at the ends and in the middle."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("The heat map's colours")
        self.setFixedHeight(2 * self.fontMetrics().height() + _BAR_HEIGHT + 4)
        self.scale: ColourScale | None = None

    def show_scale(self, scale: ColourScale | None) -> None:
        self.scale = scale
        self.setVisible(scale is not None)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.scale is None:
            return
        stops, low, high, title = self.scale
        line, width = self.fontMetrics().height(), self.width()
        gradient = QLinearGradient(QPointF(0, 0), QPointF(width, 0))
        for number, colour in enumerate(stops):
            gradient.setColorAt(number / (len(stops) - 1), QColor(*colour))
        align = Qt.AlignmentFlag
        ticks = {align.AlignLeft: low, align.AlignHCenter: (low + high) / 2, align.AlignRight: high}
        with QPainter(self) as painter:
            painter.drawText(QRectF(0, 0, width, line), align.AlignLeft, title)
            painter.fillRect(QRectF(0, line + 2, width, _BAR_HEIGHT), gradient)
            for side, value in ticks.items():
                painter.drawText(QRectF(0, self.height() - line, width, line), side, f"{value:.3g}")


class HeatControls(QWidget):
    """Holds what the user wants explained, and the answer. The viewer does the asking."""

    choice_changed = Signal()
    look_changed = Signal()
    """`image` or `opacity` has changed."""
    cancelled = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.heat_map: HeatMap | None = None
        self.image: QImage | None = None
        """The map in its colours."""
        self.method = Choice("Method")
        self.method.setToolTip("H steps through the methods")
        self.method.addItem("Off", None)
        for method, title in METHOD_TITLES.items():
            self.method.addItem(title, method)
        self.target = Choice("Class")
        self.layer = Choice("Layer")
        self.patch = Choice("Patch")
        for title, share in _PATCHES.items():
            self.patch.addItem(title, share)
        self.patch.setCurrentIndex(self.patch.findData(DEFAULT_PATCH))
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setMaximum(100)
        self.slider.setSingleStep(5)
        self.slider.setAccessibleName("Opacity")
        self.slider.setValue(round(100 * DEFAULT_OPACITY))
        self.progress = ProgressRow(self.cancelled.emit)
        self.progress.cancel.setAutoDefault(False)
        self.legend = ColourLegend()
        self.message = Note()
        self.notes = Note()
        self._form = QFormLayout()
        self._is_refused = False
        self._lay_out()
        for choice in (self.method, self.target, self.layer, self.patch):
            choice.activated.connect(self._on_choice)
        self.slider.valueChanged.connect(self.look_changed)
        self.forget_run()

    @property
    def opacity(self) -> float:
        return self.slider.value() / 100

    @property
    def choice(self) -> HeatMapChoice | None:
        """None while no heat map is wanted, or none can be had."""
        if self.method.currentData() is None or self._is_refused:
            return None
        return HeatMapChoice(
            self.method.currentData(),
            target=self.target.currentData(),
            of_label=self.target.currentIndex() == _LABELLED,
            layer=self.layer.currentData(),
            patch=self.patch.currentData(),
        )

    def choose_next_method(self) -> None:
        if self.isVisible() and not self._is_refused:
            self.method.setCurrentIndex((self.method.currentIndex() + 1) % self.method.count())
            self._on_choice()

    def forget_run(self) -> None:
        """Another run has other classes and layers."""
        self.target.clear()
        self.target.addItems(["Predicted", "Labelled"])
        self.layer.clear()
        self.layer.addItem("Automatic", None)
        self.start_again()

    def start_again(self, refusal: str = "") -> None:
        """Takes the map away. A `refusal` says why this picture has none, in place of the form."""
        self._is_refused = bool(refusal)
        self.heat_map = self.image = None
        self.progress.end()
        self.legend.show_scale(None)
        self.notes.say("")
        method = None if refusal else self.method.currentData()
        self._form.setRowVisible(self.method, not refusal)
        self._form.setRowVisible(self.target, method is not None)
        self._form.setRowVisible(self.layer, method == "grad-cam")
        self._form.setRowVisible(self.patch, method == "occlusion")
        self._form.setRowVisible(self.slider, method is not None)
        self.message.say(refusal or ("Asking the model…" if method else _HINT), "muted")
        self.look_changed.emit()

    def show_error(self, text: str) -> None:
        self.progress.end()
        self.message.say(text, "error")

    def show_heat_map(self, heat_map: HeatMap) -> None:
        self.progress.end()
        self.heat_map = heat_map
        if self.target.count() == _LABELLED + 1:
            for name in heat_map.targets:
                self.target.addItem(name, name)
        if self.layer.count() == 1:
            for layer in reversed(heat_map.layers):
                self.layer.addItem(f"{layer.name} ({layer.rows}×{layer.columns})", layer.name)
        scale, heat = scale_of(heat_map), heat_map.heat.to_array()
        stride = max(max(heat.shape) // _LONGEST_SIDE, 1)
        self.image = to_image(scale.colours(heat[stride // 2 :: stride, stride // 2 :: stride]))
        self.legend.show_scale(scale)
        self.message.say(f"{describe_heat_map(heat_map)} {how_to_read(heat_map)}", "plain")
        self.notes.say(" ".join([describe_answer(heat_map), *heat_map.notes]))
        self.look_changed.emit()

    def _on_choice(self) -> None:
        self.start_again()
        self.choice_changed.emit()

    def _lay_out(self) -> None:
        for field in (self.method, self.target, self.layer, self.patch, self.slider):
            self._form.addRow(field.accessibleName(), field)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(Heading("Where the model looked"))
        column.addLayout(self._form)
        for widget in (self.progress, self.legend, self.message, self.notes):
            column.addWidget(widget)
