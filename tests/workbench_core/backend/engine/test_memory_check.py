"""A step that cannot fit in memory is refused before any is spent, with sizes that do fit."""

import re
import sys
from types import SimpleNamespace

import psutil
import pytest
import torch
from torchvision.models import VisionTransformer, resnet18

from tests.support.datasets import write_classes
from workbench_core import Experiment, InputError
from workbench_core.backend.data import memory
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.race import race
from workbench_core.backend.engine.memory_check import check_memory
from workbench_core.backend.engine.trial import run_trial
from workbench_core.backend.models.activations import measure_activations
from workbench_core.backend.models.blank_pass import run_on_zeros
from workbench_core.backend.training.builders import make_task
from workbench_core.backend.training.ranks import Ranks
from workbench_core.spec.experiment.remedies import is_out_of_memory
from workbench_core.spec.protocol.base import ignore_progress

GIB = 2**30
CPU = torch.device("cpu")
HUGE = {"data.source": "fashion-mini", "data.image_size": 4096, "train.batch_size": 256}
LAYERS = [
    *[{"op": "conv2d", "out_channels": 16, "kernel_size": 1}, {"op": "relu"}] * 4,
    {"op": "global_avg_pool"},
    {"op": "flatten"},
    {"op": "linear", "out_features": "classes"},
]
CONVOLUTIONS = [{"id": f"layer{number}", **layer} for number, layer in enumerate(LAYERS)]
"""For each pixel, the backward pass needs the 16 values of each of the four ReLUs."""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems add swap as needed")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Makes up a machine, and the files of its control groups."""

    def machine(total, swap=0, groups="0::/\n", files=None):
        monkeypatch.setattr(
            psutil, "virtual_memory", lambda: SimpleNamespace(total=total, available=total)
        )
        monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(total=swap))
        (tmp_path / "cgroup").write_text(groups)
        for name, text in (files or {}).items():
            (tmp_path / "groups" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "groups" / name).write_text(f"{text}\n")
        monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "cgroup")
        monkeypatch.setattr(memory, "_GROUPS", tmp_path / "groups")

    return machine


def experiment_with(values):
    return Experiment.from_table({}).with_values({"train.device": "cpu"} | values)


def check(values, device=CPU):
    experiment = experiment_with(values)
    check_memory(make_task(experiment, Preprocessing(dataset_of(experiment))), device)


def test_a_run_a_trial_and_a_race_refuse_huge_batches(machine, fit):
    machine(8 * GIB)
    experiment = experiment_with(HUGE)
    dataset = dataset_of(experiment)
    for start in (
        lambda: fit(HUGE),
        lambda: run_trial(experiment, 256, False, Ranks(), dataset),
        lambda: race(dataset, 256, CPU, torch.contiguous_format, ignore_progress),
    ):
        with pytest.raises(InputError, match=r"needs at least .* machine has 8 GiB. Set") as raised:
            start()
        assert raised.value.key == "train.batch_size"
        assert is_out_of_memory(raised.value)  # So the tuner goes on to smaller batches.


@pytest.mark.slow
def test_the_need_is_below_a_real_peak_and_the_suggested_sizes_fit(machine):
    values = {"model.nodes": CONVOLUTIONS, "data.image_size": 96, "train.batch_size": 16}
    values |= {"data.share": 0.01}

    def peak(changes):
        return run_trial(experiment_with(values | changes), 1, True, Ranks()).peak_bytes

    real = peak({})
    machine(real)
    check(values)
    machine(real // 3)
    with pytest.raises(InputError) as raised:
        check(values)
    batch, side = re.search(
        r"size to (\d+), or data.image_size to (\d+)", str(raised.value)
    ).groups()
    assert peak({"train.batch_size": int(batch)}) < real / 3
    assert peak({"data.image_size": int(side)}) < real / 3


@pytest.mark.parametrize("model", ["mlp", "small-cnn"])
def test_the_suggested_image_size_is_accepted(machine, model):
    machine(8 * GIB)
    values = HUGE | {"model.source": model}
    with pytest.raises(InputError, match="needs at least") as raised:
        check(values)
    side = int(re.search(r"data.image_size to (\d+)", str(raised.value))[1])
    machine(4 * GIB)  # There is room to spare.
    check(values | {"data.image_size": side})


@pytest.mark.parametrize(
    ("changes", "fits"),
    [
        ({}, False),
        ({"tricks.checkpointing": True}, True),
        ({"tricks.freeze": True}, True),
        ({"tricks.amp": True}, True),
        ({"train.batch_size": 32, "tricks.accumulation.steps": 2}, True),
        ({"data.share": 0.003}, True),  # The whole training split is smaller than a batch.
    ],
)
def test_whatever_saves_memory_is_allowed_for(machine, changes, fits):
    machine(3 * GIB)
    values = {"model.nodes": CONVOLUTIONS, "data.image_size": 512, "train.batch_size": 64}
    if fits:
        check(values | changes)
    else:
        with pytest.raises(InputError, match=r"at least 3.46 GiB"):  # The inputs, and 85% of 4 GiB.
            check(values | changes)


def test_the_batches_in_flight_count(machine, tmp_path):
    machine(GIB)
    values = {"data.source": write_classes(tmp_path / "d", {"a": 20, "b": 20}), "data.workers": 2}
    values |= {"data.image_size": [2048, 4096], "data.validation": 0}

    def start(**options):
        experiment = experiment_with(values | {f"data.{key}": options[key] for key in options})
        race(dataset_of(experiment), 4, CPU, torch.contiguous_format, ignore_progress)

    with pytest.raises(InputError, match=r"at least 1.12 GiB.*image_size to \[\d+, \d+\]"):
        start(prefetch=3)  # Three batches of floats, of 384 MiB each.


def test_a_gpu_has_its_own_memory(machine, monkeypatch):
    machine(512 * GIB)
    gpu = SimpleNamespace(total_memory=4 * GIB)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: gpu)
    values = {"model.nodes": CONVOLUTIONS, "data.image_size": 512, "train.batch_size": 128}
    check(values)
    with pytest.raises(InputError, match="the GPU has 4 GiB"):
        check(values, torch.device("cuda", 0))


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/job/step\n", {"job/step/memory.max": "max"}, ("this machine", 16 * GIB, 4 * GIB)),
        (
            "0::/job/step\n",
            {"job/step/memory.max": "max", "job/memory.max": GIB, "job/memory.swap.max": 0},
            ("this container", GIB, 0),
        ),
        (
            "5:cpu:/\n4:memory:/docker/1\n",
            {"memory/memory.limit_in_bytes": GIB, "memory/memory.memsw.limit_in_bytes": 3 * GIB},
            ("this container", GIB, 2 * GIB),
        ),
    ],
)
def test_a_container_has_less_than_its_machine(machine, groups, files, expected):
    machine(16 * GIB, 4 * GIB, groups, files)
    assert memory.host_memory() == expected
    assert memory.free_host_bytes() < expected[1]


@pytest.mark.parametrize("make", [resnet18, lambda: VisionTransformer(64, 4, 2, 4, 32, 64)])
def test_activations_are_a_little_below_what_a_real_pass_saves(make):
    model = make()

    def saved_bytes(count):
        saved, inputs = [], torch.rand(count, 3, 64, 64)
        with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
            model.train()(inputs)
        storages = {tensor.untyped_storage() for tensor in saved} - {inputs.untyped_storage()}
        return sum(storage.nbytes() for storage in storages)

    real = saved_bytes(3) - saved_bytes(2)
    assert 0.75 * real < measure_activations(model, (3, 64, 64)).total <= real


def test_a_model_is_tried_on_huge_images_without_memory():
    model = torch.nn.Conv2d(3, 512, 3, stride=2)
    output = run_on_zeros(model, (3, 1025, 1025))
    assert (output.shape, output.is_meta) == ((2, 512, 512, 512), True)
    assert model.weight.is_cpu
