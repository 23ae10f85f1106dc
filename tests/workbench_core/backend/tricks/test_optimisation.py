import gzip
import json

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.optim import lr_scheduler as schedulers

from tests.support.runs import SGD, WITH_DROPOUT, assert_same_weights, fact, first_weights
from workbench_core import InputError
from workbench_core.backend.tricks.cutmix import cutmix
from workbench_core.backend.tricks.mixup import mixup
from workbench_core.spec.catalog.schedules import Curve
from workbench_core.spec.catalog.trick_options import Schedule
from workbench_core.store.checkpoints import list_checkpoints

ONE_STEP = SGD | {"train.steps": 1, "train.momentum": 0.0, "model.source": "mlp"}


def moves(run):
    first = first_weights(run)
    return {key: values - first[key] for key, values in run.weights().items()}


def length(arrays):
    return np.sqrt(sum(np.square(each, dtype=float).sum() for each in arrays))


@given(
    st.sampled_from(["cosine", "step", "multi_step", "cyclical"]),
    st.integers(4, 90),
    st.sampled_from([0, 0.25]),
)
def test_schedules_are_torchs(kind, total, warmup):
    curve, optimizer = (
        Curve(Schedule(kind=kind, warmup=warmup), total),
        torch.optim.SGD([torch.zeros(1)], 1),
    )
    theirs = {
        "cosine": lambda: schedulers.CosineAnnealingLR(optimizer, curve.rest),
        "step": lambda: schedulers.StepLR(optimizer, curve.period),
        "multi_step": lambda: schedulers.MultiStepLR(optimizer, curve.milestones),
        "cyclical": lambda: schedulers.CyclicLR(
            optimizer, 0.1, 1, curve.period, cycle_momentum=False
        ),
    }[kind]()
    if curve.warmup:
        rising = schedulers.LinearLR(optimizer, 1 / (curve.warmup + 1), total_iters=curve.warmup)
        theirs = schedulers.SequentialLR(optimizer, [rising, theirs], [curve.warmup])
    for done in range(total):
        assert curve.factor(done) == pytest.approx(optimizer.param_groups[0]["lr"])
        optimizer.step()
        theirs.step()


def test_a_plateau_drops_the_rate_when_torchs_would(fit):
    run = fit(
        {
            "tricks.schedule": {"kind": "plateau", "patience": 0, "gamma": 0.8},
            "train.epochs": 10,
            "train.lr": 0.03,
        }
    )
    optimizer, expected = torch.optim.SGD([torch.zeros(1)], 0.03), []
    plateau = schedulers.ReduceLROnPlateau(optimizer, factor=0.8, patience=0)
    for loss in run.curve("val/loss")[1]:
        expected += [optimizer.param_groups[0]["lr"]] * 7
        plateau.step(loss)
    assert expected[-1] < 0.03
    np.testing.assert_allclose(run.curve("train/lr")[1], expected)


def test_an_option_of_another_kind_of_schedule_is_not_silently_ignored(fit):
    run = fit({"tricks.schedule": {"kind": "cosine", "gamma": 0.5}})
    assert run.warnings == ["tricks.schedule.gamma has no effect while kind is 'cosine'."]


def test_rates_of_1_to_100_keep_their_ratio_under_one_cycle(fit):
    settings = {"tricks.layer_rates.factors": {"hidden1": 0.01, "head": 1}, "tricks.schedule": True}
    run = fit(
        settings
        | {"model.source": "mlp", "train.checkpoint_seconds": 0, "train.keep_checkpoints": 20}
    )
    saved = [
        each.read()["optimizers"]["loss"]["param_groups"] for each in list_checkpoints(run.path)
    ]
    assert [groups[0]["lr"] / groups[-1]["lr"] for groups in saved] == pytest.approx([0.01] * 15)
    assert len({groups[0]["lr"] for groups in saved}) == 15
    assert run.warnings == ["These layers are in no group, so they train at train.lr: hidden2."]


@pytest.mark.parametrize(
    "settings",
    [
        {"tricks.layer_rates.factors": {"haed": 1}},
        {"tricks.freeze.layers": ["haed"]},
        {"tricks.checkpointing.blocks": ["haed"]},
        {"tricks.gradient_hooks.clip": {"haed": 1}},
    ],
)
def test_a_layer_that_does_not_exist_is_refused_with_the_nearest(fit, settings):
    with pytest.raises(InputError, match="Did you mean 'head'") as caught:
        fit(settings)
    assert caught.value.key in settings


def test_biases_are_spared_the_decay(fit):
    plain = moves(fit(ONE_STEP))
    run = fit(ONE_STEP | {"train.weight_decay": 0.5, "tricks.no_decay": True})
    np.testing.assert_array_equal(moves(run)["head.bias"], plain["head.bias"])
    decay = -0.05 * 0.5 * first_weights(run)["head.weight"]
    np.testing.assert_allclose(moves(run)["head.weight"] - plain["head.weight"], decay, atol=1e-7)


@pytest.mark.parametrize("amp", [False, {"dtype": "fp16"}])
def test_clipping_comes_after_unscaling(fit, amp):
    run = fit(ONE_STEP | {"tricks.clipping.limit": 0.1, "tricks.amp": amp})
    assert length(moves(run).values()) == pytest.approx(0.05 * 0.1, rel=1e-3)
    assert run.tricks["clipping"]["evidence"]["largest_norm"] < 5


def test_gradient_hooks_scale_and_clip_single_layers(fit):
    plain = moves(fit(ONE_STEP))
    run = fit(
        ONE_STEP | {"tricks.gradient_hooks": {"scale": {"head": 3}, "clip": {"hidden1": 0.01}}}
    )
    np.testing.assert_allclose(moves(run)["head.weight"], 3 * plain["head.weight"], atol=1e-7)
    np.testing.assert_array_equal(moves(run)["hidden2.weight"], plain["hidden2.weight"])
    assert length(moves(run)[f"hidden1.{key}"] for key in ("weight", "bias")) == pytest.approx(
        5e-4, rel=1e-2
    )
    with h5py.File(run.path) as file:
        norm = length([plain["head.weight"], plain["head.bias"]]) / 0.05
        assert file["gradient_norms/head/value"][0] == pytest.approx(norm, rel=1e-3)


def test_the_runs_weights_are_the_moving_average(fit):
    run = fit(
        {"tricks.ema.decay": 0.6, "train.checkpoint_seconds": 0, "train.keep_checkpoints": 20}
    )
    first, *later = (
        c.read()["models"]["main"]["head.weight"] for c in list_checkpoints(run.path)[1:]
    )
    for weights in later:
        first = 0.6 * first + 0.4 * weights
    with h5py.File(run.path) as file:
        np.testing.assert_allclose(file["weights/head.weight"][:], first, atol=1e-6)
    assert np.abs(run.weights()["head.weight"] - later[-1]).max() > 1e-4


def test_early_stopping_ends_the_run_and_the_best_weights_are_kept(fit):
    settings = {"train.lr": 0.01, "train.epochs": 60}
    run = fit(
        settings
        | {
            "tricks.early_stopping": {"metric": "loss", "patience": 2},
            "tricks.best_weights.metric": "loss",
        }
    )
    steps, losses = run.curve("val/loss")
    assert run.status == "finished" and losses.argmin() == len(losses) - 3 < 50
    assert_same_weights(run, fit(settings | {"train.steps": int(steps[-3])}))


def test_initial_weights_follow_the_scheme(fit):
    weights = first_weights(fit(ONE_STEP | {"tricks.init": True}))
    assert weights["hidden1.weight"].std() == pytest.approx((2 / 784) ** 0.5, rel=0.02)
    assert not weights["hidden1.bias"].any()
    square = first_weights(fit(ONE_STEP | {"tricks.init.scheme": "orthogonal"}))["head.weight"]
    np.testing.assert_allclose(square @ square.T, np.eye(10), atol=1e-5)


def test_smoothing_and_class_weights_leave_the_validation_loss_plain(fit):
    still = {"train.lr": 0.0, "model.source": "mlp"}
    run, plain = (
        fit(still | {"tricks.label_smoothing": True, "tricks.class_weights": True}),
        fit(still),
    )
    assert run.metrics["val/loss"] == plain.metrics["val/loss"]
    assert run.metrics["train/loss"] != plain.metrics["train/loss"]
    evidence = fit({"tricks.label_smoothing": True}).tricks["label_smoothing"]["evidence"]
    assert evidence == pytest.approx(
        {"target_of_the_label": 0.91, "target_of_the_others": 0.01}, abs=1e-6
    )


@given(st.sampled_from([mixup, cutmix]), st.integers(0, 999), st.integers(2, 5), st.integers(1, 9))
def test_mixed_labels_match_the_mixed_pixels(mix, seed, count, side):
    images = torch.eye(count).view(count, count, 1, 1).repeat(1, 1, side, side + 2)
    mixed, labels, share = mix(images, torch.eye(count), np.random.default_rng(seed), 1.0)
    torch.testing.assert_close(mixed.mean(dim=(2, 3)), labels)
    assert share <= 0.5 and images.max() == 1 and images.sum(1).eq(1).all()


@pytest.mark.slow
def test_the_finder_beats_a_bad_rate_and_its_trial_leaves_no_trace(fit):
    settings = {"train.lr": 1e-6, "model.nodes": WITH_DROPOUT}
    plain, used = fit(settings), fit(settings | {"tricks.lr_finder": True})
    assert used.metrics["val/loss"] < 0.95 * plain.metrics["val/loss"]
    assert used.metrics["train/lr"] == pytest.approx(
        fact(used, "report_lr_finder")["curve"]["mark"]
    )
    assert_same_weights(fit(settings | {"tricks.lr_finder.use": False}), plain)


def test_one_batch_is_learned_by_heart(fit):
    run = fit(
        {
            "tricks.overfit_batch": True,
            "train.steps": 60,
            "data.augment": ["shift"],
            "train.lr": 0.01,
        }
    )
    assert run.metrics["train/loss"] < 0.01 and run.metrics["val/loss"] > 0.5


def test_forgetting_zero_grad_is_momentum_that_never_fades(fit):
    settings = ONE_STEP | {"train.steps": 4}
    forgot = fit(settings | {"tricks.forget_zero_grad": True})
    assert_same_weights(forgot, fit(settings | {"train.momentum": 0.9999}), within=1e-4)


def test_per_sample_norms_are_those_of_single_sample_steps(fit):
    run = fit(ONE_STEP | {"tricks.per_sample_gradients": True})
    by_place = {place: norm for place, _, norm in fact(run, "report_per_sample_gradients")["rows"]}
    alone = length(moves(fit(ONE_STEP | {"train.batch_size": 1})).values()) / 0.05
    assert len(by_place) == 16 and by_place[1] == pytest.approx(alone, rel=1e-3)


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
        [e.value for e in events.Scalars("train/loss")], run.curve("train/loss")[1]
    )
    assert "activations/head" in events.Tags()["histograms"] and events.Tags()["images"]


def test_a_separate_seed_changes_dropout_alone(fit):
    settings = {"model.nodes": WITH_DROPOUT}
    plain, fresh = fit(settings), fit(settings | {"tricks.seeds.torch": "fresh"})
    np.testing.assert_array_equal(*(first_weights(run)["head.weight"] for run in (plain, fresh)))
    assert plain.metrics["train/loss"] != fresh.metrics["train/loss"]
    drawn = fresh.tricks["seeds"]["evidence"]["seeds"]["torch"]
    assert_same_weights(fit(settings | {"tricks.seeds.torch": drawn}), fresh)
