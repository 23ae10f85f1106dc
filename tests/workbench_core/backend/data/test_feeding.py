"""How batches reach a GPU: gathered there, or copied ahead. These run on the stand-in GPU."""

import threading
from contextlib import closing, contextmanager

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._pytree import tree_leaves

from tests.support.datasets import write_classes
from tests.support.runs import assert_same_run
from tests.support.stand_in import RaceError, stand_in
from tests.support.tasks import tiny, write_task_data
from workbench_core import open_run
from workbench_core.backend.data.affine import transform_mask
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.loaders.choice import make_loader
from workbench_core.backend.data.loaders.copier import Copier
from workbench_core.backend.data.loaders.placement import data_bytes, place_data
from workbench_core.backend.data.order import epoch_order, in_batches
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.race import race
from workbench_core.backend.data.targets.base import IGNORED
from workbench_core.backend.data.targets.masks import move_masks
from workbench_core.backend.engine.session import Session
from workbench_core.backend.engine.trial import run_trial
from workbench_core.backend.service.handlers.data import summarise_data
from workbench_core.backend.training.ranks import Ranks
from workbench_core.cli.show import print_run
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.data import DataSummaryRequest

SLOW = pytest.mark.slow
GPU = {"train.device": "cuda"}
MOVES = [{"op": name} for name in ("flip", "shift", "rotation", "resized_crop")]
OWN_DATASET = """\
import torch

def make():
    return torch.utils.data.TensorDataset(torch.arange(120.0).view(40, 3), torch.arange(40) % 2)
"""


@pytest.fixture(scope="module")
def task_data(tmp_path_factory):
    return write_task_data(tmp_path_factory.mktemp("tasks"))


@contextmanager
def opened(experiment, on_device="off", device="cuda:0", name="fast"):
    dataset = dataset_of(experiment.with_values({"data.on_device": on_device}))
    layout = torch.contiguous_format
    with closing(make_loader(name, Preprocessing(dataset), torch.device(device), layout)) as loader:
        place_data(loader, name)
        yield loader


def epoch_of(loader, epoch, size=8):
    dataset = loader.dataset
    samples = dataset.val if epoch is None else epoch_order(dataset.train, 0, epoch)
    return loader.load(in_batches(samples, size), epoch)


def tensors_in(loader, key=None):
    """Every tensor of two epochs and a validation, or only those under that key."""
    batches = [batch.data for epoch in (0, 1, None) for batch in epoch_of(loader, epoch)]
    return [leaf.cpu() for leaf in tree_leaves([data[key] if key else data for data in batches])]


def assert_identical(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    "task",
    [
        "regression",
        "segmentation",
        *(pytest.param(task, marks=SLOW) for task in ("multilabel", "translation", "detection")),
    ],
)
def test_gathered_batches_equal_copied_ones_and_have_the_cpus_targets(
    task, task_data, stand_in_gpu
):
    is_spatial = task in ("segmentation", "detection")
    experiment = tiny(task, task_data, {"data.augment": MOVES if is_spatial else []})
    with opened(experiment, "on") as gathering, opened(experiment) as copying:
        assert gathering.is_on_device and not copying.is_on_device
        assert_identical(tensors_in(gathering), tensors_in(copying))
        with opened(experiment, device="cpu") as on_cpu:
            assert_identical(tensors_in(gathering, "targets"), tensors_in(on_cpu, "targets"))


@SLOW
def test_dataloader_and_your_own_dataset_are_copied_ahead_too(small, tmp_path, stand_in_gpu):
    file = tmp_path / "own.py"
    file.write_text(OWN_DATASET)
    user_code.trust([file])
    for values in ({"data.source": f"{file}:make"}, {"data.share": 0.05, "data.validation": 0.1}):
        experiment = small.with_values(values | {"data.workers": 0, "data.augment": []})
        with (
            opened(experiment, "auto", name="dataloader") as copying,
            opened(experiment, device="cpu") as on_cpu,
        ):
            assert not copying.is_on_device
            with stand_in_gpu.measure() as cost:
                batches = list(epoch_of(copying, 0))
            assert not cost.waits and not cost.pageable_copies, cost
            for found, expected in zip(batches, epoch_of(on_cpu, 0), strict=True):
                assert found.data["inputs"].is_cuda and found.data["targets"].is_cuda
                assert_identical(found.data["inputs"].cpu(), expected.data["inputs"])
                assert_identical(found.data["targets"].cpu(), expected.data["targets"])


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.integers(1, 9), st.integers(1, 9))
def test_a_batch_of_masks_moves_as_each_mask_does(seed, height, width):
    random = np.random.default_rng(seed)
    masks = random.integers(0, 50, (3, height, width), np.int16)
    transforms = np.tile(np.eye(3), (2, 3, 1, 1))
    transforms[:, 1:, :2] += random.normal(0, 0.4, (2, 2, 2, 3))
    expected = [transform_mask(masks[row], transforms[:, row], IGNORED) for row in range(3)]
    with stand_in():
        moved = move_masks(torch.from_numpy(masks).cuda(), list(transforms)).cpu()
    np.testing.assert_array_equal(moved, expected)


@pytest.mark.parametrize("on_device", ["on", pytest.param("off", marks=SLOW)])
@pytest.mark.parametrize("task", ["segmentation", "detection"])
def test_masks_and_boxes_are_prepared_in_threads_and_the_host_never_waits(
    task, on_device, task_data, stand_in_gpu, monkeypatch
):
    with opened(tiny(task, task_data, {"data.augment": MOVES}), on_device) as loader:
        targets, threads = loader.dataset.targets, []
        # Whatever reads a target places it in the model's frame.
        place = type(targets.frame).place

        def watched_place(*arguments):
            threads.append(threading.current_thread().name)
            return place(*arguments)

        monkeypatch.setattr(type(targets.frame), "place", watched_place)
        with stand_in_gpu.measure() as cost:
            batches = [batch for epoch in (0, 1) for batch in epoch_of(loader, epoch)]
    assert all(leaf.is_cuda for batch in batches for leaf in tree_leaves(batch.data["targets"]))
    assert {name.split("_")[0] for name in threads} == {"decode", "targets"}
    assert not cost.waits and not cost.pageable_copies, cost


def test_a_batch_on_the_device_takes_four_operations(small, stand_in_gpu):
    with opened(small.with_values({"data.augment": []}), "auto") as loader:
        batches = epoch_of(loader, 0)
        next(batches)
        with stand_in_gpu.measure() as cost:
            next(batches)
    # Two gathers, the cast to floats, and their scaling.
    assert cost.operations.total() == 4 and not cost.waits, cost


def test_the_next_batch_is_copied_before_this_one_is_handed_over(small, stand_in_gpu, monkeypatch):
    streams = []
    copy = Copier.copy

    def watched_copy(copier, tensor):
        if tensor.ndim == 4:
            streams.append(torch.cuda.current_stream())
        return copy(copier, tensor)

    monkeypatch.setattr(Copier, "copy", watched_copy)
    with opened(small) as loader:
        next(epoch_of(loader, 0))
        assert len(streams) == 2 and torch.cuda.current_stream() not in streams
        monkeypatch.setattr(Copier, "_hand_over", lambda *arguments: None)
        with pytest.raises(RaceError):  # So the other tests would notice a missing wait.
            next(epoch_of(loader, 0))


@SLOW
@pytest.mark.parametrize("on_device", ["on", "off"])
def test_a_bad_image_or_mask_is_met_in_its_own_batch(on_device, tmp_path, stand_in_gpu):
    experiment = tiny("segmentation", write_task_data(tmp_path), {"data.augment": []})
    with opened(experiment, device="cpu") as on_cpu:
        (whole,) = on_cpu.load([on_cpu.dataset.train], 0)
    with opened(experiment, on_device) as loader:
        train = loader.dataset.train
        loader.dataset.store.files()[train[5]].write_bytes(b"no image")
        loader.dataset.targets.files()[train[9]].write_bytes(b"no mask")
        for epoch in (0, 1):
            loader.bad, known, batches = {}, [], []
            for batch in loader.load(in_batches(train[:12], 4), epoch):
                known.append(list(loader.bad))
                batches.append(batch)
            assert known == [[], [train[5]], [train[5], train[9]]]
            kept = np.delete(np.arange(12), [5, 9])
            for key in ("inputs", "targets", "samples"):
                found = torch.cat([batch.data[key].cpu() for batch in batches])
                assert_identical(found, whole.data[key][kept])


@SLOW
def test_auto_leaves_room_for_the_model_and_a_resume_decides_afresh(fit, stand_in_gpu, capsys):
    settings = GPU | {"train.steps": 4, "data.augment": MOVES[:1]}
    whole, halted = fit(settings), fit(settings, stop_at=2)
    assert halted.loader["on_device"]
    print_run(halted)
    assert "The data lives on the GPU" in capsys.readouterr().out

    # The data would fit three times over, but not beside a step.
    stand_in_gpu.free_memory = 3 * data_bytes(dataset_of(whole.experiment))
    Session(halted.path).resume()
    resumed = open_run(halted.path)
    assert not resumed.loader["on_device"] and "a step may need" in resumed.loader["placement"]
    assert_same_run(whole, resumed)


def test_a_request_that_cannot_be_met_is_explained(small, tmp_path, stand_in_gpu):
    write_classes(tmp_path, {"a": 2, "b": 2})
    cropped = small.with_values({"data.source": str(tmp_path), "data.augment": MOVES[3:]})
    cases = {
        "not on an NVIDIA GPU": opened(small, "on", device="cpu"),
        "this one is 'dataloader'": opened(small, "on", name="dataloader"),
        "resized_crop cuts": opened(cropped, "on"),
        "100 B was free": opened(small, "on"),
    }
    stand_in_gpu.free_memory = 100
    for reason, case in cases.items():
        with case as loader:
            assert not loader.is_on_device
            assert "data.on_device has no effect" in loader.warnings[-1]
            assert reason in loader.warnings[-1]


@SLOW
def test_a_trial_counts_the_data_only_if_it_was_asked_for(small, stand_in_gpu):
    def trial(on_device):
        return run_trial(small.with_values(GPU | {"data.on_device": on_device}), 1, True, Ranks())

    asked, automatic = trial("on"), trial("auto")
    assert asked.peak_bytes - automatic.peak_bytes == data_bytes(dataset_of(small))
    assert not asked.idle
    stand_in_gpu.free_memory = 100
    assert "has no effect" in trial("on").idle["data.on_device"]


def test_the_data_panel_is_told_where_the_data_will_live(small, stand_in_gpu):
    def said(values):
        return summarise_data(DataSummaryRequest(small.with_values(values)), ignore_progress).loader

    assert "will live on the GPU if it leaves room for the model" in said(GPU)
    assert "copied to the GPU: data.cache is off" in said(GPU | {"data.cache": "off"})
    assert "GPU" not in said({"train.device": "cpu"})


def test_the_race_waits_for_the_gpu_that_it_loads_onto(small, stand_in_gpu, monkeypatch):
    waited_for = []
    monkeypatch.setattr("workbench_core.backend.data.race.LOADERS", ("fast",))
    monkeypatch.setattr(torch.accelerator, "synchronize", waited_for.append)
    second = torch.device("cuda:1")
    (timing,) = race(dataset_of(small), 256, second, torch.contiguous_format, ignore_progress)
    assert waited_for == [second, second]
    assert "lives on the GPU" in timing.notes[-1]
