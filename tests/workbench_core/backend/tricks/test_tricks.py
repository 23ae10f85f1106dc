import h5py
import numpy as np
import pytest
import torch

from tests.support.runs import NEED_A_GPU, SGD, WITH_DROPOUT, assert_same_run, assert_same_weights
from workbench_core import open_run, train
from workbench_core.backend.engine.session import Session
from workbench_core.spec.catalog.tricks import TRICKS

EVERY_TRICK = pytest.mark.parametrize("entry", list(TRICKS), ids=lambda entry: entry.name)
RELU = {"id": "relu", "op": "relu"}
LINEAR = [{"id": "f", "op": "flatten"}, {"id": "head", "op": "linear"}]


NEEDS = {
    "ema": {"tricks.ema.decay": 0.7},
    "clipping": {"tricks.clipping.limit": 0.1},
    "inplace": {"model.nodes": [n for n in WITH_DROPOUT if n["id"] != "relu"] + [RELU]},
    "freeze": {"tricks.freeze.thaw": {"norm": 2, "conv": 9}},
    "lr_finder": {"tricks.lr_finder.steps": 30},
}


@EVERY_TRICK
def test_every_trick_proves_itself_and_resumes_exactly(fit, entry):
    settings = {f"tricks.{entry.name}": True, "model.nodes": WITH_DROPOUT} | NEEDS.get(
        entry.name, {}
    )
    whole = fit(settings)
    report = whole.tricks[entry.name]
    assert not any(other["requested"] for name, other in whole.tricks.items() if name != entry.name)
    if entry.name in NEED_A_GPU:
        assert not report["effective"] and "CPU" in whole.warnings[0]
        return
    assert report["requested"] and report["effective"] and report["evidence"]
    stopped = fit(settings, stop_at=whole.steps // 2 + 1)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), whole)
    assert open_run(stopped.path).tricks[entry.name]["effective"]


@pytest.mark.parametrize(
    "name", [e.name for e in TRICKS if e.watches] + ["gradient_hooks", "seeds"]
)
def test_watching_changes_no_bit(fit, name):
    settings = {"model.nodes": WITH_DROPOUT}
    assert_same_run(fit(settings | {f"tricks.{name}": True}), fit(settings))


@pytest.mark.parametrize("beside", ["schedule", "amp", "compile", "accumulation", "checkpointing"])
def test_histograms_arrive_and_change_no_bit(fit, beside):
    settings = {"model.nodes": WITH_DROPOUT, f"tricks.{beside}": True}
    watched = fit(settings | {"tricks.histograms.every": 2})
    assert_same_run(watched, fit(settings))
    with h5py.File(watched.path) as file:
        for kind in ("activations", "gradients"):
            steps = file[f"histograms/{kind}/norm/step"][:].tolist()
            assert steps == [1, *range(2, watched.steps + 1, 2)]


def test_accumulation_equals_one_large_batch(fit):
    settings = SGD | {"model.source": "mlp"}
    split = fit(settings | {"train.batch_size": 16, "tricks.accumulation.steps": 4})
    assert_same_weights(split, fit(settings | {"train.batch_size": 64}), within=1e-6)
    evidence = split.tricks["accumulation"]["evidence"]
    assert evidence == {"micro_batches_per_step": 4, "samples_per_step": 64}


@pytest.mark.parametrize(
    "name", ["channels_last", "fused_optimizer", "compile", "checkpointing", "set_to_none"]
)
def test_speed_tricks_leave_the_losses_alone(fit, name):
    settings = SGD | {"model.nodes": WITH_DROPOUT[:-2] + WITH_DROPOUT[-1:], "train.batch_size": 20}
    plain, quick = fit(settings), fit(settings | {f"tricks.{name}": True})
    np.testing.assert_allclose(*(r.curve("train/loss")[1][:10] for r in (plain, quick)), atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"model.source": "mlp", "tricks.channels_last": True}, "channels_last"),
        ({"tricks.accumulation.steps": 1}, "accumulation"),
        ({"tricks.clipping.limit": 1e9}, "clipping"),
        ({"tricks.no_decay": True, "train.optimizer": "sgd"}, "no_decay"),
        ({"tricks.profiler.start": 99}, "profiler"),
        ({"tricks.schedule.kind": "constant"}, "schedule"),
        ({"tricks.set_to_none": True, "tricks.forget_zero_grad": True}, "set_to_none"),
    ],
)
def test_a_trick_that_does_nothing_says_so(fit, settings, name):
    run = fit(settings)
    assert run.tricks[name]["requested"] and not run.tricks[name]["effective"]
    assert run.warnings == [
        f"The trick '{name}' has no effect. {run.tricks[name]['evidence']['reason']}"
    ]


@pytest.mark.parametrize(("compiler", "reason"), [("/no/c++", "No C++"), ("false", "failed")])
def test_without_a_working_compiler_it_runs_eagerly_and_says_why(
    small, fit, tmp_path, monkeypatch, compiler, reason
):
    monkeypatch.setenv("CXX", compiler)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "cache"))
    run = train(small, {"tricks.compile": True})  # In a fresh process: torch reads CXX once.
    assert not run.tricks["compile"]["effective"] and reason in run.warnings[0]
    assert_same_run(run, fit())


@pytest.mark.parametrize(("dtype", "seen"), [("bf16", "bfloat16"), ("fp16", "float16")])
def test_amp_shows_the_dtypes_and_warns_where_it_is_slow(fit, dtype, seen):
    run = fit({"tricks.amp.dtype": dtype, "model.source": "mlp", "train.steps": 2})
    assert run.tricks["amp"]["evidence"]["layer_dtypes"] == {"float32": 1, seen: 5}
    assert run.weights()["head.weight"].dtype == np.float32
    if dtype == "bf16" and torch.backends.cpu.get_cpu_capability() != "DEFAULT":
        quick = torch.cpu._is_avx512_bf16_supported()
        assert any("slower here" in warning for warning in run.warnings) != quick


def test_one_cycle_is_torchs(fit):
    optimizer = torch.optim.SGD([torch.zeros(1)], 1)
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.001, 14, cycle_momentum=False)
    expected = []
    for _ in range(14):
        expected += cycle.get_last_lr()
        optimizer.step()
        cycle.step()
    np.testing.assert_allclose(fit({"tricks.schedule": True}).curve("train/lr")[1], expected)


def test_a_step_that_the_scaler_skips_does_not_advance_the_schedule(fit):
    # With one sample a step, the first scale of 65,536 overflows fp16.
    settings = {"tricks.amp.dtype": "fp16", "tricks.schedule": True, "model.nodes": LINEAR}
    settings |= {"train.batch_size": 1, "train.steps": 40, "train.lr": 0.1}
    run, stopped = fit(settings), fit(settings, stop_at=25)
    skipped = run.tricks["amp"]["evidence"]["steps_skipped"]
    assert skipped > 0 and run.tricks["amp"]["evidence"]["loss_scale"] == 65536 / 2**skipped
    assert run.tricks["schedule"]["evidence"]["steps_advanced"] == 40 - skipped
    assert (np.diff(run.curve("train/lr")[1]) == 0).sum() == skipped
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), run)
    assert open_run(stopped.path).tricks == run.tricks
