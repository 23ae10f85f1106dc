"""Fixtures for every test. A test fails if it leaks a thread or a process."""

import itertools
import os
import threading
from contextlib import suppress

import psutil
import pytest
import torch
from hypothesis import HealthCheck, settings

from tests.support import commands, fork_server, no_syncing
from tests.support.datasets import write_fashion_sample
from tests.support.sshd import running_sshd
from tests.support.stand_in import stand_in
from tests.support.tasks import write_task_data
from tests.support.waiting import wait_for
from workbench_core import Experiment, open_run
from workbench_core.backend.engine.session import Session

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")
fork_server.install()
no_syncing.install()


def pytest_runtest_setup(item):
    fork_server.enabled = item.get_closest_marker("cold_start") is None
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TRICKBENCH_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def generated_data_is_shared(home, tmp_path_factory):
    """Lets the tests that train on the templates' own data generate it only once."""
    shared = tmp_path_factory.getbasetemp() / "generated"
    shared.mkdir(exist_ok=True)
    (home / "cache").mkdir(parents=True)
    with suppress(OSError):  # Windows lets few users make links.
        (home / "cache" / "generated").symlink_to(shared)


def living_children():
    """Lists child processes, except the lasting helpers of multiprocessing and torch.compile."""
    found = []
    for child in psutil.Process().children(recursive=True):
        try:
            line = " ".join(child.cmdline()).strip()
            shared = "compile_worker" in line or "multiprocessing.resource_tracker" in line
            if child.status() != psutil.STATUS_ZOMBIE and not shared:
                found.append(line)
        except psutil.NoSuchProcess:
            pass
    return found


@pytest.fixture(autouse=True)
def no_leaks():
    before = set(threading.enumerate())
    yield

    def leaked():
        threads = [t for t in set(threading.enumerate()) - before if t.is_alive()]
        # Unnamed pools are the compiler's, and tqdm is torch.fx's; ours all have names.
        ours = [
            t
            for t in threads
            if not t.name.startswith(("ThreadPoolExecutor", "Inductor", "Dummy", "tqdm"))
        ]
        return ours + living_children()

    wait_for(lambda: not leaked(), 10, explain=leaked)


@pytest.fixture(scope="session")
def small_data(tmp_path_factory):
    """IDX files with 200 training and 50 validation images."""
    return write_fashion_sample(tmp_path_factory.mktemp("idx"), 200, 50)


@pytest.fixture(scope="session")
def task_data(tmp_path_factory):
    return write_task_data(tmp_path_factory.mktemp("tasks"))


@pytest.fixture
def small(small_data):
    """An experiment with no tricks and seven steps an epoch, of which the last is short."""
    train = {"epochs": 2, "batch_size": 32, "device": "cpu"}
    return Experiment.from_table({"data": {"source": str(small_data)}, "train": train})


@pytest.fixture
def fit(tmp_path, small):
    """Trains in this process. `stop_at` stops after that step, as a signal would."""
    numbers = itertools.count()

    def fit(settings=None, base=small, stop_at=None):
        path = tmp_path / f"run-{next(numbers)}.h5"
        experiment = base.with_values(settings or {})
        if stop_at is None:
            Session(path).start(experiment)
        else:
            commands.start_and_stop(path, experiment, stop_at)
        return open_run(path)

    return fit


@pytest.fixture(scope="session")
def teacher(tmp_path_factory, small_data):
    """The options of distillation from a run of one step on the small data."""
    path = tmp_path_factory.mktemp("teacher") / "teacher.h5"
    table = {"data": {"source": str(small_data)}, "model": {"source": "mlp"}}
    Session(path).start(Experiment.from_table(table | {"train": {"steps": 1, "device": "cpu"}}))
    return {"teacher": str(path)}


@pytest.fixture
def stand_in_gpu():
    """Makes `cuda:0` and `cuda:1` exist in this process. See `tests/support/stand_in`."""
    with stand_in() as gpu:
        yield gpu


@pytest.fixture
def cli():
    """Starts commands in processes of their own, and kills those that a test leaves running."""
    started = []

    def start(*arguments, **options):
        started.append(commands.Command(arguments, **options))
        return started[-1]

    yield start
    for command in started:
        command.kill()


@pytest.fixture
def sshd(tmp_path_factory, monkeypatch):
    """A real SSH server on loopback, as the hosts `lab` and `behind-jump`."""
    with running_sshd(tmp_path_factory.mktemp("sshd"), monkeypatch) as server:
        yield server


@pytest.fixture
def small_file(tmp_path, small):
    path = tmp_path / "small.toml"
    path.write_text(small.to_toml(), "utf-8")
    return path
