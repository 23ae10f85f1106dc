"""The style of a matplotlib figure that is shown in the window."""

from app.widgets.theme import Theme
from workbench_core.studies.figures.style import Style


def style_of(theme: Theme, font_size: float) -> Style:
    """The theme's colours, with type of this size in points."""
    return Style(
        background=theme.base,
        text=theme.text,
        muted=theme.muted,
        line=theme.line,
        old=theme.series[1],
        new=theme.series[0],
        better=theme.good,
        worse=theme.error,
        font_size=font_size,
    )
