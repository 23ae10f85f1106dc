"""Finds installed fonts for the characters that the figures' own font lacks.

matplotlib joins and orders the letters of any script by itself, once it is given such fonts.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, FontProperties
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

MAIN_FONT = "DejaVu Sans"
"""It comes with matplotlib, so a figure is the same on every machine."""

_INVISIBLE = ("Cc", "Cf", "Zl", "Zp")
_MOST_LISTED = 8
_CJK_FORMS = {"HIRAGANA": "JP", "KATAKANA": "JP", "HANGUL": "KR"}
"""Chinese characters are drawn a little differently where these scripts are written."""


class Fonts(NamedTuple):
    """The installed fonts that some text needs."""

    families: list[str]
    joining: dict[str, set[str]]
    """The joining letters that each family beyond the main one supplies."""
    missing: set[str]
    """The characters that no installed font has."""

    def in_order_for(self, text: str, own: Sequence[str] = ()) -> list[str]:
        # Letters join only within one font, so the one that has the text's rarer letters is first.
        first = [name for name, letters in self.joining.items() if not letters.isdisjoint(text)]
        return list(dict.fromkeys([*first, *own, *self.families]))


def fonts_for(text: str) -> Fonts:
    missing = _beyond_main_font(text)
    families = [MAIN_FONT]
    joining: dict[str, set[str]] = {}
    if missing:
        for entry in _candidates(missing):
            if found := _covered_by(entry, missing):
                families.append(entry.name)
                joining[entry.name] = {c for c in found if unicodedata.bidirectional(c) == "AL"}
                missing -= found
            if not missing:
                break
    return Fonts(families, joining, missing)


def choose_fonts(figure: Figure) -> str:
    """Gives the figure's text the fonts that it needs. Returns a warning if some are missing."""
    for axes in figure.axes:  # Ticks get their text only when it is asked for.
        axes.get_xticklabels()
        axes.get_yticklabels()
    texts: list[Text] = figure.findobj(Text)
    fonts = fonts_for("".join(text.get_text() for text in texts))
    usual = (*fonts.families, "sans-serif")
    for text in texts:
        own = [name for name in text.get_fontfamily()[:1] if name not in usual]
        text.set_fontfamily(fonts.in_order_for(text.get_text(), own))
    return describe_missing(fonts.missing, "figure")


def is_simple(text: str) -> bool:
    """Whether it is a row of the main font's letters, from left to right, with none combined."""
    kinds = {unicodedata.bidirectional(each) for each in text}
    return kinds.isdisjoint(("AL", "R", "NSM", "BN")) and not _beyond_main_font(text)


def _beyond_main_font(text: str) -> set[str]:
    """The characters that need another font."""
    main = font_manager.get_font(font_manager.findfont(FontProperties(family=[MAIN_FONT])))
    return {each for each in set(text) if _is_drawn(each) and not main.get_char_index(ord(each))}


def is_installed(family: str) -> bool:
    return any(entry.name == family for entry in font_manager.fontManager.ttflist)


def _is_drawn(character: str) -> bool:
    is_selector = unicodedata.name(character, "").startswith("VARIATION SELECTOR")
    return unicodedata.category(character) not in _INVISIBLE and not is_selector


def _script_of(character: str) -> str:
    return unicodedata.name(character, "UNKNOWN").split()[0].partition("-")[0]


def _candidates(missing: set[str]) -> Iterator[FontEntry]:
    """The best first. matplotlib keeps its list on disk, so newer fonts are looked for last."""
    scripts = {_script_of(each) for each in missing} - {"CJK"}
    form = next((form for script, form in _CJK_FORMS.items() if script in scripts), "SC")

    def rank(entry: FontEntry) -> tuple[bool, bool, bool, bool, str]:
        words = entry.name.upper().split()
        is_for_script = form in words or not scripts.isdisjoint(words)
        is_regular = entry.weight in (400, "normal") and entry.style == "normal"
        return not is_regular, "MONO" in words, "SERIF" in words, not is_for_script, entry.name

    manager = font_manager.fontManager
    known = list(manager.ttflist)
    yield from sorted(known, key=rank)
    for path in sorted(set(font_manager.findSystemFonts()) - {entry.fname for entry in known}):
        with suppress(OSError, RuntimeError, NotImplementedError):  # Such as a font of bitmaps.
            manager.addfont(path)
    yield from sorted(manager.ttflist[len(known) :], key=rank)


def _covered_by(entry: FontEntry, characters: set[str]) -> set[str]:
    if entry.name.replace(" ", "").startswith("LastResort") or "Color" in entry.name:
        return set()  # The first has a box for every character. The second have no outlines.
    try:
        font = FT2Font(entry.fname, face_index=entry.index)
    except (OSError, RuntimeError):  # It has been uninstalled.
        return set()
    return {each for each in characters if font.get_char_index(ord(each))}


def describe_missing(missing: set[str], subject: str) -> str:
    """A warning that `subject`, such as a figure, lacks these characters. "" if there are none."""
    if not missing:
        return ""
    listed = ", ".join(f"{each} (U+{ord(each):04X})" for each in sorted(missing)[:_MOST_LISTED])
    if len(missing) > _MOST_LISTED:
        listed += f" and {len(missing) - _MOST_LISTED} more"
    return (
        f"No installed font has {listed}, so the {subject} shows boxes there. Install a font "
        "for that script, such as Noto Sans, and save again. On Debian or Ubuntu, the packages are "
        "fonts-noto-core and fonts-noto-cjk."
    )
