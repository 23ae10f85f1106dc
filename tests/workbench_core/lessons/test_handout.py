"""A lesson as a handout, in HTML and as a PDF."""

import base64
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from tests.support.lesson_texts import (
    SECRET_COLOUR,
    add_picture,
    defused_texts,
    lesson_with,
    listening,
    png,
    refused_pictures,
)
from tests.support.lessons import write_lesson
from workbench_core import open_run
from workbench_core.errors import Cancelled, InputError
from workbench_core.lessons.handout import save_handout
from workbench_core.lessons.result import Result
from workbench_core.spec.protocol.demonstrations import Frame

needs_poppler = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler-utils")
PAGE = Frame(
    title="Forward", text="It guesses.", code="a = 1\nb = a < 2", marked=(1,), output="True"
)


def demonstrated(text="", folder=None, rounds=({},), **heading):
    """A lesson of demonstrations and its results, which takes no training."""
    rounds = [{"demonstration": "sgd_step", "wins": "lower", **each} for each in rounds]
    lesson = lesson_with(text, folder, rounds=rounds, **heading)
    results = [
        Result(round, {round.options.measure: (12.5, 3.25)}, frames=[PAGE])
        for round in lesson.rounds
    ]
    return lesson, results


def pdf_pages(path):
    text = subprocess.check_output(["pdftotext", path, "-"]).decode()
    return [" ".join(page.split()) for page in text.split("\f")[:-1]]


def pdf_pixels(path):
    subprocess.run(["pdftoppm", "-r", "30", path, path.with_suffix("")], check=True)
    return [np.asarray(Image.open(page)) for page in sorted(path.parent.glob(f"{path.stem}-*.ppm"))]


class Page(HTMLParser):
    """The tags of an HTML file, its text, and all that it refers to."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if re.search("src|href|back", name)]

    def handle_data(self, data):
        self.text += f" {data}"


@pytest.mark.slow
def test_the_command_prints_and_exports_what_the_runs_measured(cli, small, tmp_path):
    lesson = write_lesson(tmp_path / "a.lesson", small, explanation="A rate of 0 learns nothing.")
    out = tmp_path / "new" / "a.html"
    reports = cli("lesson", lesson, "--out", out, "--seeds", 2, "--json").json()
    page = Page(out)
    for report in reports:
        losses = [f"{open_run(path).metrics['val/loss']:.3g}" for path in report["runs"]]
        assert " ".join([f"Seed {report['seed']}", *losses]) in page.text
    for text in ("<i>Rates", "<b>R&D", "+LR = 0.0", "Measured here: Learns.", "learns nothing"):
        assert text in page.text
    assert open_run(reports[0]["runs"][0]).environment["device_name"] in page.text
    assert "could not be drawn" not in page.text and "cannot be shown" not in page.text
    assert len(page.sources) == 2  # The network with its data, and the curves.
    assert all(source.startswith("data:image/svg+xml") for source in page.sources)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["2", "--out", "a.docx"], "End its name in .html or .pdf"),
        (["2", "--out", "taken.pdf"], "already exists"),
        (["2", "--out", "taken.pdf/a.pdf"], "Cannot write into"),
        (["2", "3", "--out", "a.pdf"], "one lesson"),
        (["2", "--answers-last"], "--out"),
    ],
)
def test_a_bad_handout_is_refused_before_any_race(
    cli, tmp_path, home, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.pdf").write_text("mine")
    assert message in cli("lesson", *arguments).wait(2).err
    assert (tmp_path / "taken.pdf").read_text() == "mine"
    assert not list(home.rglob("*.h5"))


def test_nothing_is_written_without_every_result_or_after_cancelling(tmp_path):
    lesson, results = demonstrated(rounds=[{}, {}])
    with pytest.raises(InputError, match="Round 2 has no result"):
        save_handout(lesson, {0: results[0]}, tmp_path / "a.html")
    with pytest.raises(Cancelled):
        save_handout(lesson, results, tmp_path / "a.html", cancelled=lambda: True)
    assert not list(tmp_path.glob("*a.html"))


@needs_poppler
def test_the_answers_can_begin_on_a_page_of_their_own(tmp_path):
    text = "A `code` $x^2$\n\n3. one\n   - two\n\n> Quoted\n\n```\nblock\n```\n\n# Part"
    lesson, results = demonstrated(text, rounds=[{"question": "Why?", "explanation": "So."}] * 2)
    assert save_handout(lesson, results, tmp_path / "a.pdf", answers_last=True) == []
    questions, *answers = pdf_pages(tmp_path / "a.pdf")
    assert questions.count("Why?") == 2
    assert all(each in questions for each in ("3. one", "two", "Quoted", "block", "Part"))
    assert answers[0].startswith("Answers")
    for answer in ("So.", "12.5", "Measured here: B.", "b = a < 2 True"):
        assert answer not in questions and answer in answers[0]


@needs_poppler
def test_no_picture_is_cut_by_the_end_of_a_page(tmp_path):
    picture = add_picture(tmp_path, "a.png", png("red", (400, 400)))
    lesson, results = demonstrated(f"Words.\n\n{picture}\n\n" * 5, tmp_path)
    save_handout(lesson, results, tmp_path / "a.pdf")
    heights = []
    for page in pdf_pixels(tmp_path / "a.pdf"):
        is_red = ((page[:, page.shape[1] // 2] > 200) == (True, False, False)).all(axis=1)
        heights += np.diff(np.flatnonzero(np.diff(is_red)))[::2].tolist()
    assert len(heights) == 5 and max(heights) - min(heights) <= 2


@needs_poppler
@pytest.mark.parametrize(
    ("language", "word", "direction"), [("ru", "Ответы", "ltr"), ("fa", "نتیجه", "rtl")]
)
def test_a_handout_is_in_the_lessons_language(tmp_path, language, word, direction):
    lesson, results = demonstrated(title=word * 2, language=language, words={"result": word})
    for name in ("a.pdf", "a.html"):
        assert save_handout(lesson, results, tmp_path / name) == []
    assert f'<html lang="{language}" dir="{direction}">' in (tmp_path / "a.html").read_text("utf-8")
    (page,) = pdf_pages(tmp_path / "a.pdf")
    assert page.count(word) == 5 and "Result" not in page  # The title is in the footer too.
    title = pdf_pixels(tmp_path / "a.pdf")[0][:40].min(axis=(0, 2)) < 128
    assert (np.flatnonzero(title).mean() > len(title) / 2) == (direction == "rtl")


def test_a_letter_without_a_font_is_named(tmp_path):
    (warning,) = save_handout(*demonstrated("\U00050000"), tmp_path / "a.pdf")
    assert "U+50000" in warning


@needs_poppler
def test_a_handout_loads_nothing_from_outside_the_lesson(tmp_path):
    folder = tmp_path / "lesson"
    with listening() as port:
        refused = refused_pictures(folder, port)
        texts = [*refused, *defused_texts(folder, port)]
        rounds = [{"text": "\n\n".join(texts[start::4])} for start in range(4)]
        title = f'"><img src="http://127.0.0.1:{port}">'
        lesson, results = demonstrated("![](pictures/own.png)", folder, rounds, title=title)
        for name in ("a.pdf", "a.html"):
            assert len(save_handout(lesson, results, tmp_path / name)) >= len(refused) - 2
    page = Page(tmp_path / "a.html")
    assert page.tags.isdisjoint({"script", "a", "link"})
    own, defused = (base64.b64decode(source.partition(";base64,")[2]) for source in page.sources)
    assert own.startswith(b"\x89PNG") and b"secret" not in defused
    pixels = np.concatenate(pdf_pixels(tmp_path / "a.pdf"))
    assert (pixels == (0, 0, 255)).all(axis=2).any()
    assert np.abs(pixels - np.array(SECRET_COLOUR)).max(axis=2).min() > 20
    assert b"/URI" not in (tmp_path / "a.pdf").read_bytes()
