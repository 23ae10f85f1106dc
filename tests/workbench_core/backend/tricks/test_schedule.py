"""Learning-rate schedules, compared with torch's own lr_scheduler."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.optim import lr_scheduler

from tests.support.runs import assert_same_run
from workbench_core import open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.tricks.schedule_code import schedule_code
from workbench_core.spec.catalog.schedules import Curve
from workbench_core.spec.catalog.trick_options import Schedule
from workbench_core.store.checkpoints import list_checkpoints

LINEAR = [{"id": "flat", "op": "flatten"}, {"id": "head", "op": "linear"}]


@given(
    st.sampled_from(["cosine", "step", "multi_step", "cyclical"]),
    st.integers(4, 90),
    st.sampled_from([0, 0.25]),
)
def test_each_curve_matches_its_torch_scheduler(kind, total, warmup):
    curve = Curve(Schedule(kind=kind, warmup=warmup), total)
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    scheduler = {
        "cosine": lambda: lr_scheduler.CosineAnnealingLR(optimizer, curve.rest),
        "step": lambda: lr_scheduler.StepLR(optimizer, curve.period),
        "multi_step": lambda: lr_scheduler.MultiStepLR(optimizer, curve.milestones),
        "cyclical": lambda: lr_scheduler.CyclicLR(
            optimizer, 0.1, 1, curve.period, cycle_momentum=False
        ),
    }[kind]()
    if curve.warmup:
        rising = lr_scheduler.LinearLR(optimizer, 1 / (curve.warmup + 1), total_iters=curve.warmup)
        scheduler = lr_scheduler.SequentialLR(optimizer, [rising, scheduler], [curve.warmup])
    for done in range(total):
        assert curve.factor(done) == pytest.approx(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()


@given(st.integers(10, 90), st.sampled_from([0, 0.25]), st.sampled_from([0, 0.07]))
def test_the_linear_kinds_are_straight_lines_between_their_corners(total, warmup, final):
    rising = round(warmup * total)
    for kind, fall_starts in {"linear": rising, "wsd": total - round(0.3 * total)}.items():
        curve = Curve(Schedule(kind=kind, warmup=warmup, decay=0.3, final=final), total)
        expected = np.interp(range(total), [-1, rising, fall_starts, total], [0, 1, 1, final])
        np.testing.assert_allclose([curve.factor(done) for done in range(total)], expected)


def test_a_cosine_and_its_code_fall_to_the_final_fraction():
    options = Schedule(kind="cosine", warmup=0.25, final=0.1)
    curve = Curve(options, 40)
    reference, optimizer = (torch.optim.SGD([torch.zeros(1)], lr=1) for _ in range(2))
    annealing = lr_scheduler.CosineAnnealingLR(reference, 30, eta_min=0.1)
    setup = schedule_code(options, 40)["setup"]
    script = {"optimizer": optimizer, "total_steps": 40, "lr_scheduler": lr_scheduler}
    script |= {helper.__name__: helper for helper in setup.helpers}
    exec(setup.lines, script)
    for done in range(40):
        assert curve.factor(done) == pytest.approx(optimizer.param_groups[0]["lr"])
        optimizer.step()
        script["scheduler"].step()
        if done >= 10:
            assert curve.factor(done) == pytest.approx(reference.param_groups[0]["lr"])
            reference.step()
            annealing.step()


def test_one_cycle_matches_onecyclelr(fit):
    optimizer = torch.optim.SGD([torch.zeros(1)], 1)
    cycle = lr_scheduler.OneCycleLR(optimizer, 0.001, 14, cycle_momentum=False)
    expected = []
    for _ in range(14):
        expected += cycle.get_last_lr()
        optimizer.step()
        cycle.step()
    np.testing.assert_allclose(fit({"tricks.schedule": True}).curve("train/lr")[1], expected)


def test_a_plateau_drops_the_rate_when_reducelronplateau_would(fit):
    run = fit(
        {
            "tricks.schedule": {"kind": "plateau", "patience": 0, "gamma": 0.8},
            "train.epochs": 10,
            "train.lr": 0.03,
        }
    )
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.03)
    expected = []
    plateau = lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.8, patience=0)
    for loss in run.curve("val/loss")[1]:
        expected += [optimizer.param_groups[0]["lr"]] * 7
        plateau.step(loss)
    assert expected[-1] < 0.03
    np.testing.assert_allclose(run.curve("train/lr")[1], expected)


def test_an_option_of_another_kind_of_schedule_is_not_silently_ignored(fit):
    run = fit({"tricks.schedule": {"kind": "cosine", "gamma": 0.5}})
    assert run.warnings == ["tricks.schedule.gamma has no effect while kind is 'cosine'."]


def test_a_schedule_keeps_the_ratio_between_the_rates_of_layers(fit):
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


def test_a_step_that_the_scaler_skips_does_not_advance_the_schedule(fit):
    # With one sample a step, the first scale of 65,536 overflows fp16.
    settings = {"tricks.amp.dtype": "fp16", "tricks.schedule": True, "model.nodes": LINEAR}
    settings |= {"train.batch_size": 1, "train.steps": 40, "train.lr": 0.1}
    run = fit(settings)
    skipped = run.tricks["amp"]["evidence"]["steps_skipped"]
    assert skipped > 0 and run.tricks["amp"]["evidence"]["loss_scale"] == 65536 / 2**skipped
    assert run.tricks["schedule"]["evidence"]["steps_advanced"] == 40 - skipped
    assert (np.diff(run.curve("train/lr")[1]) == 0).sum() == skipped
    stopped = fit(settings, stop_at=25)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), run)
    assert open_run(stopped.path).tricks == run.tricks
