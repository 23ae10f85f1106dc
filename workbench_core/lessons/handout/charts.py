"""Draws a lesson's views for paper."""

from collections.abc import Callable
from dataclasses import replace

from matplotlib.figure import Figure

from workbench_core.lessons.handout.parts import Chart
from workbench_core.studies.figures.files import drawing, figure_bytes
from workbench_core.studies.figures.fonts import choose_fonts
from workbench_core.studies.figures.style import PAPER

STYLE = replace(PAPER, font_size=11.5)
"""Views are designed for the type and lines of the screen, so they are drawn large and shrunk."""
PAGE_INCHES = 9.2
"""A figure that is drawn this wide fills the width of the page."""


class ChartMaker:
    """Turns figures into charts of one kind, `svg` or `pdf`, and gathers their warnings."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self.warnings: list[str] = []

    def chart(self, make: Callable[[], Figure], description: str) -> Chart:
        with drawing():
            figure = make()
            if missing_fonts := choose_fonts(figure):
                self.warnings.append(missing_fonts)
            data = figure_bytes(figure, self._kind)
        return Chart(data, description, min(figure.get_figwidth() / PAGE_INCHES, 1))
