"""The run file: its layout, and what survives damage to it."""

import json
import random
import shutil
import subprocess
import tomllib

import h5py
import numpy as np
import pytest

from tests.support.runs import assert_same_run
from workbench_core import InputError, RunFailed, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.spec.experiment.records import Rows
from workbench_core.store.hdf5_values import read_tree, write_tree

LINEAR_MODEL = [{"id": "flatten", "op": "flatten"}, {"id": "head", "op": "linear"}]


def test_the_layout_is_the_documented_one(fit):
    run = fit({"tricks.histograms": True, "tricks.channels_last": True})
    with h5py.File(run.path) as file:
        assert (file.attrs["format_version"], file.attrs["status"]) == (1, "finished")
        assert tomllib.loads(file["experiment"].asstr()[()])["train"]["optimizer"] == "adamw"
        assert len(json.loads(file["environment"][()])["data_fingerprint"]) == 64
        assert file["metrics/train/loss/step"][:].tolist() == list(range(1, 15))
        assert file["metrics/val/accuracy/step"][:].tolist() == [7, 14]
        assert file["weights/conv1.weight"].shape == (16, 1, 5, 5)
        assert file["weights/norm1.num_batches_tracked"][()] == 14
        assert file["histograms/gradients/head/counts"][0].sum() == 32 * 10
        assert file["images/batch/pixels"].shape[1:] == (28, 28, 1)
        assert file["memory/process/value"][-1] > 2**20
        assert set(file["checkpoints"]) == {"0", "14"}
    assert [path.name for path in run.path.parent.glob("run-*")] == [run.path.name]


@pytest.mark.skipif(not shutil.which("h5dump"), reason="needs h5dump")
def test_h5dump_reads_the_whole_file(fit):
    path = fit({"tricks.histograms": True}).path
    dump = subprocess.run(["h5dump", path], capture_output=True, text=True, check=True)
    assert '"finished"' in dump.stdout and not dump.stderr


def test_only_the_newest_checkpoints_stay(fit):
    run = fit({"train.checkpoint_seconds": 0, "train.keep_checkpoints": 2})
    with h5py.File(run.path) as file:
        assert set(file["checkpoints"]) == {"13", "14"}


def test_nested_state_is_read_back_with_its_types(tmp_path):
    tree = {
        "a": {0: [1.5, None, (2, "x")], "array": "text"},
        "b": np.array(3),
        "c": np.ones((0, 2)),
    }
    with h5py.File(tmp_path / "tree.h5", "w") as file:
        write_tree(file, tree)
        back = read_tree(file)
    assert back["a"] == tree["a"] and back["b"].shape == () and back["c"].shape == (0, 2)


def test_a_watcher_and_the_file_get_the_same_records(tmp_path, small):
    seen = []
    Session(tmp_path / "run.h5", watch=seen.extend).start(small)
    rows = [record for record in seen if isinstance(record, Rows)]
    losses = [each.columns["value"] for each in rows if each.table == "metrics/train/loss"]
    watched = np.concatenate(losses)
    np.testing.assert_array_equal(watched, open_run(tmp_path / "run.h5").curve("train/loss")[1])


def test_damage_gives_a_message_or_the_right_values(fit, tmp_path):
    run = fit({"model.nodes": LINEAR_MODEL})
    intact = run.path.read_bytes()
    rng = random.Random(0)
    refused = 0
    for _ in range(150):
        data = bytearray(intact)
        for _ in range(rng.choice([1, 20])):
            end = rng.choice([20_000, len(data)])  # Half of the damage hits the first headers.
            data[rng.randrange(end)] ^= rng.randrange(1, 256)
        (tmp_path / "damaged.h5").write_bytes(data)
        try:
            assert_same_run(open_run(tmp_path / "damaged.h5"), run)
        except InputError:
            refused += 1
    assert 20 < refused < 150


def test_a_damaged_checkpoint_costs_only_the_steps_after_an_older_one(fit):
    run = fit({"train.checkpoint_seconds": 0}, stop_at=5)
    with h5py.File(run.path) as file:
        offset = file["checkpoints/5/models/main/hidden.weight"].id.get_chunk_info(0).byte_offset
    with run.path.open("r+b") as file:
        file.seek(offset + 40)
        file.write(b"damage")
    Session(run.path).resume()
    resumed = open_run(run.path)
    assert resumed.warnings == ["The checkpoint at step 5 is damaged; resumed from step 4."]
    assert_same_run(resumed, fit())


def test_a_run_whose_last_checkpoint_is_damaged_does_not_finish(tmp_path, small, fit):
    path = tmp_path / "run.h5"

    def damage_the_last_checkpoint(records):
        for checkpoint in tmp_path.glob("run.h5.live/*.14.checkpoint"):
            checkpoint.write_text("damaged")

    with pytest.raises(RunFailed, match="does not read back"):
        Session(path, watch=damage_the_last_checkpoint).start(small)
    assert open_run(path).status == "interrupted"
    Session(path).resume()
    assert_same_run(open_run(path), fit())


@pytest.mark.slow
def test_the_file_grows_in_proportion_to_its_steps(fit):
    settings = {"model.nodes": LINEAR_MODEL, "data.image_size": 4, "tricks.histograms": True}
    settings |= {"train.checkpoint_seconds": 0.1, "train.batch_size": 4}
    runs = [fit(settings | {"train.steps": steps}) for steps in (600, 1200, 2400)]
    first, second, third = (run.path.stat().st_size for run in runs)
    assert 0 < third - first < (2400 - 600) * 100  # Under 100 bytes a step.
    assert third - second < 3 * max(second - first, 20_000)
    with h5py.File(runs[-1].path) as file:
        assert len(file["checkpoints"]) == runs[-1].experiment.train.keep_checkpoints == 3
