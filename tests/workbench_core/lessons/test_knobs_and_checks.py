"""A round's knob, its further claims, and the lesson's own words."""

import re
import tomllib
from pathlib import Path

import pytest

from tests.support.fork_server import ROOT
from tests.support.lessons import lesson_table, lesson_with
from workbench_core import InputError, open_run
from workbench_core.lessons import tries
from workbench_core.lessons.files import load_lesson, save_lesson
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.result import Result
from workbench_core.lessons.runner import LessonRunner
from workbench_core.lessons.views.curves import Curves
from workbench_core.lessons.vocabulary import all_words, right_to_left, word_groups
from workbench_core.lessons.words import ENGLISH, Words
from workbench_core.spec.experiment.experiment import dump_toml
from workbench_core.spec.protocol.models import LayerOutputRequest

FIXTURES = Path(ROOT) / "tests" / "fixtures"
PERSIAN = FIXTURES / "format-2" / "persian.lesson"
RATES = {"key": "train.lr", "values": [0.0, 0.01]}


@pytest.mark.parametrize(
    ("knob", "message"),
    [
        ({"values": [1, 2]}, "needs a key"),
        (RATES | {"values": [0.1]}, "from 2 to 16 values"),
        (RATES | {"values": list(range(17))}, "from 2 to 16 values"),
        (RATES | {"values": [0.1, 0.1]}, "0.1 twice"),
        (RATES | {"names": ["One"]}, "2 values and 1 names"),
        (RATES | {"values": [0.1, -1]}, "cannot set train.lr to -1"),
        (RATES | {"key": "train.lrr"}, "Did you mean 'lr'"),
        ({"key": "model.source", "values": ["mlp", "net.py:Net"]}, "cannot name a file"),
        ({"key": "data.source", "values": ["2d-moons", "table.csv"]}, "cannot name a file"),
        ({"key": "train.optimizer", "values": ["sgd", "net.py:Net"]}, "cannot name a file"),
    ],
)
def test_a_knob_that_cannot_be_turned_is_refused(small, knob, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text("class Net: ...")
    with pytest.raises(InputError, match=f"In round 1: .*{message}"):
        lesson_with(small, knob=knob)


def test_a_knob_cannot_name_even_its_own_arms_file(small):
    """The path would stay the teacher's, and the packed lesson would open on no other machine."""
    knob = {"key": "data.source", "values": [small.data.source, "2d-moons"]}
    with pytest.raises(InputError, match="cannot name a file"):
        lesson_with(small, knob=knob)


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({}, "could never fail"),
        ({"above": 2, "below": 1}, "could never hold"),
        ({"measure": "weights", "of": "a - b", "above": 0}, "one figure for both"),
        ({"measure": "sped", "above": 0}, "Did you mean 'speed'"),
    ],
)
def test_a_check_that_says_nothing_is_refused(small, check, message):
    with pytest.raises(InputError, match=message):
        lesson_with(small, checks=[check])


@pytest.mark.parametrize(
    ("check", "sentence"),
    [
        ({"of": "a", "below": 1}, None),
        ({"of": "a", "below": 0.4}, "of Learns: the lesson expects less than 0.4, but"),
        ({"of": "b - a", "above": 2}, "more than 2, but here it is 1.5."),
        ({"of": "b / a", "above": 5, "below": 6}, "expects between 5 and 6, but here it is 4."),
    ],
)
def test_a_failed_check_is_put_into_words(small, check, sentence):
    (round,) = lesson_with(small, checks=[{"measure": "val/loss", **check}]).rounds
    report = Result(round, {"val/loss": (0.5, 2.0)}).report("", 1, "")
    assert report.answer == "a" and report.as_claimed == (sentence is None)
    if sentence is None:
        assert report.failed_checks == []
    else:
        assert sentence in report.failed_checks[0] and sentence in report.conclusion


def test_a_turned_round_changes_one_setting_and_claims_nothing(small):
    knob = {"key": "data.augment", "values": [["flip"], []], "arm": "both"}
    (round,) = lesson_with(small, knob=knob, checks=[{"measure": "gap", "above": 9}]).rounds
    turned = tries.turned(round, 0, ENGLISH)
    for old, new in zip(round.arms, turned.arms, strict=True):
        assert new.experiment == old.experiment.with_values({"data.augment": ["flip"]})
    assert turned.measures == round.measures
    assert Result(turned, {"val/loss": (2.0, 0.5), "gap": (0.0, 0.0)}).as_claimed
    assert tries.value_names(round, ENGLISH) == ["flip", "Off"]


@pytest.mark.slow
def test_a_try_trains_only_the_changed_arm_and_a_failed_view_loses_no_race(small, monkeypatch):
    def ask_for_a_missing_layer(view, round, experiment, run):
        return LayerOutputRequest(experiment, "missing")

    monkeypatch.setattr(Curves, "request", ask_for_a_missing_layer)
    short = small.with_values({"train.steps": 3, "train.lr": 0.01, "train.threads": 1})
    (round,) = lesson_with(short, knob=RATES, view="curves", margin=0).rounds
    watched = set()
    with LessonRunner() as runner:
        first = runner.run(round, "")
        turned = tries.turned(round, 1, ENGLISH)
        second = runner.run(turned, "", lambda side, _: watched.add(side), earlier=first)
        first.paths[0].unlink()
        third = runner.run(turned, "", earlier=first)
    assert first.answer in ("a", "b") and first.replies == (None, None)
    assert "Learns: Its part of the figure is missing." in first.notes[0]
    assert second.paths[0] == first.paths[0] and watched == {0, 1}
    assert open_run(second.paths[1]).experiment.train.lr == 0.01
    # With the knob at the first arm's rate, both arms are the same experiment.
    assert second.figures["val/loss"] == (first.figures["val/loss"][0],) * 2
    assert third.figures == second.figures and third.paths[0].exists()


def test_a_lesson_that_uses_no_new_key_is_written_without_them():
    path = FIXTURES / "format-1" / "rates.lesson"
    stored = tomllib.loads(path.read_text("utf-8"))
    written = load_lesson(path).to_table()
    assert written.keys() == stored.keys() and written["format"] == 1
    assert written["rounds"][0].keys() == stored["rounds"][0].keys()


def test_a_lesson_of_format_2_opens_whole_and_reads_back_the_same(tmp_path):
    lesson = load_lesson(PERSIAN)
    (round,) = lesson.rounds
    assert (lesson.format, lesson.language, round.options.view) == (2, "fa", "curves")
    assert round.knob.values == (1, 4, 16) and round.checks[0].above == 0.15
    assert lesson.words.measure_title("val/accuracy") == "دقت اعتبارسنجی"
    save_lesson(lesson, tmp_path / "copy.lesson")
    assert load_lesson(tmp_path / "copy.lesson") == lesson


@pytest.mark.parametrize(
    ("key", "suggestion"),
    [("next_rund", "next_round"), ("measure_val_acuracy", "measure_val_accuracy")],
)
def test_an_unknown_word_is_refused_with_the_nearest(small, tmp_path, key, suggestion):
    path = tmp_path / "a.lesson"
    path.write_text(dump_toml(lesson_table(small) | {"words": {key: "x"}}), "utf-8")
    with pytest.raises(InputError, match=f"'words.{key}'. Did you mean '{suggestion}'"):
        load_lesson(path)


def test_a_key_has_one_english_text_and_the_player_says_no_unlisted_word():
    english = all_words()
    for group in word_groups().values():
        assert group.items() <= english.items()
    folders = (Path(ROOT, "app", "panels", "lessons"), Path(ROOT, "workbench_core", "lessons"))
    source = "".join(file.read_text("utf-8") for each in folders for file in each.rglob("*.py"))
    said = set(re.findall(r'words\.say\(\s*"(\w+)"', source))
    assert len(said) > 50 and said <= english.keys()


@pytest.mark.parametrize(
    ("heading", "is_mirrored"),
    [
        ({"language": "fa-IR"}, True),
        ({"language": "ru", "text": "متن فارسی"}, False),
        ({"title": "SGD", "text": "این درس دربارهٔ نرخ یادگیری و اثر آن بر آموزش است."}, True),
        ({"title": "学習率", "text": "どちらが速く学習しますか。"}, False),
    ],
)
def test_the_language_or_else_the_text_sets_the_direction(small, heading, is_mirrored):
    assert right_to_left(Lesson.from_table(lesson_table(small) | heading)) == is_mirrored


def test_names_are_isolated_only_where_some_text_reads_from_right_to_left():
    assert Words().say("code_differs", first="A", second="B").endswith("− A    + B")
    text = Words().say("code_differs", first="کم", second="زیاد")
    assert text.endswith("− \u2068کم\u2069    + \u2068زیاد\u2069")
