"""Each kind of heat map against captum, and the search for layers in many kinds of model."""

import pytest
import timm
import torch
import torchvision
from captum.attr import IntegratedGradients, LayerGradCam, LayerGradientXActivation, Occlusion
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from workbench_core.backend.inference.explaining.grad_cam import grad_cam
from workbench_core.backend.inference.explaining.integrated_gradients import integrated_gradients
from workbench_core.backend.inference.explaining.occlusion import occlusion
from workbench_core.backend.inference.explaining.spatial_layers import (
    Layout,
    default_layer,
    find_layers,
)
from workbench_core.spec.protocol.base import ignore_progress


def seeded(build):
    torch.manual_seed(0)
    return build().eval()


def noise(*shape):
    return torch.randn(1, *shape, generator=torch.Generator().manual_seed(1))


def torchvision_vit():
    model = torchvision.models.VisionTransformer(32, 8, 2, 2, 16, 32, num_classes=3)
    nn.init.normal_(model.heads.head.weight)  # It starts as zeros, which pass no gradient.
    return model


def timm_vit(**options):
    sizes = {"patch_size": 8, "embed_dim": 16, "depth": 2, "num_heads": 2, "num_classes": 3}
    return timm.models.VisionTransformer(**sizes, **options)


def test_grad_cam_of_a_resnet_agrees_with_captum():
    block = torchvision.models.resnet.BasicBlock
    model = seeded(lambda: torchvision.models.ResNet(block, [1, 1, 1, 1], num_classes=3))
    image = noise(3, 96, 128)
    layers = find_layers(model, image)
    assert default_layer(layers) == "layer4"
    assert "layer4.0.relu" not in layers  # It is called twice.
    for name in ("layer4", "layer2", "layer3.0.conv1"):
        ours = [
            grad_cam(model, image, name, layers[name], lambda out, target=target: out[:, target])
            for target in range(3)
        ]
        reference = LayerGradCam(model, model.get_submodule(name))
        theirs = [reference.attribute(image, n, relu_attributions=True)[0, 0] for n in range(3)]
        assert torch.stack(theirs).max() > 0
        torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-8)
    assert all(weight.grad is None for weight in model.parameters())


@pytest.mark.parametrize(
    ("build", "size", "layer", "layout"),
    [
        (torchvision_vit, (32, 32), "encoder.layers.encoder_layer_1.ln_1", (4, 4, 1)),
        (lambda: timm_vit(img_size=(24, 40)), (24, 40), "blocks.1.norm1", (3, 5, 1)),
        (lambda: timm_vit(img_size=32, reg_tokens=4), (32, 32), "blocks.1.norm1", (4, 4, 5)),
    ],
    ids=["torchvision", "timm, not square", "timm, with registers"],
)
def test_a_vit_is_explained_at_the_last_layer_whose_patches_matter(build, size, layer, layout):
    model, image = seeded(build), noise(3, *size)
    layers = find_layers(model, image)
    assert default_layer(layers) == layer and layers[layer] == Layout("tokens", *layout)
    rows, columns, first = layout
    module = model.get_submodule(layer)
    outputs = []
    with module.register_forward_hook(lambda *hooked: outputs.append(hooked[2][0, first:])):
        model(image)
    for target in range(3):
        # captum's own Grad-CAM would take the tokens for channels, so it gives only the gradient.
        reference = LayerGradientXActivation(model, module, multiply_by_inputs=False)
        gradient = reference.attribute(image, target)[0, first:]
        theirs = (outputs[0] @ gradient.mean(dim=0)).relu().reshape(rows, columns)
        ours = grad_cam(model, image, layer, layers[layer], lambda out, n=target: out[:, n])
        torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-8)


def test_channels_are_told_from_rows_when_there_are_as_many_of_each():
    permute = torchvision.ops.Permute
    model = seeded(
        lambda: nn.Sequential(
            *(nn.Conv2d(3, 8, 4, 4), nn.GELU(), permute([0, 2, 3, 1]), nn.Linear(8, 8)),
            *(permute([0, 3, 1, 2]), permute([0, 1, 3, 2]), nn.Flatten(), nn.Linear(512, 2)),
        )
    )
    kinds = {name: layout.kind for name, layout in find_layers(model, noise(3, 32, 32)).items()}
    first, last = "channels first", "channels last"
    assert kinds == {"0": first, "1": first, "2": last, "3": last, "4": first}  # 5 is transposed.


def test_a_sequence_of_rows_is_not_taken_for_a_grid_of_patches():
    model = seeded(
        lambda: nn.Sequential(nn.Flatten(1, 2), nn.Linear(16, 8), nn.Flatten(), nn.Linear(128, 2))
    )
    assert find_layers(model, noise(1, 16, 16)) == {}


def test_a_frozen_model_with_in_place_activations_gives_the_same_map():
    def build(inplace):
        layers = (nn.Conv2d(3, 4, 3), nn.ReLU(inplace), nn.Flatten(), nn.Linear(4 * 36, 2))
        return seeded(lambda: nn.Sequential(*layers))

    torch.manual_seed(0)
    plain, image = build(False), noise(3, 8, 8)
    frozen = build(True).requires_grad_(False)
    frozen.load_state_dict(plain.state_dict())
    layout = find_layers(frozen, image)["0"]
    theirs = LayerGradCam(plain, plain[0]).attribute(image, 1, relu_attributions=True)[0, 0]
    assert theirs.max() > 0
    torch.testing.assert_close(grad_cam(frozen, image, "0", layout, lambda out: out[:, 1]), theirs)


def test_integrated_gradients_agree_with_captum_and_add_up_to_the_gain():
    model, image = seeded(lambda: timm_vit(img_size=16)), noise(3, 16, 16)
    blank = torch.full_like(image, 0.3)
    ours = integrated_gradients(lambda x: model(x)[:, 1], image, blank, 5, ignore_progress)
    theirs = IntegratedGradients(model).attribute(image, blank, 1, n_steps=100)[0].sum(dim=0)
    torch.testing.assert_close(ours, theirs.float(), rtol=0, atol=0.01 * float(theirs.abs().max()))
    gain = (model(image) - model(blank))[0, 1].item()
    assert ours.sum().item() == pytest.approx(gain, rel=0.02)


@settings(max_examples=12)
@given(st.integers(2, 14), st.integers(2, 14), st.floats(0.15, 0.5), st.integers(1, 9))
def test_occlusion_agrees_with_captum(height, width, share, batch_size):
    model = seeded(lambda: nn.Sequential(nn.Flatten(), nn.Linear(2 * height * width, 1), nn.Tanh()))
    image = noise(2, height, width)
    patch = [max(round(side * share), 1) for side in (height, width)]
    with torch.no_grad():
        ours = occlusion(lambda x: model(x)[:, 0], image, share, batch_size, ignore_progress)
    theirs = Occlusion(model).attribute(
        image,
        sliding_window_shapes=(2, *patch),
        strides=(2, *(max(side // 2, 1) for side in patch)),
        baselines=image.flatten(2)
        .quantile(0.5, 2, interpolation="lower")[..., None, None]
        .expand_as(image),
        target=0,
    )
    torch.testing.assert_close(ours, theirs[0, 0], atol=1e-5, rtol=1e-4)
