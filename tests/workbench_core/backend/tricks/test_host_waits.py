"""The trick that names the lines at which the host waits for a GPU."""

import threading
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from tests.support.runs import assert_same_run, fact
from tests.support.waiting_model import WAITS_A_STEP, reported_waits, write_waiting_model
from workbench_core.backend.probes.wait_finder import Cause, WaitFinder

CAUSES = {
    "x.sum().item()": Cause.READ,
    "float(x.max())": Cause.READ,
    "x.tolist()": Cause.READ,
    "x[: x.argmax()]": Cause.READ,
    "x[x.argmin()]": Cause.READ,
    "1 if x.isnan().any() else 0": Cause.BRANCH,
    "torch.allclose(x, x)": Cause.BRANCH,
    "f'{x.mean():.2f}'": Cause.PRINT,
    "str(x)": Cause.PRINT,
    "x.cpu().sum().item()": Cause.TO_HOST,
    "x.to('cpu').numpy()": Cause.TO_HOST,
    "torch.ones(2, 2).copy_(x)": Cause.TO_HOST,
    "torch.ones(2).to(x.device)": Cause.TO_DEVICE,
    "torch.from_numpy(np.ones(2)).type_as(x)": Cause.TO_DEVICE,
    "torch.tensor([1.0, 2.0], device=x.device)": Cause.TO_DEVICE,
    "x.new_tensor([1.0])": Cause.TO_DEVICE,
    "x[x > 1]": Cause.MASK,
    "x[:, [1, 0]]": Cause.HOST_INDEX,
    "x[torch.randperm(2)]": Cause.HOST_INDEX,
    "x.nonzero()": Cause.SHAPE,
    "torch.where(x > 1)": Cause.SHAPE,
    "torch.unique(x)": Cause.SHAPE,
    "x.repeat_interleave(x[1].long(), 0)": Cause.SHAPE,
    "torch.linalg.inv(x)": Cause.ERROR_CHECK,
    "torch.where(x > 1, x, 0)": None,
    "x[x > 1] = 0": None,
    "x[x.argmax(1)]": None,
    "x.repeat_interleave(2, 0)": None,
    "x.to(torch.float64).to(x.device).type_as(x)": None,
    "x + torch.arange(2, device=x.device)": None,
    "torch.ones(2).to(x.device, non_blocking=True)": None,
    "torch.rand(()).item() < 0.5": None,
    "int(x.shape[0]) + len(x) + x.numel()": None,
}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_each_call_that_waits_is_counted_once_and_no_other_is(device):
    found = {}
    for line in CAUSES:
        x = torch.arange(4.0, device=device).view(2, 2)
        finder = WaitFinder(x.device, [x])
        with finder.watching():
            exec(line, {"torch": torch, "np": np, "x": x})
        found[line] = [wait.cause for wait in finder.waits.elements()]
    assert found == {line: [cause] if cause else [] for line, cause in CAUSES.items()}


def test_a_wait_inside_torch_is_blamed_on_the_line_that_called_torch():
    norm, x = nn.BatchNorm1d(2, momentum=None), torch.rand(3, 2)
    finder = WaitFinder(x.device, [x, *norm.buffers()])
    with finder.watching():
        norm(x)
    assert [(Path(wait.file).name, wait.source) for wait in finder.waits] == [
        ("test_host_waits.py", "norm(x)")
    ]


def test_a_wait_that_only_cuda_knows_of_is_counted_unless_another_thread_made_it(monkeypatch):
    modes = []
    monkeypatch.setattr(torch.cuda, "get_sync_debug_mode", lambda: 0)
    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", modes.append)

    def wait():
        warnings.warn("called a synchronizing CUDA operation", stacklevel=1)

    finder = WaitFinder(torch.device("cuda"), [])
    with finder.watching():
        wait()
        wait()
        loader = threading.Thread(target=wait)
        loader.start()
        loader.join()
    assert [wait.cause for wait in finder.waits.elements()] == [Cause.OTHER] * 2
    assert modes == ["warn", 0]


def test_a_run_names_the_lines_of_the_users_model_and_changes_no_bit(fit, tmp_path):
    settings = write_waiting_model(tmp_path) | {"train.steps": 4}
    run = fit(settings | {"tricks.host_waits.every": 2})
    assert reported_waits(run, tmp_path) == WAITS_A_STEP
    assert "step 4, 4 lines" in fact(run, "report_host_waits")["caption"]
    evidence = run.tricks["host_waits"]["evidence"]
    assert (evidence["probes"], evidence["waits_a_step"]) == (3, sum(WAITS_A_STEP.values()))
    assert_same_run(run, fit(settings))


def test_a_model_that_never_waits_is_reported_as_such(fit):
    run = fit({"tricks.host_waits": True, "train.steps": 1})
    assert run.tricks["host_waits"]["effective"] and not run.warnings
    assert "no line" in fact(run, "report_host_waits")["caption"]
