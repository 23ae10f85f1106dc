"""Training and resuming from Python."""

import subprocess
import sys

import pytest
import torch

import workbench_core as tb
from tests.support.runs import assert_same_run
from workbench_core.client.progress import ProgressDisplay


def test_train_returns_the_run_and_leaves_the_callers_random_state_alone(small, fit, home):
    torch.manual_seed(7)
    state = torch.get_rng_state()
    run = tb.train(small, {"train.lr": 0.01})
    assert torch.equal(state, torch.get_rng_state())
    steps, loss = run.curve("train/loss")
    assert list(steps) == list(range(1, 15)) and loss[-1] < loss[0]
    assert run.path.parent == home / "runs"
    assert_same_run(run, fit({"train.lr": 0.01}))


def test_resume_finishes_a_stopped_run(fit):
    assert_same_run(tb.resume(fit(stop_at=3).path), fit())


def test_errors_cross_from_the_worker_with_their_kind_and_key(tmp_path):
    with pytest.raises(tb.InputError, match="does not exist") as caught:
        tb.train("starter", {"data.source": tmp_path / "nowhere"})
    assert caught.value.key == "data.source"


def test_the_public_names_and_the_window_import_no_torch():
    program = (
        "import sys, workbench_core as tb, app.shell.window;"
        "[getattr(tb, name) for name in tb.__all__ if name not in ('watch', 'Watcher')];"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_an_interrupt_saves_a_checkpoint_and_says_how_to_resume(small, monkeypatch, capsys):
    watch = ProgressDisplay.watch

    def interrupt_once_it_trains(display, records):
        watch(display, records)
        if any(getattr(record, "table", "") == "metrics/train/loss" for record in records):
            raise KeyboardInterrupt

    monkeypatch.setattr(ProgressDisplay, "watch", interrupt_once_it_trains)
    with pytest.raises(KeyboardInterrupt) as caught:
        tb.train(small, {"train.epochs": 1000})
    run = tb.open_run(caught.value.run)
    assert run.status == "stopped" and run.steps > 0 and run.weights()
    expected = f"Stopped after step {run.steps}. Continue with tb.resume({str(run.path)!r})."
    assert str(caught.value) == expected
    output = capsys.readouterr()
    assert output.out == "" and output.err != ""
