"""The light and dark themes."""

from dataclasses import dataclass, replace

from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication


@dataclass(frozen=True)
class Theme:
    """The colours and sizes that the window is painted with."""

    name: str
    window: str
    base: str
    line: str
    text: str
    muted: str
    accent: str
    on_accent: str
    error: str
    good: str
    series: tuple[str, ...]
    """Okabe and Ito's colours, which stay apart under every common colour blindness."""
    stroke: float = 1.6
    """The width of a curve."""
    points: int = 0
    """The size of type in the panels that a presentation enlarges; 0 is the desktop's own."""


LIGHT = Theme(
    name="light",
    window="#f1f3f5",
    base="#ffffff",
    line="#d3d8de",
    text="#1d232a",
    muted="#5d6873",
    accent="#0072b2",
    on_accent="#ffffff",
    error="#b8430a",
    good="#007a58",
    series=("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
)
DARK = Theme(
    name="dark",
    window="#23272d",
    base="#181b20",
    line="#3b424b",
    text="#e3e7eb",
    muted="#9aa5b1",
    accent="#56b4e9",
    on_accent="#10151a",
    error="#ff9455",
    good="#3ecfa2",
    series=("#56b4e9", "#e69f00", "#2fbf95", "#cc79a7", "#f0e442", "#ff8040"),
)
THEMES = {theme.name: theme for theme in (LIGHT, DARK)}


def blend(first: str, second: str, share: float) -> QColor:
    """Mix `share` of the second colour into the first. This draws faster than transparency."""
    start, end = QColor(first), QColor(second)
    pairs = ((start.red(), end.red()), (start.green(), end.green()), (start.blue(), end.blue()))
    red, green, blue = (round(x + (y - x) * share) for x, y in pairs)
    return QColor(red, green, blue)


def palette(theme: Theme) -> QPalette:
    colours = QPalette(QColor(theme.window), QColor(theme.window))
    role = QPalette.ColorRole
    for roles, colour in (
        ((role.Base, role.ToolTipBase), theme.base),
        ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText), theme.text),
        ((role.Highlight, role.Link, role.Accent), theme.accent),
        ((role.HighlightedText,), theme.on_accent),
        ((role.PlaceholderText,), theme.muted),
        ((role.Mid,), theme.line),
    ):
        for each in roles:
            colours.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        colours.setColor(QPalette.ColorGroup.Disabled, each, blend(theme.muted, theme.window, 0.4))
    return colours


# Fusion derives the outline from the window colour, which leaves an empty box invisible.
_DARK_CHECK_BOX = """QCheckBox::indicator:unchecked {{
    border: 1px solid {theme.muted}; background: {theme.base}; width: 12px; height: 12px;
}}"""

# On a dark window, Fusion shades the tab in front almost like the others.
_DARK_TABS = """QTabBar::tab:selected {{ color: {theme.accent}; }}
QTabBar::tab:!selected {{ color: {theme.muted}; }}"""

_LARGE_TYPE = """*[presented="true"] QWidget {{ font-size: {theme.points}pt; }}
*[presented="true"] QPlainTextEdit {{ font-size: {code}pt; }}"""

_PAGE_TYPE = '*[page="true"] QWidget { font-size: 11pt; }'

# A dialog that a page opens is the page's child, but keeps the ordinary type.
_DIALOG_TYPE = '*[page="true"] QDialog QWidget {{ font-size: {points:g}pt; }}'


def enlarged(theme: Theme, height: int) -> Theme:
    """The theme with large type and thick lines, for a screen that is `height` pixels high."""
    scale = min(max(height / 720, 1), 2)
    return replace(theme, stroke=4 * scale, points=round(16 * scale))


def _banner_style(theme: Theme) -> str:
    colours = {"warning": theme.series[1], "info": theme.accent, "success": theme.good}
    return "".join(
        f"""
        QFrame#banner[notice="{tone}"] {{
            background: {blend(theme.base, colour, 0.14).name()};
            border: 1px solid {colour}; border-radius: 6px;
        }}
        QLabel#sign[notice="{tone}"] {{
            background: {colour}; color: {theme.base}; border-radius: 10px; font-weight: bold;
        }}"""
        for tone, colour in colours.items()
    )


def style_sheet(theme: Theme) -> str:
    large = _LARGE_TYPE.format(theme=theme, code=round(theme.points * 0.82))
    caution = blend(theme.window, theme.series[1], 0.2).name()
    highlight = blend(theme.window, theme.accent, 0.15).name()
    return f"""
        QLabel[tone="muted"] {{ color: {theme.muted}; }}
        QLabel[tone="error"] {{ color: {theme.error}; }}
        QLabel[tone="good"] {{ color: {theme.good}; }}
        QLabel[tone="heading"] {{ color: {theme.muted}; font-weight: bold; }}
        QLabel[tone="answer"] {{ color: {theme.accent}; }}
        Link:hover, Link:focus {{ background: {highlight}; }}
        QLabel[tone="headline"] {{ font-size: {QApplication.font().pointSizeF() + 3:g}pt; }}
        QLabel[tone="caution"] {{ background: {caution}; border-radius: 3px; padding: 4px 6px; }}
        QFrame#rule {{ background: {theme.line}; min-height: 1px; max-height: 1px; }}
        QToolButton#helps {{ color: {theme.accent}; font-size: 8pt; border: none; padding: 2px; }}
        QToolButton#helps:hover, QToolButton#helps:focus {{ text-decoration: underline; }}
        QToolButton#helps::menu-indicator {{ image: none; }}
        QToolButton#section {{
            color: {theme.muted}; font-weight: bold; border: none; padding: 3px 2px;
        }}
        QToolButton#section:hover, QToolButton#section:focus {{ background: {highlight}; }}
        QDockWidget {{ font-weight: bold; }}
        QDockWidget::title {{ background: {theme.window}; padding: 4px 6px; }}
        QMainWindow::separator {{ background: {theme.line}; width: 1px; height: 1px; margin: 0; }}
        QToolBar {{ border: none; border-bottom: 1px solid {theme.line}; padding: 3px; }}
        QStatusBar {{ border-top: 1px solid {theme.line}; }}
        QStatusBar::item {{ border: none; }}
        QToolButton#train:enabled {{ background: {theme.accent}; color: {theme.on_accent}; }}
        QToolButton#train {{ border-radius: 4px; padding: 3px 10px; font-weight: bold; }}
        {_banner_style(theme)}
        QLabel#run {{ font-weight: normal; }}
        QLabel[tone="moved_on"] {{ color: {blend(theme.series[1], theme.text, 0.4).name()}; }}
        {(_DARK_CHECK_BOX + _DARK_TABS).format(theme=theme) if theme.name == DARK.name else ""}
        {large if theme.points else _PAGE_TYPE}
        {_DIALOG_TYPE.format(points=QApplication.font().pointSizeF())}
        QLabel[tone="title"], *[presented="true"] QLabel[tone="title"] {{
            font-size: {max(theme.points + 4, 16)}pt; font-weight: bold;
        }}
        QLabel[tone="question"] {{ font-weight: bold; }}
        QLabel[tone="measured"] {{ color: {theme.accent}; font-weight: bold; }}
        QPushButton#choice {{ text-align: left; padding: 6px 12px; }}
        QPushButton#choice:checked {{
            background: {theme.accent}; color: {theme.on_accent}; border: none; border-radius: 3px;
        }}
        QProgressBar {{ background: {theme.line}; border: none; border-radius: 3px; }}
        QProgressBar::chunk {{ background: {theme.accent}; border-radius: 3px; }}
    """


def apply_theme(theme: Theme) -> None:
    if QApplication.style().name() != "fusion":
        QApplication.setStyle("Fusion")
    QApplication.setPalette(palette(theme))
