"""The colours and the outline of a decision boundary, for the window and for figures alike."""

import numpy as np

from workbench_core.store.boundary import Boundary

CLASS_COLOURS = (
    *("#9357d6", "#1f9e5a", "#e0662b", "#2b8fd9", "#d6458f"),
    *("#b39a12", "#17a8b0", "#8c6248", "#6f7fe0", "#808a93"),
)
"""The first two differ from the colours of a lesson's arms, and suit colour-blind readers."""
MOST_DRAWN = 1000
"""Of each split's samples. More would hide the shading."""
_DEEPEST_SHADE = 0.42


def class_colour(index: int) -> str:
    return CLASS_COLOURS[index % len(CLASS_COLOURS)]


def _rgb(colour: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(colour.removeprefix("#")), np.uint8).astype(float)


def shading(boundary: Boundary, background: str) -> np.ndarray:
    """Rows x columns x 3 in uint8. The surer the model, the more a cell has its class's colour."""
    palette = np.stack([_rgb(colour) for colour in CLASS_COLOURS])
    colours = palette[boundary.prediction % len(palette)]
    depth = _DEEPEST_SHADE * boundary.sureness[..., None]
    return np.rint(depth * colours + (1 - depth) * _rgb(background)).astype(np.uint8)


def outlines(boundary: Boundary) -> np.ndarray:
    """Points x 2 along the lines where the predicted class changes. A row of NaN ends each line."""
    from contourpy import contour_generator  # The window imports this module as it opens.

    rows, columns = boundary.prediction.shape
    x, y = boundary.plane.centres(0, columns), boundary.plane.centres(1, rows)
    # Between two cells, the log of the odds changes nearly linearly, and is 0 on the line.
    confidence = np.clip(boundary.confidence, 0.501, 0.999)
    weight = np.ma.masked_where(boundary.confidence == 0, np.log(confidence / (1 - confidence)))
    parts = [np.empty((0, 2))]
    for index in np.unique(boundary.prediction)[1:]:  # The others' outlines include the first's.
        field = np.where(boundary.prediction == index, 1, -1) * weight
        for line in contour_generator(x, y, field, line_type="Separate").lines(0):
            parts += [np.asarray(line), np.full((1, 2), np.nan)]
    return np.concatenate(parts)
