"""A student's answers, and the teacher's tally of them."""

import csv
import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench_core as tb
from tests.support.answers import hand_in, play, result_of, two_rounds
from tests.support.lessons import lesson_with
from workbench_core.errors import InputError
from workbench_core.lessons.answer_book import AnswerBook
from workbench_core.lessons.answers import read_answers
from workbench_core.lessons.files import load_lesson, save_lesson
from workbench_core.lessons.identity import lesson_identity
from workbench_core.lessons.tally.counts import tally_folder
from workbench_core.lessons.tally.tables import answers_table, students_table, tally_json
from workbench_core.lessons.tally.wording import describe_round, notes_on

FIXTURE = Path(__file__).parents[2] / "fixtures" / "answers" / "format-1.answers"


@pytest.fixture(scope="module")
def lesson():
    return two_rounds()


def test_the_first_guess_and_the_first_result_are_kept_across_a_restart(lesson):
    AnswerBook().note_guess(lesson, 0, "b")  # This race is stopped before its end.
    play(AnswerBook(), lesson, ["a", None], losses=(0.5, 2.0))
    play(AnswerBook(), lesson, ["a", "a"], losses=(0.7, 0.1))
    (kept,) = AnswerBook().read().lessons
    assert [(each.guess, each.measured) for each in kept.rounds] == [("b", "a"), (None, "a")]
    assert kept.rounds[0].figures == {"val/loss": [0.5, 2.0]}
    assert AnswerBook().has_finished(lesson) and not AnswerBook().has_finished(two_rounds("New"))


def test_a_knob_try_leaves_the_result_alone_and_may_diverge(lesson):
    book = AnswerBook()
    play(book, lesson, ["a"])
    for losses in ((0.5, 0.1), (0.5, float("inf"))):
        book.note_knob_try(lesson, 0, "10", result_of(lesson, 0, losses))
    (kept,) = book.read().lessons[0].rounds
    assert kept.figures == {"val/loss": [0.5, 2.0]}
    assert [(each.value, each.figures) for each in kept.knob_tries] == [
        ("10", {"val/loss": [0.5, None]})
    ]


def test_a_damaged_book_is_set_aside_and_a_new_one_begins(lesson):
    book = AnswerBook()
    play(book, lesson, ["a"])
    half = book.path.read_bytes()[:100]
    book.path.write_bytes(half)
    with pytest.raises(InputError, match="were moved to"):
        book.read()
    play(book, lesson, ["b"])
    assert [path.read_bytes() for path in book.path.parent.glob("*unreadable*")] == [half]
    assert book.read().lessons[0].rounds[0].guess == "b"


def test_a_lesson_is_known_by_what_it_asks_and_races(lesson, small, tmp_path):
    assert lesson_identity(two_rounds(explanation="Mended.")) == lesson_identity(lesson)
    changes = [{"question": "Why?"}, {"expect": "b"}, {"set": {"train.epochs": 7}}]
    others = [two_rounds("Other"), *(two_rounds(**change) for change in changes)]
    assert len({lesson_identity(each) for each in (lesson, *others)}) == 5
    with_data = lesson_with(small)
    files = sorted(Path(small.data.sources[0]).iterdir())
    save_lesson(with_data, tmp_path / "packed.lesson", files=files)
    unpacked = load_lesson(tmp_path / "packed.lesson")
    assert unpacked.experiment.data.sources != small.data.sources
    assert lesson_identity(unpacked) == lesson_identity(with_data)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "b", "same", None]), st.sampled_from([0.5, 2.0, 3.0])),
        min_size=1,
        max_size=4,
    )
)
def test_the_counts_agree_with_counting_by_hand(tmp_path_factory, lesson, students):
    folder = tmp_path_factory.mktemp("class")
    for number, (guess, loss) in enumerate(students):
        hand_in(folder / f"{number}.answers", f"S{number}", lesson, [guess], (loss, 2.0))
    (round,) = tally_folder(folder).lessons[0].rounds
    guesses = [guess for guess, _ in students]
    measured = [{0.5: "a", 2.0: "same", 3.0: "b"}[loss] for _, loss in students]
    assert round.guesses == {key: guesses.count(key) for key in ("a", "b", "same")}
    assert round.measured == {key: measured.count(key) for key in ("a", "b", "same")}
    assert round.right == guesses.count("a")
    assert round.as_measured == sum(map(str.__eq__, measured, map(str, guesses)))
    assert round.spreads[0].values == tuple(sorted(loss for _, loss in students))


@pytest.fixture
def download(tmp_path, lesson):
    """A folder as a course platform gives it, with all that can go wrong in one."""
    folder = tmp_path / "download"
    ana = hand_in(folder / "Ana_1_file" / "early.answers", "Ana", lesson, ["b"])
    play(ana, lesson, ["a", "a"])
    ana.save_copy(folder / "Ana_1_file" / "late.txt")
    shutil.copy(folder / "Ana_1_file" / "late.txt", folder / "Ana_1_file" / "copy.answers")
    hand_in(folder / "Ana_2_file" / "my.answers", " ana", lesson, ["a", "b"], (0.7, 2.0))
    hand_in(folder / "Bo_3_file" / "my.answers", "", lesson, ["a", None], (3.0, 2.0))
    hand_in(folder / "cy.answers", "=1+1", two_rounds(question="Reworded?"), ["same"])
    (folder / "cut.answers").write_bytes((folder / "cy.answers").read_bytes()[:200])
    (folder / "essay.pdf").write_bytes(b"%PDF-1.7\xff")
    (folder / "__MACOSX").mkdir()
    (folder / "__MACOSX" / "cy.answers").write_bytes(b"\0\5")
    return folder


def test_a_download_counts_each_student_once_and_names_what_it_skips(download):
    tally = tally_folder(download)
    usual, reworded = tally.lessons
    assert students_table(usual)[1:] == [
        ["Ana (Ana_1_file/late.txt)", "1 of 2", "✗ =R&D <b>", "✓ Learns", 0],
        ["ana (Ana_2_file/my.answers)", "1 of 2", "✓ Learns", "✗ =R&D <b>", 0],
        ["No name (Bo_3_file/my.answers)", "1 of 2", "✓ Learns", "No guess", 0],
    ]
    assert describe_round(usual.rounds[0]).startswith("2 of 3 guessed right. 1 machine measured")
    assert usual.rounds[0].spreads[0].median == 0.7
    assert [student.name for student in reworded.students] == ["=1+1"]
    assert usual.label != reworded.label and usual.title == reworded.title
    assert [(each.file, each.reason[:13]) for each in tally.skipped] == [
        ("cut.answers", "It is damaged"),
        ("essay.pdf", "It is not an "),
    ]
    notes = " ".join(notes_on(tally))
    assert "handed in 3 files" in notes and "same name" in notes and "versions of 'Rates'" in notes


def test_hidden_names_appear_nowhere(download):
    tally = tally_folder(download)
    parts = [tally_json(tally, True), answers_table(tally, True)]
    text = json.dumps([*parts, students_table(tally.lessons[0], True)])
    assert "Student 4" in text
    assert [name for name in ("Ana", "Bo_3", "1+1", ".answers", "essay") if name in text] == []


def test_two_names_from_one_account_count_separately_with_a_note(tmp_path, lesson):
    book = hand_in(tmp_path / "1.answers", "", lesson, ["a"])
    for name in ("Ana", "Bo"):
        book.set_name(name)
        book.save_copy(tmp_path / f"{name}.answers")
    tally = tally_folder(tmp_path)
    assert [(each.name, len(each.files)) for each in tally.students] == [("Ana", 2), ("Bo", 1)]
    assert any("same account" in note for note in notes_on(tally))


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"format": 1', '"format": 2', "Upgrade Trickbench"),
        ('"guess": "b"', '"guess": "different"', "not among the choices"),
        ('"round": 2', '"round": 1', "there twice"),
        ("0.5", "NaN", "damaged"),
        ("0.5", '"0.5"', "damaged"),
    ],
)
def test_an_edited_file_is_refused_with_the_reason(tmp_path, old, new, reason):
    (tmp_path / "a.answers").write_text(FIXTURE.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(InputError, match=reason):
        read_answers(tmp_path / "a.answers")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_format_1_opens_whole_under_any_name(tmp_path, encoding):
    text = FIXTURE.read_text("utf-8")
    (tmp_path / "upload").write_text(text, encoding, newline="\r\n")
    assert read_answers(tmp_path / "upload").model_dump(mode="json") == json.loads(text)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="It needs pipes and links.")
def test_pipes_and_loops_of_links_are_skipped(tmp_path):
    shutil.copy(FIXTURE, tmp_path)
    os.mkfifo(tmp_path / "pipe.answers")
    (tmp_path / "loop").symlink_to(tmp_path)
    tally = tally_folder(tmp_path)
    assert len(tally.students) == 1
    assert [each.file for each in tally.skipped] == ["loop", "pipe.answers"]


@pytest.mark.slow
def test_the_command_and_the_api_agree_and_text_stays_text(cli, download, tmp_path):
    printed = json.loads(cli("tally", download, "--json", "--out", tmp_path / "a.csv").wait().out)
    assert printed == tb.tally(download).to_json()
    assert printed["lessons"][0]["rounds"][0]["guesses"] == {"a": 2, "b": 1, "same": 0}
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 7 and rows[-1]["student"] == "'=1+1"
    assert [rows[0][key] for key in ("guess", "right", "figure_a")] == ["'=R&D <b>", "0", "0.5"]
    text = cli("tally", download).wait().out
    assert "2 of 3 guessed right." in text and "Skipped essay.pdf." in text and "grade" in text
