"""What a finished run records of each validation sample, and the split's two halves."""

import json
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import jaccard_score

from tests.support.predictions import predicted_rows
from tests.support.runs import SGD, assert_same_run, assert_same_weights, fact
from tests.support.scripts import export_script, run_script
from tests.support.tasks import OTHER_TASKS, tiny
from workbench_core import Experiment, InputError, open_run
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.halves import is_held_back
from workbench_core.backend.engine import loop
from workbench_core.backend.engine.recorder import NullRecorder, Recorder
from workbench_core.backend.engine.session import Session
from workbench_core.backend.engine.setup import assemble
from workbench_core.backend.training.ranks import Ranks
from workbench_core.cli.show import show
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.store.run import read_contents
from workbench_core.store.sample_scores import Part, read_sample_scores
from workbench_core.studies.branch import make_branch

HOLD_BACK = {"data.hold_back": True}
BEST = {"tricks.best_weights": True}
FIXTURE = Path(__file__).parents[3] / "fixtures" / "held-back.h5"


def write_coin_flips(path, labels=None):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(120, 3))
    labels = rng.choice(["heads", "tails"], 120) if labels is None else labels
    rows = [
        f"{a},{b},{c},{number // 4},{'val' if number < 80 else 'train'},{labels[number]}"
        for number, (a, b, c) in enumerate(features)
    ]
    path.write_text("\n".join(["a,b,c,patient,split,label", *rows]))
    return labels


@pytest.fixture
def coins(tmp_path):
    """Six epochs of two steps on coin flips, so that validation goes up and down."""
    write_coin_flips(tmp_path / "coins.csv")
    table = {
        "data": {"source": str(tmp_path / "coins.csv")},
        "model": {"nodes": [{"id": "head", "op": "linear"}]},
        "train": {"epochs": 6, "batch_size": 20, "lr": 0.3, "device": "cpu", "threads": 1},
    }
    return Experiment.from_table(table)


@pytest.fixture
def scored(monkeypatch):
    """How many samples each validation pass of this process has been given."""
    counts = []
    evaluate = loop.evaluate

    def counting(setup, models, samples, *others):
        counts.append(len(samples))
        return evaluate(setup, models, samples, *others)

    monkeypatch.setattr(loop, "evaluate", counting)
    return counts


def parts_of(run):
    contents = read_contents(run.path)
    return {part: read_sample_scores(contents, part) for part in get_args(Part)}


def assert_same_sample_scores(first, second, within=0.0):
    for ours, theirs in zip(parts_of(first).values(), parts_of(second).values(), strict=True):
        np.testing.assert_array_equal(ours.samples, theirs.samples)
        np.testing.assert_allclose(ours.values, theirs.values, rtol=0, atol=within)


def assert_scores_are_those_of_the_weights(run):
    source = Path(run.experiment.data.source)
    labels = [line.rpartition(",")[2] for line in source.read_text().splitlines()[1:]]
    is_right = np.array([row["label"] for row in predicted_rows(run, source)]) == labels
    parts = parts_of(run)
    assert parts["all"].samples.tolist() == list(range(80))
    assert sorted([*parts["choosing"].samples, *parts["held_back"].samples]) == list(range(80))
    for scores in parts.values():
        np.testing.assert_array_equal(scores.values, is_right[scores.samples])


@pytest.mark.parametrize("settings", [{}, {"tricks.ema.decay": 0.8}], ids=["plain", "ema"])
def test_the_last_validation_gives_each_samples_score(settings, fit, coins, scored):
    run = fit(settings, coins)
    assert scored == [80] * 6
    assert_scores_are_those_of_the_weights(run)
    assert run.score == parts_of(run)["all"].score == run.metrics["val/accuracy"]
    assert run.score_note == ""


def test_best_weights_are_scored_again_only_if_they_are_earlier_ones(fit, coins, scored):
    run = fit(BEST, coins)
    assert run.score > run.metrics["val/accuracy"] and len(scored) == 7
    assert_scores_are_those_of_the_weights(run)
    assert parts_of(run)["all"].score == run.score
    fit(BEST | {"train.epochs": 1}, coins)
    assert len(scored) == 8


def test_holding_back_scores_each_half_and_leaves_plain_training_alone(fit, coins, scored):
    held = fit(HOLD_BACK, coins)
    parts = parts_of(held)
    assert scored == [len(parts["choosing"].samples)] * 6 + [len(parts["held_back"].samples)]
    assert held.metrics["val/accuracy"] == parts["choosing"].score != parts["held_back"].score
    assert held.score == held.metrics["held_back/accuracy"] == parts["held_back"].score
    assert fact(held, "summary")["value"] == held.score
    plain = fit({}, coins)
    assert_same_weights(held, plain)
    assert_same_sample_scores(held, plain)
    assert held.environment["data_fingerprint"] == plain.environment["data_fingerprint"]


def test_held_back_labels_have_no_say_in_what_tricks_choose(fit, coins, tmp_path):
    settings = (
        HOLD_BACK
        | BEST
        | {
            "tricks.early_stopping.patience": 3,
            "tricks.schedule": {"kind": "plateau", "patience": 1},
        }
    )
    run = fit(settings, coins)
    assert_scores_are_those_of_the_weights(run)
    labels = write_coin_flips(tmp_path / "flipped.csv")
    held_back = parts_of(run)["held_back"].samples
    labels[held_back] = np.where(labels[held_back] == "heads", "tails", "heads")
    write_coin_flips(tmp_path / "flipped.csv", labels)
    flipped = fit(settings | {"data.source": tmp_path / "flipped.csv"}, coins)
    assert_same_weights(run, flipped)
    np.testing.assert_array_equal(run.curve("val/loss"), flipped.curve("val/loss"))
    assert flipped.score == pytest.approx(1 - run.score)


def test_a_group_keeps_its_number_and_its_half_whatever_the_seed(fit, coins, tmp_path):
    rows = [f"{number % 7},p{number // 4:02},{'ab'[number % 2]}" for number in range(120)]
    (tmp_path / "patients.csv").write_text("\n".join(["x,patient,label", *rows]))
    data = {"source": tmp_path / "patients.csv", "group_by": "patient", "validation": 0.5}
    runs = [fit({"data": data, "seed": seed, "train.epochs": 1}, coins) for seed in (0, 1)]
    first, second = map(parts_of, runs)
    assert set(first["all"].groups) != set(second["all"].groups)
    np.testing.assert_array_equal(second["all"].groups, second["all"].samples // 4)
    choosing, held_back = ({*first[h].groups, *second[h].groups} for h in ("choosing", "held_back"))
    assert choosing and held_back and not choosing & held_back
    note = fit(HOLD_BACK, runs[0].experiment).score_note
    assert f"from {len(set(first['held_back'].groups))} of the patient groups" in note


def test_a_split_that_cannot_be_halved(fit, coins, tmp_path):
    (tmp_path / "few.csv").write_text("x,split,label\n0,train,a\n1,train,b\n2,val,a\n")
    few = coins.with_values({"data.source": tmp_path / "few.csv", "train.epochs": 1})
    with pytest.raises(InputError, match="too few samples or groups to hold half of it back"):
        fit(HOLD_BACK, few)
    assert list(parts_of(fit({}, few)).values()).count(None) == 1


def test_unreadable_samples_are_left_out(fit, coins, tmp_path):
    for number in range(16):
        folder = tmp_path / "images" / ("train", "val")[number % 2] / "ab"[number // 8]
        folder.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(number).integers(255, size=(8, 8), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    images = coins.with_values({"data.source": tmp_path / "images", "model": {"source": "mlp"}})
    images = images.with_values(HOLD_BACK | {"train.epochs": 1, "data.max_bad": 1})
    dataset = dataset_of(images)
    held_back = np.setdiff1d(dataset.val, dataset.validated)

    def truncate(samples):
        for index in samples:
            file = Path(dataset.store.file(index))
            file.write_bytes(file.read_bytes()[:60])

    truncate([dataset.validated[0], held_back[0]])
    run = fit({}, images)
    assert parts_of(run)["choosing"].samples.tolist() == dataset.validated[1:].tolist()
    assert parts_of(run)["held_back"].samples.tolist() == held_back[1:].tolist()
    assert run.skipped["count"] == 2
    truncate(held_back)
    run = fit({}, images)
    assert run.score is None and "No held-back sample can be read" in run.warnings[-1]


def test_a_resumed_run_records_the_same_scores(fit, coins):
    stopped = fit(HOLD_BACK | BEST, coins, stop_at=7)
    assert set(parts_of(stopped).values()) == {None}
    Session(stopped.path).resume()
    resumed, whole = open_run(stopped.path), fit(HOLD_BACK | BEST, coins)
    assert_same_run(resumed, whole)
    assert_same_sample_scores(resumed, whole)


def test_a_run_that_dies_after_its_last_checkpoint_is_not_scored_twice(fit, coins, tmp_path):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Recorder, "end", lambda recorder, status: sys.exit())
        fit(HOLD_BACK, coins)
    assert open_run(tmp_path / "run-0.h5").status == "interrupted"
    Session(tmp_path / "run-0.h5").resume()
    resumed, whole = open_run(tmp_path / "run-0.h5"), fit(HOLD_BACK, coins)
    assert_same_run(resumed, whole)
    assert_same_sample_scores(resumed, whole)


@pytest.mark.parametrize("change", [{"train.epochs": 8}, {"tricks.best_weights": False}])
def test_a_branch_from_the_last_step_records_scores_of_its_own(change, fit, coins, tmp_path):
    parent = fit(HOLD_BACK | BEST, coins)
    make_branch(parent.path, parent.steps, change, tmp_path / "branch.h5")
    assert set(parts_of(open_run(tmp_path / "branch.h5")).values()) == {None}
    Session(tmp_path / "branch.h5").resume()
    branch = open_run(tmp_path / "branch.h5")
    assert_scores_are_those_of_the_weights(branch)
    assert branch.curve("held_back/accuracy")[0].tolist() == [branch.steps]


def test_show_says_whether_the_score_can_be_trusted(fit, coins, capsys):
    chosen = fit(BEST, coins)
    show(chosen.path)
    text = " ".join(capsys.readouterr().out.split())
    assert f"{chosen.score:.2%}. This score is optimistic" in text and "data.hold_back" in text
    held = fit(BEST | HOLD_BACK, coins)
    show(held.path, as_json=True)
    shown = json.loads(capsys.readouterr().out)
    assert shown["score"] == held.score
    assert f"{len(parts_of(held)['held_back'].samples)} held-back samples" in shown["score_note"]


def test_a_saved_run_keeps_its_scores_and_its_samples_their_halves():
    saved = open_run(FIXTURE)
    parts = parts_of(saved)
    assert saved.score == parts["held_back"].score == saved.metrics["held_back/accuracy"]
    assert parts["choosing"].score == saved.tricks["best_weights"]["evidence"]["best_accuracy"]
    groups = parts["all"].groups
    np.testing.assert_array_equal(groups[is_held_back(groups)], parts["held_back"].groups)


def test_an_exported_script_chooses_on_the_same_half(fit, coins, tmp_path):
    run = fit(HOLD_BACK | BEST, coins)
    script, notes = export_script(run, tmp_path / "elsewhere")
    assert any("held-back" in note for note in notes)
    (data,) = script.parent.glob("*.npz")
    with np.load(data) as arrays:
        np.testing.assert_array_equal(arrays["val"], parts_of(run)["choosing"].samples)
    _, weights = run_script(script)
    for key, values in run.weights().items():
        np.testing.assert_allclose(weights[key], values, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("task", OTHER_TASKS)
def test_every_task_scores_a_half_alike_whether_it_is_held_back_or_not(task, fit, task_data):
    experiment = tiny(task, task_data, {"train.steps": 2, "data.validation": 0.3})
    plain, held = fit({}, experiment), fit(HOLD_BACK, experiment)
    metric = TASKS.get(task).main_metric
    parts = parts_of(plain)
    assert parts["all"].score == pytest.approx(plain.metrics[metric])
    assert parts["choosing"].score == pytest.approx(held.metrics[metric], rel=1e-4)
    assert parts["held_back"].score == pytest.approx(held.score, rel=1e-4)
    assert_same_sample_scores(plain, held, within=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("task", [entry.name for entry in TASKS])
def test_every_metric_has_a_value_for_each_sample(task, small, task_data):
    experiment = tiny(task, task_data) if task in OTHER_TASKS else small
    experiment = experiment.with_values({"train.batch_size": 2})
    setup = assemble(experiment, NullRecorder(), ignore_progress, Ranks())
    samples = setup.dataset.train[:3]
    validation = loop.evaluate(setup, setup.train_state.models, samples)
    setup.close()
    assert validation.sample_scores().groups.tolist() == setup.dataset.groups[samples].tolist()
    for name, score in validation.scores().items():
        scores = validation.sample_scores(name)
        assert len(scores.values) == 3 and scores.score == pytest.approx(score)
        is_by_batch = name == "loss" and task in ("detection", "instances")
        assert len(set(scores.groups)) == (2 if is_by_batch else 3)


@pytest.mark.slow
def test_the_miou_of_each_part_is_scikit_learns(fit, task_data):
    settings = {"data.image_size": 64, "train.steps": 20, "train.batch_size": 4}
    run = fit(settings | HOLD_BACK, tiny("segmentation", task_data))
    store = dataset_of(run.experiment).store
    masks = {
        row["path"]: row["mask"] for row in predicted_rows(run, task_data / "scenes/images/val")
    }
    for scores in parts_of(run).values():
        files = [store.file(index) for index in scores.samples]
        found = [np.asarray(Image.open(run.path.parent / masks[file])) for file in files]
        true = [np.asarray(Image.open(file.replace("/images/", "/masks/"))) for file in files]
        expected = jaccard_score(np.ravel(true), np.ravel(found), average="macro")
        assert scores.score == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_two_ranks_record_what_one_process_does(fit, task_data):
    settings = SGD | HOLD_BACK | BEST | {"data.validation": 0.3, "train.steps": 12, "train.lr": 0.2}
    experiment = tiny("regression", task_data, settings)
    alone = fit({}, experiment)
    ranks = fit({"tricks.ddp.ranks": 2, "train.batch_size": 8}, experiment)
    assert ranks.tricks["best_weights"]["evidence"]["best_step"] < ranks.steps
    assert_same_sample_scores(ranks, alone, within=1e-3)
    assert ranks.metrics["held_back/r2"] == pytest.approx(alone.metrics["held_back/r2"], abs=1e-3)
