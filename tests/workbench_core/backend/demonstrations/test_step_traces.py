"""The probes behind the views of numbers, memory, operations, loaders and wiring."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from tests.support.datasets import write_image
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.demonstrations.connections import connections_from
from workbench_core.backend.demonstrations.loader_timeline import _TimedPreprocessing
from workbench_core.backend.demonstrations.rehearsal import first_batches, rehearse
from workbench_core.backend.service.dispatch import handle
from workbench_core.errors import InputError
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.step_traces import (
    GradientRangeRequest,
    LoaderTimelineRequest,
    StepMemoryRequest,
    StepOperationsRequest,
)
from workbench_core.spec.protocol.training import TrialRequest

WIDTH = 64
BLOCK = [{"id": "linear", "op": "linear", "out_features": WIDTH}, {"id": "act", "op": "tanh"}]
NODES = [
    {"id": "flatten", "op": "flatten"},
    {"id": "stem", "op": "linear", "out_features": WIDTH},
    {"id": "body", "op": "block", "repeat": 3, "nodes": BLOCK},
    {"id": "head", "op": "linear"},
]


@pytest.fixture
def deep(small):
    return small.with_values({"model.nodes": NODES, "data.image_size": 4, "train.threads": 1})


@pytest.fixture
def from_files(deep, tmp_path):
    for number in range(14):
        write_image(tmp_path / "images" / "ab"[number % 2] / f"{number}.png")
    values = {"data.source": str(tmp_path / "images"), "train.batch_size": 4}
    return deep.with_values(values)


def plain_gradients(setup):
    (batch,) = first_batches(setup)
    model = setup.train_state.models["main"]
    nn.functional.cross_entropy(model(batch.data["inputs"]), batch.data["targets"]).backward()
    return torch.cat([each.grad.flatten() for each in model.parameters()]).abs().numpy()


def test_the_histogram_holds_plain_pytorchs_gradients_times_the_scale(deep):
    gradients = rehearse(deep, plain_gradients)
    reply = handle(GradientRangeRequest(deep.with_values({"tricks.amp.dtype": "fp16"})))
    assert (reply.number_format, reply.scale) == ("fp16", 2**16)
    assert (reply.smallest, reply.largest) == (2**-24, 65504)
    scaled = gradients[gradients > 0].astype(float) * 2**16
    counts, _ = np.histogram(scaled, 10 ** np.array(reply.edges))
    assert reply.shares == pytest.approx(counts / len(scaled), abs=1e-3)


@pytest.mark.parametrize(
    ("amp", "is_lost"),
    [({"dtype": "fp16", "scaler": False}, True), ({"dtype": "fp16"}, False), (False, False)],
)
def test_tiny_gradients_are_lost_only_in_fp16_without_a_scaler(deep, amp, is_lost):
    values = {"tricks.init": {"scheme": "normal", "std": 0.001}, "tricks.amp": amp}
    reply = handle(GradientRangeRequest(deep.with_values(values)))
    assert reply.lost > 0.8 if is_lost else reply.lost < 0.1


def test_memory_rises_by_the_activations_and_peaks_where_a_trial_says(deep):
    forward, backward, update = stretches = handle(StepMemoryRequest(deep))
    assert [each.part for each in stretches] == ["forward", "backward", "update"]
    activations = 4 * 32 * WIDTH * 4  # The stem and three blocks each keep one, in fp32.
    assert forward.held[-1] - forward.held[0] == pytest.approx(activations, rel=0.15)
    peak = handle(TrialRequest(deep, samples=0, memory=True)).peak_bytes
    assert max(forward.held + backward.held + update.held) == peak


@pytest.mark.parametrize("is_checkpointed", [False, True])
def test_each_layer_is_one_operation_and_checkpoints_repeat_some(deep, is_checkpointed):
    experiment = deep.with_values({"tricks.checkpointing": is_checkpointed})
    reply = handle(StepOperationsRequest(experiment))
    forward, backward = reply.parts
    names = [each.name for each in reply.operations if each.end <= forward.end]
    assert (names.count("aten::linear"), names.count("aten::tanh")) == (5, 3)
    repeated = [each for each in reply.operations if each.kind == "recomputed"]
    assert [each.name for each in repeated].count("aten::tanh") == (3 if is_checkpointed else 0)
    assert all(backward.start <= each.start for each in repeated)
    assert all(first.end <= second.start for first, second in pairwise(reply.operations))


@pytest.mark.parametrize(
    ("loader", "workers", "epochs_read"),
    [("dataloader", 0, 2), ("dataloader", 2, 2), ("fast", 2, 1)],
)
def test_each_sample_is_read_before_its_step_by_whoever_should(
    from_files, loader, workers, epochs_read
):
    values = {"data.loader": loader, "data.workers": workers, "data.cache": "memory"}
    experiment = from_files.with_values(values)
    samples = len(dataset_of(experiment, ignore_progress).train)
    timeline = handle(LoaderTimelineRequest(experiment))
    assert len(timeline.steps) == 2 * -(-samples // 4)
    assert len(timeline.reads) == epochs_read * samples
    assert all(
        0 < read.start < read.end < timeline.steps[read.batch].start for read in timeline.reads
    )
    assert all((read.worker > 0) == (workers > 0) for read in timeline.reads)
    if loader == "dataloader" and workers:  # It deals the batches out in turn.
        first_epoch = timeline.reads[:samples]
        assert all(read.worker == 1 + read.batch % workers for read in first_epoch)


def test_the_timed_reader_can_be_sent_to_a_worker_that_is_not_forked(from_files):
    original = Preprocessing(dataset_of(from_files, ignore_progress), from_files.tricks)
    sent = pickle.loads(pickle.dumps(_TimedPreprocessing(original, np.array([3]))))
    assert np.array_equal(sent.base(3, 0), original.base(3, 0))
    assert sent.dataset.shape == original.dataset.shape


def test_a_run_with_several_ranks_is_declined(deep):
    with pytest.raises(InputError, match="several ranks"):
        handle(StepMemoryRequest(deep.with_values({"tricks.ddp": True})))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    kind=st.sampled_from([nn.Conv1d, nn.Conv2d, nn.ConvTranspose2d]),
    groups=st.integers(1, 4),
    inputs=st.integers(1, 3),
    outputs=st.integers(1, 3),
    stride=st.integers(1, 2),
)
def test_a_channel_reads_exactly_its_own_group(kind, groups, inputs, outputs, stride):
    layer = kind(groups * inputs, groups * outputs, 3, stride, padding=1, groups=groups)
    (found,) = connections_from({"main": nn.Sequential(layer)}, "")
    for channel, sources in enumerate(found.sources):
        first = channel // outputs * inputs
        assert sources == list(range(first, first + inputs))
    assert found.weights == groups * inputs * outputs * np.prod(layer.kernel_size)
