"""The fields for a saved figure's size, title and labels."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from app.widgets.basic import Choice, plain_tooltip
from workbench_core.studies.figure_options import (
    LONGEST_SIDE,
    NAMED_SIZES,
    RESOLUTIONS,
    SHORTEST_SIDE,
    SLIDE_TEXT_SIZE,
    TEXT_SIZES,
    UNITS_PER_INCH,
    USUAL_TEXT_SIZE,
    FigureOptions,
)

_AUTOMATIC, _CUSTOM = "automatic", "custom"
_SIZE_TITLES = {
    _AUTOMATIC: "To suit the figure",
    "column": "One column of a paper",
    "page": "The width of a page",
    "slide": "A slide",
    _CUSTOM: "My own",
}


class FigureForm(QWidget):
    """Its fields can hold only valid options."""

    changed = Signal()

    def __init__(self, start: FigureOptions) -> None:
        super().__init__()
        self._inches = start.size or NAMED_SIZES["column"]
        self._own_labels: tuple[str, str] | None = None
        self.preset = Choice("Size")
        for name, title in _SIZE_TITLES.items():
            self.preset.addItem(title, name)
        self.sides = QDoubleSpinBox(), QDoubleSpinBox()
        self.unit = Choice("Unit")
        self.unit.setMinimumContentsLength(2)
        self.unit.addItems(list(UNITS_PER_INCH))
        self.title = QLineEdit(placeholderText="None")
        self.labels = QLineEdit(), QLineEdit()
        self.text_size = QDoubleSpinBox(suffix=" points", decimals=1)
        self.text_size.setRange(*TEXT_SIZES)
        self.text_size.setValue(start.text_size)
        self.dpi = QSpinBox(suffix=" dpi", singleStep=50)
        self.dpi.setRange(*RESOLUTIONS)
        self.dpi.setValue(start.dpi)
        self.editable_text = QCheckBox("Keep an SVG's text editable")
        self.editable_text.setChecked(start.editable_text)
        self.editable_text.setToolTip(
            plain_tooltip("Such an SVG looks the same only where the same fonts are installed.")
        )
        presets = {None: _AUTOMATIC} | {size: name for name, size in NAMED_SIZES.items()}
        self._choose(presets.get(start.size, _CUSTOM))
        self._show_size()
        self._lay_out()

        self.preset.activated.connect(self._on_preset)
        self.unit.currentIndexChanged.connect(self._show_size)
        for side in self.sides:
            side.valueChanged.connect(self._on_side_edited)
        for line in (self.title, *self.labels):
            line.textEdited.connect(self.changed)
        self.text_size.valueChanged.connect(self.changed)

    def _lay_out(self) -> None:
        size = QHBoxLayout()
        for widget in (self.sides[0], QLabel("×"), self.sides[1], self.unit):
            size.addWidget(widget)
        for side, name in zip(self.sides, ("Width", "Height"), strict=True):
            side.setAccessibleName(name)
        self._rows = QFormLayout(self)
        self._rows.setContentsMargins(6, 0, 0, 0)
        self._rows.addRow("&Title", self.title)
        self._rows.addRow("&X axis", self.labels[0])
        self._rows.addRow("&Y axis", self.labels[1])
        self._rows.addRow("Si&ze", self.preset)
        self._rows.addRow("", size)
        self._rows.addRow("T&ext", self.text_size)
        self._rows.addRow("&PNG", self.dpi)
        self._rows.addRow("", self.editable_text)
        self.title.setFocus()

    def options(self) -> FigureOptions:
        x_label, y_label = (line.text() if line.isModified() else None for line in self.labels)
        return FigureOptions(
            size=None if self.preset.currentData() == _AUTOMATIC else self._inches,
            title=self.title.text().strip(),
            x_label=x_label,
            y_label=y_label,
            text_size=self.text_size.value(),
            dpi=self.dpi.value(),
            editable_text=self.editable_text.isChecked(),
        )

    def show_figure(self, inches: tuple[float, float], labels: tuple[str, str] | None) -> None:
        """Fills in what the user has left to the figure. One without axes has no labels."""
        if self.preset.currentData() == _AUTOMATIC:
            self._inches = inches
            self._show_size()
        for index, line in enumerate(self.labels):
            self._rows.setRowVisible(line, labels is not None)
            if labels is not None and labels != self._own_labels and not line.isModified():
                line.setText(labels[index].replace("\n", ", "))
                line.setCursorPosition(0)
        self._own_labels = labels

    def _choose(self, preset: str) -> None:
        self.preset.setCurrentIndex(self.preset.findData(preset))

    def _on_preset(self) -> None:
        preset = self.preset.currentData()
        if preset in NAMED_SIZES:
            self._inches = NAMED_SIZES[preset]
            self._show_size()
        elif preset == _CUSTOM:
            self._on_side_edited()
        if preset != _CUSTOM and self.text_size.value() in (USUAL_TEXT_SIZE, SLIDE_TEXT_SIZE):
            self.text_size.setValue(SLIDE_TEXT_SIZE if preset == "slide" else USUAL_TEXT_SIZE)
        self.changed.emit()

    def _on_side_edited(self) -> None:
        per_inch = UNITS_PER_INCH[self.unit.currentText()]
        width, height = (
            min(max(side.value() / per_inch, SHORTEST_SIDE), LONGEST_SIDE) for side in self.sides
        )
        self._inches = width, height
        self._choose(_CUSTOM)
        self.changed.emit()

    def _show_size(self) -> None:
        per_inch = UNITS_PER_INCH[self.unit.currentText()]
        for side, inches in zip(self.sides, self._inches, strict=True):
            with QSignalBlocker(side):
                side.setRange(SHORTEST_SIDE * per_inch, LONGEST_SIDE * per_inch)
                side.setValue(inches * per_inch)
