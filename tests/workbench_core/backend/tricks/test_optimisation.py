"""Tricks that change the gradients, the update, the loss or the resulting weights."""

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from tests.support.runs import SGD, WITH_DROPOUT, assert_same_weights, fact, first_weights
from workbench_core import InputError
from workbench_core.backend.tricks.cutmix import cutmix
from workbench_core.backend.tricks.ema import move_averages
from workbench_core.backend.tricks.mixup import mixup
from workbench_core.store.checkpoints import list_checkpoints

ONE_STEP = SGD | {"train.steps": 1, "train.momentum": 0.0, "model.source": "mlp"}
LINEAR = [{"id": "flat", "op": "flatten"}, {"id": "head", "op": "linear"}]


def weight_changes(run):
    """How far each weight moved during the run."""
    first = first_weights(run)
    return {key: values - first[key] for key, values in run.weights().items()}


def total_norm(arrays):
    return np.sqrt(sum(np.square(each, dtype=float).sum() for each in arrays))


def test_accumulation_equals_one_large_batch(fit):
    settings = SGD | {"model.source": "mlp"}
    split = fit(settings | {"train.batch_size": 16, "tricks.accumulation.steps": 4})
    assert_same_weights(split, fit(settings | {"train.batch_size": 64}), within=1e-6)
    evidence = split.tricks["accumulation"]["evidence"]
    assert evidence == {"micro_batches_per_step": 4, "samples_per_step": 64}


@pytest.mark.parametrize(("dtype", "torch_dtype"), [("bf16", "bfloat16"), ("fp16", "float16")])
def test_amp_shows_the_dtypes_and_warns_where_it_is_slow(fit, dtype, torch_dtype):
    run = fit({"tricks.amp.dtype": dtype, "model.source": "mlp", "train.steps": 2})
    assert run.tricks["amp"]["evidence"]["layer_dtypes"] == {"float32": 1, torch_dtype: 5}
    assert run.weights()["head.weight"].dtype == np.float32
    if dtype == "bf16" and torch.backends.cpu.get_cpu_capability() != "DEFAULT":
        has_bf16 = torch.cpu._is_avx512_bf16_supported()
        assert any("slower here" in warning for warning in run.warnings) != has_bf16


@pytest.mark.parametrize(
    "settings",
    [
        {"tricks.layer_rates.factors": {"haed": 1}},
        {"tricks.freeze.layers": ["haed"]},
        {"tricks.checkpointing.blocks": ["haed"]},
        {"tricks.gradient_hooks.clip": {"haed": 1}},
    ],
)
def test_an_unknown_layer_is_refused_and_the_nearest_is_suggested(fit, settings):
    with pytest.raises(InputError, match="Did you mean 'head'") as caught:
        fit(settings)
    assert caught.value.key in settings


def test_biases_are_exempt_from_weight_decay(fit):
    plain = weight_changes(fit(ONE_STEP))
    run = fit(ONE_STEP | {"train.weight_decay": 0.5, "tricks.no_decay": True})
    np.testing.assert_array_equal(weight_changes(run)["head.bias"], plain["head.bias"])
    decay = -0.05 * 0.5 * first_weights(run)["head.weight"]
    np.testing.assert_allclose(
        weight_changes(run)["head.weight"] - plain["head.weight"], decay, atol=1e-7
    )


@pytest.mark.parametrize("amp", [False, {"dtype": "fp16"}])
def test_clipping_comes_after_unscaling(fit, amp):
    run = fit(ONE_STEP | {"tricks.clipping.limit": 0.1, "tricks.amp": amp})
    assert total_norm(weight_changes(run).values()) == pytest.approx(0.05 * 0.1, rel=1e-3)
    assert run.tricks["clipping"]["evidence"]["largest_norm"] < 5


def test_gradient_hooks_scale_and_clip_single_layers(fit):
    plain = weight_changes(fit(ONE_STEP))
    run = fit(
        ONE_STEP | {"tricks.gradient_hooks": {"scale": {"head": 3}, "clip": {"hidden1": 0.01}}}
    )
    np.testing.assert_allclose(
        weight_changes(run)["head.weight"], 3 * plain["head.weight"], atol=1e-7
    )
    np.testing.assert_array_equal(weight_changes(run)["hidden2.weight"], plain["hidden2.weight"])
    clipped = [weight_changes(run)["hidden1.weight"], weight_changes(run)["hidden1.bias"]]
    assert total_norm(clipped) == pytest.approx(0.05 * 0.01, rel=1e-2)
    with h5py.File(run.path) as file:
        norm = total_norm([plain["head.weight"], plain["head.bias"]]) / 0.05
        assert file["gradient_norms/head/value"][0] == pytest.approx(norm, rel=1e-3)


def test_the_runs_weights_are_the_moving_average(fit):
    run = fit(
        {"tricks.ema.decay": 0.6, "train.checkpoint_seconds": 0, "train.keep_checkpoints": 20}
    )
    checkpoints = list_checkpoints(run.path)[1:]
    average, *later = (saved.read()["models"]["main"]["head.weight"] for saved in checkpoints)
    for weights in later:
        average = 0.6 * average + 0.4 * weights
    with h5py.File(run.path) as file:
        np.testing.assert_allclose(file["weights/head.weight"][:], average, atol=1e-6)
    assert np.abs(run.weights()["head.weight"] - later[-1]).max() > 1e-4


@pytest.mark.parametrize("decay", [0.9, 0.9999])
def test_the_average_keeps_buffers_of_whole_numbers_intact(decay):
    """In float32, `decay * n + (1 - decay) * n` falls just short of many of these numbers."""
    position_ids = torch.arange(512)
    average = position_ids.clone()
    move_averages([average], [position_ids], None, decay)
    assert torch.equal(average, position_ids)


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
    head = first_weights(fit(ONE_STEP | {"tricks.init.scheme": "orthogonal"}))["head.weight"]
    np.testing.assert_allclose(head @ head.T, np.eye(10), atol=1e-5)


@pytest.mark.parametrize("name", ["label_smoothing", "class_weights"])
def test_a_changed_training_loss_leaves_the_validation_loss_plain(fit, name):
    no_updates = {"train.lr": 0.0, "train.steps": 2, "model.source": "mlp"}
    plain = fit(no_updates)
    run = fit(no_updates | {f"tricks.{name}": True})
    assert run.metrics["val/loss"] == plain.metrics["val/loss"]
    assert run.metrics["train/loss"] != plain.metrics["train/loss"]


def test_label_smoothing_measures_its_smoothed_targets(fit):
    run = fit(ONE_STEP | {"tricks.label_smoothing": True})
    expected = {"target_of_the_label": 0.91, "target_of_the_others": 0.01}
    assert run.tricks["label_smoothing"]["evidence"] == pytest.approx(expected, abs=1e-6)


@given(st.sampled_from([mixup, cutmix]), st.integers(0, 999), st.integers(2, 5), st.integers(1, 9))
def test_mixed_labels_match_the_mixed_pixels(mix, seed, count, side):
    images = torch.eye(count).view(count, count, 1, 1).repeat(1, 1, side, side + 2)
    mixed, labels, share = mix(images, torch.eye(count), np.random.default_rng(seed), 1.0)
    torch.testing.assert_close(mixed.mean(dim=(2, 3)), labels)
    assert share <= 0.5 and images.max() == 1 and images.sum(1).eq(1).all()


@pytest.mark.parametrize("name", ["mixup", "cutmix"])
def test_the_loss_is_computed_on_mixed_inputs_and_mixed_labels(fit, name):
    first_layer_inputs = []
    output_gradients = []

    def after_forward(layer, inputs, output):
        # Shapes are inferred on meta tensors, unless an earlier test has left them in the cache.
        if isinstance(layer, nn.Linear) and output.requires_grad and not output.is_meta:
            first_layer_inputs.append(inputs[0].clone())
            output.register_hook(output_gradients.append)

    settings = {"train.steps": 1, "model.nodes": LINEAR, "tricks.init.scheme": "zeros"}
    with nn.modules.module.register_module_forward_hook(after_forward):
        fit(settings)
        run = fit(settings | {f"tricks.{name}.alpha": 50})
    plain_inputs, mixed_inputs = first_layer_inputs
    assert not torch.equal(plain_inputs, mixed_inputs)
    # At zero logits, the gradient is linear in the labels, so it is mixed just as they are.
    plain, mixed = output_gradients
    share = run.tricks[name]["evidence"]["mean_share_mixed_in"]
    assert share > 0.3
    torch.testing.assert_close(mixed, plain.lerp(plain.roll(1, 0), share))


def test_the_finder_beats_a_bad_rate_and_its_trial_changes_no_weight(fit):
    settings = {"train.lr": 1e-6, "model.nodes": WITH_DROPOUT}
    finder = {"tricks.lr_finder.steps": 50}
    plain = fit(settings)
    used = fit(settings | finder)
    assert used.metrics["val/loss"] < 0.95 * plain.metrics["val/loss"]
    assert used.metrics["train/lr"] == pytest.approx(
        fact(used, "report_lr_finder")["curve"]["mark"]
    )
    assert_same_weights(fit(settings | finder | {"tricks.lr_finder.use": False}), plain)


@pytest.mark.slow
def test_the_finders_trial_keeps_the_factors_of_layers_and_biases(fit):
    """With the factor 4 on every weight, it is the plain trial at four times the rates."""

    def losses(lowest, tricks):
        finder = {"lowest": lowest, "highest": 10 * lowest, "steps": 10}
        run = fit(
            {"model.source": "mlp", "train.steps": 1, "tricks": tricks | {"lr_finder": finder}}
        )
        return fact(run, "report_lr_finder")["curve"]["y"]

    layers = {"layer_rates": {"factors": {"*": 4}}}
    faster = losses(1e-4, layers)
    assert faster == pytest.approx(losses(4e-4, {}), rel=1e-4)
    assert faster != pytest.approx(losses(1e-4, layers | {"bias_rate": {"biases": 50}}), rel=1e-4)


def test_overfitting_one_batch_memorises_it(fit):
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
    alone = total_norm(weight_changes(fit(ONE_STEP | {"train.batch_size": 1})).values()) / 0.05
    assert len(by_place) == 16 and by_place[1] == pytest.approx(alone, rel=1e-3)


def test_a_separate_seed_changes_dropout_alone(fit):
    settings = {"model.nodes": WITH_DROPOUT}
    plain = fit(settings)
    fresh = fit(settings | {"tricks.seeds.torch": "fresh"})
    np.testing.assert_array_equal(*(first_weights(run)["head.weight"] for run in (plain, fresh)))
    assert plain.metrics["train/loss"] != fresh.metrics["train/loss"]
    drawn = fresh.tricks["seeds"]["evidence"]["seeds"]["torch"]
    assert_same_weights(fit(settings | {"tricks.seeds.torch": drawn}), fresh)
