"""Draws a decision boundary: the confidence as shading, the boundary as a line, and the samples."""

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from workbench_core.store.boundary import Boundary
from workbench_core.studies.boundary_picture import (
    CLASS_COLOURS,
    MOST_DRAWN,
    class_colour,
    outlines,
    shading,
)
from workbench_core.studies.figures.style import (
    LEGEND_SPACING,
    PAPER,
    SINGLE_COLUMN,
    Style,
    dress,
    new_figure,
    shortened,
)


def draw_boundary(
    axes: Axes, boundary: Boundary, style: Style, most_validation: int = MOST_DRAWN
) -> None:
    """Training samples are dots, and validation samples are rings."""
    plane = boundary.plane
    extent = (plane.low[0], plane.high[0], plane.low[1], plane.high[1])
    axes.imshow(
        shading(boundary, style.background),
        origin="lower",
        extent=extent,
        aspect="auto",
        interpolation="bilinear",
    )
    line = outlines(boundary)
    axes.plot(line[:, 0], line[:, 1], color=style.text, linewidth=style.font_size / 8)
    draw_points(axes, boundary, style, most_validation)
    axes.set(xlim=extent[:2], ylim=extent[2:])
    axes.set_xlabel(shortened(plane.names[0], 36))
    axes.set_ylabel(shortened(plane.names[1], 36))


def draw_points(axes: Axes, boundary: Boundary, style: Style, most_validation: int) -> None:
    size = style.font_size
    validation = boundary.validation.first(most_validation)
    axes.scatter(
        validation.positions[:, 0],
        validation.positions[:, 1],
        s=(0.36 * size) ** 2,
        facecolors=style.background,
        edgecolors=[class_colour(label) for label in validation.labels],
        linewidths=size / 14,
        zorder=3,
    )
    training = boundary.training.first(MOST_DRAWN)
    axes.scatter(
        training.positions[:, 0],
        training.positions[:, 1],
        s=((0.5 if len(training.labels) < 300 else 0.36) * size) ** 2,
        facecolors=[class_colour(label) for label in training.labels],
        edgecolors=style.background,
        linewidths=size / 24,
        zorder=4,
    )


def class_handles(classes: list[str]) -> dict[str, Artist]:
    """A legend's entries for the classes. There are none if the colours repeat."""
    if len(classes) > len(CLASS_COLOURS):
        return {}
    return {name: Patch(color=class_colour(index)) for index, name in enumerate(classes)}


def point_handle(style: Style, is_training: bool) -> Artist:
    return Line2D(
        [],
        [],
        linestyle="",
        marker="o",
        markersize=0.45 * style.font_size,
        color=style.text,
        markerfacecolor=style.text if is_training else style.background,
    )


def boundary_figure(boundary: Boundary, style: Style = PAPER) -> Figure:
    """One frame with its legend, for a file."""
    figure = new_figure((SINGLE_COLUMN, SINGLE_COLUMN), style)
    axes = figure.add_subplot()
    dress(axes, style)
    draw_boundary(axes, boundary, style)
    entries = [
        (shortened(name, 20), handle) for name, handle in class_handles(boundary.classes).items()
    ]
    entries.append(("Training", point_handle(style, True)))
    if len(boundary.validation.labels):
        entries.append(("Validation", point_handle(style, False)))
    figure.legend(
        [handle for _, handle in entries],
        [name for name, _ in entries],
        loc="outside upper center",
        ncols=min(len(entries), 4),
        fontsize=style.small_size,
        labelcolor=style.text,
        **LEGEND_SPACING,
    )
    return figure
