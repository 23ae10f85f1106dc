"""Every trick takes effect on the stand-in GPU within a budget for each step, and resumes."""

from typing import NamedTuple

import pytest

from tests.support.runs import FOR_AN_EFFECT, NEED_A_RESIDUAL, RESIDUAL, WITH_DROPOUT
from workbench_core.spec.catalog.optimizers import OPTIMIZERS
from workbench_core.spec.catalog.tricks import TRICKS


class Budget(NamedTuple):
    """What a trick may add to a plain step of the classifier, which has eight parameters."""

    operations: int = 0
    waits: int = 0


BUDGETS = {
    "alternating_flips": Budget(3),
    "amp": Budget(18),
    "accumulation": Budget(48),
    "anomaly": Budget(9, waits=1),  # It must stop the run before the update.
    "bias_rate": Budget(8),
    "blur_pool": Budget(14),
    "channels_last": Budget(2),
    "checkpointing": Budget(14),
    "class_weights": Budget(10),
    "clipping": Budget(14),
    "cutmix": Budget(13),
    "distillation": Budget(30),
    "ema": Budget(2),
    "focal_loss": Budget(24),
    "forget_zero_grad": Budget(25),
    "hard_examples": Budget(6, waits=1),  # It reads the losses when a round begins.
    "label_smoothing": Budget(15),
    "layer_rates": Budget(10),
    "lookahead": Budget(2),
    "lora": Budget(20),
    "mixup": Budget(12),
    "no_decay": Budget(8),
    "overfit_batch": Budget(2),
    "profiler": Budget(waits=1),  # At the end of the steps that it traces.
    "progressive_resizing": Budget(3),  # Two are for the pool that its model needs.
    "reflect_padding": Budget(6),  # They are the whole shift.
    "validation_size": Budget(2),  # They are for the pool that its model needs.
    "stochastic_depth": Budget(12),  # Of these, 8 are the residual branch of its model.
    "zero_init_residual": Budget(8),  # All are the residual branch of its model.
    "sam": Budget(74),
    "swa": Budget(1),
    "sync_timing": Budget(waits=8),  # Waiting is what it is for.
}
"""A trick that is not listed may add nothing."""

CANNOT_RUN = {
    "winograd": "It is for CPUs.",
    "compile": "It would generate CUDA kernels, which need a real device.",
    "ddp": "It starts processes, which have no stand-in. test_ranks.py gives each rank its own.",
}
CANNOT_SHOW_AN_EFFECT = {
    "tf32": "Its evidence is that products lose precision, and the stand-in's are a CPU's.",
    "empty_cache": "The stand-in has no allocator, and so no cache.",
}

SETTINGS = {
    "swa": {"tricks.swa.start": 0.0},
    **{name: {"model.nodes": RESIDUAL} for name in NEED_A_RESIDUAL},
    **FOR_AN_EFFECT,
    "lookahead": {"tricks.lookahead.every": 1},
    "hard_examples": {"train.steps": 6, "train.batch_size": 40},
    "seeds": {"tricks.seeds.torch": 7},
    "accumulation": {"tricks.accumulation.steps": 2},
    "clipping": {"tricks.clipping.limit": 0.01},
    "inplace": {
        "model.nodes": [
            node | {"inplace": False} if "inplace" in node else node for node in WITH_DROPOUT
        ]
    },
    "lr_finder": {"tricks.lr_finder.steps": 30, "train.batch_size": 32},
    "profiler": {"tricks.profiler.start": 2, "tricks.profiler.steps": 1},
}
"""Settings under which a trick acts within a few steps."""

KEPT_APART = {"swa", "freeze", "forget_zero_grad", "early_stopping", "cudnn_benchmark"}
KEPT_APART.add("hard_examples")
"""These conflict with one of the others."""
TOGETHER = set(TRICKS.names()) - {*CANNOT_RUN, *KEPT_APART, "lora"}

plain_costs = []


@pytest.fixture
def plain_operations(train):
    """The device operations of a step with no trick. One run serves every test."""
    if not plain_costs:
        plain_costs.append(train()[1])
    return plain_costs[0].operations.total()


def test_the_tables_name_only_tricks():
    assert {*BUDGETS, *CANNOT_RUN, *CANNOT_SHOW_AN_EFFECT, *SETTINGS} <= set(TRICKS.names())


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in TRICKS.names() if name not in CANNOT_RUN])
def test_each_trick_takes_effect_and_keeps_to_its_budget(train, plain_operations, teacher, name):
    options = teacher if name == "distillation" else True
    run, cost = train({f"tricks.{name}": options} | SETTINGS.get(name, {}))
    status, budget = run.tricks[name], BUDGETS.get(name, Budget())
    assert status["effective"] == (name not in CANNOT_SHOW_AN_EFFECT), status
    assert cost.waits.total() <= budget.waits, cost
    assert cost.operations.total() - plain_operations <= budget.operations, cost


@pytest.mark.slow
@pytest.mark.parametrize("names", [TOGETHER, KEPT_APART, {"lora", "ema", "amp"}])
def test_a_run_with_many_tricks_resumes_exactly(train, names):
    tricks = {name: {"steps": 10} if name == "lr_finder" else True for name in names}
    train({"tricks": tricks}, resume=True)


def test_a_step_with_ema_and_bf16_never_waits_and_its_run_resumes_exactly(train):
    run, cost = train({"tricks.ema.decay": 0.5, "tricks.amp.dtype": "bf16"}, resume=True)
    assert run.tricks["ema"]["evidence"]["updates"] == 4
    assert run.tricks["amp"]["evidence"]["layer_dtypes"]["bfloat16"] > 0
    assert not cost.waits, cost


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tricks", "waits"),
    [
        ({"fused_optimizer": True, "clipping": True}, 0),
        ({}, 1),  # GradScaler asks whether to call an optimizer that is not fused.
        ({"fused_optimizer": True, "schedule": True}, 1),  # A skipped update holds the rate.
    ],
)
def test_fp16_waits_only_to_learn_whether_the_update_was_skipped(train, tricks, waits):
    _, cost = train({"tricks": tricks | {"amp": {"dtype": "fp16"}}})
    assert cost.waits.total() == waits, cost


@pytest.mark.slow
def test_a_run_with_a_loss_scale_and_a_schedule_resumes_exactly(train):
    run, _ = train({"tricks.amp.dtype": "fp16", "tricks.schedule": True}, resume=True)
    skipped = run.tricks["amp"]["evidence"]["steps_skipped"]
    assert run.tricks["schedule"]["evidence"]["steps_advanced"] == run.steps - skipped


@pytest.mark.slow
@pytest.mark.parametrize("name", OPTIMIZERS.names())
def test_no_optimizer_waits_but_adafactor(train, name):
    _, cost = train({"train.optimizer": name, "tricks.clipping.by": "value"})
    assert bool(cost.waits) == (name == "adafactor"), cost  # torch's reads each tensor's norm.
