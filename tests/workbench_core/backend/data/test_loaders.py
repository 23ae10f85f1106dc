"""The three loaders give the same batches, and the fast one caches correctly."""

import os
from contextlib import closing

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import datasets, transforms

from tests.support.datasets import write_classes, write_image
from tests.support.runs import WITH_DROPOUT, assert_same_run
from workbench_core import RunFailed, open_run
from workbench_core.backend.data.loaders import cache as cache_module
from workbench_core.backend.data.loaders.buffers import BufferPool
from workbench_core.backend.data.loaders.cache import PackedCache
from workbench_core.backend.data.loaders.choice import make_loader, slow_mount_warning
from workbench_core.backend.data.order import epoch_order
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.engine.recorder import NullRecorder
from workbench_core.backend.engine.session import Session
from workbench_core.backend.engine.setup import assemble
from workbench_core.backend.training.ranks import Ranks
from workbench_core.spec.experiment.batch_plan import BatchPlan
from workbench_core.spec.experiment.data_options import LOADERS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import ignore_progress


@pytest.fixture(params=LOADERS)
def name(request):
    if request.param == "dali":
        pytest.importorskip("nvidia.dali")
    return request.param


@pytest.fixture
def photos(tmp_path):
    return write_classes(tmp_path / "photos", {"a": 4, "b": 3}, ".jpg", (200, 150))


def inputs(batches):
    return torch.cat([batch.data["inputs"].cpu() for batch in batches if batch.size])


def levels_apart(first, second):
    """The largest mean difference of any image in two batches, out of 255."""
    return 255 * (first - second).abs().flatten(1).mean(1).max()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_each_loader_gives_what_imagefolder_gives(photos, dataset_of, load, name, device):
    batches, _ = load(dataset_of(photos, image_size=48), name, size=2, device=device)
    assert [batch.size for batch in batches] == [2, 2, 2, 1]
    stock = datasets.ImageFolder(
        photos, transforms.Compose([transforms.Resize((48, 48)), transforms.ToTensor()])
    )
    assert torch.cat([batch.data["targets"] for batch in batches]).tolist() == stock.targets
    assert levels_apart(inputs(batches), torch.stack([image for image, _ in stock])) < 2


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    "augment",
    [
        ["resized_crop", "flip"],
        [{"op": "flip", "direction": "vertical"}, "resized_crop", "flip", "rotation"],
    ],
)
def test_each_loader_makes_the_same_draws(photos, dataset_of, load, name, augment, layout):
    dataset = dataset_of(photos, image_size=64, augment=augment)
    batches, loader = load(dataset, name, size=3, epoch=5, layout=layout)
    assert batches[0].data["inputs"].is_contiguous(memory_format=layout)
    assert levels_apart(inputs(batches), inputs(load(dataset, "fast", epoch=5)[0])) < 2
    named = any("does not do rotation" in warning for warning in loader.warnings)
    assert named == (name == "dali" and "rotation" in augment)


def test_the_shards_of_three_ranks_make_up_the_whole(photos, dataset_of, load, name):
    dataset = dataset_of(photos, image_size=16, augment=["flip"])
    shards, order = [], []
    for rank in range(3):
        share = BatchPlan(2, 2, ranks=3).shard(dataset.train, rank)
        with closing(
            make_loader(name, Preprocessing(dataset), torch.device("cpu"), torch.contiguous_format)
        ) as loader:
            shards += loader.load(share, 0)
        order += [list(dataset.train).index(sample) for batch in share for sample in batch]
    assert sorted(order) == list(range(len(dataset.train)))
    assert torch.equal(inputs(shards), inputs(load(dataset, name)[0])[order])


@pytest.mark.slow
def test_a_run_resumes_exactly_in_the_middle_of_an_epoch(photos, fit, name):
    settings = {"data.source": photos, "data.loader": name, "model.nodes": WITH_DROPOUT}
    settings |= {"data.image_size": 16, "data.augment": ["resized_crop", "flip", "colour"]}
    settings |= {"train.batch_size": 2, "train.epochs": 3}
    stopped = fit(settings, stop_at=4)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), fit(settings))
    assert stopped.loader["name"] == name


def test_a_batch_of_unreadable_samples_is_reported_and_takes_no_step(tmp_path, fit, name):
    folder = write_classes(tmp_path / "d", {"a": 2, "b": 2}, ".jpg", (90, 90))
    settings = {"data.source": folder, "data.loader": name, "data.validation": 0}

    first, second = (sorted(folder.glob("*/*"))[i] for i in epoch_order(np.arange(4), 0, 0)[:2])
    first.write_text("no picture")
    second.write_bytes(second.read_bytes()[:-400])
    run = fit(settings | {"train.batch_size": 2, "train.epochs": 1})
    assert (run.status, run.steps, run.skipped["count"]) == ("finished", 1, 2)
    assert {sample["path"] for sample in run.skipped["samples"]} == {str(first), str(second)}


def test_a_jpeg_damaged_inside_is_left_out_by_each_loader(photos, dataset_of, load, name):
    path = photos / "a" / "2.jpg"
    data = bytearray(path.read_bytes())
    data[data.index(b"\xff\xc4") + 5 : data.index(b"\xff\xc4") + 21] = b"\xfe" * 16
    path.write_bytes(data)
    batches, loader = load(dataset_of(photos, image_size=16), name, size=2)
    assert [batch.size for batch in batches] == [2, 1, 2, 1] and list(loader.bad) == [2]


def test_too_many_bad_samples_stop_the_run(tmp_path, fit):
    folder = write_classes(tmp_path / "d", {"a": 12, "b": 8})
    for path in (folder / "b").iterdir():
        path.write_text("no picture")
    with pytest.raises(RunFailed, match=r"of 20 samples cannot be read.*data.max_bad \(10%\)"):
        fit({"data.source": folder})
    assert fit({"data.source": folder, "data.max_bad": 0.5}).skipped["count"] == 8


def corrupt(path):
    """Fills the file with zeros, but keeps its size and modification time."""
    stat = path.stat()
    path.write_bytes(bytes(stat.st_size))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


@pytest.mark.parametrize("augment", [[], ["resized_crop"]])
def test_the_disk_cache_outlives_the_loader_and_follows_a_changed_file(
    photos, dataset_of, load, augment
):
    def epoch(cache):
        return inputs(
            load(dataset_of(photos, image_size=32, cache=cache, augment=augment, draft="off"))[0]
        )

    uncached = epoch("off")
    assert torch.equal(epoch("disk"), uncached)
    corrupt(photos / "a" / "0.jpg")
    write_image(photos / "b" / "2.jpg", "white")
    again = epoch("disk")
    assert torch.equal(again[:-1], uncached[:-1]) and again[-1].min() == 1


def test_a_damaged_disk_cache_is_rebuilt_and_old_ones_make_room(photos, dataset_of, load, home):
    options = {"cache": "disk", "cache_gb": 30_000 / 2**30}
    first = inputs(load(dataset_of(photos, image_size=32, **options))[0])
    (file,) = (home / "cache" / "decoded").iterdir()
    file.write_bytes(np.random.default_rng(0).bytes(100) + file.read_bytes()[100:-9] + bytes(9))
    assert torch.equal(inputs(load(dataset_of(photos, image_size=32, **options))[0]), first)
    load(dataset_of(photos, image_size=31, **options))
    assert not file.exists()


def test_the_memory_cache_holds_what_its_cap_allows(photos, dataset_of):
    dataset = dataset_of(photos, image_size=32, cache_gb=4.5 * 32 * 32 * 3 / 2**30)
    with closing(
        make_loader("fast", Preprocessing(dataset), torch.device("cpu"), torch.contiguous_format)
    ) as loader:
        first = inputs(loader.load([dataset.train], 0))
        for path in photos.glob("*/*"):
            corrupt(path)
        assert torch.equal(inputs(loader.load([dataset.train], 1)), first[:4])
        assert torch.equal(inputs(loader.load([dataset.train[2::-1].copy()], 2)), first[[2, 1, 0]])
    assert loader.notes[-1] == "4 of 7 images cached in memory at 32x32."


@pytest.mark.parametrize(("suffix", "channels"), [(".png", 3), (".jpg", 3), (".jpg", 1)])
def test_images_of_mixed_sizes_are_cropped_from_the_cache_as_from_their_files(
    tmp_path, dataset_of, monkeypatch, suffix, channels
):
    monkeypatch.setattr(cache_module, "_BLOCK_BYTES", 2 * 32 * 32 * channels)
    (tmp_path / "d" / "a").mkdir(parents=True)
    for number, size in enumerate([(32, 32), (9, 31), (64, 64), (20, 17), (32, 32), (30, 30)]):
        noise = np.random.default_rng(number).integers(0, 256, (*size, 3), np.uint8)
        Image.fromarray(noise).save(tmp_path / "d" / "a" / f"{number}{suffix}")
    options = {"image_size": 16, "augment": ["resized_crop"], "draft": "off", "workers": 2}
    options["channels"] = channels
    room_for_five = dataset_of(tmp_path / "d", cache_gb=5 * 32 * 32 * channels / 2**30, **options)
    uncached = dataset_of(tmp_path / "d", cache="off", **options)
    order = [np.array([4, 1, 5, 3, 4, 1, 0, 2])]  # Both threads begin with the same samples.

    def start(dataset):
        cpu, layout = torch.device("cpu"), torch.contiguous_format
        return closing(make_loader("fast", Preprocessing(dataset), cpu, layout))

    with start(room_for_five) as loader, start(uncached) as reference:
        assert torch.equal(inputs(loader.load(order, 0)), inputs(reference.load(order, 0)))
        expected = inputs(reference.load([np.arange(5)], 1))
        for path in tmp_path.glob("d/a/*"):
            corrupt(path)
        assert torch.equal(inputs(loader.load([np.arange(6)], 1)), expected)


def test_a_sample_that_is_cached_twice_takes_its_room_once(photos, dataset_of):
    cache = PackedCache(Preprocessing(dataset_of(photos)), np.arange(2), slots=2, slot_bytes=12)
    for index in (1, 1, 0):
        cache.put(index, np.full((2, 2, 3), index, np.uint8))
    assert [cache.get(index).ravel().tolist() for index in (0, 1)] == [[0] * 12, [1] * 12]


def test_a_jpeg_is_decoded_straight_into_the_cache(photos, dataset_of):
    preprocessing = Preprocessing(dataset_of(photos, image_size=100, augment=["resized_crop"]))
    cache = PackedCache(preprocessing, np.arange(2), slots=2, slot_bytes=200 * 200 * 3)
    base = preprocessing.base(0, 0, cache.next_room())
    cache.put(0, base)
    assert base.ctypes.data == cache.get(0).ctypes.data
    assert not np.shares_memory(base, cache.next_room())
    assert np.array_equal(cache.get(0), np.array(Image.open(photos / "a" / "0.jpg")))


@pytest.mark.parametrize(
    ("changes", "is_cached"),
    [
        ({}, False),
        ({"train.epochs": 2}, True),
        ({"data.cache": "memory"}, True),
        ({"tricks.balanced_sampling": True}, True),
    ],
)
def test_training_images_are_cached_only_if_they_are_read_again(tmp_path, changes, is_cached):
    folder = write_classes(tmp_path / "d", {"a": 8, "b": 2})
    settings = {"data.source": folder, "data.validation": 0, "train.epochs": 1}
    experiment = Experiment.from_table({}).with_values(settings | changes)
    with closing(assemble(experiment, NullRecorder(), ignore_progress, Ranks())) as setup:
        list(setup.loader.load([setup.dataset.train], 0))
        for path in folder.glob("*/*"):
            corrupt(path)
        (again,) = setup.loader.load([setup.dataset.train], 1)
    assert again.size == (10 if is_cached else 0)


def test_a_buffer_is_reused_only_once_nothing_refers_to_it():
    pool, shape = BufferPool(), (2**21,)
    view = pool.take(shape, torch.float32)[5:].detach()
    address = view.data_ptr() - 20
    other = pool.take(shape, torch.float32)
    assert other.data_ptr() != address
    del view
    assert pool.take(shape, torch.float32).data_ptr() == address


def test_too_many_workers_and_a_windows_drive_under_wsl_get_warnings(photos, dataset_of, load):
    assert "Lower data.workers" in load(dataset_of(photos, workers=256))[1].warnings[0]
    assert "WSL" in slow_mount_warning("/mnt/c/data", "5.15.1-microsoft-standard-WSL2")
    assert not slow_mount_warning("/mnt/c/data", "6.1.0") and not slow_mount_warning(
        "/home/me", "microsoft"
    )


def test_race_loaders_times_every_installed_loader(photos, cli):
    results = cli("race-loaders", "--set", f"data.source={photos}", "--json").json()
    assert [result["loader"] for result in results] == list(LOADERS)
    for result in results:
        if result["loader"] == "dali" and "not installed" in str(result["problem"]):
            continue
        assert result["problem"] is None
        assert result["first"] > 0 and result["later"] > 0


def test_the_loaders_threads_leave_the_trainings_thread_count_alone(photos, dataset_of, load):
    torch.set_num_threads(2)
    load(dataset_of(photos))
    assert "omp_get_max_threads() : 2" in torch.__config__.parallel_info()


@pytest.mark.parametrize("augment", [[], ["resized_crop", "flip"]])
@pytest.mark.parametrize(("grain", "draft"), [(2, "on"), (128, "off")])
def test_drafts_are_used_only_where_they_keep_the_pixels(
    tmp_path, dataset_of, load, augment, grain, draft
):
    (tmp_path / "d" / "a").mkdir(parents=True)
    for number in range(6):
        noise = np.random.default_rng(number).integers(0, 256, (grain, grain, 3), np.uint8)
        Image.fromarray(noise).resize((140, 111)).save(
            tmp_path / "d" / "a" / f"{number}.jpg", quality=95
        )
    dataset = dataset_of(tmp_path / "d", image_size=64, augment=augment, workers=0)
    batches, loader = load(dataset)
    assert loader.choices == {"data.draft": draft} and "moved pixels by" in loader.notes[0]
    gap = 255 * (inputs(batches) - inputs(load(dataset, "dataloader")[0])).abs().mean()
    if draft == "on":
        assert 0 < gap < 2
    else:
        assert gap == 0


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_cached_epoch_equals_a_decoded_one(photos, dataset_of, layout):
    dataset = dataset_of(
        photos, image_size=16, augment=["flip", {"op": "flip", "direction": "vertical"}]
    )
    with closing(
        make_loader("fast", Preprocessing(dataset), torch.device("cpu"), layout)
    ) as loader:
        decoded, cached = (inputs(loader.load([dataset.train], 3)) for _ in range(2))
        assert torch.equal(decoded, cached)
