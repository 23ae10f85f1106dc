import numpy as np
import pytest
import torch
import torchvision
from safetensors.torch import save_file

from tests.support.graphs import MODELS
from tests.support.runs import fact, first_weights
from workbench_core import InputError, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.models.factory import make_model
from workbench_core.backend.models.tracing import boxes_of, trace
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.user_code import trust

ONE_OF_EACH = [
    "alexnet",
    "convnext_tiny",
    "densenet121",
    "efficientnet_b0",
    "efficientnet_v2_s",
    "googlenet",
    "inception_v3",
    "maxvit_t",
    "mnasnet0_5",
    "mobilenet_v2",
    "mobilenet_v3_small",
    "regnet_y_400mf",
    "resnet18",
    "resnext50_32x4d",
    "shufflenet_v2_x0_5",
    "squeezenet1_1",
    "swin_t",
    "swin_v2_t",
    "vgg11",
    "vit_b_32",
    "wide_resnet50_2",
]
EVERY = [
    pytest.param(name, marks=[] if name in ONE_OF_EACH else [pytest.mark.slow])
    for name in torchvision.models.list_models(torchvision.models)
]


def made(table, shape=(3, 64, 64), classes=10):
    return make_model(ModelSpec.parse(table, "model"), shape, classes, 0)


@pytest.fixture
def models(tmp_path):
    (file := tmp_path / "models.py").write_text(MODELS)
    trust([file])
    return file


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", EVERY)
def test_every_torchvision_classifier_opens_and_gives_the_originals_output(name, tmp_path):
    side = 224 if name.startswith(("vit", "maxvit")) else 96
    quick = {"init_weights": False} if name in ("googlenet", "inception_v3") else {}
    original, x = torchvision.models.get_model(name, **quick).eval(), torch.rand(1, 3, side, side)
    if name.startswith("vit"):  # Its head starts at zero, which any model would match.
        torch.nn.init.normal_(original.heads.head.weight)
    torch.save(original.state_dict(), file := tmp_path / "weights.pth")
    ours = made({"source": f"torchvision:{name}", "pretrained": str(file)}, x.shape[1:], 1000)
    file.unlink()
    box, untraced = boxes_of(ours.model, x.shape[1:])
    assert untraced is None and box.flops > 0 and box.children[-1].shape == [1000]
    assert not ours.pretrained.missing and not ours.pretrained.misfit
    assert box.parameters == sum(p.numel() for p in ours.model.parameters())
    with torch.no_grad():
        assert torch.equal(trace(ours.model)(x), original(x))


def test_a_resnet_is_folded_by_module_with_its_skips():
    box, _ = boxes_of(made({"source": "torchvision:resnet18"}).model, (3, 64, 64))
    assert [child.title for child in box.children][4:7] == ["maxpool", "layer1", "layer2"]
    boxes = {each.key: each for each in box.walk()}
    assert boxes["layer1.0.add"].inputs == ["layer1.0.bn2", "layer1.0.input"]
    assert boxes["layer2"].inputs == ["layer1"] and boxes["layer2"].shape == [128, 8, 8]


def test_one_that_cannot_be_traced_trains_and_shows_as_a_tree(fit, models):
    assert fit({"model.source": f"{models}:Branching"}).weights()["fc.weight"].shape == (10, 8)
    box, untraced = boxes_of(
        made({"source": f"{models}:Branching"}, (1, 28, 28)).model, (1, 28, 28)
    )
    assert "control flow" in untraced and box.flops == 2 * (784 * 8 + 8 * 10)
    assert [(each.key, each.shape) for each in box.walk()][2:] == [
        ("body.1", [8]),
        ("body.2", [8]),
        ("fc", [10]),
    ]


def test_a_model_that_calls_view_says_why_channels_last_is_off(fit, models):
    run = fit({"model.source": f"{models}:Viewing", "tricks.channels_last": True})
    assert run.status == "finished" and ".view" in run.warnings[0]
    assert fact(run, "plan")["models"]["main"]["notes"] == [
        "'conv' now takes 1 channels, not 3.",
        "The head 'fc' now has 10 outputs, not 1000.",
    ]


@pytest.mark.parametrize(
    "prefix", ["module.", "_orig_mod.", "_orig_mod.module.", "module._orig_mod."]
)
def test_keys_of_wrapped_models_are_loaded(tmp_path, prefix):
    state = made({"source": "mlp"}, (7,)).model.state_dict()
    state = {prefix + key: values + 1 for key, values in state.items()}
    torch.save({"epoch": 3, "state_dict": state}, tmp_path / "w.pth")
    loaded = made({"source": "mlp", "pretrained": str(tmp_path / "w.pth")}, (7,))
    assert len(loaded.pretrained.matched) == 6 and torch.equal(
        loaded.model.head.bias, state[f"{prefix}head.bias"]
    )


class Bomb:
    def __reduce__(self):
        return pytest.fail, ("a pickle ran",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"other": torch.ones(1)}, "No key of"),
        ({"x": Bomb()}, "more than tensors"),
        (b"", "damaged"),
        (None, "Cannot read"),
    ],
)
def test_weights_that_cannot_be_used_are_refused(tmp_path, content, message):
    if isinstance(content, dict):
        torch.save(content, tmp_path / "w.pth")
    elif content is not None:
        (tmp_path / "w.pth").write_bytes(content)
    with pytest.raises(InputError, match=message):
        made({"source": "mlp", "pretrained": str(tmp_path / "w.pth")})


def test_the_head_is_replaced_the_channels_adapted_and_all_is_reported(tmp_path):
    original = torchvision.models.resnet18().eval()
    state = {k: v for k, v in original.state_dict().items() if k != "bn1.bias"} | {
        "extra": torch.ones(1)
    }
    save_file(state, file := tmp_path / "w.safetensors")
    ours = made({"source": "torchvision:resnet18", "pretrained": str(file)}, (1, 32, 32))
    assert {
        name: sorted(keys) for name, keys in vars(ours.pretrained).items() if name != "matched"
    } == {
        "adapted": ["conv1.weight"],
        "misfit": ["fc.bias", "fc.weight"],
        "missing": ["bn1.bias"],
        "unexpected": ["extra"],
    }
    grey = torch.rand(1, 1, 32, 32)
    torch.testing.assert_close(ours.model.conv1(grey), original.conv1(grey.expand(1, 3, 32, 32)))


def test_modules_are_replaced_by_type_or_path_and_keep_what_fits(tmp_path):
    state = torchvision.models.resnet18().state_dict()
    state["bn1.weight"] += 2
    torch.save(state, file := tmp_path / "w.pth")
    replace = {
        "ReLU": "gelu",
        "BatchNorm": {"op": "group_norm", "groups": 4},
        "layer1.1": "identity",
    }
    model = made(
        {"source": "torchvision:resnet18", "pretrained": str(file), "replace": replace}
    ).model
    kinds = {type(module).__name__ for module in model.modules()}
    assert not kinds & {"ReLU", "BatchNorm2d"} and isinstance(model.layer1[1], torch.nn.Identity)
    assert model.bn1.num_groups == 4 and model.bn1.weight.tolist() == [3] * 64
    with pytest.raises(InputError, match="Did you mean 'ReLU'"):
        made({"source": "torchvision:resnet18", "replace": {"RelLU": "gelu"}})


def test_a_run_starts_from_another_and_resumes_without_it(fit):
    first = fit()
    stopped = fit({"model.pretrained": first.path, "tricks.init": True}, stop_at=2)
    np.testing.assert_array_equal(
        first_weights(stopped)["head.weight"], first.weights()["head.weight"]
    )
    first.path.unlink()
    Session(stopped.path).resume()
    assert open_run(stopped.path).status == "finished"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("torchvision:resnet81", "Did you mean 'resnet"),
        ("timm:resnet18.a1_in1kk", "Did you mean 'resnet18.a1_in1k'"),
        ("torchvision:alexnet", "cannot take 3x8x8.*image_size"),
    ],
)
def test_a_wrong_import_gets_a_message(source, message):
    with pytest.raises(InputError, match=message):
        made({"source": source}, (3, 8, 8))


def test_a_timm_transformer_follows_the_data():
    model = made(
        {"source": "timm:vit_tiny_patch16_224", "arguments": {"depth": 1}}, (1, 32, 32)
    ).model
    assert model(torch.rand(2, 1, 32, 32)).shape == (2, 10) and len(model.blocks) == 1
