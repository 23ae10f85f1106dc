"""A lesson's draft: nothing is dropped on the way in or out, and each problem names its field."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.fork_server import ROOT
from tests.support.lessons import lesson_table
from workbench_core import InputError, load_experiment
from workbench_core.lessons import markup
from workbench_core.lessons.draft import DraftFile, DraftKnob
from workbench_core.lessons.draft_checks import check_draft, result_for
from workbench_core.lessons.draft_choices import words_of
from workbench_core.lessons.draft_pictures import add_picture, copy_pictures
from workbench_core.lessons.drafting import draft_of, new_draft, with_measure
from workbench_core.lessons.files import load_lesson, save_lesson
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.result import Result
from workbench_core.lessons.settings import (
    cell_of,
    known_keys,
    read_cell,
    settings_between,
    with_settings,
)
from workbench_core.spec.catalog import bundled

FIXTURES = Path(ROOT) / "tests" / "fixtures"
ROUND = ("rounds", 0)
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><circle r="{}"/></svg>'


def through_the_editor(lesson, tmp_path):
    """Opens the lesson as a draft, stores that, reads it again and makes a lesson of it."""
    folder = tmp_path / "draft"
    DraftFile(draft=draft_of(lesson)).write(folder / "draft.json")
    copy_pictures(lesson, folder)
    checked = check_draft(DraftFile.read(folder / "draft.json").draft, folder)
    assert checked.problems == {} and checked.warnings == {}
    return checked.lesson


def without_texts(lesson):
    table = lesson.to_table()
    del table["format"], table["text"]
    for round in table["rounds"]:
        for key in ("text", "question", "explanation"):
            del round[key]
    return table


def shown_texts(lesson):
    return [markup.to_html(lesson, text) for text in markup.texts_of(lesson)]


def picture_contents(lesson):
    return {name: file.read_bytes() for name, file in markup.picture_files(lesson).items()}


@pytest.mark.parametrize("name", bundled.lessons())
def test_editing_a_bundled_lesson_drops_nothing(name, tmp_path):
    lesson = load_lesson(name)
    edited = through_the_editor(lesson, tmp_path)
    assert without_texts(edited) == without_texts(lesson)
    assert shown_texts(edited) == shown_texts(lesson)
    assert picture_contents(edited) == picture_contents(lesson)
    assert lesson.format == 1 or edited == lesson


@pytest.mark.parametrize("name", ["rates", "shades"])
def test_editing_a_lesson_of_the_first_release_drops_nothing(name, tmp_path):
    lesson = load_lesson(FIXTURES / "format-1" / f"{name}.lesson")
    edited = through_the_editor(lesson, tmp_path)
    assert edited.format == 2 and without_texts(edited) == without_texts(lesson)
    assert shown_texts(edited) == shown_texts(lesson)
    assert any(arm.recorded for arm in edited.rounds[0].arms) == (name == "rates")


def test_the_sentence_on_a_gpu_is_plain_so_it_gains_no_backslashes(small, tmp_path):
    sentence = "A GPU takes 2 * 3 ms [or less] for $5."
    edited = through_the_editor(Lesson.from_table(lesson_table(small, gpu=sentence)), tmp_path)
    assert edited.rounds[0].options.gpu == sentence


def test_plain_text_reads_the_same_and_plugins_stay(small, tmp_path):
    plugins = FIXTURES / "format-1" / "tricks" / "plugins.py"
    experiment = small.with_values({"plugins": [plugins], "tricks.every_hook.noise": 0.5})
    plain = "It costs $5 or $6 for a*b*c.\n# Not a heading\n\n1. __init__ ![a](b.png)"
    table = lesson_table(experiment, explanation=plain, b={"set": {"tricks.every_hook": False}})
    lesson = Lesson.from_table(table | {"text": plain})
    edited = through_the_editor(lesson, tmp_path)
    assert without_texts(edited) == without_texts(lesson)
    assert markup.to_terminal(edited, edited.text) == plain
    assert markup.to_terminal(edited, edited.rounds[0].options.explanation) == plain


def test_the_stored_draft_of_this_release_opens_with_all_that_was_typed():
    folder = FIXTURES / "lesson-draft-1"
    draft = DraftFile.read(folder / "draft.json").draft
    assert draft.title == "Импульс" and draft.rounds[1].margin == "a little"
    assert list(check_draft(draft, folder).problems) == [("rounds", 1, "margin")]
    lesson = check_draft(draft.with_value(("rounds", 1, "margin"), "0,05"), folder).lesson
    assert [arm.experiment.train.momentum for arm in lesson.rounds[0].arms] == [0.0, 0.9]
    assert lesson.rounds[0].knob.values == (0.5, 0.99) and lesson.rounds[1].options.margin == 0.05
    assert list(markup.picture_files(lesson)) == ["pictures/ball.svg"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged"),
        (b"[1]", "damaged"),
        (b"\xff\x00\x01", "damaged"),
        (json.dumps({"draft": {"rounds": []}}).encode(), "damaged"),
        (json.dumps({"format": 2, "draft": 1}).encode(), "Upgrade"),
    ],
)
def test_a_draft_that_cannot_be_read_says_why(content, message, tmp_path):
    (tmp_path / "draft.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        DraftFile.read(tmp_path / "draft.json")


@pytest.mark.parametrize(
    ("place", "value", "at_fault", "message"),
    [
        (("margin",), "2", ("margin",), "from 0 to 1"),
        (("measure",), "sped", ("measure",), "Did you mean 'speed'"),
        (("measure",), "dead", ("layer",), "Name that layer"),
        (("expect",), "different", ("expect",), "cannot give that answer"),
        (("also",), (("los",),), ("also",), "Unknown measure"),
        (("checks",), (("val/loss", "a", "", ""),), ("checks",), "a limit"),
        (("checks",), (("val/loss", "a", "high", ""),), ("checks",), "a number"),
        (("checks",), (("val/loss", "a", "2", "1"),), ("checks",), "never hold"),
        (
            ("knob",),
            DraftKnob(key="train.lr", values=(("1", ""), ("fast", ""))),
            ("knob", "values"),
            "cannot set",
        ),
        (("b", "settings"), (("train.lrr", "1"),), ("b", "settings"), "Did you mean 'lr'"),
        (("a", "settings"), (("seed", "1"), ("seed", "2")), ("a", "settings"), "twice"),
        (("a", "settings"), (("seed", ""),), ("a", "settings"), "a value"),
        (("a", "settings"), (("seed=1", ""),), ("a", "settings"), "on the left"),
        (("knob", "hint"), "Try it.", ("knob", "key"), "Name the key"),
        (("knob", "key"), "train.lr", ("knob", "values"), "at least two"),
    ],
)
def test_a_problem_is_pinned_on_its_field(small, place, value, at_fault, message):
    checked = check_draft(new_draft(small).with_value((*ROUND, *place), value), None)
    assert checked.lesson is None and list(checked.problems) == [(*ROUND, *at_fault)]
    assert message in checked.problems[(*ROUND, *at_fault)]


def test_a_missing_picture_is_a_warning_beside_its_text(small, tmp_path):
    draft = new_draft(small).with_value((*ROUND, "text"), "![a](pictures/gone.png)")
    checked = check_draft(draft, tmp_path)
    assert checked.lesson is not None and list(checked.warnings) == [(*ROUND, "text")]


def test_the_winner_follows_the_measure_until_the_teacher_sets_it(small):
    (round,) = new_draft(small).rounds
    timed = with_measure(round, "seconds")
    assert (timed.wins, timed.margin) == ("lower", "0.1")
    own = with_measure(round.model_copy(update={"wins": "lower", "margin": "0.3"}), "speed")
    assert (own.wins, own.margin) == ("lower", "0.3")


def test_a_race_counts_only_while_the_arms_are_those_that_raced(small):
    draft = new_draft(small).with_value((*ROUND, "b", "settings"), (("train.lr", "0.5"),))

    def round_with(key, value):
        return check_draft(draft.with_value((*ROUND, *key), value), None).lesson.rounds[0]

    raced = [Result(round_with(("text",), ""), {"val/accuracy": (0.8, 0.7)})]
    assert result_for(round_with(("a", "name"), "Renamed"), raced).answer == "a"
    assert result_for(round_with(("wins",), "lower"), raced).answer == "b"
    assert result_for(round_with(("margin",), "0.5"), raced).answer == "same"
    assert result_for(round_with(("measure",), "val/loss"), raced) is None
    assert result_for(round_with(("b", "settings"), (("train.lr", "0.4"),)), raced) is None


_PIECES = ["1", "۲", ",", ".", " ", "\n", '"', "'", "\\", "#", "=", "[", "]", "true", "я", "😀"]
_texts = st.lists(st.sampled_from(_PIECES), max_size=5).map("".join)
_scalars = st.booleans() | st.integers(-(2**62), 2**62) | st.floats(-1e30, 1e30) | _texts


@settings(max_examples=200, derandomize=True, deadline=None)
@given(_scalars | st.lists(_scalars, max_size=3))
def test_a_value_reads_back_as_it_was_shown(value):
    again = read_cell(cell_of(value))
    assert again == value and type(again) is type(value)


@pytest.mark.parametrize("template", bundled.templates())
def test_any_template_can_become_an_arm(template):
    base, arm = load_experiment("starter"), load_experiment(template)
    assert with_settings(base, settings_between(base, arm), None) == arm


def test_settings_are_shown_key_by_key():
    base = load_experiment("mlp")
    values = {"model.source": "small-cnn", "tricks.amp.scaler": False, "tricks.mixup": True}
    assert dict(settings_between(base, base.with_values(values))) == {
        "model.source": "small-cnn",
        "tricks.amp.scaler": "false",
        "tricks.mixup": "true",
    }
    assert values.keys() <= known_keys(base).keys()
    assert "sgd" in known_keys(base)["train.optimizer"]


def test_the_words_include_those_of_the_rounds_measure_and_view(small):
    draft = new_draft(small)
    plain, with_view = (
        words_of(each, check_draft(each, None).rounds.values())
        for each in (draft, draft.with_value((*ROUND, "view"), "dead_units"))
    )
    assert plain["measure_val_accuracy"] == "Validation accuracy"
    assert with_view.keys() > plain.keys()


def test_a_word_that_the_students_machine_would_refuse_stops_the_lesson(small):
    draft = new_draft(small).with_value(("words", "measure_val_own"), "Eigenes")
    assert list(check_draft(draft, None).problems) == [("words",)]
    assert "measure_val_own" in words_of(draft, [])
    assert check_draft(draft.with_value((*ROUND, "measure"), "val/own"), None).problems == {}


def test_a_picture_never_replaces_another_and_reaches_the_student(small, tmp_path):
    file = tmp_path / "My ball (1).svg"
    names = []
    for radius in (1, 2, 2):
        file.write_text(SVG.format(radius))
        names.append(add_picture(file, tmp_path / "draft"))
    assert names == ["pictures/My-ball-1.svg", *["pictures/My-ball-1-2.svg"] * 2]
    draft = new_draft(small).with_value(("text",), f"![a]({names[0]})")
    lesson = check_draft(draft, tmp_path / "draft").lesson
    save_lesson(lesson, tmp_path / "a.lesson", files=[])
    received = load_lesson(tmp_path / "a.lesson")
    assert picture_contents(received) == {names[0]: SVG.format(1).encode()}
    assert received == replace(lesson, folder=None)  # Its data is still named by its own path.
    (tmp_path / "notes.png").write_text("no picture")
    with pytest.raises(InputError, match=r"cannot show notes\.png"):
        add_picture(tmp_path / "notes.png", tmp_path / "draft")
