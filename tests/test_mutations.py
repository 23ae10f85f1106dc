"""Seeded damage to a file gives a message or a valid result, in bounded time and memory."""

import gzip
import json
import random
import re
import shutil
import signal
import sys

import h5py
import numpy as np
import psutil
import pytest

from tests.support.commands import in_a_process
from tests.support.datasets import write_fashion_sample
from tests.support.lessons import lesson_with
from workbench_core import InputError, load_experiment, open_run
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.client.library import Library
from workbench_core.lessons.files import load_lesson, save_lesson
from workbench_core.lessons.lesson import Lesson
from workbench_core.spec.catalog import bundled
from workbench_core.spec.experiment.files import parse_experiment

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="resource limits")
MOST_SECONDS, MOST_BYTES = 30, 2**29
VALUES = [
    "-1",
    "0",
    "1e308",
    "nan",
    "99999999999999999999",
    '""',
    '"\\u0000"',
    "[]",
    "[[1]]",
    "{}",
    "{ a = 1 }",
    "true",
    "1979-05-27",
]


def with_bytes_changed(data, rng):
    """Cuts the file short, inserts bytes, writes a huge number, or flips a bit."""
    data = bytearray(data)
    place = rng.randrange(min(rng.choice([16, 2000, len(data)]), len(data)))
    match rng.randrange(4):
        case 0:
            del data[place:]
        case 1:
            data[place:place] = rng.randbytes(rng.choice([1, 8]))
        case 2:
            data[place : place + 4] = b"\xff\xff\xff\x7f"
        case _:
            data[place] ^= 1 << rng.randrange(8)
    return bytes(data)


def with_text_changed(data, rng):
    """Damages a TOML file's bytes, moves a line, or replaces a value with an awkward one."""
    if rng.random() < 0.25:
        return with_bytes_changed(data, rng)
    text = data.decode()
    if rng.random() < 0.25:
        lines = text.splitlines()
        lines.insert(rng.randrange(len(lines)), lines.pop(rng.randrange(len(lines))))
        return "\n".join(lines).encode()
    value = rng.choice(list(re.finditer(r'(?<== )("[^"]*"|[\w.]+|\[.*\]|\{.*\})', text)))
    return (text[: value.start()] + rng.choice(VALUES) + text[value.end() :]).encode()


def experiment_case(folder, rng):
    path = folder / "e.toml"
    original = rng.choice(sorted((folder / "intact").iterdir()))
    path.write_bytes(with_text_changed(original.read_bytes(), rng))
    experiment = load_experiment(path)
    assert parse_experiment(experiment.to_toml()) == experiment


def lesson_case(folder, rng):
    archives = [folder / "intact"] * 6  # About a quarter of the cases are ZIP archives.
    data = rng.choice([*bundled.lessons().values(), *archives]).read_bytes()
    change = with_bytes_changed if data.startswith(b"PK") else with_text_changed
    (folder / "a.lesson").write_bytes(change(data, rng))
    lesson = load_lesson(folder / "a.lesson")
    assert Lesson.from_table(lesson.to_table()).rounds == lesson.rounds


def idx_case(folder, rng):
    shutil.copytree(folder / "intact", folder / "idx", dirs_exist_ok=True)
    path = rng.choice(sorted((folder / "idx").iterdir()))
    data = path.read_bytes()
    compressed = rng.choice(["never", "before the damage", "after the damage"])
    if compressed == "before the damage":
        data = gzip.compress(data, mtime=0)
    data = with_bytes_changed(data, rng)
    if compressed == "after the damage":
        data = gzip.compress(data)
    path.write_bytes(data)
    dataset = dataset_of(load_experiment().with_values({"data.source": folder / "idx"}))
    assert len(dataset.train) == 40 and dataset.shape == (1, 28, 28)
    assert dataset.labels.max() < len(dataset.classes)


def damage_one_entry(path, rng):
    """Deletes an entry of an HDF5 file, and usually puts something wrong in its place."""
    with h5py.File(path, "r+") as file:
        names = []
        file.visit(names.append)
        name = rng.choice([name for name in names if name.count("/") <= rng.choice([0, 0, 3])])
        del file[name]
        match rng.randrange(5):
            case 0:
                file[name] = rng.choice(["{", "null", "[]", "{}", "7"])
            case 1:
                file[name] = np.zeros(rng.choice([(), (0,), (3, 2)]))
            case 2:
                file.create_dataset(name, (2**40,), "f8", chunks=(1024,))
            case 3:
                file.create_group(name)


def run_case(folder, rng):
    path = folder / "runs" / "a.h5"
    path.parent.mkdir(exist_ok=True)
    data = (folder / "intact").read_bytes()
    if rng.random() < 0.4:
        path.write_bytes(with_bytes_changed(data, rng))
    else:
        path.write_bytes(data)
        damage_one_entry(path, rng)
    assert len(Library(path.parent).list()) == 1
    run = open_run(path)
    json.dumps(
        [
            run.status,
            run.steps,
            run.classes,
            run.metrics,
            run.tricks,
            run.warnings,
            run.loader,
            run.environment,
        ]
    )
    assert run.experiment.seed == 0
    assert all(len(steps) == len(values) for steps, values in map(run.curve, run.metrics))
    assert all(isinstance(values, np.ndarray) for values in run.weights().values())


def try_all(case, folder, seeds):
    """Runs the case once for each seed. A hang ends the process, by an alarm, as a crash does."""
    import resource

    before = psutil.Process().memory_info()
    refused = 0
    resource.setrlimit(resource.RLIMIT_AS, (before.vms + 8 * MOST_BYTES,) * 2)
    for seed in seeds:
        signal.alarm(MOST_SECONDS)
        try:
            case(folder, random.Random(seed))
        except InputError as error:
            assert 10 < len(str(error)) < 900, f"seed {seed}: {error}"
            refused += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before.rss < MOST_BYTES
    assert len(seeds) / 10 < refused < len(seeds)


@pytest.fixture(
    params=[
        pytest.param(range(120), id="120"),
        pytest.param(range(120, 500), id="380 more", marks=pytest.mark.slow),
        pytest.param(
            range(3000), id="3000", marks=[pytest.mark.exhaustive, pytest.mark.timeout(1500)]
        ),
    ]
)
def seeds(request):
    return request.param


def test_damaged_experiments(tmp_path, seeds):
    (tmp_path / "intact").mkdir()
    for name in ("starter", "gan", "regression"):
        experiment = load_experiment(name).with_values({"data.augment": ["flip"]})
        nodes = {}
        for model_name, model in experiment.models.items():
            nodes[f"models.{model_name}.nodes"] = [node.to_table() for node in model.nodes]
        (tmp_path / "intact" / name).write_text(experiment.with_values(nodes).to_toml())
    in_a_process(try_all, experiment_case, tmp_path, seeds)


def test_damaged_lessons(tmp_path, small, seeds):
    data = write_fashion_sample(tmp_path / "idx", 2, 1)
    lesson = lesson_with(small.with_values({"data.source": data}))
    save_lesson(lesson, tmp_path / "intact", files=sorted(data.iterdir()))
    in_a_process(try_all, lesson_case, tmp_path, seeds)


def test_damaged_idx_files(tmp_path, seeds):
    write_fashion_sample(tmp_path / "intact", 40, 10)
    in_a_process(try_all, idx_case, tmp_path, seeds)


def test_damaged_runs(tmp_path, fit, seeds):
    nodes = [{"id": "f", "op": "flatten"}, {"id": "head", "op": "linear"}]
    settings = {"data.image_size": 4, "train.steps": 3, "tricks.histograms": True}
    run = fit({"model.nodes": nodes, **settings})
    run.path.rename(tmp_path / "intact")
    in_a_process(try_all, run_case, tmp_path, seeds)
