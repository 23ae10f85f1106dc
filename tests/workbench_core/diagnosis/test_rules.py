"""Each rule, on made-up records whose story is known, and on look-alikes that are healthy."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench_core import load_experiment
from workbench_core.diagnosis.diagnose import diagnose
from workbench_core.diagnosis.finding import CurveEvidence, LayerEvidence
from workbench_core.spec.experiment.records import Fact, Rows
from workbench_core.store.contents import RunContents

STEPS = np.arange(1, 1001)
VALIDATED = np.arange(100, 1001, 100)
NOISE = np.random.default_rng(0).normal(1, 0.05, len(STEPS))
HEALTHY = (0.3 + 2 * np.exp(-STEPS / 60)) * NOISE
FLAT = 2.3 + (NOISE - 1) / 10
MLP = load_experiment("mlp")
MIB = 2**20


def records(loss=HEALTHY, settings=None, status="finished", watched=False, **tables):
    """A run of ten epochs of a classifier. In a keyword, `__` stands for a slash."""
    plan = {
        "classes": list("abcdefghij"),
        "main_metric": "val/accuracy",
        "total_steps": 1000,
        "steps_per_epoch": 100,
        "input_shape": [1, 28, 28],
        "samples": {"train": 12_800, "val": 1000},
        "loader": {"name": "fast"},
    }
    contents = RunContents([Fact("status", status), Fact("plan", plan)])
    if watched:
        contents.facts["watched"] = {"script": "mine.py", "arguments": [], "model": "Net"}
        contents.facts["plan"] = {"main_metric": "loss", "total_steps": 0}
    experiment = None if watched else MLP.with_values(settings) if settings else MLP
    if loss is not None:
        tables["metrics__loss" if watched else "metrics__train__loss"] = curve(loss)
    contents.add(Rows(name.replace("__", "/"), columns) for name, columns in tables.items())
    contents.facts["layers"] = list(contents.under("histograms/activations"))
    return contents, experiment


def curve(values, steps=STEPS):
    return {"step": steps[: len(values)], "value": np.asarray(values, float)}


def probes(high, dead=0.0, low=0.0):
    columns = {"high": high, "low": low, "dead": dead, "total": 2048}
    steps = np.array([1, 250, 500, 750, 1000])
    return {"step": steps} | {name: np.broadcast_to(v, 5).copy() for name, v in columns.items()}


def findings(*arguments, **keywords):
    return diagnose(*records(*arguments, **keywords))


def problems(*arguments, **keywords):
    return [each.kind for each in findings(*arguments, **keywords) if each.is_problem]


def with_values(loss, **values_from_step):
    loss = loss.copy()
    for name, value in values_from_step.items():
        loss[int(name.removeprefix("at_")) - 1 :] = value
    return loss


def test_a_healthy_run_has_no_finding_at_any_step():
    val_loss = curve(0.35 + np.exp(-VALIDATED / 100), VALIDATED)
    contents, experiment = records(metrics__val__loss=val_loss)
    contents.facts["progress"] = {"step": 1000}
    assert [diagnose(contents.until(step), experiment) for step in range(0, 1001, 50)] == [[]] * 21


def test_a_branch_starts_before_the_loss_began_to_climb():
    loss = HEALTHY * np.exp(np.maximum(STEPS - 600, 0) / 20)
    (finding,) = findings(loss, {"train.lr": 0.5})
    assert finding.kind == "diverged" and finding.fix == {"train.lr": 0.001}
    assert 560 <= finding.branch_step <= 600
    assert finding.evidence == (CurveEvidence("train/loss", finding.branch_step, 1000),)


def test_a_loss_that_is_nan_before_any_update_is_not_blamed_on_the_rate():
    (finding,) = findings([np.nan], status="failed")
    assert "not the cause" in finding.message and finding.fix == {}


def test_a_sudden_nan_in_fp16_is_blamed_on_its_range():
    (finding,) = findings([*HEALTHY[:300], np.nan], {"tricks.amp.dtype": "fp16"}, "failed")
    assert finding.fix == {"tricks.amp.dtype": "bf16"}


def test_one_odd_batch_is_only_advice():
    loss = HEALTHY.copy()
    loss[700] = 900
    (finding,) = findings(loss)
    assert (finding.severity, finding.fix) == ("advice", {"tricks.clipping": True})


def test_a_rise_to_the_starting_loss_is_a_collapse_only_if_validation_agrees():
    loss = with_values(HEALTHY, at_601=2.3)
    worse = curve([0.4] * 6 + [2.3] * 4, VALIDATED)
    unharmed = curve([0.4] * 10, VALIDATED)
    assert problems(loss, metrics__val__loss=worse) == ["diverged"]
    assert problems(loss, {"tricks.hard_examples": True}, metrics__val__loss=unharmed) == []


def test_a_training_loss_that_mixup_keeps_high_is_no_sign_of_a_low_rate():
    settings = {"tricks.mixup": True, "train.lr": 1e-4}
    loss = np.linspace(2.3, 1.6, 1000) * NOISE
    assert problems(loss, settings) == ["rate_too_low"]
    assert problems(loss, settings, metrics__val__loss=curve([0.6] * 10, VALIDATED)) == []


def test_a_warm_up_is_given_time():
    assert problems(FLAT[:200], {"train.lr": 1e-6}, "running") == []
    assert problems(FLAT[:400], {"train.lr": 1e-6}, "running") == ["rate_too_low"]


def test_a_short_run_is_too_short_unless_its_rate_is_hopeless():
    assert [each.kind for each in findings(FLAT[:30], {"train.lr": 1e-3})] == ["stopped_early"]
    assert [each.kind for each in findings(FLAT[:30], {"train.lr": 1e-7})] == ["rate_too_low"]


def test_a_rate_that_suits_fine_tuning_is_not_too_low():
    settings = {"model.source": "timm:resnet18.a1_in1k", "train.lr": 3e-5}
    assert problems(np.linspace(2.3, 1.4, 1000) * NOISE, settings) == []


def test_a_flat_loss_with_a_huge_weight_decay_is_blamed_on_that():
    (finding,) = findings(FLAT, {"train.weight_decay": 100})
    assert (finding.kind, finding.fix) == ("not_learning", {"train.weight_decay": "auto"})


def test_the_losses_of_a_gan_need_not_fall_but_must_not_explode():
    def gan(generator):
        losses = {"generator_loss": curve(generator), "discriminator_loss": curve(-FLAT)}
        contents, _ = records(None, **{f"metrics__train__{n}": c for n, c in losses.items()})
        return [finding.kind for finding in diagnose(contents, load_experiment("gan"))]

    assert gan(np.linspace(0.7, 6, 1000)) == []
    assert gan(with_values(FLAT, at_500=1e5)) == ["diverged"]


def test_overfitting_is_a_problem_only_once_it_costs_accuracy():
    loss = 2.3 * np.exp(-STEPS / 150)
    tables = {
        "metrics__val__loss": curve([1, 0.6, 0.4, 0.42, 0.45, 0.5, 0.5, 0.5, 0.5, 0.5], VALIDATED),
        "metrics__train__accuracy": curve(np.ones(1000)),
    }

    def at(accuracy, settings=None):
        scores = curve([accuracy] * 10, VALIDATED)
        return findings(loss, settings, **tables, metrics__val__accuracy=scores)

    assert [each.severity for each in at(0.92)] == ["advice"]
    (finding,) = at(0.7)
    assert finding.is_problem and finding.branch_step == 200 and "data.augment" in finding.fix
    assert at(0.7, {"tricks.overfit_batch": True}) == []


def test_a_model_that_overfits_is_not_also_told_to_train_for_longer():
    still_falling = np.linspace(2.3, 0.1, len(STEPS))

    def kinds(validation_losses):
        found = findings(still_falling, metrics__val__loss=curve(validation_losses, VALIDATED))
        return [each.kind for each in found]

    assert kinds(np.linspace(2, 0.3, 10)) == ["stopped_early"]
    assert kinds([2, 1.7, 1.4, 1.1, 0.9, 0.7, 0.5, 0.3, 0.37, 0.38]) == ["overfitting"]


def test_dead_units_count_in_a_small_model_but_not_in_a_spare_layer_of_a_large_one():
    dying = probes(5, dead=[0.05, 0.1, 0.9, 0.9, 0.9])
    sound = {f"histograms__activations__other{n}": probes(n + 6, 0.05) for n in range(8)}
    (finding,) = findings(histograms__activations__relu1=dying)
    assert finding.evidence == (LayerEvidence("relu1", 1000),) and finding.branch_step == 249
    assert findings(histograms__activations__relu1=dying, **sound) == []
    assert findings(histograms__activations__flatten=probes(1, dead=0.9)) == []  # Sparse inputs.


def test_units_that_die_at_a_usual_rate_get_a_leaky_relu():
    dying = probes(5, dead=[0.05, 0.9, 0.9, 0.9, 0.9])
    (finding,) = findings(settings={"train.lr": 0.001}, histograms__activations__relu1=dying)
    ops = [node.op for node in MLP.with_values(finding.fix).models["main"].nodes]
    assert ops == ["flatten", "linear", "leaky_relu", "linear", "leaky_relu", "linear"]
    assert finding.branch_step is None


def test_small_gradients_count_only_in_a_run_that_learns_slowly():
    layers = {
        "histograms__activations__hidden1": probes(1, low=-1),
        "histograms__activations__head": probes(2, low=-2),
        "histograms__gradients__hidden1": probes(1e-7),
        "histograms__gradients__head": probes(0.03),
    }
    assert problems(FLAT, **layers) == ["vanishing_gradients"]
    assert problems(HEALTHY, **layers) == []


def test_a_loader_is_blamed_only_if_it_keeps_the_step_waiting():
    def timing(data):
        parts = dict.fromkeys(("forward", "backward", "update"), np.full(10, 0.002))
        return {"step": VALIDATED, "data": np.array(data), **parts}

    settings = {"data.loader": "dataloader", "data.workers": 0}
    (finding,) = findings(settings=settings, timing=timing([0.018] * 10))
    assert "75%" in finding.message and finding.branch_step == 0
    assert finding.fix == {"data.loader": "auto", "data.workers": "auto"}
    assert findings(settings=settings, timing=timing([0.001] * 5 + [0.5] + [0.001] * 4)) == []


@pytest.mark.parametrize(
    ("megabytes", "expected"),
    [
        (np.linspace(800, 2800, 10), ["memory_growing"]),
        ([800, 1500, 2400, *[2800] * 7], []),  # A cache fills up.
        ([800] * 6 + [2800] * 4, []),  # Layers thaw.
    ],
)
def test_only_steady_growth_of_memory_counts(megabytes, expected):
    assert problems(memory__process=curve(np.array(megabytes) * MIB, VALIDATED)) == expected


def test_a_watched_run_gets_words_but_no_keys_and_may_be_fine_tuning():
    (finding,) = findings(with_values(HEALTHY, at_500=np.nan), watched=True)
    assert (finding.kind, finding.fix, finding.branch_step) == ("diverged", {}, None)
    assert finding.evidence[0].metric == "loss" and "learning rate" in finding.suggestion
    assert problems(FLAT / 10, watched=True) == []


@given(
    loss=st.lists(st.floats(width=32), min_size=1, max_size=150),
    val_loss=st.lists(st.floats(width=32), min_size=1, max_size=10),
    watched=st.booleans(),
    status=st.sampled_from(["running", "finished", "failed"]),
)
def test_any_curves_give_findings_that_can_be_printed_and_applied(loss, val_loss, watched, status):
    val = curve(val_loss, STEPS)
    for finding in findings(loss, None, status, watched, metrics__val__loss=val):
        json.dumps(finding.to_json(), allow_nan=False)
        if finding.fix:
            assert MLP.with_values(finding.fix) != MLP
        assert finding.branch_step is None or 0 <= finding.branch_step <= max(len(loss), 10)
