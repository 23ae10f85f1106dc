"""Typesets a formula with matplotlib's mathtext, as an outline that is sharp at any size."""

import re
import threading
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from workbench_core.errors import InputError

if TYPE_CHECKING:  # matplotlib takes long to import, and many texts have no formula.
    from matplotlib.mathtext import MathTextParser, VectorParse

LONGEST = 500
DEEPEST = 6
LARGEST_EMS = 100
_EM = 100
"""The type size in the units of an outline."""
_MARGIN = 4
_GROUPING = re.compile(r"\\left\b|\\right\b|\\.|[{}]")
_SYNONYMS = {
    r"\le": r"\leq",
    r"\ge": r"\geq",
    r"\lt": "<",
    r"\gt": ">",
    r"\tfrac": r"\frac",
    r"\lVert": r"\Vert",
    r"\rVert": r"\Vert",
    r"\lvert": r"\vert",
    r"\rvert": r"\vert",
}
"""Common LaTeX commands that mathtext knows by another name."""
_typesetting = threading.Lock()


@dataclass(frozen=True)
class Formula:
    """A typeset formula. Its sizes are multiples of the type size."""

    source: str
    outline: str
    """An SVG path, whose origin is the left end of the baseline."""
    width: float
    ascent: float
    depth: float
    """How far it reaches below the baseline."""

    @property
    def height(self) -> float:
        return self.ascent + self.depth

    @property
    def view_box(self) -> str:
        return f"0 {-self.ascent * _EM:.1f} {self.width * _EM:.1f} {self.height * _EM:.1f}"

    def svg(self, colour: str) -> str:
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{self.view_box}">'
            f'<path fill="{colour}" d="{self.outline}"/></svg>'
        )


def typeset(source: str, display: bool = False) -> Formula:
    """Raises `InputError` with the reason if the formula is wrong, or beyond the limits."""
    source = " ".join(source.split())
    if len(source) > LONGEST:
        raise InputError(f"It is longer than {LONGEST} characters. Split it up.")
    if _nesting(source) > DEEPEST:
        raise InputError(f"It is nested more than {DEEPEST} deep. Split it up.")
    outcome = _formula_or_reason(source, display)
    if isinstance(outcome, str):
        raise InputError(outcome)
    return outcome


def _nesting(source: str) -> int:
    depth = deepest = 0
    for mark in _GROUPING.findall(source):
        if mark in ("{", r"\left"):
            depth += 1
        elif mark in ("}", r"\right"):
            depth = max(depth - 1, 0)
        deepest = max(deepest, depth)
    return deepest


@lru_cache(maxsize=1024)
def _formula_or_reason(source: str, display: bool) -> Formula | str:
    from matplotlib.font_manager import FontProperties

    if not source:
        return "It is empty. Write a formula between the dollar signs."
    if re.search(r"(?<!\\)\$", source):
        return r"It has a dollar sign inside. Write that as \$."
    if any(unicodedata.category(character) == "Lo" for character in source):
        return "It has letters that formulas lack. Put those words outside the dollar signs."
    synonyms = (_SYNONYMS | {r"\frac": r"\dfrac"}) if display else _SYNONYMS
    spelled = re.sub(r"\\[a-zA-Z]+", lambda found: synonyms.get(found[0], found[0]), source)
    font = FontProperties(family=["DejaVu Sans"], size=_EM, math_fontfamily="dejavusans")
    try:
        with _typesetting:
            formula = _outlined(source, _parser().parse(f"${spelled}$", 72, font))
    except RecursionError:
        return "It is nested too deep. Split it up."
    except Exception as error:  # Besides ValueError, mathtext lets its own slips through.
        return _reason(error)
    if not (0 < formula.width <= LARGEST_EMS and 0 < formula.height <= LARGEST_EMS):
        return f"It is over {LARGEST_EMS} times the size of a letter. Split it up."
    return formula


@cache
def _parser() -> "MathTextParser[Any]":
    from matplotlib.mathtext import MathTextParser

    class OwnParser(MathTextParser):
        _parser = None  # The shared one has state, and figures use it in other threads.

    return OwnParser("path")


def _reason(error: Exception) -> str:
    last_line = (str(error).strip().splitlines() or [""])[-1]
    if unknown := re.search(r"Unknown symbol: (\\\w+)", last_line):
        return f"The command {unknown[1]} is not known. Check its spelling."
    detail = re.sub(r"^\w+: |, found .*|\s*\(at char.*", "", last_line)
    if not detail or "end of text" in detail or len(detail) > 80:
        return "It cannot be read. Check its braces and commands."
    return f"{detail.rstrip('.')}. Check its braces and commands."


def _outlined(source: str, parsed: "VectorParse") -> Formula:
    import numpy as np
    from matplotlib.ft2font import LoadFlags
    from matplotlib.path import Path

    shapes = []
    for font, size, _, glyph_index, x, y in parsed.glyphs:
        font.clear()
        font.set_size(size, 72)
        font.load_glyph(glyph_index, flags=LoadFlags.NO_HINTING)
        vertices, codes = font.get_path()
        if len(vertices):
            shapes.append(Path(vertices + np.array([x, y]), codes))
    for x, y, width, height in parsed.rects:
        corners = [(x, y), (x, y + height), (x + width, y + height), (x + width, y), (x, y)]
        shapes.append(Path(corners, closed=True))
    if not shapes:
        raise ValueError("It shows nothing")
    whole = Path.make_compound_path(*shapes)
    points = np.asarray(whole.vertices)[whole.codes != Path.CLOSEPOLY]
    left, bottom = np.minimum(points.min(axis=0), 0) - _MARGIN
    right, top = np.maximum(points.max(axis=0), 0) + _MARGIN
    letters = {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE3: "Q", Path.CURVE4: "C"}
    commands = []
    for numbers, code in whole.iter_segments(simplify=False):
        if code == Path.CLOSEPOLY:
            commands.append("Z")
        else:
            pairs = (f"{x - left:.1f} {-y:.1f}" for x, y in numbers.reshape(-1, 2))
            commands.append(letters[code] + " ".join(pairs))
    sizes = (float(size) / _EM for size in (right - left, top, -bottom))
    return Formula(source, "".join(commands), *sizes)
