"""A lesson's Markdown, its formulas and pictures, and what it may not load."""

import base64
import io
import os
import struct
import zipfile
import zlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextPath
from PIL import Image

from tests.support.lesson_texts import (
    add_picture,
    defused_texts,
    lesson_with,
    listening,
    png,
    refused_pictures,
    svg,
)
from workbench_core.lessons import markup
from workbench_core.lessons.files import load_lesson, save_lesson
from workbench_core.lessons.text.blocks import Illustration, Run, leaves
from workbench_core.lessons.text.formulas import Formula, typeset
from workbench_core.spec.catalog import bundled

MARKDOWN = lesson_with()
PLAIN = lesson_with(format=1)


def shown(text, kind, lesson=MARKDOWN):
    return [leaf for leaf in leaves(markup.parse(lesson, text)) if isinstance(leaf, kind)]


def test_markdown_becomes_html_and_terminal_text():
    text = "A **bold** `x<y`\nline.\n\n3. one\n4. *two*\n\n```\na & b\n```"
    assert markup.to_html(MARKDOWN, text).splitlines() == [
        '<p dir="ltr">A <strong>bold</strong> <code dir="ltr">x&lt;y</code> line.</p>',
        '<ol dir="ltr" start="3"><li><p dir="ltr">one</p></li>'
        '<li><p dir="ltr"><em>two</em></p></li></ol>',
        '<pre dir="ltr">a &amp; b</pre>',
    ]
    assert markup.to_terminal(MARKDOWN, text) == "A bold x<y line.\n\n3. one\n4. two\n\n    a & b"


def test_a_text_of_format_1_stays_plain():
    text = "*a* $b$ ![c](pictures/c.png)\n- <d>"
    assert shown(text, object, PLAIN) == [Run(text)]


@pytest.mark.parametrize("text", ["$5 and $6", "From $5-$6.", "A $ b $ c", "5$ or 6$"])
def test_prices_are_not_formulas(text):
    assert shown(text, object) == [Run(text)]


def test_a_display_formula_stands_alone_even_inside_a_paragraph():
    before, formula, after = markup.parse(MARKDOWN, "It is\n$$a_1 * b_1$$\nwhere $a_1$ is.")
    assert before.spans == (Run("It is"),)
    assert formula.source == "a_1 * b_1"
    assert [type(span) for span in after.spans] == [Run, Formula, Run]


def test_a_formula_has_the_size_and_baseline_that_matplotlib_gives_it():
    source = r"\frac{a}{b} + \sqrt{y_j}"
    font = FontProperties(family=["DejaVu Sans"], math_fontfamily="dejavusans")
    box = TextPath((0, 0), f"${source}$", size=1, prop=font).get_extents()
    formula = typeset(source)
    assert (formula.ascent, formula.depth) == pytest.approx((box.y1, -box.y0), abs=0.06)
    assert formula.width == pytest.approx(box.x1, abs=0.1)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (r"\alhpa", r"\alhpa is not known"),
        (r"\frac{a", "Check its braces"),
        ("x^{" * 7 + "x" + "}" * 7, "more than 6 deep"),
        (r"\left(" * 7 + r"\right)" * 7, "more than 6 deep"),
        ("x" * 501, "longer than 500"),
        (r"\text{日本}", "outside the dollar signs"),
        (r"a\hspace{9999999}b", "over 100 times"),
    ],
)
def test_a_bad_formula_shows_its_source_and_has_a_reason(source, reason):
    (run,) = shown(f"${source}$", object)
    assert run.text == f"${source}$"
    (problem,) = markup.problems(MARKDOWN, f"${source}$")
    assert reason in problem


def test_one_text_has_a_budget(tmp_path):
    lesson = lesson_with(folder=tmp_path)
    assert "3,000 characters" in markup.problems(lesson, "$a+b$ " * 1001)[0]
    assert "12 pictures" in markup.problems(lesson, add_picture(tmp_path, "a.png", png()) * 13)[0]
    assert "20,000 characters" in markup.problems(lesson, "[" * 20_001)[0]


@pytest.mark.parametrize(
    ("text", "language", "right_to_left"),
    [
        ("SGD یک روش ساده است", "", True),
        ("BatchNorm and LayerNorm را", "fa-IR", True),
        ("Plain English", "fa", False),
        ("The Persian for net is شبکه", "", False),
        ("`optimizer.zero_grad()` را", "", True),
    ],
)
def test_a_paragraph_reads_in_the_direction_of_its_words(text, language, right_to_left):
    (paragraph,) = markup.parse(lesson_with(language=language), text)
    assert paragraph.right_to_left == right_to_left


SIGNS = [*"ab1 \n\t*_`$\\[]()!#>-+=~&;.<:|ش", "&amp;", "1. ", "    ", "```", "\n\n"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(SIGNS), max_size=14).map("".join))
@example("zero_grad costs $5, or *6*.\n    1. Not a list\n\n# Not a heading")
def test_plain_text_shows_the_same_as_markdown(text):
    assert markup.to_html(MARKDOWN, markup.plain_to_markdown(text)) == markup.to_html(PLAIN, text)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*SIGNS, "$$", "![", "](", "\x1b"]), max_size=20).map("".join))
def test_any_text_can_be_shown_and_sends_no_command_to_a_terminal(text):
    assert "\x1b" not in markup.to_terminal(MARKDOWN, text)


def test_every_bundled_text_can_be_shown():
    for name in bundled.lessons():
        lesson = load_lesson(name)
        for text in markup.texts_of(lesson):
            assert markup.problems(lesson, text) == [], name


def test_nothing_outside_the_lesson_is_shown_or_packed(tmp_path):
    folder = tmp_path / "lesson"
    with listening() as port:
        for text in refused_pictures(folder, port):
            lesson = lesson_with(text, folder)
            assert len(markup.problems(lesson, text)) == 1, text
            assert not shown(text, Illustration, lesson)
            assert all(file.suffix == ".svg" for file in markup.picture_files(lesson).values())
        (picture,) = shown(defused_texts(folder, port)[-1], Illustration, lesson)
    assert b"<rect" in picture.picture.data
    assert b"secret" not in picture.picture.data


def png_that_claims(width, height):
    data = png()
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


DOUBLING = "".join(
    f'<g id="a{n + 1}"><use href="#a{n}"/><use href="#a{n}"/></g>' for n in range(40)
)
HUGE = base64.b64encode(png_that_claims(60_000, 60_000)).decode()
UNUSABLE_PICTURES = {
    "huge.png": (png_that_claims(60_000, 60_000), "25,000,000 pixels"),
    "huge.svg": (svg(f'<image href="data:image/png;base64,{HUGE}"/>'), "25,000,000 pixels"),
    "cut.png": (png(size=(300, 300))[:90], "damaged"),
    "other.png": (png(kind="GIF"), "damaged"),
    "empty.svg": (b"", "not a valid SVG"),
    "page.svg": (b"<html/>", "not an SVG"),
    "doubling.svg": (svg(f'<path id="a0"/>{DOUBLING}'), "20,000 elements"),
    "circular.svg": (svg('<g id="a"><use href="#a"/></g>'), "20,000 elements"),
    "inherited.svg": (svg('<g fill="url(#p)"><pattern id="p"><rect/></pattern></g>'), "30 deep"),
    "markers.svg": (
        svg(f'<marker id="m">{"<g/>" * 99}</marker><path d="{"L1 1" * 300}" marker="url(#m)"/>'),
        "20,000 elements",
    ),
    "sheet.svg": (svg('<style>*{mask:url(#m)}</style><mask id="m"><g/></mask>'), "style sheet"),
    "dashes.svg": (svg('<g stroke-dasharray="1e-6"><line x2="40"/></g>'), "too many dashes"),
    "wordy.svg": (svg(f"<text>{'a' * 20_001}</text>"), "20,000 letters"),
    "masks.svg": (svg('<mask id="m"/>' + '<rect mask="url(#m)"/>' * 101), "too many masks"),
    "deep.svg": (svg("<g>" * 99 + "</g>" * 99), "30 deep"),
    "long.svg": (svg(" " * 2**21), "2 MiB"),
    "sizeless.svg": (b"<svg/>", "no usable size"),
    "a.gif": (png(kind="GIF"), "not a PNG, JPEG or SVG"),
}


@pytest.mark.parametrize("name", UNUSABLE_PICTURES)
def test_an_unusable_picture_is_refused_with_the_reason(tmp_path, name):
    data, reason = UNUSABLE_PICTURES[name]
    (problem,) = markup.problems(lesson_with(folder=tmp_path), add_picture(tmp_path, name, data))
    assert reason in problem


def test_a_pipe_is_not_waited_for(tmp_path):
    (tmp_path / "pictures").mkdir()
    os.mkfifo(tmp_path / "pictures/a.png")
    assert markup.problems(lesson_with(folder=tmp_path), "![a](pictures/a.png)")


def test_a_photograph_is_upright_and_16_bits_are_scaled(tmp_path):
    lesson = lesson_with(folder=tmp_path)
    turned, deep = io.BytesIO(), io.BytesIO()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save(turned, "JPEG", exif=exif)
    Image.fromarray(np.full((4, 4), 100 * 257, np.uint16)).save(deep, "PNG")
    text = add_picture(tmp_path, "a.JPG", turned.getvalue())
    text += add_picture(tmp_path, "b.png", deep.getvalue())
    photograph, grey = (each.picture for each in shown(text, Illustration, lesson))
    assert (photograph.width, photograph.height) == (20, 40)
    assert Image.open(io.BytesIO(grey.data)).getpixel((0, 0)) == (100, 100, 100)


def test_pictures_survive_being_saved_again_and_again(tmp_path):
    folder = tmp_path / "teacher"
    text = add_picture(folder, "شبکه 1.png", png())
    explanation = add_picture(folder, "more/b.svg", svg("<g/>"))
    add_picture(folder, "unused.png", png())
    lesson = lesson_with(text, folder, rounds=[{"explanation": explanation}])
    original = markup.parse(lesson, text + explanation)
    assert [type(block) for block in original] == [Illustration, Illustration]
    path = tmp_path / "a.lesson"
    for title in ("First", "Second"):
        save_lesson(replace(lesson, title=title), path, replace=True)
        lesson = load_lesson(path)
        assert markup.parse(lesson, text + explanation) == original
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist() == ["lesson.toml", "pictures/شبکه 1.png", "pictures/more/b.svg"]


def test_pictures_are_packed_beside_the_users_code(tmp_path):
    code = tmp_path / "code/net.py"
    code.parent.mkdir()
    code.write_text("Net = None\n")
    folder = tmp_path / "elsewhere"
    text = add_picture(folder, "a.png", png())
    lesson = lesson_with(text, folder, experiment={"model": {"source": f"{code}:Net"}})
    save_lesson(lesson, tmp_path / "a.lesson")
    with zipfile.ZipFile(tmp_path / "a.lesson") as archive:
        assert archive.namelist() == ["lesson.toml", "pictures/a.png", "files/net.py"]
    save_lesson(lesson, tmp_path / "without.lesson", files=[])
    without = load_lesson(tmp_path / "without.lesson")
    assert without.python_files() == [code]
    assert markup.problems(without, text) == []
