"""Pretrained transformers at another size, and pretrained detectors."""

import pytest
import torch
from torch import nn
from torchvision import models
from torchvision.models.vision_transformer import VisionTransformer, interpolate_embeddings
from torchvision.ops import FrozenBatchNorm2d

from tests.support.scripts import export_script, run_script
from workbench_core import Experiment
from workbench_core.backend.models.factory import make_model
from workbench_core.backend.models.surgery import load_fitting
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.user_code import trust

DETECTOR = "fasterrcnn_mobilenet_v3_large_320_fpn"


@pytest.mark.parametrize("size", [16, 48])
def test_position_embeddings_are_interpolated_as_torchvision_does(size):
    state = VisionTransformer(32, 8, 1, 1, 8, 8).state_dict()
    model = VisionTransformer(size, 8, 1, 1, 8, 8)
    report = load_fitting(model, state)
    assert report["adapted"] == ["encoder.pos_embedding"] and report["misfit"] == []
    theirs = interpolate_embeddings(size, 8, state)["encoder.pos_embedding"]
    torch.testing.assert_close(model.encoder.pos_embedding.detach(), theirs)


def count_of(kind, model):
    return sum(isinstance(layer, kind) for layer in model.modules())


@pytest.mark.slow
def test_a_pretrained_detector_has_frozen_batch_norm_unless_its_run_is_older(tmp_path):
    live = models.get_model(DETECTOR, weights_backbone=None)
    live.backbone.body["0"][1].running_mean.fill_(0.25)
    torch.save(live.state_dict(), tmp_path / "weights.pth")
    table = {"source": f"torchvision:{DETECTOR}", "pretrained": str(tmp_path / "weights.pth")}
    experiment = Experiment.from_table({"task": "detection", "model": table})

    def built(experiment):
        return make_model(experiment.models["main"], (3, 32, 32), 3, 0, family="boxes").model

    model = built(experiment)
    assert count_of(FrozenBatchNorm2d, model) == count_of(nn.BatchNorm2d, live) > 0
    assert count_of(nn.BatchNorm2d, model) == 0
    model.train().backbone(torch.rand(2, 3, 32, 32))
    assert (model.backbone.body["0"][1].running_mean == 0.25).all()

    of_an_old_run = {"experiment": experiment.to_toml(), "plan": {"choices": {}}}
    for other in (
        experiment_of(of_an_old_run, True),
        experiment.with_values({"model.pretrained": False}),
    ):
        assert count_of(FrozenBatchNorm2d, built(other)) == 0


def test_the_script_freezes_batch_norm_too(fit, tmp_path):
    file = tmp_path / "net.py"
    layers = "nn.Conv2d(1, 2, 28), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(2, 10)"
    file.write_text(f"from torch import nn\ndef net():\n    return nn.Sequential({layers})\n")
    trust([file])
    run = fit({"model.source": f"{file}:net", "model.batch_norm": "frozen", "train.steps": 3})
    assert not run.weights()["1.running_mean"].any()
    losses, _ = run_script(export_script(run, tmp_path / "script")[0])
    assert losses == pytest.approx(run.curve("train/loss")[1], abs=1e-5)
