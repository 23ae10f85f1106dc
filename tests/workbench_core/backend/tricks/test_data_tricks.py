"""The tricks that change which samples a model sees, and how, against independent references."""

from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torch.nn import functional

from tests.support.datasets import write_classes
from tests.support.predictions import predicted_rows
from tests.support.runs import ANY_SIZE, assert_same_run
from tests.support.scripts import export_script, run_script, score_of_the_runs_weights
from tests.support.tasks import tiny
from workbench_core import open_run
from workbench_core.backend.data import augment, augment_batch
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.loaders.choice import make_loader, unsupported_reason
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.engine import trial
from workbench_core.backend.engine.session import Session
from workbench_core.backend.export.kinds import export
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.service.dispatch import handle
from workbench_core.backend.training.ranks import Ranks
from workbench_core.backend.tricks.balanced_sampling import balanced_order, sampling_classes
from workbench_core.spec.catalog.augmentations import Shift
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.data import AugmentationPreviewRequest
from workbench_core.spec.protocol.inference import EvaluateRequest
from workbench_core.spec.protocol.tricks import TricksRequest

ALL = {
    "alternating_flips": True,
    "reflect_padding": True,
    "progressive_resizing": True,
    "validation_size": {"size": 24},
    "balanced_sampling": True,
}


@pytest.fixture
def photographs(small, tmp_path):
    """Imbalanced files of 40x32 pixels, which are trained on at 16x16."""
    folder = write_classes(tmp_path / "photographs", {"common": 24, "rare": 8}, size=(40, 32))
    data = {"data.source": folder, "data.image_size": 16, "data.validation": 0.25}
    return small.with_values(data | {"model.nodes": ANY_SIZE, "train.batch_size": 8})


def epochs_of(experiment, epochs, loader="fast", device="cpu"):
    """The whole training split as one batch, in each of those epochs."""
    dataset = dataset_of(experiment)
    if "not installed" in (unsupported_reason(loader, dataset) or ""):
        pytest.skip("needs the dali extra")
    preprocessing = Preprocessing(dataset, experiment.tricks)
    made = make_loader(loader, preprocessing, torch.device(device), torch.contiguous_format)
    with closing(made):
        return [batch.data for epoch in epochs for batch in made.load([dataset.train], epoch)]


@pytest.mark.parametrize(
    ("loader", "operations", "dim"),
    [
        ("fast", [], 3),
        ("fast", [{"op": "flip", "direction": "vertical", "p": 0.1}], 2),
        ("dataloader", ["flip"], 3),
        pytest.param("dali", [], 3, marks=pytest.mark.slow),
    ],
)
def test_each_epoch_shows_the_mirror_image_of_the_last(photographs, loader, operations, dim):
    values = {"tricks.alternating_flips": True, "data.augment": operations, "data.workers": 0}
    batches = epochs_of(photographs.with_values(values), (None, 0, 1, 2), loader)
    plain, first, second, third = (batch["inputs"] for batch in batches)
    assert torch.equal(second, first.flip(dim)) and torch.equal(third, first)
    assert 6 <= (first == plain).flatten(1).all(dim=1).sum() <= 18  # Of 24.


def test_masks_and_boxes_follow_an_alternating_flip(task_data):
    flips = {"tricks.alternating_flips": True, "data.augment": []}
    first, second = epochs_of(tiny("segmentation", task_data, flips), (0, 1))
    assert torch.equal(second["targets"], first["targets"].flip(2))
    first, second = epochs_of(tiny("detection", task_data, flips), (0, 1))
    for before, after in zip(first["targets"], second["targets"], strict=True):
        torch.testing.assert_close(after["boxes"][:, [2, 0]], 32 - before["boxes"][:, [0, 2]])


@pytest.mark.slow
def test_data_on_the_device_gets_the_same_flips_and_reflections(stand_in_gpu, fit, small):
    values = {"tricks": ALL, "data.augment": ["shift"], "model.nodes": ANY_SIZE, "train.steps": 9}
    on_device = fit(values | {"train.device": "cuda", "data.on_device": "on"})
    assert on_device.loader["on_device"] and not stand_in_gpu.step_cost().waits
    on_cpu = fit(values)
    for metric in ("train/loss", "val/loss"):
        np.testing.assert_allclose(on_device.curve(metric), on_cpu.curve(metric), atol=1e-4)


@settings(max_examples=20)
@given(st.integers(1, 9), st.integers(1, 7), st.integers(1, 7))
def test_a_reflected_shift_is_a_crop_of_the_padded_image(pixels, height, width):
    random = np.random.default_rng(0)
    images = random.integers(0, 256, (6, 2, height, width), np.uint8)
    draws = random.random((2, 6))
    padded = np.pad(images, [(0, 0), (0, 0), (pixels, pixels), (pixels, pixels)], "reflect")
    lefts, tops = 2 * pixels - (draws * (2 * pixels + 1)).astype(int)
    expected = [
        image[:, top : top + height, left : left + width]
        for image, top, left in zip(padded, tops, lefts, strict=True)
    ]
    for shift in (augment.reflected_shift, augment_batch.reflected_shift_batch):
        shifted = torch.tensor(images)
        shift(shifted, Shift(pixels=pixels), draws.__getitem__)
        np.testing.assert_array_equal(shifted, expected)


def test_reflect_padding_changes_only_the_gap_and_the_preview_shows_it(photographs):
    plain = photographs.with_values({"data.augment": ["shift"]})
    reflecting = plain.with_values({"tricks.reflect_padding": True})
    (black,), (reflected,) = epochs_of(plain, [0]), epochs_of(reflecting, [0])
    differs = black["inputs"] != reflected["inputs"]
    assert differs.any() and not black["inputs"][differs].any()
    shown = handle(AugmentationPreviewRequest(reflecting), ignore_progress)[0].views.to_array()[1]
    trained_on = (reflected["inputs"] * 255).round().permute(0, 2, 3, 1).numpy()
    assert any(np.array_equal(shown, image) for image in trained_on)


@settings(max_examples=30)
@given(st.lists(st.integers(1, 40), min_size=2, max_size=5), st.sampled_from([0, 0.5]))
def test_balanced_draws_come_within_one_of_their_due(sizes, power):
    classes = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    samples = 3 * np.arange(len(classes))
    draws = np.bincount(balanced_order(samples, classes, power, 0, 1) // 3, minlength=len(classes))
    due = np.power(sizes, power) / np.power(sizes, power).sum() * len(classes)
    assert np.abs(np.bincount(classes, draws) - due).max() < 1.001
    assert np.abs(draws - (due / sizes)[classes]).max() < 1.001


def test_later_epochs_draw_the_samples_that_were_left_out():
    classes = np.repeat([0, 1], [40, 4])
    orders = [balanced_order(np.arange(44), classes, 0, 0, epoch) for epoch in range(12)]
    assert len(set(orders[0])) == 26 and len(np.unique(orders)) == 44


def test_a_sample_with_several_tags_counts_for_its_rarest():
    tags = np.array([[1, 0, 0], [1, 1, 0], [1, 1, 1], [0, 0, 0]], bool)
    assert sampling_classes(tags).tolist() == [0, 1, 2, 3]


def assert_scripts_agree(run, folder):
    script, _ = export_script(run, folder / "exact")
    np.testing.assert_allclose(run_script(script)[0], run.curve("train/loss")[1], atol=1e-5)
    return export_script(run, folder / "short", "short-script")[0]


@pytest.mark.slow
def test_a_run_with_all_of_them_resumes_and_is_repeated(fit, photographs, tmp_path, capsys):
    values = {"tricks": ALL | {"accumulation": {"steps": 2}}, "train.batch_size": 4}
    values |= {"data.augment": ["shift"], "train.epochs": 3}
    run = fit(values, photographs)
    assert not run.warnings
    evidence = {name: run.tricks[name]["evidence"] for name in ALL}
    sizes = evidence["progressive_resizing"]["first_step_at_size"]
    assert sizes == {"8x8": 1, "12x12": 4, "16x16": 7}
    assert evidence["balanced_sampling"]["rarest_class"] == {
        "name": "rare",
        "samples": 6,
        "draws": 12,
    }
    with h5py.File(run.path) as file:  # The first preview has 8x8 pixels, each shown as 2x2.
        first, *_, last = file["images/batch/pixels"][:]
    assert np.array_equal(first[::2], first[1::2]) and not np.array_equal(last[::2], last[1::2])

    stopped = fit(values, photographs, stop_at=5)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), run)
    short = assert_scripts_agree(run, tmp_path)
    printed = capsys.readouterr().out.splitlines()[-1]
    val_loss = float(printed.partition("'loss': ")[2].partition(",")[0])
    assert val_loss == pytest.approx(run.metrics["val/loss"], abs=1e-5)
    assert "v2.Resize((24, 24))" in short.read_text()
    assert score_of_the_runs_weights(short, run)["accuracy"] == run.metrics["val/accuracy"]


def test_validation_and_evaluate_take_their_detail_from_the_source(fit, photographs):
    run = fit({"tricks.validation_size.size": [32, 40], "train.lr": 0.05}, photographs)
    dataset = dataset_of(photographs)
    files = [dataset.store.file(index) for index in dataset.val]
    sources = torch.tensor(np.stack([np.asarray(Image.open(file)) for file in files]))
    logits = run.model()(sources.permute(0, 3, 1, 2) / 255).detach()
    loss = functional.cross_entropy(logits, torch.from_numpy(dataset.labels[dataset.val]))
    assert run.metrics["val/loss"] == pytest.approx(loss.item(), abs=1e-6)

    confidences = logits.softmax(dim=1).amax(dim=1).numpy()
    scored = sorted(handle(EvaluateRequest(run.path, "val"), ignore_progress).each)
    np.testing.assert_allclose([each.confidence for each in scored], confidences, atol=1e-5)
    (row,) = predicted_rows(run, Path(files[0]))
    assert float(list(row.values())[-1]) == pytest.approx(confidences[0], abs=1e-5)
    assert TrainedModel.load(run.path).preprocessing()["input_shape"] == [3, 32, 40]


@pytest.mark.slow
@pytest.mark.parametrize("task", ["multilabel", "segmentation", "autoencoder"])
def test_the_scripts_follow_on_other_tasks(fit, task_data, task, tmp_path):
    run = fit({"tricks": ALL, "data.augment": ["shift"]}, tiny(task, task_data))
    assert run.tricks["progressive_resizing"]["effective"], run.warnings
    short = assert_scripts_agree(run, tmp_path)
    metric = TASKS.get(task).main_metric
    scores = score_of_the_runs_weights(short, run)
    assert scores[metric.removeprefix("val/")] == pytest.approx(run.metrics[metric], abs=1e-4)


@pytest.mark.slow
def test_an_exported_model_takes_the_validation_size(fit, photographs, tmp_path):
    run = fit({"tricks.validation_size": True, "train.steps": 1}, photographs)
    export(run.path, "pt2", tmp_path / "model.pt2", ignore_progress)
    images = torch.rand(3, 3, 20, 20)
    program = torch.export.load(tmp_path / "model.pt2").module()
    torch.testing.assert_close(program(images), run.model()(images))


def test_a_trial_weighs_each_size_by_its_share_of_the_run(photographs, monkeypatch):
    """Its clock advances by one second for each pixel that a step trains on."""
    pixels = []
    monkeypatch.setattr(trial, "time", SimpleNamespace(perf_counter=lambda: sum(pixels)))
    monkeypatch.setattr(
        trial,
        "train_step",
        lambda state, batches, *_: pixels.append(batches[0].data["inputs"][:, 0].numel()),
    )
    growing = photographs.with_values({"tricks.progressive_resizing": True, "train.epochs": 100})
    result = trial.run_trial(growing, 16, False, Ranks())
    assert result.seconds_per_sample == pytest.approx(0.3 * 8**2 + 0.3 * 12**2 + 0.4 * 16**2)
    assert result.warm_up_seconds == pytest.approx(0, abs=1e-6)


def test_the_window_is_told_why_a_trick_cannot_work(small):
    checked = {each.name: each for each in handle(TricksRequest(small), ignore_progress)}
    assert checked["alternating_flips"].available and checked["balanced_sampling"].available
    assert "Add 'shift' to data.augment" in checked["reflect_padding"].reason
    for name in ("progressive_resizing", "validation_size"):
        assert not checked[name].available and "Put a global pool" in checked[name].reason
