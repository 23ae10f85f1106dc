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


def with_bytes_changed(data, draws):
    data = bytearray(data)
    place = draws.randrange(min(draws.choice([16, 2000, len(data)]), len(data)))
    match draws.randrange(4):
        case 0:
            del data[place:]
        case 1:
            data[place:place] = draws.randbytes(draws.choice([1, 8]))
        case 2:
            data[place : place + 4] = b"\xff\xff\xff\x7f"
        case _:
            data[place] ^= 1 << draws.randrange(8)
    return bytes(data)


def with_text_changed(data, draws):
    if draws.random() < 0.25:
        return with_bytes_changed(data, draws)
    text = data.decode()
    if draws.random() < 0.25:
        lines = text.splitlines()
        lines.insert(draws.randrange(len(lines)), lines.pop(draws.randrange(len(lines))))
        return "\n".join(lines).encode()
    value = draws.choice(list(re.finditer(r'(?<== )("[^"]*"|[\w.]+|\[.*\]|\{.*\})', text)))
    return (text[: value.start()] + draws.choice(VALUES) + text[value.end() :]).encode()


def experiment_case(folder, draws):
    path = folder / "e.toml"
    path.write_bytes(
        with_text_changed(draws.choice(sorted((folder / "sound").iterdir())).read_bytes(), draws)
    )
    experiment = load_experiment(path)
    assert parse_experiment(experiment.to_toml()) == experiment


def lesson_case(folder, draws):
    data = draws.choice([*bundled.lessons().values(), *[folder / "sound"] * 6]).read_bytes()
    change = with_bytes_changed if data.startswith(b"PK") else with_text_changed
    (folder / "a.lesson").write_bytes(change(data, draws))
    lesson = load_lesson(folder / "a.lesson")
    assert Lesson.from_table(lesson.to_table()).rounds == lesson.rounds


def idx_case(folder, draws):
    shutil.copytree(folder / "sound", folder / "idx", dirs_exist_ok=True)
    path = draws.choice(sorted((folder / "idx").iterdir()))
    data, packing = path.read_bytes(), draws.randrange(3)
    data = with_bytes_changed(gzip.compress(data, mtime=0) if packing == 1 else data, draws)
    path.write_bytes(gzip.compress(data) if packing == 2 else data)
    dataset = dataset_of(load_experiment().with_values({"data.source": folder / "idx"}))
    assert len(dataset.train) == 40 and dataset.shape == (1, 28, 28)
    assert dataset.labels.max() < len(dataset.classes)


def run_case(folder, draws):
    path, names = folder / "runs" / "a.h5", []
    path.parent.mkdir(exist_ok=True)
    data = (folder / "sound").read_bytes()
    path.write_bytes(with_bytes_changed(data, draws) if (raw := draws.random() < 0.4) else data)
    if not raw:
        with h5py.File(path, "r+") as file:
            file.visit(names.append)
            name = draws.choice([n for n in names if n.count("/") <= draws.choice([0, 0, 3])])
            del file[name]
            match draws.randrange(5):
                case 0:
                    file[name] = draws.choice(["{", "null", "[]", "{}", "7"])
                case 1:
                    file[name] = np.zeros(draws.choice([(), (0,), (3, 2)]))
                case 2:
                    file.create_dataset(name, (2**40,), "f8", chunks=(1024,))
                case 3:
                    file.create_group(name)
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


def try_all(case, folder, count):
    """An alarm ends the process; so does a crash in a library."""
    import resource

    before, refused = psutil.Process().memory_info(), 0
    resource.setrlimit(resource.RLIMIT_AS, (before.vms + 8 * MOST_BYTES,) * 2)
    for seed in range(count):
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
    assert count / 10 < refused < count


@pytest.fixture(
    params=[120, pytest.param(3000, marks=[pytest.mark.slow, pytest.mark.timeout(1500)])]
)
def count(request):
    return request.param


def test_experiments(tmp_path, count):
    (tmp_path / "sound").mkdir()
    for name in ("starter", "gan", "regression"):
        experiment = load_experiment(name).with_values({"data.augment": ["flip"]})
        nodes = {
            f"models.{n}.nodes": [x.to_table() for x in m.nodes]
            for n, m in experiment.models.items()
        }
        (tmp_path / "sound" / name).write_text(experiment.with_values(nodes).to_toml())
    in_a_process(try_all, experiment_case, tmp_path, count)


def test_lessons(tmp_path, small, count):
    data = write_fashion_sample(tmp_path / "idx", 2, 1)
    lesson = lesson_with(small.with_values({"data.source": data}))
    save_lesson(lesson, tmp_path / "sound", files=sorted(data.iterdir()))
    in_a_process(try_all, lesson_case, tmp_path, count)


def test_idx_files(tmp_path, count):
    write_fashion_sample(tmp_path / "sound", 40, 10)
    in_a_process(try_all, idx_case, tmp_path, count)


def test_runs(tmp_path, fit, count):
    nodes = [{"id": "f", "op": "flatten"}, {"id": "head", "op": "linear"}]
    fit(
        {"model.nodes": nodes, "data.image_size": 4, "train.steps": 3, "tricks.histograms": True}
    ).path.rename(tmp_path / "sound")
    in_a_process(try_all, run_case, tmp_path, count)
