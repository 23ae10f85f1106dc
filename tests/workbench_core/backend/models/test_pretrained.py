"""Pretrained weights from files, and the replacing of modules that hold them."""

import numpy as np
import pytest
import torch
import torchvision
from safetensors.torch import save_file

from tests.support.runs import first_weights
from workbench_core import InputError, open_run
from workbench_core.backend.engine.session import Session


@pytest.mark.parametrize(
    "prefix", ["module.", "_orig_mod.", "_orig_mod.module.", "module._orig_mod."]
)
def test_keys_of_wrapped_models_are_loaded(build, tmp_path, prefix):
    plain_state = build({"source": "mlp"}, (7,)).model.state_dict()
    state = {prefix + key: tensor + 1 for key, tensor in plain_state.items()}
    file = tmp_path / "weights.pth"
    torch.save({"epoch": 3, "state_dict": state}, file)
    built = build({"source": "mlp", "pretrained": str(file)}, (7,))
    assert len(built.pretrained.matched) == 6
    assert torch.equal(built.model.head.bias, state[f"{prefix}head.bias"])


class FailsWhenUnpickled:
    def __reduce__(self):
        return pytest.fail, ("Code from a pickle ran.",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"other": torch.ones(1)}, "No key of"),
        ({"x": FailsWhenUnpickled()}, "more than tensors"),
        (b"", "damaged"),
        (None, "Cannot read"),
    ],
)
def test_weights_that_cannot_be_used_are_refused(build, tmp_path, content, message):
    file = tmp_path / "weights.pth"
    if isinstance(content, dict):
        torch.save(content, file)
    elif content is not None:
        file.write_bytes(content)
    with pytest.raises(InputError, match=message):
        build({"source": "mlp", "pretrained": str(file)}, (7,))


def test_the_first_convolution_is_adapted_and_every_key_is_reported(build, tmp_path):
    original = torchvision.models.resnet18().eval()
    state = original.state_dict()
    del state["bn1.bias"]
    state["extra"] = torch.ones(1)
    file = tmp_path / "weights.safetensors"
    save_file(state, file)
    built = build({"source": "torchvision:resnet18", "pretrained": str(file)}, (1, 32, 32))
    report = built.pretrained
    assert report.adapted == ["conv1.weight"]
    assert sorted(report.misfit) == ["fc.bias", "fc.weight"]
    assert report.missing == ["bn1.bias"]
    assert report.unexpected == ["extra"]
    assert report.describe().endswith("1 unexpected (extra); 1 missing (bn1.bias).")
    grey = torch.rand(1, 1, 32, 32)
    torch.testing.assert_close(built.model.conv1(grey), original.conv1(grey.expand(1, 3, 32, 32)))


def test_modules_are_replaced_by_type_or_path_and_keep_the_weights_that_fit(build, tmp_path):
    state = torchvision.models.resnet18().state_dict()
    state["bn1.weight"] += 2
    file = tmp_path / "weights.pth"
    torch.save(state, file)
    replace = {
        "ReLU": "gelu",
        "BatchNorm": {"op": "group_norm", "groups": 4},
        "layer1.1": "identity",
    }
    table = {"source": "torchvision:resnet18", "pretrained": str(file), "replace": replace}
    model = build(table).model
    types = {type(module).__name__ for module in model.modules()}
    assert not types & {"ReLU", "BatchNorm2d"}
    assert isinstance(model.layer1[1], torch.nn.Identity)
    assert model.bn1.num_groups == 4
    assert model.bn1.weight.tolist() == [3] * 64


@pytest.mark.parametrize(
    ("replace", "message"),
    [
        ({"RelLU": "gelu"}, "Did you mean 'ReLU'"),
        ({"ReLU": "add"}, "single layer with one input"),
        ({"fc": "conv2d"}, "conv2d cannot take the 64 at 'fc'"),
    ],
)
def test_a_replacement_that_cannot_be_made_is_refused(build, user_file, replace, message):
    with pytest.raises(InputError, match=message):
        build({"source": f"{user_file}:Viewing", "replace": replace}, (3, 28, 28))


def test_a_run_starts_from_another_runs_weights_and_resumes_without_them(fit):
    first = fit()
    stopped = fit({"model.pretrained": first.path, "tricks.init": True}, stop_at=2)
    np.testing.assert_array_equal(
        first_weights(stopped)["head.weight"], first.weights()["head.weight"]
    )
    first.path.unlink()
    Session(stopped.path).resume()
    assert open_run(stopped.path).status == "finished"
