"""A height, a width and `data.resize` hold from training to predictions and exports."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors import safe_open

from tests.support.datasets import write_image
from tests.support.predictions import predicted_rows
from tests.support.scripts import export_script, run_script
from workbench_core import InputError
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.export.kinds import export
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.spec.protocol.base import ignore_progress

SETTINGS = {"data.image_size": [16, 24], "train.batch_size": 4, "train.optimizer": "sgd"}


@pytest.fixture
def photos(tmp_path):
    """Wide and tall images, of which one is stored on its side."""
    folder = tmp_path / "photos"
    for number in range(10):
        size = (201 + 9 * number, 75) if number % 3 else (67, 150)
        write_image(folder / "ab"[number % 2] / f"{number}.jpg", size=size)
    exif = Image.Exif()
    exif[0x0112] = 6
    write_image(folder / "a" / "turned.jpg", size=(120, 50), exif=exif)
    return folder


@pytest.mark.parametrize("mode", ["crop", "pad"])
def test_predictions_and_exported_models_fit_images_as_the_run_did(fit, photos, tmp_path, mode):
    run = fit(SETTINGS | {"data.source": photos, "data.resize": mode, "data.draft": "on"})
    trained = TrainedModel.load(run.path)
    dataset = dataset_of(trained.experiment)
    preprocessing = Preprocessing.as_trained(dataset)
    indices = range(len(dataset.store))
    expected = trained.probabilities(np.stack([preprocessing.base(i, None) for i in indices]))
    confidence = {row["path"]: float(row["confidence"]) for row in predicted_rows(run, photos)}
    found = [confidence[dataset.store.file(index)] for index in indices]
    assert found == pytest.approx(expected.max(axis=1), abs=2e-6)

    export(run.path, "safetensors", tmp_path / "model.safetensors", ignore_progress)
    with safe_open(tmp_path / "model.safetensors", "np") as file:
        steps = json.loads(file.metadata()["preprocessing"])
    assert (steps["resize"]["height"], steps["resize"]["width"], steps["fit"]) == (16, 24, mode)
    assert mode in steps["fitting"]


@pytest.mark.slow
@pytest.mark.parametrize("augment", [["flip"], ["resized_crop", "rotation"]])
@pytest.mark.parametrize("mode", ["squash", "crop", "pad"])
@pytest.mark.parametrize("from_files", [True, False])
def test_the_script_fits_images_as_the_run_did(fit, photos, tmp_path, mode, augment, from_files):
    source = photos
    if not from_files:
        source = tmp_path / "arrays.npz"
        pixels = torch.randint(256, (12, 20, 50, 3), generator=torch.Generator().manual_seed(0))
        np.savez(source, x=pixels.byte().numpy(), y=np.arange(12) % 2)
    values = {"data.source": source, "data.resize": mode, "data.augment": augment}
    run = fit(SETTINGS | values | {"data.draft": "on", "train.epochs": 2})
    losses, _ = run_script(export_script(run, tmp_path / "elsewhere")[0])
    np.testing.assert_allclose(losses, run.curve("train/loss")[1], rtol=0, atol=1e-5)


def test_a_size_that_the_strides_do_not_divide_is_refused_with_one_that_they_do(fit):
    values = {"model.source": "u-net", "train.epochs": 1, "data.share": 0.1}
    with pytest.raises(InputError, match=r"Or set data.image_size to \[12, 16\]"):
        fit(values | {"data.image_size": [10, 15]})
    assert fit(values | {"data.image_size": [12, 16]}).status == "finished"


def test_a_transformer_for_squares_names_one_that_takes_any_size(fit):
    with pytest.raises(InputError, match=r"square images only.*timm:vit_base_patch16_224"):
        fit({"model.source": "torchvision:vit_b_16", "data.image_size": [32, 48]})
