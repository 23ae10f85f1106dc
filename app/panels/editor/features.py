"""What one layer puts out for real samples: a histogram, and its feature maps."""

import numpy as np
from PySide6.QtWidgets import QVBoxLayout, QWidget

from app.widgets.basic import Note
from app.widgets.picture_grid import Picture, PictureGrid
from app.widgets.sparkline import Sparkline
from workbench_core.errors import TrickbenchError
from workbench_core.spec.protocol.models import LayerOutput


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

    def show_answer(self, answer: LayerOutput | TrickbenchError | None) -> None:
        self.histogram.setVisible(isinstance(answer, LayerOutput))
        self.maps.setVisible(isinstance(answer, LayerOutput) and answer.maps is not None)
        if answer is None:
            self.caption.say("Looking at its output…")
            return
        if isinstance(answer, TrickbenchError):
            self.caption.say("Its output appears once the model can run.")
            return
        heights = np.sqrt(np.array(answer.counts) / max(*answer.counts, 1))
        title = f"Histogram, from {answer.low:.3g} to {answer.high:.3g}"
        self.histogram.show_curve(heights.repeat(4).tolist(), title)
        caption = "With its first weights."
        if answer.step:
            caption = f"With the run's weights at step {answer.step:,}."
        if answer.maps is not None:
            caption += f" Feature maps of one {answer.label}:"
            maps = enumerate(answer.maps.to_array())
            self.maps.show_pictures([Picture(each, tip=f"Channel {i}") for i, each in maps])
        self.caption.say(caption)
