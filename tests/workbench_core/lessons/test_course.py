"""The bundled lessons."""

import ast
import json
import tomllib

import pytest

from workbench_core import open_run
from workbench_core.backend.demonstrations import sgd_step, views
from workbench_core.cli.lessons import lessons as list_lessons
from workbench_core.lessons.course import course_lessons, levels, next_lesson
from workbench_core.lessons.files import load_lesson
from workbench_core.lessons.runner import LessonRunner
from workbench_core.lessons.views.base import view_of
from workbench_core.lessons.views.drawing import final_scene, view_figure
from workbench_core.locations import resource
from workbench_core.spec.catalog import bundled
from workbench_core.spec.experiment.changes import differences
from workbench_core.studies.figures.style import PAPER

KEYS_THAT_SCRIPTS_OMIT = {"data.share", "data.loader", "data.workers"}
"""These choose the samples or how they are loaded, and change no line of an exported script."""
FIRST_RELEASE = """autograd zero-grad optimizers-and-models learning-rate dead-and-vanishing
    batch-norm overfitting large-batches fp16 checkpointing compile loaders checkerboards freezing
    seeds views groups nan"""
"""The lessons that have had the numbers 1 to 18 from the start."""


def test_each_of_at_least_26_lessons_is_in_exactly_one_level():
    tables = tomllib.loads(resource("course.toml").read_text("utf-8"))["levels"]
    assert sorted(name for table in tables for name in table["lessons"]) == sorted(
        bundled.lessons()
    )
    assert len(set(bundled.lesson_numbers().values())) == len(bundled.lessons()) >= 26
    assert all(level.title and level.summary.endswith(".") for level in levels())


def test_every_lesson_has_a_summary_and_every_round_a_claim_and_a_view():
    for listed in course_lessons():
        lesson = load_lesson(listed.path)
        assert lesson.summary.endswith((".", "?")), listed.name
        assert (listed.summary, listed.rounds) == (lesson.summary, len(lesson.rounds))
        for round in lesson.rounds:
            assert round.options.expect in round.choices, listed.name
            assert round.options.view, listed.name


def test_the_course_goes_on_from_the_last_lesson_done_and_then_fills_the_gaps():
    names = [lesson.name for lesson in course_lessons()]
    assert next_lesson(set()).name == names[0]
    assert next_lesson({names[3], names[4]}, after=names[3]).name == names[5]
    assert next_lesson({names[0], names[-1]}, after=names[-1]).name == names[1]
    assert next_lesson(set(names), after=names[2]) is None


def test_the_list_keeps_its_numbers_and_shows_the_levels(capsys):
    list_lessons(as_json=True)
    rows = json.loads(capsys.readouterr().out)
    assert [row["name"] for row in rows[:18]] == FIRST_RELEASE.split()
    assert [row["number"] for row in rows[:18]] == list(range(1, 19))
    by_position = sorted(rows, key=lambda row: row["position"])
    assert [row["name"] for row in by_position] == [lesson.name for lesson in course_lessons()]
    assert load_lesson(str(rows[-1]["number"])).title == rows[-1]["title"]
    list_lessons()
    text = capsys.readouterr().out
    assert text.index("Level 1:") < text.index("autograd (or 1)") < text.index("Level 2:")


def check_round_cut_to_two_steps(runner, lesson, round):
    result = runner.run(round.varied(steps=2), lesson.title)
    assert result.answer in round.choices, lesson.title
    assert "not measured" not in " ".join(result.findings()), lesson.title
    if round.options.demonstration:
        assert result.frames
        return
    a, b = round.arms
    changed_keys = differences(a.experiment, b.experiment).keys()
    if changed_keys - KEYS_THAT_SCRIPTS_OMIT:
        assert runner.code(round), lesson.title
    elif "data.share" not in changed_keys:  # A table's script holds its samples' statistics.
        assert not runner.code(round), lesson.title
    runs = [open_run(path) for path in result.paths]
    assert [run.steps for run in runs] == [2, 2], lesson.title
    # Two steps are too few for a gradient to grow past the limit of clipping.
    assert [note for note in result.notes if "'clipping'" not in note] == [], lesson.title
    if "val/accuracy" in result.figures:
        accuracies = tuple(run.metrics["val/accuracy"] for run in runs)
        assert result.figures["val/accuracy"] == accuracies, lesson.title


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("level", levels(), ids=lambda level: f"level-{level.number}")
def test_each_first_round_cut_to_two_steps_concludes_from_its_own_runs(level):
    with LessonRunner() as runner:
        for lesson in (load_lesson(each.path) for each in level.lessons):
            check_round_cut_to_two_steps(runner, lesson, lesson.rounds[0])


@pytest.mark.exhaustive
@pytest.mark.timeout(3000)
@pytest.mark.parametrize("name", bundled.lessons())
def test_each_claim_holds_on_three_seeds(name):
    lesson = load_lesson(name)
    with LessonRunner() as runner:
        for round in lesson.rounds:
            for seed_offset in range(3):
                result = runner.run(round.varied(seed_offset), lesson.title)
                assert result.as_claimed, result.findings()
                scene = final_scene(result, PAPER, lesson.words)
                assert view_figure(view_of(round), scene, (7.2, 5.6)).axes


def test_the_code_shown_for_batch_norm_differs_only_in_its_layers():
    with LessonRunner() as runner:
        code = runner.code(load_lesson("batch-norm").rounds[0])
    changed = [line for line in code.splitlines() if line.startswith(("+", "-"))]
    assert len(changed) == 10  # Each of five layers is built, and then called.
    assert all(line.startswith("+") and "self.norm" in line for line in changed)


def test_the_command_prints_a_demonstration_and_checks_its_claim(cli):
    command = cli("lesson", "1", "--check").wait()
    assert "loss.backward()" in command.out and "Measured here: After the step." in command.out
    assert "1 of 1 came out as claimed" in command.err


def test_the_sgd_demonstration_agrees_with_the_arithmetic():
    shown = sgd_step.demonstrate(0)

    def value(frame, line=0):
        """The value on one line of a frame's output."""
        return ast.literal_eval(shown.frames[frame].output.split("\n")[line].rpartition(" = ")[2])

    slope, offset = value(1)
    errors = [slope * x + offset - (2 * x + 1) for x in range(4)]
    gradient = [sum(2 * error * x for x, error in enumerate(errors)) / 4, sum(errors) / 2]
    assert value(4) == [value(4, 1), value(4, 2)] == pytest.approx(gradient, abs=0.01)
    assert value(5) == pytest.approx(
        [slope - 0.05 * gradient[0], offset - 0.05 * gradient[1]], abs=0.01
    )
    assert shown.figures[0] == pytest.approx(sum(error**2 for error in errors) / 4, abs=0.02)


def test_each_operation_equals_its_loop_and_views_are_told_from_copies():
    outputs = {frame.title: frame.output.split("\n") for frame in views.demonstrate(0).frames}
    assert all(float(lines[0].partition(": ")[2]) < 1e-4 for lines in outputs.values())
    called_views = [title for title, lines in outputs.items() if "view" in lines[2]]
    assert called_views == ["Tensor.unfold", "as_strided"]
    assert "overwritten" in outputs["In place"][2] and "128,000" in outputs["roll"][2]
