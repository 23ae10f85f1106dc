"""What the user can choose when saving a figure. This module does not import matplotlib."""

import re
from dataclasses import dataclass
from typing import TypedDict

from workbench_core.errors import InputError

FIGURE_ENDINGS = (".svg", ".pdf", ".png")
UNITS_PER_INCH = {"cm": 2.54, "mm": 25.4, "in": 1.0}
NAMED_SIZES = {"column": (3.4, 2.4), "page": (7.0, 3.5), "slide": (10.0, 5.625)}
"""A width and a height in inches."""
SHORTEST_SIDE = 1.0
LONGEST_SIDE = 200.0
"""In inches. Many readers refuse a PDF with a larger page."""
USUAL_TEXT_SIZE = 8.0
SLIDE_TEXT_SIZE = 14.0
TEXT_SIZES = (4.0, 40.0)
RESOLUTIONS = (30, 1200)

_NUMBER = r"(\d+(?:\.\d*)?|\.\d+)"
_SIZE = re.compile(rf"{_NUMBER}\s*[x×]\s*{_NUMBER}\s*({'|'.join(UNITS_PER_INCH)})")


@dataclass(frozen=True)
class FigureOptions:
    """Whatever is None stays as the figure has it. An empty label removes that label."""

    size: tuple[float, float] | None = None
    """The width and the height, in inches."""
    title: str = ""
    x_label: str | None = None
    y_label: str | None = None
    text_size: float = USUAL_TEXT_SIZE
    """That of the axes' labels, in points. All other text keeps its proportion to it."""
    dpi: int = 300
    editable_text: bool = False
    """Whether an SVG holds text, which needs the reader's fonts, in place of its outlines."""

    def __post_init__(self) -> None:
        if self.size and not all(SHORTEST_SIDE <= side <= LONGEST_SIDE for side in self.size):
            raise InputError(
                f"Each side of a figure must be from {SHORTEST_SIDE:g} to {LONGEST_SIDE:g} inches, "
                f"which is {2.54 * SHORTEST_SIDE:g} to {2.54 * LONGEST_SIDE:g} cm."
            )
        if not TEXT_SIZES[0] <= self.text_size <= TEXT_SIZES[1]:
            raise InputError("The text size must be from {:g} to {:g} points.".format(*TEXT_SIZES))
        if not RESOLUTIONS[0] <= self.dpi <= RESOLUTIONS[1]:
            raise InputError("The resolution must be from {} to {} dpi.".format(*RESOLUTIONS))


class FigureKeywords(TypedDict, total=False):
    """The arguments of `figure_options`, as the Python API's `save` methods take them."""

    size: str
    title: str
    x_label: str
    y_label: str
    text_size: float
    dpi: int
    editable_text: bool


def figure_options(
    size: str | None = None,
    title: str | None = None,
    x_label: str | None = None,
    y_label: str | None = None,
    text_size: float | None = None,
    dpi: int | None = None,
    editable_text: bool = False,
) -> FigureOptions:
    """The options as a command or a Python call gives them. A slide gets larger text."""
    size = None if size is None else str(size).strip().lower()
    if text_size is None:
        text_size = SLIDE_TEXT_SIZE if size == "slide" else USUAL_TEXT_SIZE
    return FigureOptions(
        None if size is None else _parse_size(size),
        title or "",
        x_label,
        y_label,
        text_size,
        FigureOptions.dpi if dpi is None else dpi,
        editable_text,
    )


def _parse_size(text: str) -> tuple[float, float]:
    if text in NAMED_SIZES:
        return NAMED_SIZES[text]
    match = _SIZE.fullmatch(text)
    if match is None:
        raise InputError(
            f"Cannot read the size '{text}'. Give a width, a height and their unit, as in 12x8cm "
            f"or 3.4x2.4in, or one of: {', '.join(NAMED_SIZES)}."
        )
    width, height, unit = match.groups()
    return float(width) / UNITS_PER_INCH[unit], float(height) / UNITS_PER_INCH[unit]
