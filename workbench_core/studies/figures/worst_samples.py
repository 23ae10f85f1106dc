"""The figure of an evaluation's worst samples, with the truth beside the prediction."""

import math
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from workbench_core.errors import InputError
from workbench_core.spec.protocol.images import EncodedImage
from workbench_core.spec.protocol.inference import ClassEvaluation, Evaluation, MetricEvaluation
from workbench_core.spec.protocol.worst_samples import ImageMarks
from workbench_core.studies.figures.style import DOUBLE_COLUMN, PAPER, new_figure, shortened

_COLUMNS = 6
_MOST_CELLS = 24
_CAPTION_WIDTH = 22
_MASK_OPACITY = 0.55
_MOST_IN_LEGEND = 40


class _Cell(NamedTuple):
    image: EncodedImage
    title: str
    lines: list[str]
    marks: ImageMarks | None = None


def worst_figure(scores: Evaluation) -> Figure:
    if not scores.worst:
        raise InputError("The model made no mistake on these samples, so there is none to draw.")
    cells = _mistakes(scores) if isinstance(scores, ClassEvaluation) else _comparisons(scores)
    if not cells:
        raise InputError("These samples have no pictures. Ask for a table, such as worst.csv.")
    cells = cells[:_MOST_CELLS]
    rows = math.ceil(len(cells) / _COLUMNS)
    height, width = cells[0].image.shape[:2]
    row_inches = min(DOUBLE_COLUMN / _COLUMNS * height / width, 2) + 0.4
    figure = new_figure((DOUBLE_COLUMN, rows * row_inches + 0.4), PAPER)
    present: set[int] = set()
    for number, cell in enumerate(cells, 1):
        axes = figure.add_subplot(rows, _COLUMNS, number)
        axes.imshow(cell.image.to_array(), cmap="gray", vmin=0, vmax=255)
        if cell.marks is not None:
            present |= _draw_marks(axes, cell.marks)
        axes.set(xticks=[], yticks=[], frame_on=False)
        axes.set_title(shortened(cell.title, _CAPTION_WIDTH), fontsize=6, color=PAPER.muted, pad=2)
        caption = "\n".join(shortened(line, _CAPTION_WIDTH) for line in cell.lines)
        axes.set_xlabel(caption, fontsize=6, labelpad=2)
    if present and isinstance(scores, MetricEvaluation):
        handles = [
            Patch(color=_colour(index), label=shortened(scores.class_names[index], _CAPTION_WIDTH))
            for index in sorted(present)[:_MOST_IN_LEGEND]
        ]
        figure.legend(
            handles=handles, loc="outside lower center", ncols=_COLUMNS, frameon=False, fontsize=6
        )
    return figure


def _mistakes(scores: ClassEvaluation) -> list[_Cell]:
    cells = []
    for mistake, pictures in zip(scores.worst, scores.pictures, strict=True):
        if pictures.image is not None:
            lines = [f"Label: {mistake.label}", f"{mistake.confidence:.0%} {mistake.prediction}"]
            cells.append(_Cell(pictures.image, PurePath(mistake.path).name, lines))
    return cells


def _comparisons(scores: MetricEvaluation) -> list[_Cell]:
    cells = []
    for sample, pictures in zip(scores.worst, scores.pictures, strict=True):
        image = pictures.image
        if image is None:
            continue
        name, score = PurePath(sample.path).name, f"{scores.ranked_by} {sample.score:.3g}"
        if pictures.output is not None:
            cells += [_Cell(image, name, ["Truth"]), _Cell(pictures.output, score, ["Prediction"])]
        elif pictures.truth is not None:
            cells.append(_Cell(image, name, ["Truth"], pictures.truth))
            cells.append(_Cell(image, score, ["Prediction"], pictures.prediction))
        elif sample.truth:
            lines = [f"Truth: {sample.truth}", f"Predicted: {sample.prediction}"]
            cells.append(_Cell(image, name, lines))
        else:
            cells.append(_Cell(image, name, [scores.ranked_by, f"{sample.score:.3g}"]))
    return cells


def _colour(index: int) -> tuple[float, float, float, float]:
    """The palette has a strong and a pale shade of ten hues. The strong ones are used first."""
    return colormaps["tab20"](2 * index % 20 + index // 10 % 2)


def _draw_marks(axes: Axes, marks: ImageMarks) -> set[int]:
    """Returns the classes that it has drawn."""
    present = {box.class_index for box in marks.boxes}
    if marks.mask is not None:
        mask = marks.mask.to_array()
        overlay = np.zeros((*mask.shape, 4))
        for index in np.unique(mask[mask >= 0]).tolist():
            overlay[mask == index] = (*_colour(index)[:3], _MASK_OPACITY)
            present.add(index)
        axes.imshow(overlay, interpolation="nearest")
    for box in marks.boxes:
        corner = (box.left - 0.5, box.top - 0.5)  # matplotlib centres a pixel on its coordinates.
        width, height = box.right - box.left, box.bottom - box.top
        colour = _colour(box.class_index)
        axes.add_patch(Rectangle(corner, width, height, fill=False, color=colour, linewidth=0.8))
    return present
