"""Shows what one layer puts out for real samples: a histogram, and its feature maps."""

import numpy as np
from PySide6.QtWidgets import QVBoxLayout, QWidget

from app.widgets.basic import Note
from app.widgets.picture_grid import Picture, PictureGrid
from app.widgets.sparkline import Sparkline
from workbench_core.errors import TrickbenchError
from workbench_core.spec.protocol.models import LayerOutput

_POINTS_PER_BIN = 4
"""Each bin is drawn as a flat step of this many points."""


class Features(QWidget):
    """The lower part of the Node panel."""

    def __init__(self) -> None:
        super().__init__()
        self.histogram = Sparkline()
        self.caption = Note()
        self.maps = PictureGrid("Feature maps")
        self.maps.setFixedHeight(140)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 4, 0, 0)
        for widget in (self.histogram, self.caption, self.maps):
            column.addWidget(widget)
        self.show_answer(None)

    def show_answer(self, answer: LayerOutput | TrickbenchError | None) -> None:
        """Pass None while the service is still working the output out."""
        if isinstance(answer, LayerOutput):
            self._show_output(answer)
            return
        self.histogram.hide()
        self.maps.hide()
        if answer is None:
            self.caption.say("Looking at its output…")
        else:
            self.caption.say("Its output appears once the model can run.")

    def _show_output(self, output: LayerOutput) -> None:
        # The square root keeps small bins visible beside a large one, such as ReLU's zeros.
        heights = np.sqrt(np.array(output.counts) / max(*output.counts, 1))
        self.histogram.show_curve(
            heights.repeat(_POINTS_PER_BIN).tolist(),
            f"Histogram, from {output.low:.3g} to {output.high:.3g}",
        )
        self.histogram.show()
        if output.step:
            caption = f"With the run's weights at step {output.step:,}."
        else:
            caption = "With its initial weights."
        pictures = []
        if output.maps is not None:
            caption += f" Feature maps of one {output.label}:"
            for channel, pixels in enumerate(output.maps.to_array()):
                pictures.append(Picture(pixels, tip=f"Channel {channel}"))
        self.caption.say(caption)
        self.maps.setVisible(output.maps is not None)
        self.maps.show_pictures(pictures)
