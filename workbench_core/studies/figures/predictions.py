"""The figure of some predictions: each sample's picture, with the model's answer below it."""

import math
from collections.abc import Sequence

from matplotlib.figure import Figure

from workbench_core.spec.protocol.inference import PreviewedPrediction
from workbench_core.studies.figures.style import PAPER, new_figure, wrapped

_MOST_COLUMNS = 6
_CELL_INCHES = (1.15, 1.4)
_CAPTION_WIDTH = 18


def predictions_figure(previews: Sequence[PreviewedPrediction]) -> Figure:
    """Every preview must have an image."""
    columns = min(len(previews), _MOST_COLUMNS)
    rows = math.ceil(len(previews) / columns)
    width, height = _CELL_INCHES
    figure = new_figure((width * columns, height * rows), PAPER)
    for number, preview in enumerate(previews, 1):
        assert preview.image is not None
        axes = figure.add_subplot(rows, columns, number)
        axes.imshow(preview.image.to_array(), cmap="gray", vmin=0, vmax=255)
        axes.set(xticks=[], yticks=[], frame_on=False)
        caption = wrapped(preview.lines[0] if preview.lines else "", _CAPTION_WIDTH)
        axes.set_xlabel(caption, color=PAPER.text, fontsize=PAPER.small_size)
    return figure
