"""Turns a figure into a file. It is laid out once, so PNG, PDF and SVG show the very same."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patheffects import Normal
from matplotlib.text import Text

from workbench_core.errors import InputError
from workbench_core.store.outputs import creating
from workbench_core.studies.figure_options import FIGURE_ENDINGS, FigureOptions
from workbench_core.studies.figures.arranging import arrange, axis_labels, is_cramped, lay_out
from workbench_core.studies.figures.fonts import choose_fonts, is_simple

_DEFAULTS = FigureOptions()
_MOST_PIXELS_A_SIDE = 16_000
_MOST_PIXELS = 64_000_000
_CRAMPED = "The figure is too small for its text. Choose a larger size, or a smaller text size."
_SETTINGS: dict[Any, Any] = {
    "pdf.fonttype": 42,  # Publishers refuse the default, which is Type 3.
    "svg.fonttype": "path",
    "svg.hashsalt": "trickbench",  # The same figure gives the same file.
    "text.hinting": "none",  # Hinted letters would be wider in a PNG than in the other two.
    "path.snap": False,
    # These undo what the user's own matplotlibrc may say.
    "savefig.bbox": None,
    "savefig.transparent": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}
_NO_DATES = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_LOCK = threading.RLock()


class Rendered(NamedTuple):
    """A figure as a file's bytes, with what the user should know of it."""

    content: bytes
    size: tuple[float, float]
    """In inches."""
    labels: tuple[str, str] | None
    """What the x and y axes were called before the options renamed them. None without axes."""
    warnings: list[str]


@contextmanager
def drawing(is_for_screen: bool = False) -> Iterator[None]:
    """matplotlib's settings are global, so one thread draws at a time, and only within this."""
    with _LOCK, rc_context({} if is_for_screen else _SETTINGS), warnings.catch_warnings():
        # Both are put in the user's terms instead.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        warnings.filterwarnings("ignore", "constrained_layout not applied")
        yield


def render(figure: Figure, kind: str, options: FigureOptions = _DEFAULTS) -> Rendered:
    """Applies the options, which changes the figure. `kind` is `png`, `pdf` or `svg`."""
    with drawing():
        labels = axis_labels(figure)
        arrange(figure, options)
        missing_fonts = choose_fonts(figure)
        content = _write(figure, kind, options.dpi, options.editable_text)
        problems = [missing_fonts, _CRAMPED if is_cramped(figure) else ""]
    width, height = figure.get_size_inches().tolist()
    return Rendered(content, (width, height), labels, [each for each in problems if each])


def figure_bytes(figure: Figure, kind: str, dpi: int = 200) -> bytes:
    """The figure as it stands, for a notebook or a report."""
    with drawing():
        choose_fonts(figure)
        return _write(figure, kind, dpi, editable_text=False)


def save_figure(
    figure: Figure, path: Path, replace: bool = False, options: FigureOptions = _DEFAULTS
) -> list[str]:
    """Returns warnings. Pass `replace` only if the user has agreed to overwrite `path`."""
    if path.suffix.lower() not in FIGURE_ENDINGS:
        raise InputError(
            f"Cannot save a figure as {path.name}. End its name in {', '.join(FIGURE_ENDINGS)}."
        )
    with creating(path, replace) as temporary:
        rendered = render(figure, path.suffix[1:].lower(), options)
        temporary.write_bytes(rendered.content)
    return rendered.warnings


def _write(figure: Figure, kind: str, dpi: float, editable_text: bool) -> bytes:
    width, height = figure.get_size_inches()
    dpi = min(dpi, _MOST_PIXELS_A_SIDE / max(width, height), (_MOST_PIXELS / width / height) ** 0.5)
    # Left to itself, each format would lay the figure out again, by its own measure of the text.
    lay_out(figure)
    lay_out(figure)
    engine = figure.get_layout_engine()
    figure.set_layout_engine(None)
    # In a PDF, matplotlib embeds fonts such as Noto Sans CJK wrongly, and gives a width to joiners
    # that have none. A path effect has such text drawn as outlines instead.
    texts: list[Text] = figure.findobj(Text) if kind == "pdf" else []
    outlined = [text for text in texts if not is_simple(text.get_text())]
    for text in outlined:
        text.set_path_effects([Normal()])
    buffer = io.BytesIO()
    try:
        with rc_context({"svg.fonttype": "none" if editable_text else "path"}):
            figure.savefig(buffer, format=kind, dpi=dpi, metadata=_NO_DATES.get(kind))
    finally:
        figure.set_layout_engine(engine)
        for text in outlined:
            text.set_path_effects([])
    return buffer.getvalue()
