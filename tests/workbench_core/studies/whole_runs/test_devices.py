"""How studies share the devices with the queue, and with each other."""

import threading
from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest

from tests.support.saved_studies import in_a_thread
from tests.support.waiting import wait_for
from workbench_core.backend.engine import hardware
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service.dispatch import handle
from workbench_core.backend.service.handlers import machine as machine_handlers
from workbench_core.errors import Cancelled
from workbench_core.spec.protocol.whole_runs import PlacementRequest
from workbench_core.store.activity import active_paths, listed_as_active
from workbench_core.store.commands import send_command
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.lock import WriterLock, is_locked
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.listener import Listener
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.whole_runs import pool, training
from workbench_core.studies.whole_runs.pool import DevicePool
from workbench_core.studies.whole_runs.quiet import Machine

GPUS = ["cuda:0", "cuda:1", "cuda:2"]


@dataclass
class Meeting:
    """A task that ends only once enough others are running beside it."""

    barrier: threading.Barrier
    devices: list = field(default_factory=GPUS.copy)
    takes_all_devices: bool = False
    device: str = ""
    locked: list = field(default_factory=list)

    def claim(self, device):
        return True

    def run(self, device):
        self.device = device
        self.barrier.wait(20)
        self.locked = locked_devices()
        self.barrier.wait(20)

    def stop(self, at_once):
        self.barrier.abort()


def locked_devices():
    return [device for device in (*GPUS, "cpu") if is_locked(JobFolder().lock_file(device))]


@pytest.fixture
def queue_takes():
    """Holds a device's lock, as the queue's runner for it does."""
    with ExitStack() as locks:

        def take(device):
            JobFolder().path.mkdir(parents=True, exist_ok=True)
            lock = WriterLock(JobFolder().lock_file(device))
            assert lock.acquire()
            locks.callback(lock.release)
            return lock

        yield take


@pytest.fixture
def dispatched(monkeypatch):
    """The devices that were locked each time that the queue was started."""
    calls = []
    monkeypatch.setattr(pool, "dispatch", lambda folder: calls.append(locked_devices()))
    return calls


def test_tasks_run_at_once_on_the_free_devices_which_are_then_handed_back(queue_takes, dispatched):
    queue_takes("cuda:1")
    barrier = threading.Barrier(2)
    tasks = [Meeting(barrier) for _ in range(4)]
    DevicePool().run(tasks, tick=lambda: None)
    assert sorted(task.device for task in tasks) == ["cuda:0", "cuda:0", "cuda:2", "cuda:2"]
    assert all(task.locked == GPUS for task in tasks)
    assert dispatched[-1] == ["cuda:1"]


def test_with_no_free_device_tasks_share_one_with_the_queue(queue_takes, dispatched):
    queue_takes("cpu")
    tasks = [Meeting(threading.Barrier(1), ["cpu"]) for _ in range(2)]
    DevicePool().run(tasks, tick=lambda: None)
    assert [task.device for task in tasks] == ["cpu", "cpu"] and not dispatched


def test_a_distributed_task_takes_every_device():
    task = Meeting(threading.Barrier(1), takes_all_devices=True)
    DevicePool().run([task], tick=lambda: None)
    assert task.locked == GPUS and not locked_devices()


def test_cancelling_stops_the_tasks_and_frees_their_devices(dispatched):
    task = Meeting(threading.Barrier(2))

    def tick():
        if task.device:
            raise Cancelled("Cancelled.")

    with pytest.raises(Cancelled):
        DevicePool().run([task], tick)
    assert task.barrier.broken and dispatched == [[]]


def test_only_gpus_of_one_model_share_a_study(tiny, monkeypatch):
    names = {"cuda:0": "A100", "cuda:1": "T4", "cuda:2": "A100", "cpu": "Xeon"}
    for module in (hardware, machine_handlers):
        monkeypatch.setattr(module, "list_devices", names.copy)
    monkeypatch.setattr("torch.cuda.get_device_name", lambda device: names[str(device)])
    placement = handle(PlacementRequest(tiny.with_values({"train.device": "auto"})))
    assert (placement.devices, placement.hardware.device_name) == (["cuda:0", "cuda:2"], "A100")


@pytest.mark.slow
def test_real_runs_train_in_a_process_for_each_device(gate, monkeypatch):
    """The CPU stands in for two devices. The second run ends while the first is halted."""
    train_request = training.TrainRequest
    monkeypatch.setattr(
        training,
        "TrainRequest",
        lambda experiment, out: train_request(experiment.with_values({"train.device": "cpu"}), out),
    )
    short = gate.experiment.with_values({"train.steps": 2})
    gate.close(1)

    def progress(doing, done, total):
        if done == 1:
            gate.open()

    with TrialRunner(Listener(progress)) as runner:
        placement = runner.survey.placement(short).model_copy(update={"devices": GPUS[:2]})
        monkeypatch.setattr(runner.survey, "placement", lambda experiment: placement)
        runs = runner.whole_runs([gate.experiment, short], "Training")
    assert [run.contents.facts["progress"]["step"] for run in runs] == [6, 2]
    assert not locked_devices()


def a_machine(folder, **callbacks):
    return Machine(lambda: folder, lambda: ["cpu"], Listener(**callbacks))


def test_timing_waits_for_the_queue_and_then_keeps_it_from_starting(
    tmp_path, queue_takes, dispatched
):
    lock = queue_takes("cpu")
    said = []

    def progress(doing, done, total):
        said.append(doing)
        lock.release()

    machine = a_machine(tmp_path, progress=progress, timing_ended=lambda: said.append("ended"))
    assert machine.disturbance() == "the queue"
    machine.hold()
    assert said == ["Waiting for the queue to end, to take timings"]
    assert locked_devices() == ["cpu"] and not machine.disturbance()
    machine.release()
    assert dispatched == [[]] and said[-1] == "ended"


def test_timing_waits_until_the_window_agrees_and_can_be_cancelled(tmp_path):
    machine = a_machine(tmp_path, may_time=lambda: False, cancelled=lambda: True)
    with pytest.raises(Cancelled):
        machine.hold()
    assert not machine.is_held and not locked_devices()


def test_studies_wait_for_each_others_timings_and_timings_for_their_training(tmp_path):
    timing = a_machine(tmp_path / "first")
    other = a_machine(tmp_path / "second", progress=lambda *_: timing.release())
    timing.hold()
    assert other.disturbance() == "another study's timings"
    with other.shared():
        assert not timing.is_held
        assert timing.disturbance() == "another study"
    assert not timing.disturbance()


def test_a_run_disturbs_timings_wherever_its_file_is_unless_it_is_paused(gate, tmp_path):
    machine = a_machine(tmp_path / "study")
    path = tmp_path / "elsewhere.h5"
    gate.close(0)
    result = in_a_thread(lambda: Session(path).start(gate.experiment))
    gate.wait()
    assert machine.disturbance() == "the run elsewhere.h5"
    send_command(path, "pause")
    gate.open()
    wait_for(lambda: not machine.disturbance())
    assert active_paths() == [path]
    send_command(path, "continue")
    assert result() == "finished" and not active_paths()


@pytest.mark.slow
def test_a_timed_run_starts_again_if_other_work_begins(gate, tmp_path):
    gate.close(1)
    said = []
    with TrialRunner(Listener(lambda doing, *_: said.append(doing))) as runner:
        result = in_a_thread(lambda: runner.whole_runs([gate.experiment], "Training", timed=True))
        gate.wait()
        (path,) = runner.folder.glob("*.h5")
        with listed_as_active(tmp_path / "other.h5"):
            wait_for(LiveFolder(path).commands.read_bytes)
            gate.open()
            wait_for(lambda: "Waiting for the run other.h5 to end, to take timings" in said)
        (run,) = result()
    assert run.contents.events("session") == ["started"] and not run.contents.events("command")
