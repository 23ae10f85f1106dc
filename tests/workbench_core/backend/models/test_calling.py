"""Matching a batch's tensors to the parameters of a model's forward."""

import pytest
import torch

from workbench_core import InputError
from workbench_core.backend.data.input_form import InputForm
from workbench_core.backend.data.input_group import InputGroup
from workbench_core.backend.models.adapters import as_written
from workbench_core.backend.models.request import TaskNeeds
from workbench_core.backend.models.tracing import boxes_of

IDS = torch.tensor([[3, 8, 1], [5, 2, 0]])
MASK = IDS > 0


@pytest.fixture
def build_for(build, written):
    def build_for(members, name, **options):
        needs = TaskNeeds(InputForm.of(InputGroup(members, 2)))
        source = name if name.islower() else f"{written}:{name}"
        return build({"source": source, **options}, (3,), classes=3, needs=needs)

    return build_for


@pytest.mark.parametrize(
    ("members", "name", "options"),
    [
        ({"mask": MASK, "ids": IDS}, "Tagger", {}),
        ((IDS, MASK), "Tagger", {}),
        ({"mask": MASK, "ids": IDS}, "WholeDict", {}),
        ((IDS, MASK), "WholeTuple", {}),
        ({"valid": MASK, "row": IDS[:, 0], "words": IDS}, "Tagger", {"inputs": ["words", "valid"]}),
        ((MASK, IDS), "Tagger", {"inputs": [1, 0]}),
    ],
)
def test_each_tensor_reaches_its_parameter(build_for, members, name, options):
    built = build_for(members, name, **options)
    plain = as_written(build_for((IDS, MASK), "Tagger").model)
    assert torch.equal(built.model(InputGroup(members, 2)), plain(IDS, MASK)["logits"])
    assert built.warnings == []
    box, tracing_error = boxes_of(built.model, InputForm.of(InputGroup(members, 2)))
    assert tracing_error is None
    assert box.parameters == sum(weight.numel() for weight in plain.parameters())


def test_a_key_that_forward_does_not_take_is_left_out_with_a_warning(build_for):
    (warning,) = build_for({"ids": IDS, "mask": MASK, "row": IDS[:, 0]}, "Tagger").warnings
    assert "(row), so they are left out. It takes ids, mask, scale" in warning


@pytest.mark.parametrize(
    ("members", "name", "options", "message"),
    [
        ({"ids": IDS, "valid": MASK}, "Tagger", {}, r"forward\(ids, mask, scale\).*: ids, valid"),
        ({"words": IDS, "mask": MASK}, "WholeDict", {}, r"words: 2x3 int64.*'ids'.*forward\(batch"),
        ((IDS,), "Tagger", {}, r"forward\(ids, mask, scale\), but the data gives one tensor"),
        ((IDS, MASK), "mlp", {}, "A drawn graph takes one tensor, but the data gives 2"),
        ({"ids": IDS, "mask": MASK}, "Tagger", {"inputs": ["ids", "musk"]}, "Did you mean 'mask'"),
        ({"ids": IDS, "mask": MASK}, "Tagger", {"inputs": ["ids"]}, "model.inputs lists 1"),
    ],
)
def test_a_mismatch_names_both_sides(build_for, members, name, options, message):
    with pytest.raises(InputError, match=message):
        build_for(members, name, **options)


def test_a_model_whose_samples_are_joined_is_built_on_offsets_that_it_accepts(build_for):
    members = (IDS.flatten()[:5], torch.tensor([0, 3]))
    assert build_for(members, "Bag").model(InputGroup(members, 2)).shape == (2, 3)
