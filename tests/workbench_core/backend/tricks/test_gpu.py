"""The CUDA paths. They run wherever there is a GPU."""

import pytest
import torch

from tests.support.runs import (
    FOR_AN_EFFECT,
    NEED_A_GPU,
    NEED_A_RESIDUAL,
    RESIDUAL,
    SGD,
    assert_same_run,
    assert_same_weights,
    fact,
)
from workbench_core import InputError
from workbench_core.spec.catalog.tricks import TRICKS

pytestmark = pytest.mark.gpu
CUDA = {"train.device": "cuda"}


@pytest.mark.parametrize(
    "name", [name for name in TRICKS.names() if name not in ("ddp", "clipping", "winograd")]
)
def test_every_trick_takes_effect_on_a_gpu(fit, teacher, name):
    if name == "tf32" and torch.cuda.get_device_capability()[0] < 8:
        pytest.skip("needs an Ampere GPU")
    tricks = {
        f"tricks.{name}": teacher if name == "distillation" else True,
        "tricks.empty_cache": name in NEED_A_GPU,
    }
    model = {"model.nodes": RESIDUAL} if name in NEED_A_RESIDUAL else {}
    run = fit(CUDA | model | tricks | FOR_AN_EFFECT.get(name, {}))
    assert run.tricks[name]["effective"], run.warnings


@pytest.mark.parametrize("mode", ["reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"])
@pytest.mark.parametrize("beside", ["set_to_none", "accumulation"])
def test_compile_modes_train(fit, mode, beside):
    run = fit(CUDA | {"tricks.compile.mode": mode, f"tricks.{beside}": True})
    assert run.tricks["compile"]["effective"]


def test_deterministic_runs_repeat(fit):
    settings = CUDA | {"tricks.deterministic": True}
    assert_same_run(fit(settings), fit(settings))


def test_a_gpu_chosen_by_name_reports_the_cuda_memory_summary(fit):
    run = fit({"train.device": torch.cuda.get_device_name(0), "tricks.memory_summary": True})
    assert "CUDA memory summary" in fact(run, "report_memory_summary")["text"]


def test_more_ranks_than_gpus_are_refused(fit):
    with pytest.raises(InputError, match="NCCL needs a GPU for each rank"):
        fit(CUDA | {"tricks.ddp.ranks": torch.cuda.device_count() + 1})


def test_nccl_ranks_equal_one_batch(fit):
    ranks = min(torch.cuda.device_count(), 2)
    run = fit(CUDA | SGD | {"tricks.ddp": {"ranks": ranks, "sync_batch_norm": True}})
    assert run.tricks["ddp"]["evidence"]["backend"] == "nccl"
    assert_same_weights(run, fit(CUDA | SGD | {"train.batch_size": 32 * ranks}), within=1e-3)
