"""Tricks that record what training does."""

import gzip
import json

import h5py
import numpy as np
import pytest

from tests.support.runs import (
    WITH_DROPOUT,
    fact,
)
from workbench_core import RunFailed


@pytest.mark.slow
@pytest.mark.parametrize("other", ["schedule", "amp", "accumulation", "checkpointing"])
def test_histograms_arrive_beside_another_trick_and_change_no_bit(check_histograms, other):
    check_histograms({"model.nodes": WITH_DROPOUT, f"tricks.{other}": True})


def test_the_profilers_trace_is_kept_in_the_run(fit):
    run = fit({"tricks.profiler": True})
    assert any("conv" in row[0] for row in fact(run, "report_profiler")["rows"])
    with h5py.File(run.path) as file:
        assert json.loads(gzip.decompress(file["trace/gzip"][0].tobytes()))["traceEvents"]


def test_tensorboard_reads_the_live_events(fit):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = fit({"tricks.tensorboard": True, "tricks.histograms": True})
    events = EventAccumulator(run.tricks["tensorboard"]["evidence"]["folder"]).Reload()
    np.testing.assert_allclose(
        [event.value for event in events.Scalars("train/loss")], run.curve("train/loss")[1]
    )
    assert "activations/head" in events.Tags()["histograms"] and events.Tags()["images"]


@pytest.mark.parametrize(
    ("spoil", "place"),
    [
        ("model.conv2.weight.data[0] = 3e38", "the output of 'conv2'"),
        ("model.norm1.bias.data[0] = torch.inf", "the weights of 'norm1'"),
        (
            "model.relu1.forward = lambda x: (x * 0).sqrt() * 0 + x",
            r"reaches 'norm1'.*SqrtBackward",
        ),
    ],
)
def test_anomaly_detection_names_the_first_layer_to_go_bad(fit, plugin, tmp_path, spoil, place):
    files = plugin(f"class Spoil:\n  def after_step(self, model, step):\n    if step == 3: {spoil}")
    with pytest.raises(RunFailed, match=f"At step 4.*({place})"):
        fit(files | {"tricks.spoil": True, "tricks.anomaly": True})
    with h5py.File(tmp_path / "run-0.h5") as file:
        assert len(file["metrics/train/loss/value"]) == 3
