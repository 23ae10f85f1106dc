"""What a run takes from the GPU that it finds: TF32, its memory, and a place to resume."""

import os

import pytest
import torch
from torch.torch_version import TorchVersion

from tests.support.runs import WITH_DROPOUT, assert_same_run, fact
from workbench_core import InputError, RunFailed, load_experiment, open_run
from workbench_core.backend.engine import launch
from workbench_core.backend.engine.hardware import device_like
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.catalog import bundled
from workbench_core.spec.experiment.files import parse_experiment
from workbench_core.spec.experiment.user_code import trust
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.machine import ResourcesRequest
from workbench_core.spec.protocol.training import WarmUpRequest
from workbench_core.store.checkpoints import list_checkpoints
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.verdicts.arms import comparison_of_change, comparison_of_trick

CUDA = {"train.device": "cuda"}
AUTO_TF32 = {"tricks.tf32": "auto"}
STATEFUL = {"tricks": {"ema": True, "fused_optimizer": True, "best_weights": True}}
RANK_0_HANGS = """
import os, time, torch

class Hog:
    def after_step(self, model, step):
        if step == 2 and os.environ["RANK"] == "1":
            raise torch.OutOfMemoryError("CUDA out of memory.")
        if step == 2:
            time.sleep(60)  # As it would in NCCL's all-reduce.
"""


@pytest.fixture
def small(small):
    return small.with_values({"model.nodes": WITH_DROPOUT, "train.steps": 4, "train.threads": 1})


def choices(run):
    return fact(run, "plan")["choices"]


def test_every_template_leaves_tf32_to_the_hardware():
    for name in bundled.templates():
        template = load_experiment(name)
        assert template.auto_tricks == ("tf32",) and "tf32" not in template.tricks
    assert parse_experiment(template.to_toml()) == template
    assert parse_experiment("").auto_tricks == ()
    with pytest.raises(InputError, match="must be true, false or a table"):
        template.with_values({"tricks.amp": "auto"})


@pytest.mark.parametrize(
    ("device", "major", "is_on"), [("cpu", 9, False), ("cuda", 7, False), ("cuda", 8, True)]
)
def test_auto_switches_tf32_on_only_where_it_exists(fit, stand_in_gpu, device, major, is_on):
    stand_in_gpu.capability = (major, 0)
    run = fit(AUTO_TF32 | {"train.device": device, "train.steps": 1})
    assert run.tricks["tf32"]["requested"] == choices(run)["tricks.tf32"] == is_on
    assert is_on or not run.warnings


def test_a_run_keeps_its_choice_of_tf32_on_a_newer_card(fit, stand_in_gpu):
    stand_in_gpu.capability = (7, 0)
    run = fit(AUTO_TF32 | CUDA | {"train.steps": 2}, stop_at=1)
    stand_in_gpu.capability = (9, 0)
    assert Session(run.path).resume() == "finished"
    assert not open_run(run.path).tricks["tf32"]["requested"]


def test_a_verdict_on_tf32_has_it_off_in_the_old_arm(small):
    experiment = small.with_values(AUTO_TF32)
    with TrialRunner() as runner:
        for comparison in (
            comparison_of_trick(runner, experiment, "tf32"),
            comparison_of_change(runner, experiment, {"tricks.tf32": True}),
        ):
            assert [arm.to_table()["tricks"]["tf32"] for arm in comparison.arms.both] == [
                False,
                True,
            ]


def test_a_run_resumes_on_the_gpu_that_there_is(fit, stand_in_gpu):
    settings = {"train.device": "cuda:1"}
    whole, run = fit(settings), fit(settings, stop_at=2)
    stand_in_gpu.device_count = 1
    Session(run.path).resume()
    assert choices(run)["train.device"] == "cuda:0"
    assert_same_run(open_run(run.path), whole)


def test_a_gpu_of_the_same_model_is_preferred(stand_in_gpu, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", ["T4", "A100"].__getitem__)
    assert device_like("cuda:5", "A100") == "cuda:1"
    assert device_like("cuda:5", "H100") == device_like("cuda:0", "A100") == "cuda:0"
    with pytest.raises(InputError, match="--device"):
        device_like("xpu:0", "Another kind")


def resume_there_and_back(fit):
    for first, then in (("cuda:0", "cpu"), ("cpu", "cuda:0")):
        run = fit(STATEFUL | {"train.device": first}, stop_at=2)
        assert Session(run.path).resume(device=then) == "finished"
        assert choices(run)["train.device"] == then
        assert any("device_name" in warning for warning in open_run(run.path).warnings)


@pytest.mark.slow
def test_a_run_resumes_on_another_kind_of_device(fit, stand_in_gpu):
    resume_there_and_back(fit)


def test_the_tuner_is_told_the_memory_that_is_free(small, stand_in_gpu):
    stand_in_gpu.free_memory = 12345
    assert handle(ResourcesRequest(small.with_values(CUDA)), ignore_progress).free_bytes == 12345


def test_each_run_starts_a_new_peak(fit, stand_in_gpu, monkeypatch):
    resets = []
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", resets.append)
    fit({"train.device": "cuda:1", "train.steps": 1})
    assert resets == [torch.device("cuda:1")]


def test_torch_2_9_has_cublas_configured_before_the_first_product(small, stand_in_gpu, monkeypatch):
    monkeypatch.setattr(torch, "__version__", TorchVersion("2.9.1+cu128"))
    monkeypatch.setattr(os, "environ", {})
    settings = []

    def note_setting(layer, x):
        settings.append(os.environ.get("CUBLAS_WORKSPACE_CONFIG"))
        return x

    monkeypatch.setattr(torch.nn.Linear, "forward", note_setting)
    handle(WarmUpRequest(small.with_values(CUDA)), ignore_progress)
    assert settings == [":4096:8"]


@pytest.mark.slow
def test_a_rank_out_of_memory_fails_the_run_while_rank_0_hangs(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "_GRACE_SECONDS", 0.5)
    file = tmp_path / "hog.py"
    file.write_text(RANK_0_HANGS)
    trust([file])
    with pytest.raises(RunFailed, match=r"Rank 1: .*out of memory"):
        fit({"plugins": [file], "tricks.hog": True, "tricks.ddp.ranks": 2})
    run = open_run(tmp_path / "run-0.h5")
    assert run.status == "failed" and "out of memory" in run.error
    assert list_checkpoints(run.path)


@pytest.mark.gpu
def test_auto_follows_the_real_gpu(fit):
    run = fit(AUTO_TF32 | CUDA)
    assert run.tricks["tf32"]["effective"] == (torch.cuda.get_device_capability(0)[0] >= 8)
    assert not any("tf32" in warning for warning in run.warnings)


@pytest.mark.gpu
def test_a_run_moves_between_a_real_gpu_and_the_cpu(fit):
    resume_there_and_back(fit)


@pytest.mark.gpu
def test_a_runs_peak_leaves_out_what_came_before_on_a_gpu(fit):
    before = torch.cuda.memory_allocated(0)
    torch.empty(2**29, dtype=torch.uint8, device="cuda:0")
    fit(CUDA)
    assert torch.cuda.max_memory_allocated(0) < before + 2**29


@pytest.mark.gpu
def test_memory_in_use_is_not_reported_as_free_on_a_gpu(small):
    held = torch.empty(2**28, dtype=torch.uint8, device="cuda:0")
    free_bytes = handle(ResourcesRequest(small.with_values(CUDA)), ignore_progress).free_bytes
    assert free_bytes <= torch.cuda.get_device_properties(0).total_memory - held.nbytes


@pytest.mark.gpu
def test_a_deterministic_run_follows_a_warm_up_on_a_gpu(small):
    """It takes a new process, in which cuBLAS has not started yet."""
    with TrialRunner() as runner:
        trial = runner.first_trial(small.with_values(CUDA | {"tricks.deterministic": True}))
    assert not trial.idle
