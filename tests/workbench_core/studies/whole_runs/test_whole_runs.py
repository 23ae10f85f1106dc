"""Training, reusing and costing the whole runs of studies."""

import csv
import itertools
import shutil
from pathlib import Path
from types import SimpleNamespace

import h5py
import pytest

from tests.support.runs import assert_same_run
from tests.support.saved_studies import HALTS_AT, STEPS, in_a_thread, write_table
from workbench_core import InputError, RunFailed, TrickbenchError, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.errors import Cancelled
from workbench_core.spec.experiment import user_code
from workbench_core.store.checkpoints import list_checkpoints
from workbench_core.store.commands import rate_command, send_command
from workbench_core.studies.branch import make_branch
from workbench_core.studies.listener import Declined, Listener
from workbench_core.studies.trial_runner import TrialRunner

DIVERGES = {"train.optimizer": "sgd", "train.lr": 1e30, "train.weight_decay": 1000}
FAILS = """
from pathlib import Path

class Fails:
    def before_update(self, model, step):
        fault = Path(__file__).with_name("fault")
        if step == 3 and fault.exists():
            raise {"memory": MemoryError(), "disk": OSError("the disk is full")}[fault.read_text()]
        return {"step": step}
"""


def whole_runs(*experiments, timed=False, listener=None):
    """The runs, as a study of their own gets them."""
    with TrialRunner(listener) as runner:
        return runner.whole_runs(experiments, "Training", timed)


@pytest.mark.slow
def test_a_second_study_links_what_the_first_trained_and_a_divergence_too(tiny):
    diverges = tiny.with_values(DIVERGES)
    first, failure = whole_runs(tiny, diverges)
    assert not first.reused and "diverged" in str(failure)
    with TrialRunner() as runner:
        wanted = [tiny.with_values({"name": "Again"}), diverges, tiny.with_values({"seed": 1})]
        cost = runner.announce_cost(wanted)
        again, same_failure, new = runner.whole_runs(wanted, "Training")
        assert (cost.runs, cost.reused, runner.reused_in_last_call) == (1, 2, 2)
    assert again.reused and not new.reused and str(same_failure) == str(failure)
    assert again.path.parent == runner.folder != first.path.parent
    assert again.path.samefile(first.path)
    assert cost.disk_bytes == pytest.approx(new.path.stat().st_size, rel=0.5)


@pytest.mark.slow
def test_a_studys_run_keeps_only_its_weights_and_every_command_works_on_it(tiny, tmp_path, cli):
    experiment = tiny.with_values({"tricks.ema": True})
    (run,) = whole_runs(experiment)
    Session(tmp_path / "plain.h5").start(experiment)
    plain = open_run(tmp_path / "plain.h5")
    assert_same_run(open_run(run.path), plain)
    with h5py.File(run.path) as file:
        assert len(file["checkpoints"]) == 0 and list(file["weights"]) == list(plain.weights())

    assert cli("show", run.path, "--json").json()["status"] == "finished"
    accuracy = cli("evaluate", run.path, "--json").json()["accuracy"]
    assert accuracy == pytest.approx(plain.metrics["val/accuracy"])
    cli("predict", run.path, tiny.data.source, "--out", tmp_path / "labels.csv").wait()
    with (tmp_path / "labels.csv").open() as labels:
        assert len(list(csv.DictReader(labels))) == 120
    for kind in ("safetensors", "script", "report"):
        cli("export", run.path, "--to", kind, "--out", tmp_path / kind).wait()
    assert Session(run.path).resume() == "finished"
    make_branch(run.path, 3, {}, tmp_path / "branch.h5")
    Session(tmp_path / "branch.h5").resume()
    assert_same_run(open_run(tmp_path / "branch.h5"), plain)


@pytest.mark.slow
def test_a_damaged_run_is_not_reused(tiny):
    (first,) = whole_runs(tiny)
    first.path.write_bytes(first.path.read_bytes()[:5000])
    (second,) = whole_runs(tiny)
    assert not second.reused and open_run(second.path).status == "finished"


@pytest.mark.slow
def test_running_out_of_memory_or_disk_is_not_reused(tiny, tmp_path):
    (tmp_path / "fails.py").write_text(FAILS)
    fails = tiny.with_values({"plugins": [str(tmp_path / "fails.py")], "tricks.fails": True})
    user_code.trust(fails.python_files())
    (tmp_path / "fault").write_text("memory")
    (failure,) = whole_runs(fails)
    assert isinstance(failure, RunFailed)
    (tmp_path / "fault").write_text("disk")
    with pytest.raises(TrickbenchError, match="Free some space") as raised:
        whole_runs(fails)
    assert not isinstance(raised.value, RunFailed)  # That would count against the arm.
    (tmp_path / "fault").unlink()
    (run,) = whole_runs(fails)
    assert not run.reused and open_run(run.path).steps == STEPS


@pytest.mark.slow
def test_a_run_whose_process_is_killed_goes_on_from_its_one_checkpoint(gate, home):
    gate.close(1)
    result = in_a_thread(lambda: whole_runs(gate.experiment))
    gate.wait()
    (path,) = home.glob("runs/studies/*/*.h5")
    assert [each.step for each in list_checkpoints(path)] == [HALTS_AT - 1]
    gate.kill_the_halted_process()
    gate.open()
    (run,) = result()
    assert run.contents.events("session") == ["started", "resumed"] and not run.reused


@pytest.mark.slow
def test_two_studies_that_need_one_run_train_it_once(gate):
    gate.close(1)
    first = in_a_thread(lambda: whole_runs(gate.experiment))
    gate.wait()
    polls = itertools.count()
    is_waiting = False

    def open_after_a_while():
        if is_waiting and next(polls) == 5:
            gate.open()
        return False

    with TrialRunner(Listener(cancelled=open_after_a_while)) as runner:
        runner.survey.origin(gate.experiment)
        is_waiting = True
        (second,) = runner.whole_runs([gate.experiment], "Training")
    assert second.reused and second.path.samefile(first()[0].path)


@pytest.mark.slow
def test_a_run_is_dropped_if_its_data_changes_while_it_trains(gate, home):
    gate.close(1)
    result = in_a_thread(lambda: whole_runs(gate.experiment))
    gate.wait()
    write_table(Path(gate.experiment.data.source), seed=1)
    gate.open()
    assert isinstance(result(), InputError) and "The data has changed" in str(result())
    assert not list(home.glob("runs/studies/*/*.h5"))


@pytest.mark.slow
def test_a_run_that_was_steered_by_hand_is_kept_but_never_counted(gate, home):
    gate.close(1)
    with TrialRunner() as runner:
        result = in_a_thread(lambda: runner.whole_runs([gate.experiment], "Training"))
        gate.wait()
        (path,) = home.glob("runs/studies/*/*.h5")
        send_command(path, rate_command(0.5))
        gate.open()
        assert isinstance(result(), Cancelled)
        (run,) = runner.whole_runs([gate.experiment], "Training")
    assert not run.reused and not open_run(run.path).experiment.changes
    (steered,) = runner.folder.glob("set-aside-*.h5")
    assert open_run(steered).experiment.changes


@pytest.mark.slow
def test_only_a_timed_run_stands_in_for_a_timed_one(tiny):
    other = tiny.with_values({"seed": 1})
    whole_runs(tiny)
    assert [run.reused for run in whole_runs(tiny, other, timed=True)] == [False, False]
    assert whole_runs(tiny, timed=True)[0].reused and whole_runs(other)[0].reused


@pytest.mark.slow
def test_a_distributed_run_is_trained_and_reused(tiny):
    distributed = tiny.with_values({"tricks.ddp": {"ranks": 2}})
    (run,) = whole_runs(distributed)
    assert open_run(run.path).tricks["ddp"]["effective"]
    assert whole_runs(distributed)[0].reused


@pytest.mark.slow
def test_the_cost_can_be_declined_and_a_full_disk_refuses_it(tiny, monkeypatch):
    with TrialRunner(Listener(on_cost=lambda cost: False)) as runner:
        with pytest.raises(Declined):
            runner.announce_cost([tiny])
        monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
        with pytest.raises(InputError, match=r"needs .* KiB .* use fewer seeds"):
            runner.announce_cost([tiny])
    assert not runner.folder.exists()


@pytest.mark.slow
def test_the_stated_disk_space_is_close_for_a_model_whose_weights_are_most_of_it(mlp):
    with TrialRunner() as runner:
        wanted = [mlp.with_values({"seed": seed}) for seed in (0, 1)]
        cost = runner.announce_cost(wanted)
        runs = runner.whole_runs(wanted, "Training")
    assert cost.disk_bytes == pytest.approx(sum(run.path.stat().st_size for run in runs), rel=0.15)
