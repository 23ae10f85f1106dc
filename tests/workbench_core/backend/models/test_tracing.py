"""Imported models as the boxes that the editor draws."""

from workbench_core.backend.models.tracing import boxes_of


def test_a_resnet_is_folded_by_module_and_keeps_its_skip_connections(build):
    root, _ = boxes_of(build({"source": "torchvision:resnet18"}).model, (3, 64, 64))
    assert [child.title for child in root.children][4:7] == ["maxpool", "layer1", "layer2"]
    boxes = {box.key: box for box in root.walk()}
    assert boxes["layer1.0.add"].inputs == ["layer1.0.bn2", "layer1.0.input"]
    assert boxes["layer2"].inputs == ["layer1"]
    assert boxes["layer2"].shape == [128, 8, 8]


def test_a_model_that_cannot_be_traced_trains_and_shows_as_a_tree(fit, build, user_file):
    source = f"{user_file}:Branching"
    assert fit({"model.source": source}).weights()["fc.weight"].shape == (10, 8)
    root, tracing_error = boxes_of(build({"source": source}, (1, 28, 28)).model, (1, 28, 28))
    assert "control flow" in tracing_error
    assert root.flops == 2 * (784 * 8 + 8 * 10)
    assert [(box.key, box.shape) for box in root.walk()][2:] == [
        ("body.1", [8]),
        ("body.2", [8]),
        ("fc", [10]),
    ]
