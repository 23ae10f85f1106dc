"""The figures of studies. Set TRICKBENCH_PICTURES to a folder to look at them."""

import os
from pathlib import Path

import numpy as np
import pytest

from workbench_core.spec.protocol.folds import CrossValidation, FoldScore
from workbench_core.spec.protocol.verdicts import (
    Finding,
    Interval,
    Quality,
    RunToTarget,
    TimeToTarget,
    Unanswered,
    Verdict,
)
from workbench_core.studies import figures
from workbench_core.studies.figure_options import figure_options
from workbench_core.studies.figures.ablation import ratio_steps
from workbench_core.studies.figures.files import render
from workbench_core.studies.figures.findings import measures_of

NOTHING = {"estimate": None, "low": None, "high": None, "verdict": "unclear"}
NO_QUALITY = Quality(**NOTHING, metric="val/accuracy")
SEEDS = np.array([-0.006, 0.002, 0.007, -0.004, 0.001])


def around(estimate, margin, **more):
    return {"estimate": estimate, "low": estimate - margin, "high": estimate + margin, **more}


def verdict_on(trick, old=0.84, new=0.86, speed=0.8, **more):
    quality = Quality(
        **around(new - old, 0.008, verdict="better" if new - old > 0.008 else "unclear"),
        metric="val/accuracy",
        higher_is_better=True,
        old=list(old + SEEDS),
        new=list(new + np.roll(SEEDS, 1)),
        old_score=around(old, 0.015),
        new_score=around(new, 0.015),
    )
    fields = {
        "tried": trick,
        "trick": trick,
        "quality": quality,
        "speed": around(speed, 0.03, verdict="better" if speed > 1 else "worse", old=[], new=[]),
        "memory": around(1, 0, verdict="same", old=100, new=100),
        "warm_up": {"old": 0, "new": 0, "pays_off_at_step": None, "total_steps": 10},
        "notes": [],
        "runs": None,
        "reused": 0,
    }
    return Verdict(**fields | more)


def unanswered(trick, **more):
    nothing = Finding(**NOTHING)
    findings = {"speed": nothing, "memory": nothing, "quality": NO_QUALITY}
    return Unanswered(tried=trick, trick=trick, **findings, notes=[], runs=None, error="", **more)


def learning(pace, ceiling):
    seconds = 20 * np.linspace(0.03, 1, 40) ** 2
    scores = ceiling - 0.7 * np.exp(-seconds / pace)
    return RunToTarget(seconds=seconds, scores=scores, best=scores.max(), from_start=False)


def drawn(figure, name):
    """Lays the figure out, and checks that nothing of it is cut off."""
    if folder := os.environ.get("TRICKBENCH_PICTURES"):
        figures.save_figure(figure, Path(folder, f"figure-{name}.png"), replace=True)
    figure.draw_without_rendering()
    left, bottom, right, top = figure.get_tightbbox().extents
    width, height = figure.get_size_inches()
    assert min(left, bottom, width - right, height - top) >= -0.01
    return figure


def lines_of(axes):
    return [np.round(line.get_xydata(), 6).tolist() for line in axes.lines]


def test_a_figure_of_several_panels_takes_a_size_a_title_and_labels():
    figure = figures.verdict_figure(verdict_on("mixup"))
    options = figure_options("slide", title="Mixup", y_label="Right (%)", dpi=30)
    rendered = render(figure, "png", options)
    assert rendered.warnings == [] and rendered.labels == ("", "Accuracy (%)")
    assert [axes.get_ylabel() for axes in figure.axes] == ["Right (%)", "", "", ""]
    assert figure.axes[1].get_xticklabels()[0].get_fontsize() == 7 * 14 / 8
    assert figure.get_supxlabel() == "New: with mixup. Old: without it."


def test_a_verdict_fits_a_column_and_shows_its_seeds_and_intervals():
    figure = drawn(figures.verdict_figure(verdict_on("mixup")), "verdict")
    assert tuple(figure.get_size_inches()) == pytest.approx((3.4, 2.4))
    pairs, quality, speed, _ = figure.axes
    assert [[0, 83.4], [1, 86.1]] in lines_of(pairs)
    assert [label.get_text() for label in pairs.get_xticklabels()] == ["Old\n84.00%", "New\n86.00%"]
    assert [[1.2, 0], [2.8, 0]] in lines_of(quality)
    assert quality.get_xlim()[0] < 0 and speed.get_xlim()[1] > 1
    assert figure.get_supxlabel() == "New: with mixup. Old: without it."


@pytest.mark.slow
def test_a_quick_verdict_shows_only_what_it_measured_and_keeps_text_as_text():
    figure = figures.verdict_figure(verdict_on(r"name=$\oops$ " * 20, quality=NO_QUALITY))
    titles = [axes.get_xlabel() for axes in drawn(figure, "quick").axes]
    assert titles == ["Speed, new / old", "Peak memory, new / old"]
    assert rb"name=$\oops$" in figures.figure_bytes(figure, "svg")


@pytest.mark.slow
def test_a_target_shows_the_curves_and_the_runs_that_never_got_there():
    result = TimeToTarget(
        **NOTHING | {"low": 1.4, "verdict": "worse"},
        target=0.8,
        metric="val/accuracy",
        old=[5.7, 5.3],
        new=[10.7, None],
        old_runs=[learning(2, 0.84), learning(2, 0.85)],
        new_runs=[learning(3, 0.82), learning(3, 0.79)],
    )
    figure = figures.verdict_figure(verdict_on("mixup", time_to_target=result))
    curves = drawn(figure, "target").axes[0]
    legend = [text.get_text() for text in curves.get_legend().get_texts()]
    assert legend == ["Old", "New (reached in 1 of 2)", "Target"]
    assert sum(len(line) == 40 for line in lines_of(curves)) == 4
    assert [[0, 80], [1, 80]] in lines_of(curves)


@pytest.mark.slow
def test_a_forest_has_a_row_for_each_trick_even_without_an_answer():
    rows = [verdict_on("mixup"), unanswered("checkpointing"), verdict_on("amp", 0.86, 0.858, 1.6)]
    quality, speed, _ = drawn(figures.forest_figure(rows), "forest").axes
    assert [label.get_text() for label in quality.get_yticklabels()] == [row.tried for row in rows]
    assert [[1.57, -2], [1.63, -2]] in lines_of(speed)
    assert [text.get_text() for text in quality.texts] == ["no answer", "+2.0", "-0.2"]
    assert speed.texts[0].get_position()[1] == -1


@pytest.mark.slow
def test_a_forest_names_a_failing_arm_and_gives_the_same_run_no_interval():
    failing = verdict_on("amp", quality=NO_QUALITY.model_copy(update={"verdict": "worse"}))
    rows = [failing, verdict_on("histograms", 0.84, 0.84, same_run=True)]
    quality = figures.forest_figure(rows).axes[0]
    assert quality.texts[0].get_text() == "worse: the new arm fails"
    assert lines_of(quality)[1:] == [[[0, -1]]]


@pytest.mark.slow
def test_a_staircase_adds_up_scores_and_multiplies_speeds():
    rows = [
        verdict_on("schedule", 0.80, 0.84, 0.95, on_top_of=[]),
        verdict_on("amp", 0.84, 0.838, 2, on_top_of=["schedule"]),
        verdict_on("mixup", 0.838, 0.86, 0.8, on_top_of=["schedule", "amp"]),
    ]
    score, speed, _ = drawn(figures.staircase_figure(rows), "staircase").axes
    dots = [line for line in lines_of(score) if len(line) == 1]
    assert dots == [[[80, 0]], [[84, -1]], [[83.8, -2]], [[86, -3]]]
    assert [[1.52, -3]] in lines_of(speed)
    labels = [text.get_text() for text in score.texts]
    assert labels == ["80.0%", "84.0% (+4.0)", "83.8% (-0.2)", "86.0% (+2.2)"]


@pytest.mark.parametrize("below, step", [([], (1, 2)), (["ddp"], None)])
def test_no_level_is_drawn_on_top_of_an_unknown_one(below, step):
    rows = [unanswered("ddp", on_top_of=[]), verdict_on("amp", speed=2, on_top_of=below)]
    _, speed, _ = measures_of(rows)
    assert ratio_steps(rows, speed) == [None, step]


@pytest.mark.slow
def test_folds_show_each_score_and_each_failure():
    each = [
        FoldScore(repeat=1, fold=fold, seed=fold, samples=50, score=score, error=None, run=None)
        for fold, score in enumerate([1.2, 1.5, None, 1.1, 1.4], 1)
    ]
    result = CrossValidation(
        metric="val/mae",
        higher_is_better=False,
        folds=5,
        repeats=1,
        score=Interval(**around(1.3, 0.25)),
        each=each,
        samples=250,
        groups=None,
        held_back=False,
        reused=0,
        notes=[],
        runs=None,
    )
    (axes,) = drawn(figures.folds_figure(result), "folds").axes
    scores, failed, _ = lines_of(axes)
    assert scores == [[1, 1.2], [2, 1.5], [4, 1.1], [5, 1.4]]
    assert [fold for fold, _ in failed] == [3]
    assert axes.get_ylabel() == "MAE"
