"""What holds for every trick in the catalog."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import TypeAdapter

from tests.support.registries import registered
from tests.support.runs import (
    FOR_AN_EFFECT,
    NEED_A_GPU,
    NEED_A_RESIDUAL,
    RESIDUAL,
    SGD,
    WITH_DROPOUT,
    assert_same_run,
    fact,
)
from tests.support.tasks import tiny
from workbench_core import open_run
from workbench_core.backend.engine.session import Session
from workbench_core.spec.catalog.optimizers import OPTIMIZERS
from workbench_core.spec.catalog.trick_queries import tricks_with
from workbench_core.spec.catalog.trick_results import TrickReport, TrickStatus
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.experiment import user_code

OUT_OF_PLACE_RELU = [
    {**node, "inplace": False} if "inplace" in node else node for node in WITH_DROPOUT
]
SETTINGS_FOR_AN_EFFECT = {
    **{name: {"model.nodes": RESIDUAL} for name in NEED_A_RESIDUAL},
    **FOR_AN_EFFECT,
    "ema": {"tricks.ema.decay": 0.7},
    "clipping": {"tricks.clipping.limit": 0.1},
    "inplace": {"model.nodes": OUT_OF_PLACE_RELU},
    "freeze": {"tricks.freeze.thaw": {"norm": 2, "conv": 9}},
    "lr_finder": {"tricks.lr_finder.steps": 30},
}
OBSERVERS = [entry.name for entry in tricks_with(Trait.ONLY_OBSERVES)]
REPORTERS = ["gradient_hooks", "host_waits", "lr_finder", "memory_summary"]
REPORTERS += ["per_sample_gradients", "profiler", "sync_timing"]


@pytest.mark.slow
@pytest.mark.usefixtures("traced_graph_runs")
@pytest.mark.parametrize("name", [name for name in TRICKS.names() if name not in NEED_A_GPU])
def test_every_trick_gives_evidence_and_resumes_exactly(fit, teacher, name):
    options = teacher if name == "distillation" else True
    settings = {f"tricks.{name}": options, "model.nodes": WITH_DROPOUT}
    settings |= SETTINGS_FOR_AN_EFFECT.get(name, {})
    whole = fit(settings)
    assert [other for other, status in whole.tricks.items() if status["requested"]] == [name]
    status = TypeAdapter(TrickStatus).validate_python(whole.tricks[name], strict=True)
    assert status["effective"] and status["evidence"] and "reason" not in status["evidence"]
    if name in REPORTERS:
        report = fact(whole, f"report_{name}")
        assert TypeAdapter(TrickReport).validate_python(report, strict=True) == report

    stopped = fit(settings, stop_at=whole.steps // 2 + 1)
    Session(stopped.path).resume()
    resumed = open_run(stopped.path)
    assert_same_run(resumed, whole)
    assert resumed.tricks[name]["effective"]


@pytest.mark.parametrize("name", NEED_A_GPU)
def test_a_gpu_trick_says_that_it_has_no_effect_on_a_cpu(fit, name):
    run = fit({f"tricks.{name}": True, "train.steps": 1})
    assert not run.tricks[name]["effective"] and "CPU" in run.warnings[0]


RESTLESS_MODEL = """
import random
import numpy as np
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(28 * 28, 10)
        self.calls = 0

    def forward(self, images):
        self.calls += 1
        return self.head(images.flatten(1)) * (random.random() + np.random.rand() + self.calls)
"""


def test_observers_change_no_bit_of_a_model_that_counts_and_draws_outside_torch(fit, tmp_path):
    file = tmp_path / "restless.py"
    file.write_text(RESTLESS_MODEL)
    user_code.trust([file])
    settings = {"model.source": f"{file}:Net", "train.steps": 4}
    probes = ("histograms", "per_sample_gradients", "host_waits")
    watched = fit(settings | {f"tricks.{name}.every": 1 for name in probes})
    assert all(watched.tricks[name]["effective"] for name in probes)
    assert_same_run(watched, fit(settings))


@pytest.mark.slow
@pytest.mark.parametrize("name", [*OBSERVERS, "gradient_hooks", "seeds"])
def test_a_trick_that_only_observes_changes_no_bit(fit, name):
    settings = {"model.nodes": WITH_DROPOUT}
    assert_same_run(fit(settings | {f"tricks.{name}": True}), fit(settings))


@pytest.mark.parametrize(
    "name", ["channels_last", "fused_optimizer", "checkpointing", "set_to_none"]
)
def test_a_trick_for_speed_or_memory_leaves_the_losses_alone(fit, name):
    nodes = [node for node in WITH_DROPOUT if node["op"] != "dropout"]
    settings = SGD | {"model.nodes": nodes, "train.batch_size": 20, "train.steps": 10}
    _, plain = fit(settings).curve("train/loss")
    _, with_trick = fit(settings | {f"tricks.{name}": True}).curve("train/loss")
    np.testing.assert_allclose(with_trick, plain, atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "name", "reason"),
    [
        ({"model.source": "mlp", "tricks.channels_last": True}, "channels_last", "feature maps"),
        ({"tricks.focal_loss.gamma": 0}, "focal_loss", "the plain loss"),
        ({"tricks.sam.rho": 0}, "sam", "the same gradient"),
        ({"tricks.accumulation.steps": 1}, "accumulation", "a single micro-batch"),
        ({"tricks.clipping.limit": 1e9}, "clipping", "was never reached"),
        ({"tricks.no_decay": True, "train.optimizer": "sgd"}, "no_decay", "no weight decay"),
        ({"tricks.profiler.start": 99}, "profiler", "ended before"),
        ({"tricks.schedule.kind": "constant"}, "schedule", "no warm-up"),
        ({"tricks.set_to_none": True, "tricks.forget_zero_grad": True}, "set_to_none", "Forget"),
    ],
)
def test_a_trick_that_does_nothing_says_why(fit, settings, name, reason):
    run = fit(settings | {"train.steps": 3})
    status = run.tricks[name]
    assert status["requested"] and not status["effective"]
    assert reason in status["evidence"]["reason"]
    assert run.warnings == [f"The trick '{name}' has no effect. {status['evidence']['reason']}"]


def test_a_new_trick_runs_only_on_tasks_that_provide_what_it_needs(fit, task_data):
    entry = replace(TRICKS.get("sync_timing"), name="needs_labels", needs=("sample_labels",))
    settings = {"tricks.needs_labels": True, "train.steps": 2}
    with registered(TRICKS, entry):
        classifier = fit(settings).tricks["needs_labels"]
        regression = fit(settings, base=tiny("regression", task_data)).tricks["needs_labels"]
    assert classifier["effective"] and not regression["effective"]
    assert "one class label for each sample" in regression["evidence"]["reason"]


def test_an_optimizer_without_a_fused_implementation_trains_unfused(fit):
    with registered(OPTIMIZERS, replace(OPTIMIZERS.get("sgd"), name="unfused", fused=False)):
        run = fit({"train.optimizer": "unfused", "tricks.fused_optimizer": True, "train.steps": 2})
        assert run.status == "finished" and "no fused implementation" in run.warnings[0]
