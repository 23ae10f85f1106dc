"""A saved figure has the chosen size, title and labels, in every format and any script."""

import re

import numpy as np
import pytest
from matplotlib import font_manager, rc_context
from matplotlib.lines import Line2D
from typer.testing import CliRunner

from tests.support.rasterising import (
    DPI,
    assert_same_in_all_formats,
    difference,
    needs_rasterisers,
    pixels_of,
)
from workbench_core.cli import commands
from workbench_core.errors import InputError
from workbench_core.studies.figure_options import figure_options
from workbench_core.studies.figures import curves_figure, save_figure
from workbench_core.studies.figures.files import render
from workbench_core.studies.overlay import Line

NAMES = ["基线模型", "نرخ یادگیری", "सीखने की दर", "_costs $5 or $6 <b>"]


def figure_of(names):
    x = np.arange(40)
    lines = [Line(name, x, np.exp(-x / (5 + 3 * number))) for number, name in enumerate(names)]
    return curves_figure(lines, "Step", "Loss")


def glyphs_of(text):
    """The font and the number of each glyph of a title, from left to right."""
    svg = render(figure_of(["a"]), "svg", figure_options(title=text))
    if svg.warnings:
        pytest.skip(svg.warnings[0])
    drawn = svg.content.decode().partition(f"<!-- {text} -->")[2].partition("</g>")[0]
    return re.findall(r'href="#([^"]+)"', drawn)


@needs_rasterisers
@pytest.mark.filterwarnings("error")
def test_png_pdf_and_svg_are_the_same_in_any_script(tmp_path):
    labels = {
        "title": "学习率 · آموزش · प्रशिक्षण",
        "x_label": "گام\N{ZERO WIDTH NON-JOINER}ها",
        "y_label": "损失 ($)",
    }
    options = figure_options("10x7cm", dpi=DPI, **labels)
    for kind in ("png", "pdf", "svg"):
        with rc_context({"savefig.bbox": "tight"}):  # As a user's own settings may have it.
            if missing := save_figure(figure_of(NAMES), tmp_path / f"a.{kind}", options=options):
                pytest.skip(missing[0])
    assert pixels_of(tmp_path / "a.png").size == (int(10 / 2.54 * DPI), int(7 / 2.54 * DPI))
    assert_same_in_all_formats(tmp_path / "a")
    # The comparison can fail: it notices a single other character.
    save_figure(figure_of(["基线模式", *NAMES[1:]]), tmp_path / "b.png", options=options)
    assert difference(pixels_of(tmp_path / "a.png"), pixels_of(tmp_path / "b.png")) > 0.15


def test_arabic_letters_join_and_run_from_right_to_left():
    # Unicode has the joined forms as characters of their own: a final alef, then an initial beh.
    font = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    expected = [f"DejaVuSans-{font.get_char_index(code):x}" for code in (0xFE8E, 0xFE91)]
    assert glyphs_of("\N{ARABIC LETTER BEH}\N{ARABIC LETTER ALEF}") == expected


def test_a_devanagari_vowel_sign_moves_before_its_consonant():
    (consonant,) = glyphs_of("\N{DEVANAGARI LETTER KA}")
    vowel, second = glyphs_of("\N{DEVANAGARI LETTER KA}\N{DEVANAGARI VOWEL SIGN I}")
    assert second == consonant != vowel


def test_dollars_are_not_mathematics():
    assert len(glyphs_of(r"$\alpha$")) == len(r"$\alpha$")


@pytest.mark.filterwarnings("error")
def test_a_character_that_no_font_has_is_named_and_the_figure_is_still_drawn():
    rendered = render(figure_of(["a\U0010fff0"]), "pdf")
    (warning,) = rendered.warnings
    assert "U+10FFF0" in warning and "Install a font" in warning and rendered.content


@pytest.mark.parametrize("size", [None, "column", "slide"])
def test_a_long_legend_and_a_long_title_lie_within_the_figure_and_off_the_data(size):
    figure = figure_of([f"lr=0.{number:03}, seed {number}" for number in range(12)])
    options = figure_options(size, title="A title that goes on and on " * 4, dpi=30)
    assert render(figure, "png", options).warnings == []
    (axes,) = figure.axes
    legend = axes.get_legend()
    assert len(legend.get_texts()) == 12 and not legend.get_window_extent().overlaps(axes.bbox)
    assert min(text.get_fontsize() for text in legend.get_texts()) >= 7
    assert min(line.get_linewidth() for line in figure.findobj(Line2D)) >= 0.5


def test_a_figure_that_is_too_small_for_its_text_says_so():
    options = figure_options("3x3cm", text_size=20, dpi=30)
    assert "too small" in render(figure_of(["a", "b"]), "png", options).warnings[0]


def test_a_title_keeps_the_sentence_that_stood_in_its_place():
    figure = figure_of(["a"])
    figure.suptitle("The winner is unconfirmed.")
    render(figure, "png", figure_options(title="Sweep", dpi=30))
    assert (figure.get_suptitle(), figure.get_supxlabel()) == (
        "Sweep",
        "The winner is unconfirmed.",
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"size": "12x8"}, "unit"),
        ({"size": "nanxinfcm"}, "Cannot read"),
        ({"size": "0x8cm"}, "Each side"),
        ({"size": "800x600in"}, "Each side"),
        ({"text_size": float("nan")}, "text size"),
        ({"dpi": 0}, "resolution"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        figure_options(**options)


def test_a_command_takes_the_size_the_title_and_the_labels(fit, tmp_path):
    def compare(*options):
        return CliRunner().invoke(commands, ["compare", str(run.path), *map(str, options)])

    run, out = fit(), tmp_path / "c.svg"
    result = compare(
        *("--out", out, "--out", tmp_path / "c.csv", "--size", "4x3in", "--editable-text"),
        *("--title", "Mine \U0010fff0", "--x-label", "Updates", "--y-label", "Right"),
    )
    assert result.exit_code == 0 and "Warning: No installed font has" in result.stderr
    svg = out.read_text("utf-8")
    assert 'width="288pt" height="216pt"' in svg
    assert all(f">{text}" in svg for text in ("Mine", "Updates", "Right"))
    refused = compare("--out", tmp_path / "d.csv", "--title", "Mine")
    assert "--title is for a figure" in str(refused.exception)
    assert not (tmp_path / "d.csv").exists()

    run.save(tmp_path / "run.png", size="3x2in", dpi=50, title="Mine")
    assert pixels_of(tmp_path / "run.png").size == (150, 100)
