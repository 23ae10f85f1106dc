"""Pretrained weights bring their own preprocessing. Their own libraries are the reference."""

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import models

from tests.support.scripts import export_script, run_script
from workbench_core import Experiment
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.loaders.choice import make_loader
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.spec.protocol.plan import Plan
from workbench_core.store.run import read_contents

RESNET = "timm:resnet18.a1_in1k"


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    """Blocks of colour in three sizes, so that a wrong crop or filter shows at every edge."""
    folder = tmp_path_factory.mktemp("photographs")
    random = np.random.default_rng(0)
    for label in "ab":
        (folder / label).mkdir()
        for number, size in enumerate([(300, 200), (171, 333), (260, 260)]):
            blocks = Image.fromarray(random.integers(40, 215, (20, 20, 3), np.uint8))
            blocks.resize(size, Image.Resampling.NEAREST).save(folder / label / f"{number}.png")
    return folder


def experiment_with(source, folder, **data):
    table = {"data": {"source": str(folder), **data}, "model": {"source": source}}
    return Experiment.from_table(table | {"train": {"device": "cpu", "steps": 2}})


def own_transform(source):
    library, _, name = source.partition(":")
    if library == "timm":
        import timm

        config = timm.data.resolve_data_config(
            pretrained_cfg=timm.get_pretrained_cfg(name).to_dict()
        )
        return timm.data.create_transform(**config)
    name, _, weights = name.partition(".")
    return models.get_model_weights(name)[weights].transforms()


def grey_levels_off(source, folder, loader="fast", **data):
    """How far each of our pixels is from the library's own, in steps of an 8-bit image."""
    dataset = dataset_of(experiment_with(source, folder, **data))
    preprocessing = Preprocessing(dataset)
    samples = np.arange(len(dataset.store))
    made = make_loader(loader, preprocessing, torch.device("cpu"), torch.contiguous_format)
    try:
        [batch] = made.load([samples])
    finally:
        made.close()
    transform = own_transform(source)
    theirs = torch.stack([transform(Image.open(dataset.store.file(index))) for index in samples])
    std = torch.tensor(preprocessing.scaling.std).view(1, 3, 1, 1)
    return (batch.data["inputs"] - theirs).abs() * std * 255


@pytest.mark.parametrize(
    "source",
    [
        RESNET,
        "timm:vit_base_patch16_224.augreg_in21k_ft_in1k",  # A mean and a std of 0.5.
        "timm:convnext_tiny.fb_in22k_ft_in1k_384",  # Squashed, not cropped.
        "torchvision:resnet50.IMAGENET1K_V2",  # From 232 pixels to 224.
        "torchvision:efficientnet_v2_l.IMAGENET1K_V1",  # Bicubic, at 480 pixels.
    ],
)
def test_images_are_prepared_as_the_weights_own_library_does(source, photographs):
    assert grey_levels_off(source, photographs).max() < 2.5


def test_the_comparison_notices_another_filter(photographs):
    assert grey_levels_off(RESNET, photographs, interpolation="bilinear").max() > 5


@pytest.mark.parametrize("loader", ["dataloader", "dali"])
def test_the_other_loaders_prepare_them_alike(loader, photographs):
    if loader == "dali":
        pytest.importorskip("nvidia.dali")
    assert grey_levels_off(RESNET, photographs, loader, workers=0).mean() < 0.6


def test_what_the_experiment_sets_is_kept_and_other_statistics_are_warned_of(photographs):
    plain = dataset_of(experiment_with(RESNET, photographs, augment=["flip", "normalise"]))
    assert Preprocessing(plain).scaling.mean.tolist() == [0.485, 0.456, 0.406]
    assert not any("expect" in warning for warning in plain.warnings)

    normalise = {"op": "normalise", "mean": "data"}
    settings = {"image_size": 32, "resize": "pad", "augment": [normalise]}
    told = dataset_of(experiment_with(RESNET, photographs, **settings))
    assert told.inputs.frame == (32, 32, "pad", "bicubic", 1)
    assert Preprocessing(told).scaling.mean == pytest.approx(0.5, abs=0.02)
    assert any("expect the mean [0.485, 0.456, 0.406]" in warning for warning in told.warnings)


@pytest.mark.parametrize("settings", [{"data.rules": 1}, {"model.pretrained": False}])
def test_old_runs_and_random_weights_keep_the_plain_defaults(settings, photographs):
    dataset = dataset_of(experiment_with(RESNET, photographs).with_values(settings))
    assert dataset.inputs.frame == (64, 64, "squash", "bilinear", 1)
    assert Preprocessing(dataset).scaling is None


def test_a_run_hands_its_preprocessing_on_with_its_weights(photographs, fit, tmp_path):
    framing = {"image_size": 12, "resize": "crop", "interpolation": "bicubic", "crop_share": 0.75}
    first = fit(base=experiment_with("mlp", photographs, augment=["normalise"], **framing))
    second = fit({"model.pretrained": first.path}, experiment_with("mlp", photographs))
    plans = [Plan.of(read_contents(run.path).facts) for run in (first, second)]
    assert plans[1].scaling == plans[0].scaling is not None
    assert plans[1].choices["data.crop_share"] == 0.75
    assert TrainedModel.load(second.path).inputs.frame == (12, 12, "crop", "bicubic", 0.75)

    losses, _ = run_script(export_script(second, tmp_path / "script")[0])
    np.testing.assert_allclose(losses, second.curve("train/loss")[1], atol=1e-5)

    # Resuming and evaluating read the data like this, and the first run may be gone by then.
    first.path.unlink()
    dataset = dataset_of(TrainedModel.load(second.path).experiment)
    scaling = Preprocessing.as_trained(dataset).scaling
    assert scaling is not None, "it is no longer normalised"
    np.testing.assert_allclose(scaling.mean, plans[1].scaling.mean)
    np.testing.assert_allclose(scaling.std, plans[1].scaling.std)
