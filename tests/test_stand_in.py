"""The stand-in GPU catches the faults that are planted here, and lets correct code pass."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.support.stand_in import RaceError, stand_in
from workbench_core.backend.engine import loop


@pytest.fixture
def values(stand_in_gpu):
    return torch.arange(4.0, device="cuda")


def test_results_stay_on_the_device_of_their_inputs(stand_in_gpu):
    model = torch.nn.Linear(2, 2).to("cuda:1")
    seen_by_hook = []
    model.weight.register_hook(lambda gradient: seen_by_hook.append(gradient))
    model.bias.register_hook(lambda gradient: seen_by_hook.append(gradient + gradient.new_ones(2)))
    outputs = model(torch.ones(3, 2).cuda(1))
    outputs.sum().backward()
    for tensor in [outputs[0], model.weight.grad, copy.deepcopy(outputs.detach()), *seen_by_hook]:
        assert tensor.device == torch.device("cuda:1")
    assert outputs.cpu().device == torch.zeros_like(outputs, device="cpu").device
    assert outputs.cpu().is_cpu


def test_nothing_is_left_behind():
    before = torch.cuda.is_available, torch.cuda.Stream, torch.autocast.__init__
    with stand_in():
        assert torch.ones(1, device="cuda").is_cuda
    assert (torch.cuda.is_available, torch.cuda.Stream, torch.autocast.__init__) == before


REFUSED = {
    "host operand": lambda x: x + torch.ones(4),
    "other device": lambda x: x + x.to("cuda:1"),
    "device number in a host tensor": lambda x: torch.ones(4) * x[0],
    "host number that takes the result": lambda x: torch.zeros(()).add_(x[0]),
    "stacked host number": lambda x: torch.stack([x[0], torch.zeros(())]),
    "device index into a host tensor": lambda x: torch.ones(4)[x.long()],
    "host model": lambda x: torch.nn.Linear(4, 1)(x),
    "host generator": lambda x: torch.rand(1, device="cuda", generator=torch.Generator()),
    "missing device": lambda x: x.to("cuda:2"),
    "numpy": lambda x: x.numpy(),
    "asarray": lambda x: np.asarray(x),
    "pinning": lambda x: x.pin_memory(),
}
WAITS = {
    "item": lambda x: x[0].item(),
    "if": lambda x: bool(x[0] > 0),
    "tolist": lambda x: x.tolist(),
    "print": lambda x: repr(x),
    "to the host": lambda x: x.cpu(),
    "to the device": lambda x: torch.ones(4).to("cuda"),
    "pinned but blocking": lambda x: torch.ones(4).pin_memory().cuda(),
    "to pageable memory": lambda x: torch.ones(4).copy_(x, non_blocking=True),
    "assigned slice": lambda x: x.__setitem__(slice(2), torch.ones(2)),
    "tensor": lambda x: torch.tensor(1.0, device="cuda"),
    "new_tensor": lambda x: x.new_tensor([1.0]),
    "list index": lambda x: x[[0, 2]],
    "mask": lambda x: x[x > 1],
    "nonzero": lambda x: x.nonzero(),
    "unique": lambda x: x.unique(),
    "repeat_interleave": lambda x: x.repeat_interleave(x.long()),
    "inverse": lambda x: torch.linalg.inv(x.view(2, 2)),
    "synchronize": lambda x: torch.cuda.synchronize(),
    "event": lambda x: torch.cuda.current_stream().record_event().synchronize(),
}
NO_WAITS = {
    "host number": lambda x: x * torch.tensor(2.0),
    "full": lambda x: torch.full((), 2.0, device="cuda"),
    "pinned": lambda x: torch.ones(4, pin_memory=True).to("cuda", non_blocking=True),
    "device index": lambda x: x[x.long()],
    "masked number": lambda x: x.__setitem__(x > 1, 0.0),
    "known size": lambda x: x.repeat_interleave(x.long(), output_size=6),
    "one_hot": lambda x: functional.one_hot(x.long(), 4),
    "unchecked inverse": lambda x: torch.linalg.inv_ex(x.view(2, 2)),
}


def test_it_refuses_what_cuda_refuses(values):
    for name, fault in REFUSED.items():
        with pytest.raises((RuntimeError, TypeError), match=r"(?i)cuda|same device"):
            fault(values)
            pytest.fail(f"{name} was let through")


def test_each_wait_is_counted_once_under_its_line(stand_in_gpu, values):
    for name, code in (WAITS | NO_WAITS).items():
        with stand_in_gpu.measure() as cost:
            code(values.clone())
        lines = [source.split()[0] for source in cost.waits.elements()]
        line = f"tests/test_stand_in.py:{code.__code__.co_firstlineno}"
        assert lines == ([line] if name in WAITS else []), name


def test_views_and_host_work_are_no_device_operations(stand_in_gpu, values):
    with stand_in_gpu.measure() as cost:
        (values.view(2, 2).T[0] + 1).sum()
        torch.empty(3, device="cuda")
        torch.ones(3).sum()
    assert [source.split()[1] for source in cost.operations.elements()] == ["add", "sum"]


def test_a_copy_from_pageable_memory_is_told_from_one_from_pinned_memory(stand_in_gpu):
    with ThreadPoolExecutor(1) as pool:
        pinned = pool.submit(lambda: torch.ones(4, pin_memory=True)).result()
    pinned[:2].to("cuda", non_blocking=True)
    assert not stand_in_gpu.total.pageable_copies
    (pinned + 1).to("cuda", non_blocking=True)
    assert stand_in_gpu.total.pageable_copies.total() == 1
    assert not stand_in_gpu.total.waits


def test_the_host_must_wait_for_a_non_blocking_copy(values):
    too_early = torch.cuda.current_stream().record_event()
    fetched = values.to("cpu", non_blocking=True)
    pinned = torch.ones(4).pin_memory()
    pinned.to("cuda", non_blocking=True)
    too_early.synchronize()
    for fault in (fetched.sum, fetched.tolist, fetched.numpy, fetched[0].item, pinned.zero_):
        with pytest.raises(RaceError):
            fault()
    torch.cuda.synchronize()
    assert fetched.tolist() == [0, 1, 2, 3]
    pinned.zero_()


def test_a_stream_must_wait_for_the_one_that_wrote_its_input(stand_in_gpu):
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        batch = torch.ones(4).pin_memory().to("cuda", non_blocking=True)
    with pytest.raises(RaceError):
        batch.sum()
    torch.cuda.current_stream().wait_stream(side)
    batch.record_stream(torch.cuda.current_stream())
    batch.sum()
    assert not stand_in_gpu.total.waits


def test_the_sync_debug_mode_warns_at_the_line_that_waits(values):
    torch.cuda.set_sync_debug_mode("warn")
    for name in ("item", "to the host", "mask"):
        with pytest.warns(UserWarning, match="synchronizing CUDA operation") as caught:
            WAITS[name](values)
        line = WAITS[name].__code__.co_firstlineno
        assert [(each.filename, each.lineno) for each in caught] == [(__file__, line)]
    torch.cuda.set_sync_debug_mode("error")
    with pytest.raises(RuntimeError, match="synchronizing"):
        values.tolist()


def test_each_device_has_a_generator_of_its_own(stand_in_gpu):
    torch.manual_seed(0)
    host_state, state = torch.get_rng_state(), torch.cuda.get_rng_state(1)
    drawn = torch.rand(3, device="cuda:1").tolist()
    assert torch.equal(torch.get_rng_state(), host_state)
    assert torch.rand(3, device="cuda:1").tolist() != drawn
    torch.cuda.set_rng_state(state, 1)
    assert torch.rand(3, device="cuda:1").tolist() == drawn


def test_a_wait_planted_in_the_training_step_is_found(stand_in_gpu, fit, monkeypatch):
    train_step = loop.train_step

    def train_step_that_reads_its_loss(*args):
        result = train_step(*args)
        result.tallies["loss"].sum.item()
        return result

    monkeypatch.setattr(loop, "train_step", train_step_that_reads_its_loss)
    assert fit({"train.device": "cuda", "train.steps": 4}).status == "finished"
    assert len(stand_in_gpu.steps) == 2
    [source] = stand_in_gpu.step_cost().waits.elements()
    assert source.startswith("tests/test_stand_in.py") and source.endswith("item")
