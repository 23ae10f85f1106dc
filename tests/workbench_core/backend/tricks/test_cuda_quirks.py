"""Where CUDA differs from a CPU, and what the tricks do about it."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.autograd import DeviceType
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence
from torch.utils._python_dispatch import TorchDispatchMode

from tests.support.runs import assert_same_run, assert_same_weights, fact
from tests.support.scripts import assert_lints
from tests.support.tasks import OTHER_TASKS, tiny
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.engine.trial import run_trial
from workbench_core.backend.export.script import Script
from workbench_core.backend.service.dispatch import handle
from workbench_core.backend.tasks.base import Objective
from workbench_core.backend.training.ranks import Ranks
from workbench_core.backend.tricks.fp32_rnns import keep_rnns_in_fp32
from workbench_core.backend.tricks.repeatable_layers import use_deterministic_layers
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.tricks import TricksRequest

CUDA = {"train.device": "cuda", "train.steps": 3}
POOLS = [
    {"id": "conv", "op": "conv2d", "out_channels": 4, "stride": 2},
    {"id": "relu", "op": "relu"},
    {"id": "grid", "op": "adaptive_avg_pool", "size": 3},
    {"id": "peak", "op": "global_max_pool"},
    {"id": "flat", "op": "flatten"},
    {"id": "head", "op": "linear"},
]
GRAPHS = {"tricks.compile.mode": "reduce-overhead", "tricks.set_to_none": True}


class NondeterministicKernels(TorchDispatchMode):
    """Notes the operators that CUDA refuses under deterministic algorithms."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name = operator.__name__.partition(".")[0].strip("_")
        is_reduced_image_loss = name == "nll_loss2d_forward" and args[3] != 0
        is_backward_of_pool = name.startswith("adaptive") and name.endswith("backward")
        if is_reduced_image_loss or is_backward_of_pool or name == "upsample_linear1d_backward":
            self.seen.add(name)
        return operator(*args, **(kwargs or {}))


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def script_text(experiment, folder):
    path, *_ = Script(experiment, dataset_of(experiment)).write(folder / "train.py")
    assert_lints(path)
    return path.read_text("utf-8")


# Deterministic algorithms


def test_the_loss_over_pixels_avoids_cudas_atomic_sum(stand_in_gpu, deterministic):
    logits, targets = torch.randn(2, 3, 4, 5), torch.randint(3, (2, 4, 5))
    targets[0, 0] = -100
    weights = torch.tensor([1.0, 2, 3])
    with NondeterministicKernels() as on_cpu:
        expected = Objective(weights, 0.1).cross_entropy(logits, targets, -100)
    with NondeterministicKernels() as on_gpu:
        loss = Objective(weights.cuda(), 0.1).cross_entropy(logits.cuda(), targets.cuda(), -100)
    assert on_cpu.seen and not on_gpu.seen
    assert loss.item() == pytest.approx(expected.item())


sides = st.integers(1, 9)
LAYERS = st.one_of(
    st.builds(nn.AdaptiveAvgPool1d, st.integers(2, 9)),
    st.builds(nn.AdaptiveMaxPool1d, sides),
    st.builds(nn.AdaptiveAvgPool2d, st.tuples(st.integers(2, 9), st.none() | sides)),
    st.builds(nn.AdaptiveMaxPool2d, sides),
    st.builds(nn.Upsample, st.none(), st.integers(1, 3), st.just("linear"), st.booleans()),
    st.builds(nn.Upsample, sides, mode=st.just("linear")),
)


@given(LAYERS, sides, sides)
def test_a_replaced_layer_has_torchs_outputs_and_gradients(layer, height, width):
    is_2d = isinstance(layer, nn.AdaptiveAvgPool2d | nn.AdaptiveMaxPool2d)
    generator = torch.Generator().manual_seed(0)
    # Few different values, so that maxima tie.
    x = torch.randint(3, (2, 2, height, width) if is_2d else (2, 2, width), generator=generator)
    x = x.double().requires_grad_()

    def outputs_and_gradient():
        outputs = layer(x)
        return outputs, torch.autograd.grad((outputs + 1).square().sum(), x)

    expected = outputs_and_gradient()
    use_deterministic_layers(layer)
    with NondeterministicKernels() as kernels:
        torch.testing.assert_close(outputs_and_gradient(), expected)
    assert not kernels.seen


def test_a_deterministic_run_replaces_its_pools_only_on_a_gpu(fit, small, stand_in_gpu, tmp_path):
    settings = {"model.nodes": POOLS, "tricks.deterministic": True, "train.steps": 2}
    with NondeterministicKernels() as on_cpu:
        expected = fit(settings)
    with NondeterministicKernels() as on_gpu:
        run = fit(settings | {"train.device": "cuda"})
    assert len(on_cpu.seen) == 2 and not on_gpu.seen
    assert_same_weights(run, expected, within=1e-5)
    assert "    use_deterministic_layers(model)" in script_text(run.experiment, tmp_path)


@pytest.mark.slow
def test_a_deterministic_segmentation_script_has_the_same_loss(task_data, tmp_path):
    text = script_text(tiny("segmentation", task_data, {"tricks.deterministic": True}), tmp_path)
    assert text.count("F.cross_entropy(") == 1 and "def repeatable_cross_entropy" in text


@pytest.mark.gpu
@pytest.mark.parametrize("task", OTHER_TASKS)
def test_every_task_repeats_under_deterministic_algorithms_on_a_gpu(task, fit, task_data):
    experiment = tiny(task, task_data, CUDA | {"tricks.deterministic": True})
    assert_same_run(fit(base=experiment), fit(base=experiment))


@pytest.mark.gpu
def test_adaptive_pools_repeat_on_a_gpu(fit):
    settings = CUDA | {"model.nodes": POOLS, "tricks.deterministic": True}
    assert_same_run(fit(settings), fit(settings))


# Mixed precision


def assert_rnn_stays_in_fp32():
    rnn = nn.LSTM(8, 8, batch_first=True).cuda()
    x = torch.randn(2, 5, 8).cuda().bfloat16()
    state = (x[None, :, 0].contiguous(), x[None, :, 1].contiguous())

    def outputs(x, state):
        packed = pack_padded_sequence(x, [3, 5], batch_first=True, enforce_sorted=False)
        return rnn(packed, hx=state)[0].data

    expected = outputs(x.float(), tuple(each.float() for each in state))
    keep_rnns_in_fp32(rnn)
    with torch.autocast("cuda", torch.bfloat16):
        torch.testing.assert_close(outputs(x, state), expected)


def test_an_rnn_stays_in_fp32_under_bf16(stand_in_gpu):
    assert_rnn_stays_in_fp32()


@pytest.mark.slow
def test_amp_spares_the_rnns_of_a_run_and_of_its_script(fit, task_data, stand_in_gpu, tmp_path):
    run = fit(CUDA | {"tricks.amp": True, "train.steps": 1}, tiny("translation", task_data))
    assert run.tricks["amp"]["evidence"]["recurrent_layers_in_fp32"] == 2
    assert "    keep_rnns_in_fp32(model)" in script_text(run.experiment, tmp_path)


@pytest.mark.gpu
def test_no_layer_runs_in_fp16_under_bf16_on_a_gpu(fit, task_data):
    if torch.cuda.get_device_capability(0)[0] < 8:
        pytest.skip("needs an Ampere GPU")
    assert_rnn_stays_in_fp32()
    run = fit(CUDA | {"tricks.amp.dtype": "bf16"}, tiny("translation", task_data))
    assert run.tricks["amp"]["effective"]
    assert "float16" not in run.tricks["amp"]["evidence"]["layer_dtypes"]


# The profiler


def test_a_kernels_time_is_not_added_to_its_operators(fit, stand_in_gpu, monkeypatch):
    def event(key, device_type, microseconds):
        return SimpleNamespace(
            key=key, count=1, device_type=device_type, self_device_time_total=microseconds
        )

    class Trace:
        """What torch reports for one operator that launches two kernels."""

        def __init__(self, activities):
            self.start = self.stop = lambda: None

        def key_averages(self):
            kernels = [event(name, DeviceType.CUDA, 1000) for name in ("gemm", "bias")]
            return [event("aten::addmm", DeviceType.CPU, 2000), *kernels]

        def export_chrome_trace(self, path):
            Path(path).touch()

    monkeypatch.setattr("workbench_core.backend.tricks.profiler.profile", Trace)
    run = fit(CUDA | {"model.source": "mlp", "tricks.profiler": {"start": 1, "steps": 1}})
    assert fact(run, "report_profiler")["rows"] == [["aten::addmm", 1, 2, "100%"]]


@pytest.mark.gpu
def test_the_profiler_lists_operators_and_not_kernels_on_a_gpu(fit):
    run = fit(CUDA | {"tricks.profiler": {"start": 2, "steps": 2}})
    rows = fact(run, "report_profiler")["rows"]
    assert any(row[0].startswith("aten::") and row[2] > 0 for row in rows)
    assert not any(row[0].startswith(("void ", "Memcpy")) for row in rows)


# CUDA graphs


@pytest.mark.parametrize("forgets", [False, True])
def test_cuda_graphs_give_way_to_a_forgotten_zero_grad(small, stand_in_gpu, forgets):
    settings = {"model.source": "mlp", "tricks.forget_zero_grad": forgets}
    tricks = handle(TricksRequest(small.with_values(CUDA | GRAPHS | settings)), ignore_progress)
    (compiling,) = (trick for trick in tricks if trick.name == "compile")
    if not compiling.available:
        pytest.skip(compiling.reason)
    assert ("mode='default'" in compiling.code["wrap"]) == forgets
    assert ("forgotten zero_grad" in compiling.reason) == forgets


def test_a_trials_peak_includes_the_pools_of_cuda_graphs(small, stand_in_gpu, monkeypatch):
    segments = [
        {"device": 0, "segment_pool_id": (0, 0), "total_size": 2**30},
        {"device": 0, "segment_pool_id": (0, 1), "total_size": 2**21},
        {"device": 1, "segment_pool_id": (0, 2), "total_size": 2**22},
    ]
    monkeypatch.setattr(torch.cuda, "memory_snapshot", lambda: segments)
    monkeypatch.setattr(torch, "compile", lambda model, **options: model)
    experiment = small.with_values(CUDA | GRAPHS | {"model.source": "mlp"})
    graphs = run_trial(experiment, 0, True, Ranks())
    if graphs.left_out:
        pytest.skip(graphs.idle["compile"])
    plain = run_trial(experiment.with_values({"tricks.compile.mode": "default"}), 0, True, Ranks())
    assert graphs.peak_bytes - plain.peak_bytes == 2**21


@pytest.mark.gpu
def test_the_peak_under_cuda_graphs_counts_the_activations_on_a_gpu(small):
    wide = [{**POOLS[0], "out_channels": 512}, POOLS[1], *POOLS[4:]]
    experiment = small.with_values(CUDA | GRAPHS | {"model.nodes": wide, "train.batch_size": 128})
    graphs = run_trial(experiment, 0, True, Ranks())
    if graphs.left_out:
        pytest.skip(graphs.idle["compile"])
    activation_bytes = 128 * 512 * 13 * 13 * 4
    assert not graphs.idle and graphs.peak_bytes > activation_bytes


@pytest.mark.gpu
def test_a_forgotten_zero_grad_trains_beside_compile_on_a_gpu(fit):
    run = fit(CUDA | GRAPHS | {"model.source": "mlp", "tricks.forget_zero_grad": True})
    assert run.tricks["forget_zero_grad"]["effective"]


# In-place activations


def test_a_gpus_rounding_does_not_make_an_activation_look_unsafe(fit, stand_in_gpu, monkeypatch):
    def noisy_convolution(x, *arguments):
        return convolution(x, *arguments) * (1 + 1e-3 * next(noise) * x.is_cuda)

    convolution, noise = functional.conv2d, iter(range(1000))
    monkeypatch.setattr(functional, "conv2d", noisy_convolution)
    run = fit(CUDA | {"model.nodes": POOLS, "tricks.inplace": True, "train.steps": 1})
    assert run.tricks["inplace"]["effective"], run.warnings


@pytest.mark.gpu
def test_the_same_activations_work_in_place_on_a_gpu_as_on_a_cpu(fit):
    settings = {"tricks.inplace": True, "tricks.tf32": "auto", "train.steps": 1}
    on_cpu, on_gpu = fit(settings), fit(settings | {"train.device": "cuda"})
    assert on_gpu.tricks["inplace"]["effective"]
    assert on_gpu.tricks["inplace"] == on_cpu.tricks["inplace"]
