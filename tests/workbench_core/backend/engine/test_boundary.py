"""Recording the decision boundary, which must only watch."""

import numpy as np
import pytest

from tests.support.planes import on_moons
from tests.support.runs import assert_same_run
from tests.support.scripts import export_script, run_script
from workbench_core import open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.tasks.classification import Classification
from workbench_core.store.boundary import FRAMES, POINTS, frame_steps, latest_boundary
from workbench_core.store.run import read_contents


def write_table(path, second_column):
    """The features have very different scales, and the class depends on the first alone."""
    lines = ["mass,second,label"]
    for row in range(60):
        lines.append(
            f"{3000 + 37 * row % 1900},{second_column(row)},{'xyz'[37 * row % 1900 // 700]}"
        )
    path.write_text("\n".join(lines))
    return str(path)


def test_recording_changes_no_result_with_dropout_and_batch_norm(fit, monkeypatch):
    watched = fit(base=on_moons())
    monkeypatch.setattr(Classification, "has_decision_boundary", False)
    unwatched = fit(base=on_moons())
    assert frame_steps(read_contents(watched.path)).tolist() == [1, 10, 20, 24]
    assert latest_boundary(read_contents(unwatched.path)) is None
    assert_same_run(watched, unwatched)


def test_the_last_frame_of_a_table_is_what_the_resulting_weights_compute(fit, tmp_path):
    source = write_table(tmp_path / "own.csv", lambda row: (row * 7 % 11) / 100)
    linear = [{"id": "head", "op": "linear"}]
    settings = {"data.source": source, "data.points": 1000, "model.nodes": linear}
    run = fit(settings | {"tricks.ema": True}, on_moons())
    boundary = latest_boundary(read_contents(run.path))
    assert boundary.plane.names == ["mass", "second"] and boundary.step == run.steps
    training = boundary.training.positions.astype(float)
    np.testing.assert_array_equal(boundary.training.labels, (training[:, 0] - 3000) // 700)
    assert len(training) + len(boundary.validation.labels) == 60

    low, high = np.array(boundary.plane.low), np.array(boundary.plane.high)
    cell_of_each_axis = np.stack(np.indices((80, 80))[::-1], axis=2)
    grid = low + (cell_of_each_axis + 0.5) / 80 * (high - low)
    inputs = (grid - training.mean(axis=0)) / training.std(axis=0)
    odds = np.exp(inputs @ run.weights()["head.weight"].T + run.weights()["head.bias"])
    probabilities = odds / odds.sum(axis=2, keepdims=True)
    np.testing.assert_allclose(boundary.confidence, probabilities.max(axis=2), atol=0.004)
    assert (boundary.prediction == probabilities.argmax(axis=2)).mean() > 0.999


def test_a_column_of_words_is_no_axis(fit, tmp_path):
    source = write_table(tmp_path / "own.csv", lambda row: ("yes", "no")[row % 2])
    run = fit({"data.source": source, "data.points": 1000, "train.steps": 2}, on_moons())
    assert FRAMES not in read_contents(run.path).tables


def test_a_resumed_run_has_the_frames_and_points_of_an_unbroken_one(fit):
    unbroken, stopped = fit(base=on_moons()), fit(base=on_moons(), stop_at=13)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), unbroken)
    ours, theirs = read_contents(stopped.path), read_contents(unbroken.path)
    np.testing.assert_equal(ours.tables[POINTS].columns(), theirs.tables[POINTS].columns())
    # It was stopped by single steps, each of which has a frame.
    assert frame_steps(ours).tolist() == [*range(1, 14), 20, 24]
    for step in frame_steps(theirs):
        frames = [latest_boundary(run.until(step)).confidence for run in (ours, theirs)]
        np.testing.assert_array_equal(*frames)


def test_a_model_that_refuses_the_grid_still_trains(fit, monkeypatch):
    def refuse(*_):
        raise ValueError("too many samples")

    monkeypatch.setattr(Classification, "class_probabilities", refuse)
    run = fit(base=on_moons())
    assert run.status == "finished"
    assert run.warnings == ["The decision boundary cannot be drawn: too many samples"]


def test_no_ordinary_step_waits_for_a_gpu(stand_in_gpu, fit):
    run = fit({"train.device": "cuda", "train.steps": 100, "train.batch_size": 16}, on_moons())
    assert not stand_in_gpu.step_cost().waits
    assert len(frame_steps(read_contents(run.path))) == 11 and not run.warnings


@pytest.mark.slow
def test_the_exported_script_takes_the_same_steps(fit, tmp_path):
    run = fit(base=on_moons())
    losses, _ = run_script(export_script(run, tmp_path)[0])
    np.testing.assert_allclose(losses, run.curve("train/loss")[1], rtol=1e-5)


@pytest.mark.slow
def test_two_ranks_record_each_frame_once(fit):
    run = fit({"tricks.ddp.ranks": 2, "train.batch_size": 4}, on_moons())
    contents = read_contents(run.path)
    assert frame_steps(contents).tolist() == [1, 10, 20, 24]
    assert len(contents.tables[POINTS]) == 120 and not run.warnings
