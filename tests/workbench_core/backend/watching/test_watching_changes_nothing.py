"""Each loop is trained twice, and must end with the same bits whether it is watched or not."""

import copy
import io
import random
import sys
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import torch
from torch import distributed, nn
from torch._dynamo.testing import CompileCounterWithBackend
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import workbench_core as tb
from workbench_core.store.run import read_contents

STEPS = 4


class Net(nn.Module):
    """It has dropout, BatchNorm, an in-place ReLU, two inputs and a dictionary of outputs."""

    def __init__(self, reentrant=None):
        super().__init__()
        self.reentrant = reentrant
        self.stem = nn.Conv2d(1, 4, 3)
        self.block = nn.Sequential(nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Dropout(0.3))
        self.head = nn.Linear(4 * 6 * 6 + 2, 3)

    def forward(self, images, *, extra):
        features = self.stem(images)
        if self.reentrant is None:
            features = self.block(features)
        else:
            features = checkpoint(self.block, features, use_reentrant=self.reentrant)
        return {"logits": self.head(torch.cat([features.flatten(1), extra], 1)), "note": "text"}


class Moody(Net):
    """Every call leaves a trace: in a counter, and in Python's and NumPy's generators."""

    calls = 0

    def forward(self, images, *, extra):
        return super().forward(images + self.noise(), extra=extra)

    @torch.compiler.disable
    def noise(self):
        self.calls += 1
        return torch.tensor(self.calls + random.random() + np.random.rand()) / 10


class OnFrozenTransformer(nn.Module):
    """The frozen layer takes a fast path, unless a hook is put on it."""

    def __init__(self):
        super().__init__()
        self.frozen = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).requires_grad_(False)
        self.head = nn.Linear(64, 3)

    def train(self, mode=True):
        return super().train(False)

    def forward(self, images, *, extra):
        return {"logits": self.head(self.frozen(images[:, 0]).flatten(1))}


def train(out, make=Net, before=None, after=None, amp=False, micro_batches=1):
    """Returns all that training has left: the weights, and a draw from each generator."""
    torch.manual_seed(0), random.seed(0), np.random.seed(0)
    plain = model = make()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    scaler = torch.amp.GradScaler("cpu", init_scale=256, growth_interval=1, enabled=amp)
    model = before(model) if before else model
    with tb.watch(model, out, probe_every=2) if out else nullcontext() as watcher:
        model = after(model) if after else model
        for step in range(1, STEPS + 1):
            for _ in range(micro_batches):
                images, extra, labels = torch.randn(8, 1, 8, 8), torch.randn(8, 2), torch.arange(8)
                with torch.autocast("cpu", torch.float16, enabled=amp):
                    logits = model.train()(images, extra=extra)["logits"]
                    loss = functional.cross_entropy(logits, labels % 3)
                scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
            if watcher:
                watcher.log(step, {"train/loss": loss})
            with torch.no_grad():
                model.eval()(torch.full_like(images, 1000), extra=extra)
    draws = torch.tensor([torch.rand(()).item(), random.random(), np.random.rand()])
    return {
        key.replace("_orig_mod.", ""): value for key, value in plain.state_dict().items()
    }, draws


def assert_unchanged(out, **options):
    weights, draws = train(None, **options)
    torch.compiler.reset()
    watched_weights, watched_draws = train(out, **options)
    assert torch.equal(draws, watched_draws)
    stored = tb.open_run(out).weights()
    assert weights.keys() == stored.keys()
    for key, value in weights.items():
        assert torch.equal(value, watched_weights[key]), key
        assert np.array_equal(value.numpy(), stored[key]), key
    return read_contents(out)


def assert_sees_the_head(contents):
    assert contents.events("warning") == []
    for kind in ("activations", "gradients"):
        assert contents.tables[f"histograms/{kind}/head"]["step"].tolist() == [1, 2, 4]
    assert contents.tables["images/batch"]["pixels"].shape == (24, 8, 8, 1)
    assert contents.tables["histograms/activations/head"]["high"].max() < 50  # No validation.


EAGER = {
    "plain": {},
    "accumulation": {"micro_batches": 3},
    "amp": {"amp": True},
    "checkpointing": {"make": lambda: Net(reentrant=False)},
    "reentrant checkpointing": {"make": lambda: Net(reentrant=True)},
    "side effects": {"make": Moody},
    "frozen transformer": {"make": OnFrozenTransformer},
}


@pytest.mark.filterwarnings("ignore:None of the inputs")  # Checkpointing, while validating.
@pytest.mark.parametrize("loop", EAGER)
def test_an_eager_loop_trains_as_if_unwatched(tmp_path, loop):
    assert_sees_the_head(assert_unchanged(tmp_path / "run.h5", **EAGER[loop]))


def compile_in_place(model, backend):
    model.compile(backend=backend)
    return model


def compile_a_block(model, backend):
    model.block = torch.compile(model.block, backend=backend)
    return model


def compile_whole(model, backend):
    return torch.compile(model, backend=backend, fullgraph=type(model) is Net)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("when", "how", "make"),
    [
        ("before", compile_whole, Net),
        ("after", compile_whole, Moody),
        ("before", compile_in_place, Net),
        ("before", compile_a_block, Net),
    ],
)
def test_a_compiled_model_trains_as_if_unwatched_and_compiles_no_more_often(
    tmp_path, when, how, make
):
    backends = []

    def wrap(model):
        backends.append(CompileCounterWithBackend("aot_eager"))
        return how(model, backends[-1])

    torch.compiler.reset()
    contents = assert_unchanged(tmp_path / "run.h5", make=make, **{when: wrap})
    assert_sees_the_head(contents)
    assert "histograms/gradients/block.1" in contents.tables
    unwatched, watched = backends
    assert watched.frame_count == unwatched.frame_count > 0
    assert watched.op_count == unwatched.op_count


@pytest.fixture
def process_group(tmp_path, monkeypatch):
    if sys.platform == "linux":
        monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    distributed.init_process_group("gloo", (tmp_path / "meeting").as_uri(), world_size=1, rank=0)
    yield distributed.group.WORLD
    distributed.destroy_process_group()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Dynamo does not know how to trace")  # DDP's own broadcast.
def test_a_compiled_ddp_model_trains_as_if_unwatched(tmp_path, process_group):
    def wrap(model):
        return torch.compile(nn.parallel.DistributedDataParallel(model), backend="aot_eager")

    torch.compiler.reset()
    assert_sees_the_head(assert_unchanged(tmp_path / "run.h5", after=wrap))


@pytest.mark.slow
def test_a_replay_never_talks_to_the_other_ranks(tmp_path, process_group):
    class Talkative(Moody):
        @torch.compiler.disable
        def noise(self):
            total = torch.zeros(())
            distributed.all_reduce(total)
            return total

    torch.compiler.reset()
    train(
        tmp_path / "run.h5", Talkative, before=lambda model: torch.compile(model, backend="eager")
    )
    assert process_group._get_sequence_number_for_group() == 2 * STEPS  # With the validations.
    assert "talks to the other ranks" in tb.open_run(tmp_path / "run.h5").warnings[0]


@pytest.mark.exhaustive
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_model_that_inductor_compiles_trains_as_if_unwatched(tmp_path, when):
    torch.compiler.reset()
    assert_sees_the_head(assert_unchanged(tmp_path / "run.h5", **{when: torch.compile}))


@pytest.mark.exhaustive
def test_a_model_that_is_compiled_in_place_later_is_seen_from_the_second_step(tmp_path):
    torch.compiler.reset()
    after = partial(compile_in_place, backend="aot_eager")
    contents = assert_unchanged(tmp_path / "run.h5", after=after)
    assert contents.tables["histograms/gradients/head"]["step"].tolist() == [2, 4]


@pytest.mark.slow
def test_a_model_inside_a_compiled_function_is_left_alone_and_the_run_says_so(tmp_path):
    def hide(model):
        model.forward = torch.compile(model.forward, backend="aot_eager", fullgraph=True)
        return model

    torch.compiler.reset()
    contents = assert_unchanged(tmp_path / "run.h5", after=hide)
    assert "inside a compiled function" in contents.events("warning")[0]
    assert len(contents.tables["metrics/train/loss"]) == STEPS


def test_the_histograms_are_those_of_the_real_pass_without_the_loss_scale(tmp_path):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 6), nn.ReLU(inplace=True), nn.Linear(6, 1))
    inputs = torch.randn(5, 4)
    scaler = torch.amp.GradScaler("cpu", init_scale=1024)
    with tb.watch(model, tmp_path / "run.h5") as watcher:
        with torch.autocast("cpu", torch.float16):
            hidden = model[0].forward(inputs)
            loss = model(inputs).float().sum()
        watcher.log(1, {"loss": loss})  # Before the backward pass, as many loops do.
        scaler.scale(loss).backward()
    tables = read_contents(watcher.path).under("histograms")
    assert tables["activations/0"]["low"][0] == hidden.min().item() < 0
    assert tables["activations/1"]["low"][0] == 0
    assert tables["gradients/2"]["high"][0] == 1
    assert tables["gradients/1"]["high"][0] == model[2].weight.half().max().item()


def test_nothing_is_left_on_the_model_to_be_copied_or_pickled(tmp_path):
    model = nn.Linear(2, 2)
    unwatched, watched = io.BytesIO(), io.BytesIO()
    torch.save(model, unwatched)
    with tb.watch(model, tmp_path / "run.h5"):
        torch.save(model, watched)
        assert not copy.deepcopy(model)._forward_hooks
    assert watched.getvalue() == unwatched.getvalue()
    assert not nn.modules.module._has_any_global_hook()
