"""The queue and studies on a host, which is the tests' own sshd."""

from contextlib import ExitStack
from pathlib import Path

import pytest

import workbench_core as tb
from tests.support.runs import assert_same_run, sessions
from tests.support.saved_studies import in_a_thread
from tests.support.sweeps import plan_of, planned_jobs, runners
from tests.support.waiting import wait_for
from workbench_core import open_run
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.store.activity import listed_as_active
from workbench_core.store.ticket import host_of
from workbench_core.studies import queue
from workbench_core.studies.conduct import conduct
from workbench_core.studies.listener import Listener
from workbench_core.studies.saved.question import Question
from workbench_core.studies.saved.study import studies_folder

pytestmark = pytest.mark.slow

HALT = """
import os
import time
from pathlib import Path


class Halt:
    def before_update(self, model, step):
        folder = Path({folder!r})
        if step == 100:
            (folder / f"reached-{{os.getpid()}}").touch()
            while (folder / "closed").exists():
                time.sleep(0.02)
        return {{"step": step}}
"""


class Halt:
    """While it is closed, a run waits in its last step. Trials end before that step."""

    def __init__(self, folder, experiment):
        self._folder = folder
        plugin = folder / "code" / "halt.py"
        plugin.parent.mkdir()
        plugin.write_text(HALT.format(folder=str(folder)))
        user_code.trust([plugin])
        values = {"plugins": [str(plugin)], "tricks.halt": True, "train.steps": 100}
        self.experiment = experiment.with_values(values)
        (folder / "closed").touch()

    def processes(self):
        """How many processes have come to that step."""
        return len(list(self._folder.glob("reached-*")))

    def open(self):
        (self._folder / "closed").unlink(missing_ok=True)


@pytest.fixture
def halt(tmp_path, tiny):
    halt = Halt(tmp_path, tiny)
    yield halt
    halt.open()


def test_a_job_waits_for_its_host_and_trains_once_though_its_runner_dies(
    sshd, cli, fit, folder, halt
):
    folder.pause(True)
    (job,) = planned_jobs(plan_of(), halt.experiment)
    job.devices = ["cpu"]
    queue.enqueue(folder, [job])
    (row,) = cli("queue", "submit", "--on", "lab", "--json").json()
    assert (row["state"], row["host"]) == ("waiting", "lab")
    with sshd.down():
        cli("queue", "start").wait()
        wait_for(lambda: "lab" in folder.read(job.id).error, 30)
        assert not folder.read(job.id).outcome
    wait_for(halt.processes)
    (runner,) = runners(folder)
    runner.kill()
    sshd.cut()
    wait_for(lambda: folder.state(job) == "waiting", 10)
    assert host_of(Path(job.out)) == "lab"
    waiting = cli("queue", "wait", "--json")
    wait_for(lambda: folder.state(job) == "running", 30)
    halt.open()
    (row,) = waiting.json()
    assert (row["state"], row["host"], row["error"]) == ("finished", "lab", "")
    assert halt.processes() == 1
    assert sessions(job.out) == ["started", "came home from lab"]
    assert_same_run(open_run(job.out), fit(base=halt.experiment))


def test_a_verdict_shares_its_seeds_among_machines_and_survives_a_cut(sshd, fit, halt):
    def ask(on):
        change = {"train.lr": 0.01}
        return tb.verdict(halt.experiment, change, seeds=2, only="quality", on=on, progress=False)

    result = in_a_thread(lambda: ask(["local", "lab"]))
    wait_for(lambda: halt.processes() == 2)
    sshd.cut()
    halt.open()
    verdict = result()
    assert "shared among local and lab" in " ".join(verdict.notes)
    runs = [open_run(path) for path in studies_folder().glob("*/*.h5")]
    from_lab = [run for run in runs if "came home from lab" in sessions(run.path)]
    assert len(runs) == 4 and [run.experiment.seed for run in from_lab] == [1, 1]
    for run in from_lab:
        settings = {"seed": 1, "train.lr": run.experiment.train.lr}
        assert_same_run(run, fit(settings, base=halt.experiment))
    alone = ask(())  # Only the runs that this machine trained may stand in for its own.
    assert alone.reused == 2 and alone.quality == verdict.quality


def test_timings_wait_for_a_quiet_host_which_alone_has_the_data(
    sshd, tiny, short_timings, tmp_path, monkeypatch
):
    experiment = tiny.with_values({"data.source": f"host:{tmp_path / 'table.csv'}"})
    other_work = ExitStack()
    with monkeypatch.context() as on_the_host:
        on_the_host.setenv("TRICKBENCH_HOME", str(sshd.home))
        other_work.enter_context(listed_as_active(tmp_path / "theirs.h5"))
    said = []

    def progress(doing, done, total):
        said.append(doing)
        if "theirs.h5" in doing:
            other_work.close()

    question = Question(
        kind="verdict",
        experiment=experiment,
        tried={"train.batch_size": 16},
        settings=VerdictSettings(quick=True),
        hosts=("lab",),
    )
    with other_work, listed_as_active(tmp_path / "on-the-laptop.h5"):
        study = conduct(question, Listener(progress))
    assert "Waiting for the run theirs.h5 to end, to take timings" in said
    (row,) = study.rows
    assert row.device.endswith("(host lab)") and row.speed.estimate > 0 and row.memory.estimate > 0
    assert study.origins[0].hardware.host == "lab" and not study.outdated_reason()
