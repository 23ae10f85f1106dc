"""The providers of imported models, and how their models are adapted to the data."""

import numpy as np
import pytest
import torch
import torchvision

from tests.support.registries import registered
from tests.support.runs import fact, first_weights
from tests.support.scripts import export_script, run_script
from tests.support.toy_provider import TOY_PROVIDER
from workbench_core import InputError
from workbench_core.backend.models.factory import check_family, list_models
from workbench_core.backend.models.providers.base import Provider
from workbench_core.backend.models.tracing import boxes_of
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.catalog.providers import PROVIDERS
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.models import ModelNamesRequest, ShapesRequest

QUICK_CLASSIFIERS = ("resnet18", "mnasnet0_5")
SLOW_CLASSIFIERS = (
    "convnext_tiny",
    "densenet121",
    "efficientnet_b0",
    "googlenet",
    "inception_v3",
    "mobilenet_v3_small",
    "squeezenet1_1",
    "swin_t",
    "vit_b_32",
)


def in_its_tier(classifier):
    if classifier in QUICK_CLASSIFIERS:
        return classifier
    tier = pytest.mark.slow if classifier in SLOW_CLASSIFIERS else pytest.mark.exhaustive
    return pytest.param(classifier, marks=tier)


@pytest.mark.parametrize("entry", list(PROVIDERS), ids=lambda entry: entry.name)
def test_each_entry_agrees_with_its_provider(entry):
    provider = entry.load()()
    defines_hub_model = type(provider).hub_model is not Provider.hub_model
    loads_weights_itself = type(provider).add_hub_weights is not Provider.add_hub_weights
    assert (defines_hub_model or loads_weights_itself) == entry.has_hub
    assert all(entry.recognises(source) for source in provider.list_models("scores"))
    for name in entry.names():
        spec = ModelSpec.parse({"source": name}, "model")
        assert spec.provider is entry
        assert any(provider.suits(spec, task.family) for task in TASKS)


@pytest.mark.parametrize("task", list(TASKS), ids=lambda task: task.name)
def test_the_models_that_a_task_suggests_exist_and_suit_it(task):
    importable = list_models(task.family)
    for sources in task.models.values():
        for source in sources:
            spec = ModelSpec.parse({"source": source}, "model")
            check_family(spec, task.family, "model")
            assert source in importable or source in spec.provider.names()


def test_a_new_provider_is_validated_listed_and_drawn(small):
    with pytest.raises(InputError, match="Unknown model 'toy:4'"):
        small.with_values({"model.source": "toy:4"})
    with registered(PROVIDERS, TOY_PROVIDER):
        with pytest.raises(InputError, match="or toy:WIDTH"):
            small.with_values({"model.source": "tyo:4"})
        experiment = small.with_values({"model.source": "toy:4"})
        assert handle(ModelNamesRequest(experiment), ignore_progress)[-2:] == ["toy:4", "toy:8"]
        report = handle(ShapesRequest(experiment), ignore_progress)["main"]
        assert [(box.key, box.shape) for box in report.box.children[-3:]] == [
            ("hidden", [4]),
            ("activation", [4]),
            ("head", [10]),
        ]
        with pytest.raises(InputError, match="its width"):
            handle(ShapesRequest(small.with_values({"model.source": "toy:x"})), ignore_progress)


def test_a_new_provider_trains_from_its_hub_and_exports_a_script(fit, tmp_path):
    model = {
        "source": "toy:4",
        "pretrained": True,
        "arguments": {"scale": 0.5},
        "replace": {"ReLU": "gelu"},
    }
    with registered(PROVIDERS, TOY_PROVIDER):
        run = fit({"model": model})
        script, _ = export_script(run, tmp_path)
        assert first_weights(run)["hidden.bias"].tolist() == [0, 1, 2, 3]
        assert run.weights()["hidden.bias"].tolist() != [0, 1, 2, 3]
        assert fact(run, "plan")["models"]["main"]["pretrained"] == {
            "matched": ["hidden.weight", "hidden.bias"],
            "adapted": [],
            "misfit": ["head.weight", "head.bias"],
            "unexpected": [],
            "missing": [],
        }
        losses = run.curve("train/loss")[1]
    assert "toy_provider" not in script.read_text("utf-8")
    script_losses, _ = run_script(script)
    np.testing.assert_allclose(script_losses, losses, rtol=0, atol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", [in_its_tier(name) for name in torchvision.models.list_models(torchvision.models)]
)
def test_a_torchvision_classifier_is_traced_and_gives_the_originals_output(name, build, tmp_path):
    side = 224 if name.startswith(("vit", "maxvit")) else 96
    image = torch.rand(1, 3, side, side)
    arguments = {"init_weights": False} if name in ("googlenet", "inception_v3") else {}
    original = torchvision.models.get_model(name, **arguments).eval()
    if name.startswith("vit"):  # Its head starts at zero, which any model would match.
        torch.nn.init.normal_(original.heads.head.weight)
    file = tmp_path / "weights.pth"
    torch.save(original.state_dict(), file)
    built = build({"source": f"torchvision:{name}", "pretrained": str(file)}, image.shape[1:], 1000)
    file.unlink()
    assert not built.pretrained.missing and not built.pretrained.misfit

    box, tracing_error = boxes_of(built.model, image.shape[1:])
    assert tracing_error is None
    assert box.flops > 0
    assert box.children[-1].shape == [1000]
    assert box.parameters == sum(parameter.numel() for parameter in built.model.parameters())
    with torch.no_grad():
        assert torch.equal(torch.fx.symbolic_trace(built.model)(image), original(image))


def test_a_timm_transformer_is_built_for_the_datas_size_and_channels(build):
    table = {"source": "timm:vit_tiny_patch16_224", "arguments": {"depth": 1}}
    model = build(table, (1, 32, 32)).model
    assert model(torch.rand(2, 1, 32, 32)).shape == (2, 10)
    assert len(model.blocks) == 1


@pytest.mark.parametrize(
    ("table", "hub_call"),
    [
        (
            {"source": "torchvision:squeezenet1_1", "pretrained": True},
            "torchvision.models.get_model('squeezenet1_1', weights='DEFAULT', progress=False)",
        ),
        (
            {"source": "timm:test_resnet.r160_in1k"},
            "timm.create_model('test_resnet.r160_in1k', pretrained=True)",
        ),
    ],
    ids=["torchvision", "timm"],
)
def test_a_script_gets_the_call_that_downloads_the_weights(build, table, hub_call):
    built = build(table, load=False)
    assert built.pretrained is None
    assert built.lines[-1].lines == f"load_fitting(model, {hub_call}.state_dict())"
    imports = [each for snippet in built.lines[-1].walk() for each in snippet.imports]
    assert imports == [f"import {hub_call.partition('.')[0]}"]


def test_a_users_model_is_adapted_and_says_why_channels_last_is_off(fit, user_file):
    run = fit({"model.source": f"{user_file}:Viewing", "tricks.channels_last": True})
    assert run.status == "finished"
    assert ".view" in run.warnings[0]
    assert fact(run, "plan")["models"]["main"]["notes"] == [
        "'conv' now takes 1 channels, not 3.",
        "The head 'fc' now has 10 outputs, not 1000.",
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"source": "torchvision:resnet81"}, "Did you mean 'resnet"),
        ({"source": "torchvision:resnet18.V9"}, "Choose from: IMAGENET1K_V1"),
        ({"source": "timm:resnet18.a1_in1kk"}, "Did you mean 'resnet18.a1_in1k'"),
        ({"source": "torchvision:alexnet"}, "cannot take 3x8x8.*image_size"),
        ({"source": "seq2seq"}, "does not suit this task"),
        ({"source": "mlp", "pretrained": True}, "Only torchvision, timm and hf models"),
    ],
)
def test_a_wrong_import_is_refused_with_advice(build, table, message):
    with pytest.raises(InputError, match=message):
        build(table, (3, 8, 8))
