"""The bundled lessons."""

import ast

import pytest

from workbench_core import open_run
from workbench_core.backend.demonstrations import sgd_step, views
from workbench_core.lessons.files import load_lesson
from workbench_core.lessons.runner import LessonRunner
from workbench_core.spec.catalog import bundled


@pytest.mark.timeout(900)
def test_every_lesson_runs_shortened_and_concludes_from_its_own_runs():
    assert len(bundled.lessons()) == 18
    with LessonRunner() as track:
        for lesson in map(load_lesson, bundled.lessons()):
            for round in lesson.rounds:
                result = track.run(round.varied(steps=2), lesson.title)
                assert result.answer in round.choices and round.options.expect in round.choices
                assert "not measured" not in " ".join(result.findings()), lesson.title
                runs = [open_run(path) for path in result.paths]
                assert [run.steps for run in runs] == [2, 2] or result.frames
                # Two steps are too few for a gradient to grow past the limit.
                assert all("'clipping'" in note for note in result.notes), lesson.title
                if "val/accuracy" in result.figures:
                    assert result.figures["val/accuracy"] == tuple(
                        run.metrics["val/accuracy"] for run in runs
                    )


@pytest.mark.slow
@pytest.mark.timeout(3000)
@pytest.mark.parametrize("name", bundled.lessons())
def test_each_claim_holds_on_three_seeds(name):
    lesson = load_lesson(name)
    with LessonRunner() as track:
        for round in lesson.rounds:
            a, b = (arm.experiment for arm in round.arms)
            assert round.options.demonstration or bool(track.code(round)) == (a != b), (
                round.options.question
            )
            for seed in range(3):
                result = track.run(round.varied(seed), lesson.title)
                assert result.as_claimed, result.findings()


def test_the_single_step_agrees_with_the_arithmetic():
    shown = sgd_step.demonstrate(0)

    def value(frame, line=0):
        return ast.literal_eval(shown.frames[frame].output.split("\n")[line].rpartition(" = ")[2])

    slope, offset = value(1)
    errors = [slope * x + offset - (2 * x + 1) for x in range(4)]
    gradient = [sum(2 * e * x for x, e in enumerate(errors)) / 4, sum(errors) / 2]
    assert value(4) == [value(4, 1), value(4, 2)] == pytest.approx(gradient, abs=0.01)
    assert value(5) == pytest.approx(
        [slope - 0.05 * gradient[0], offset - 0.05 * gradient[1]], abs=0.01
    )
    assert shown.figures[0] == pytest.approx(sum(e * e for e in errors) / 4, abs=0.02)


def test_each_operation_equals_its_loop_and_views_are_told_from_copies():
    outputs = {frame.title: frame.output.split("\n") for frame in views.demonstrate(0).frames}
    assert all(float(lines[0].partition(": ")[2]) < 1e-4 for lines in outputs.values())
    assert [title for title, lines in outputs.items() if "view" in lines[2]] == [
        "Tensor.unfold",
        "as_strided",
    ]
    assert "overwritten" in outputs["In place"][2] and "128,000" in outputs["roll"][2]
