"""Turns the colours of a plot in the dark theme into those that it would have on white paper."""

from functools import cache

import numpy as np
from PySide6.QtGui import QColor

from app.widgets.theme import DARK, LIGHT, Theme
from workbench_core.studies.plot_snapshot import Colour

_TOLERANCE = 2.5 / 255
_LIGHTEST = 0.6


def colour_of(colour: QColor, is_on_dark: bool = False) -> Colour:
    red, green, blue = colour.redF(), colour.greenF(), colour.blueF()
    if is_on_dark:
        red, green, blue = _on_white(colour.name())
    return red, green, blue, colour.alphaF()


def _rgb(name: str) -> np.ndarray:
    colour = QColor(name)
    return np.array([colour.redF(), colour.greenF(), colour.blueF()])


def _inks(theme: Theme) -> list[np.ndarray]:
    names = (*theme.series, theme.muted, theme.text, theme.error, theme.good, theme.line)
    return [_rgb(name) for name in names]


@cache
def _on_white(name: str) -> tuple[float, float, float]:
    """Most colours are one of the theme's, mixed with the background. The mixture is kept."""
    above_base = _rgb(name) - _rgb(DARK.base)
    matches = []
    for dark, light in zip(_inks(DARK), _inks(LIGHT), strict=True):
        direction = dark - _rgb(DARK.base)
        share = np.clip(above_base @ direction / (direction @ direction), 0, 1)
        matches.append((np.abs(above_base - share * direction).max(), 1 + share * (light - 1)))
    error, mixed = min(matches, key=lambda match: match[0])
    if error > _TOLERANCE:  # Any other colour is only darkened, if it would be lost on white.
        mixed = _rgb(name) * min(_LIGHTEST / max(QColor(name).lightnessF(), 0.01), 1)
    red, green, blue = mixed.clip(0, 1).tolist()
    return red, green, blue
