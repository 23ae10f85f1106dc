"""The figure of stacked horizontal bars, such as the samples of each class in each split."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from workbench_core.studies.figures.snapshots import snapshot_figure
from workbench_core.studies.figures.style import SERIES_COLOURS
from workbench_core.studies.plot_snapshot import LINE, MOVE, Mark, PlotSnapshot, Scale, Shape

_HALF_THICKNESS = 0.35


def bars_figure(
    rows: Sequence[tuple[str, Sequence[float], str]], legend: Sequence[str], label: str
) -> Figure:
    """Each row has a name, a length for each entry of the legend, and a text for its far end."""
    marks: list[Mark] = []
    starts = np.zeros(len(rows))
    tops = np.arange(len(rows)) - _HALF_THICKNESS
    bottoms = tops + 2 * _HALF_THICKNESS
    for part, colour in enumerate(SERIES_COLOURS[: max(len(parts) for _, parts, _ in rows)]):
        ends = starts + [parts[part] if part < len(parts) else 0 for _, parts, _ in rows]
        corners = np.array([(starts, tops), (ends, tops), (ends, bottoms), (starts, bottoms)])
        vertices = corners.transpose(2, 0, 1).reshape(-1, 2)
        codes = np.tile([MOVE, LINE, LINE, LINE], len(rows))
        name = legend[part] if part < len(legend) else ""
        marks.append(Shape(vertices, codes, to_rgba(colour), name=name))
        starts = ends
    x = Scale(label, (0, 1.02 * starts.max() or 1))
    y = Scale(
        "",
        (len(rows) - 0.4, -0.6),
        ticks={place: name for place, (name, _, _) in enumerate(rows)},
        far_ticks={place: text for place, (_, _, text) in enumerate(rows)},
    )
    return snapshot_figure(PlotSnapshot(x, y, marks))
