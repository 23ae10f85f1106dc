"""The pages of samples that the service sends to the sample browser."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.support.datasets import write_image
from tests.support.tasks import OTHER_TASKS, tiny
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.service import dataset_cache
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.samples import IGNORED_PIXEL, SamplePageRequest


def page_of(source, task="classification", number=0, data=None, **filters):
    data = {"source": str(source), **(data or {})}
    experiment = Experiment.from_table({"task": task, "data": data})
    request = SamplePageRequest(experiment, number, 10, **filters)
    return request.load_reply(json.loads(json.dumps(request.dump_reply(handle(request)))))


def test_pages_hold_every_sample_once_and_list_the_source_once(tmp_path, monkeypatch):
    images = np.arange(45, dtype=np.uint8).repeat(16).reshape(45, 4, 4)
    np.savez(tmp_path / "grey.npz", x=images, y=np.arange(45) % 3)
    listings = []

    def counting(experiment, progress):
        listings.append(experiment)
        return dataset_of(experiment, progress)

    def greys(pages, **filters):
        found = [page_of(tmp_path / "grey.npz", number=page, **filters) for page in pages]
        return [int(each.image.to_array().max()) for page in found for each in page.samples]

    monkeypatch.setattr(dataset_cache, "dataset_of", counting)
    monkeypatch.setattr(dataset_cache, "_FRESH_SECONDS", -1)
    assert greys(range(5)) == list(range(45))
    assert greys([99]) == list(range(40, 45))
    assert greys(range(2), class_index=1) == list(range(1, 45, 3))
    assert greys([0], split="val") == sorted(dataset_of(listings[0]).val)
    assert greys([0], split="test") == []
    assert len(listings) == 1


def test_a_mask_is_reduced_with_its_image_and_marks_ignored_pixels(tmp_path):
    mask = np.zeros((32, 32), np.uint8)
    mask[:, 16:] = 1
    mask[:8] = 255
    (tmp_path / "masks").mkdir()
    for number in range(4):
        write_image(tmp_path / "images" / f"{number}.png", size=(32, 32))
        Image.fromarray(mask).save(tmp_path / "masks" / f"{number}.png")
    sample = page_of(tmp_path, "segmentation", longest_side=4).samples[0]
    assert sample.image.shape == (4, 4, 3)
    assert sample.mask.to_array().tolist() == [[IGNORED_PIXEL] * 4] + [[0, 0, 1, 1]] * 3


def test_a_long_signal_keeps_its_spike(tmp_path):
    signals = np.zeros((12, 3, 5000), np.float32)
    signals[:, 1, 1234] = 7.5
    np.savez(tmp_path / "signals.npz", x=signals, y=np.arange(12) % 2)
    sample = page_of(tmp_path / "signals.npz", data={"array_kind": "signals"}).samples[0]
    assert [max(line) for line in sample.signal] == [0, 7.5, 0]
    assert len(sample.signal[0]) < 500


def test_a_wide_row_says_how_many_cells_are_left_off(tmp_path):
    np.savez(tmp_path / "wide.npz", x=np.arange(360.0).reshape(12, 30), y=np.arange(12) % 2)
    sample = page_of(tmp_path / "wide.npz", most_cells=3).samples[1]
    assert [cell.text for cell in sample.cells] == ["30", "31", "32"]
    assert (sample.more_cells, sample.caption) == (27, "1")


@pytest.mark.parametrize("task", OTHER_TASKS)
def test_every_task_shows_its_inputs_and_its_targets(task, task_data):
    experiment = tiny(task, task_data)
    page = handle(SamplePageRequest(experiment, 0, 4))
    has_targets = experiment.task not in ("gan", "autoencoder", "language_model")
    assert len(page.samples) == 4
    for sample in page.samples:
        assert sample.image or sample.cells
        assert bool(sample.caption or sample.mask or sample.boxes) == has_targets
