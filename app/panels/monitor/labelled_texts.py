"""Some texts of a batch, each with its label and the model's prediction."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView

from app.widgets.table_view import TableView
from app.widgets.theme import Theme

_WIDEST_OUTCOME = 170


class LabelledTexts(TableView):
    """A row for each text. A saved copy has the label, prediction and confidence as columns."""

    def __init__(self) -> None:
        super().__init__("Texts of the batch")
        self.setWordWrap(True)
        self.setTabKeyNavigation(False)
        self.setAlternatingRowColors(True)
        self.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.setVerticalScrollMode(TableView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def show_texts(self, columns: dict[str, np.ndarray], classes: list[str], theme: Theme) -> None:
        texts = [cell.decode("utf-8", "replace") for cell in columns["text"]]
        labels = [classes[number] for number in columns["label"]]
        predictions = [classes[number] for number in columns["prediction"]]
        rows = list(zip(texts, labels, predictions, columns["confidence"].tolist(), strict=True))
        shown = []
        for text, label, prediction, confidence in rows:
            outcome = "✓" if label == prediction else f"✗ {prediction}"
            shown.append([" ".join(text.split()), f"{label}\n{outcome} {confidence:.0%}"])
        self.show_rows(["Text", "Label, prediction"], shown)
        self.cells = [["Text", "Label", "Prediction", "Confidence"], *rows]
        for number, is_right in enumerate(columns["label"] == columns["prediction"]):
            if item := self.item(number, 1):
                item.setForeground(QColor(theme.good if is_right else theme.error))
        header = self.horizontalHeader()
        header.setStretchLastSection(False)
        self.resizeColumnToContents(1)
        header.resizeSection(1, min(header.sectionSize(1), _WIDEST_OUTCOME))
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setDefaultSectionSize(2 * self.fontMetrics().height() + 8)
