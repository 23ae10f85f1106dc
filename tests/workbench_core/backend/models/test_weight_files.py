"""Checkpoints that other programs wrote."""

import argparse
from collections import OrderedDict, defaultdict
from pathlib import PurePosixPath

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file
from torch import nn

from workbench_core import InputError
from workbench_core.backend.models.weight_files import tensors_under, weights_for

SHAPE = (1, 28, 28)


class AttributeDict(dict):
    pass


def fail():
    pytest.fail("Code from a pickle ran.")


class FailsWhenUnpickled:
    def __reduce__(self):
        return fail, ()


def prefixed(prefix, state):
    return {prefix + key: tensor for key, tensor in state.items()}


def shifted(state, by):
    return {key: tensor + by for key, tensor in state.items()}


@pytest.fixture
def state(build, net):
    return shifted(build(net("z"), SHAPE).model.state_dict(), 1)


@pytest.fixture
def load(build, net, tmp_path):
    def load(checkpoint, **options):
        file = tmp_path / "last.ckpt"
        torch.save(checkpoint, file)
        return build(net("z", pretrained=str(file), **options), SHAPE)

    return load


def assert_holds(built, state):
    torch.testing.assert_close(dict(built.model.state_dict()), state, rtol=0, atol=0)


WORDS = st.lists(
    st.sampled_from(["model", "module", "_orig_mod", "net", "backbone", "0"]), max_size=3
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    containers=WORDS, in_file=WORDS, in_model=st.lists(st.sampled_from(["model", "a"]), max_size=2)
)
def test_weights_are_found_whatever_the_prefixes(containers, in_file, in_model):
    model = inner = nn.Sequential(nn.Linear(2, 2), nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 3)))
    for name in in_model:
        model = nn.Sequential(OrderedDict({name: model}))
    saved = prefixed("".join(f"{word}." for word in in_file), inner.state_dict())
    for name in containers:
        saved = {name: saved, "epoch": 3}
    found = weights_for(model, dict(tensors_under(saved)))
    torch.testing.assert_close(found, dict(model.state_dict()), rtol=0, atol=0)


def test_objects_beside_the_weights_are_skipped_and_never_run(load, state):
    hyper_parameters = AttributeDict(
        arguments=argparse.Namespace(lr=0.1),
        folder=PurePosixPath("data"),
        weights=np.ones(3),
        best=np.float64(0.5),
        history=defaultdict(list, loss=[1.0]),
        trap=FailsWhenUnpickled(),
    )
    built = load(
        {
            "state_dict": prefixed("net.backbone.", state) | {"loss.weight": torch.ones(10)},
            "optimizer_states": [{"state": {0: {"exp_avg": torch.ones(6)}}}],
            "hyper_parameters": hyper_parameters,
        }
    )
    assert_holds(built, state)
    assert built.choices["pretrained_prefix"] == "state_dict.net.backbone."


def test_safetensors_with_a_prefix(build, net, state, tmp_path):
    file = tmp_path / "model.safetensors"
    save_file(prefixed("student._orig_mod.", state), file)
    assert_holds(build(net("z", pretrained=str(file)), SHAPE), state)


def test_an_averaged_copy_is_named_and_can_be_chosen(load, state):
    average = shifted(state, 1)
    checkpoint = {"state_dict": prefixed("ema.module.", average) | prefixed("cnn.", state)}
    built = load(checkpoint)
    assert_holds(built, state)
    assert "Others in it also fit: 'state_dict.ema.module.'" in built.warnings[0]
    assert_holds(load(checkpoint, pretrained_prefix="state_dict.ema.module"), average)


def test_equally_good_weights_are_refused_unless_they_are_the_same(load, state):
    with pytest.raises(InputError, match=r"several ways: 'student.', 'teacher.'. Set model.pre"):
        load({"student": state, "teacher": shifted(state, 1)})
    assert_holds(load({"student": state, "teacher": state}), state)
    with pytest.raises(InputError, match=r"starts as model.pretrained_prefix says. It has student"):
        load({"student": state}, pretrained_prefix="pupil")


def test_a_backbone_goes_into_its_part_of_the_model(load, state):
    body = {key[5:]: tensor for key, tensor in state.items() if key.startswith("body.")}
    built = load(body)
    assert built.choices["pretrained_prefix"] == "-> body."
    assert built.pretrained.missing == ["head.weight", "head.bias"]
    assert torch.equal(built.model.body[1].weight, body["1.weight"])


def test_a_key_that_agrees_by_chance_is_not_loaded(load, state):
    with pytest.raises(InputError, match="No key of"):
        load({"decoder.head.bias": state["head.bias"], "decoder.other": torch.ones(1)})


def test_a_whole_pickled_model_is_refused(load):
    with pytest.raises(InputError, match="more than tensors"):
        load(nn.Linear(2, 2))
