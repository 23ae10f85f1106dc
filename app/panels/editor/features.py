"""What one layer puts out for real samples: a histogram, and its feature maps."""

import base64
from typing import Any

import numpy as np
from PySide6.QtWidgets import QVBoxLayout, QWidget

from app.widgets.basic import Note
from app.widgets.picture_grid import Picture, PictureGrid
from app.widgets.sparkline import Sparkline
from workbench_core.errors import TrickbenchError


def pixels_of(answer: dict[str, Any]) -> np.ndarray:
    return np.frombuffer(base64.b64decode(answer["pixels"]), np.uint8).reshape(answer["shape"])


class Features(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.histogram, self.caption, self.maps = Sparkline(), Note(), PictureGrid("Feature maps")
        self.maps.setFixedHeight(140)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 4, 0, 0)
        for widget in (self.histogram, self.caption, self.maps):
            column.addWidget(widget)
        self.show_answer(None)

    def show_answer(self, answer: dict[str, Any] | TrickbenchError | None) -> None:
        found = answer if isinstance(answer, dict) else {}
        self.histogram.setVisible(bool(found))
        self.maps.setVisible("pixels" in found)
        if not found:
            self.caption.say(
                "Looking at its output…"
                if answer is None
                else "Its output appears once the model can run."
            )
            return
        heights = np.sqrt(np.array(found["counts"]) / max(*found["counts"], 1))
        self.histogram.show_curve(
            heights.repeat(4).tolist(), f"Histogram, from {found['low']:.3g} to {found['high']:.3g}"
        )
        weights = (
            f"the run's weights at step {found['step']:,}" if found["step"] else "its first weights"
        )
        self.caption.say(
            f"With {weights}." + f" Feature maps of one {found['label']}:" * ("pixels" in found)
        )
        self.maps.show_pictures(
            [Picture(each, tip=f"Channel {i}") for i, each in enumerate(pixels_of(found))]
            if "pixels" in found
            else []
        )
