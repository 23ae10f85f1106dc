"""What `tb.watch` records, how a watched run ends, and what it does with faults."""

import errno
import os
from argparse import Namespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import workbench_core as tb
from workbench_core.backend.watching.curves import Curves
from workbench_core.backend.watching.faults import Faults
from workbench_core.backend.watching.steps import StepCounter
from workbench_core.client.library import Library, read_curves
from workbench_core.locations import WATCH_OUT_VARIABLE, user_folder
from workbench_core.spec.experiment.metric_names import likeliest_score, split_and_kind
from workbench_core.store.journal import JournalWriter
from workbench_core.store.run import read_contents


@pytest.fixture
def watcher(tmp_path):
    with tb.watch(nn.Linear(2, 2), tmp_path / "run.h5", probe_every=0) as watcher:
        yield watcher


def finish(watcher):
    watcher.close()
    return tb.open_run(watcher.path)


def points(run, metric):
    return list(zip(*(column.tolist() for column in run.curve(metric)), strict=True))


def test_a_run_is_listed_and_can_be_read_while_it_is_live():
    model = nn.Linear(2, 2)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    settings = Namespace(lr=0.5, layers=[2, 2], resume=None)
    with tb.watch(model, name="Mine", settings=settings, total_steps=4) as watcher:
        for step in range(1, 5):
            loss = model(torch.ones(3, 2)).sum()
            loss.backward()
            optimizer.step()
            schedule.step()
            watcher.log(step, {"loss": loss}, epoch=step / 2)
        watcher.log(4, {"val_acc": 0.75})
        [listed] = Library(user_folder("runs")).list()
        assert (listed.name, listed.status, listed.steps) == ("Mine", "running", 4)
        assert (listed.metric, listed.value, listed.model) == ("val_acc", 0.75, "Linear")
    [listed] = Library(user_folder("runs")).list()
    assert listed.settings.keys() == {"script", "model.source", "lr", "layers"}
    run = tb.open_run(watcher.path)
    assert (run.status, run.score, run.warnings) == ("finished", 0.75, [])
    assert points(run, "train/lr") == [(1, 0.5), (2, 0.25), (3, 0.125), (4, 0.0625)]
    assert read_curves(run.path).along("loss", "epoch")[0].tolist() == [0.5, 1, 1.5, 2]
    contents = read_contents(run.path)
    assert contents.tables["memory/process"]["value"][-1] > 0
    timing = contents.tables["timing"].columns()
    assert all(timing[part][0] > 0 for part in ("data", "forward", "backward", "update"))


def test_log_takes_numbers_of_every_kind_and_leaves_out_the_rest(watcher):
    total = torch.zeros(1)
    values = [1, 2.0, np.float32(3), np.array([4]), torch.tensor(5), total.add_(6)]
    for step, value in enumerate(values):
        watcher.log(np.int64(step), {"loss": value, "loss/train": value})
    total.add_(1)
    bad = {"many": torch.ones(2), "word": "high", "loss/value": 1, "a//b": 1, 7: 1}
    for _ in range(2):
        watcher.log(6.0, bad)
    watcher.log({"loss": 1}, 7)
    run = finish(watcher)
    assert points(run, "loss") == [(step, step + 1) for step in range(6)]
    assert sorted(read_curves(run.path).names) == list(run.metrics) == ["loss", "loss/train"]
    assert len(run.warnings) == len(bad) + 1
    assert "has the shape (2,)" in run.warnings[0]


def test_a_tensor_on_another_device_is_not_read_when_it_is_logged():
    warnings = []
    curves = Curves(Faults(warnings.append))
    curves.add(1, "loss", torch.ones((), device="meta"))  # Reading it raises.
    assert (curves.names, warnings) == (["loss"], [])
    with pytest.raises(NotImplementedError):
        curves.take()


def test_steps_that_restart_count_on_and_an_epoch_is_placed_at_the_latest_step(watcher):
    for epoch in range(2):
        for step in range(3):
            watcher.log(step, {"loss": step})
        watcher.log(epoch, {"val/loss": epoch})
    run = finish(watcher)
    assert points(run, "loss") == [(0, 0), (1, 1), (2, 2), (3, 0), (4, 1), (5, 2)]
    assert points(run, "val/loss") == [(2, 0), (5, 1)]
    assert "perhaps at the epoch" in run.warnings[0] and "went back from 2 to 0" in run.warnings[1]


@given(st.lists(st.tuples(st.integers(0, 9), st.sets(st.sampled_from("abc")))))
def test_a_runs_steps_never_fall_and_are_the_loops_own_if_those_never_do(calls):
    counter = StepCounter(Faults(lambda text: None))
    placed = [counter.place(step, names) for step, names in calls]
    assert placed == sorted(placed)
    logged = [step for step, _ in calls]
    assert placed == logged or logged != sorted(logged)


def test_the_usual_spellings_of_metrics_are_understood():
    for name in ("val/loss", "val_loss", "Loss/validation", "eval/loss", "loss_valid"):
        assert split_and_kind(name) == ("val", "loss")
    assert split_and_kind("loss") == split_and_kind("train/loss") == ("train", "loss")
    assert split_and_kind("held_back/macro_f1") == ("held_back", "macro_f1")
    assert likeliest_score(["grad_norm", "loss"]) == "loss"
    assert likeliest_score(["loss", "test_acc", "val_loss", "val_f1"]) == "val_f1"


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (ValueError("no such label"), "failed"),
        (KeyboardInterrupt(), "stopped"),
        (SystemExit(0), "finished"),
        (SystemExit(3), "failed"),
    ],
)
def test_an_exception_ends_the_run_and_goes_on_its_way(watcher, error, status):
    with pytest.raises(type(error)) as raised, watcher:
        watcher.log(1, {"loss": 1})
        watcher.log(2, {"loss": 2})
        raise error
    assert raised.value is error
    run = tb.open_run(watcher.path)
    assert (run.status, run.metrics, list(run.weights())) == (
        status,
        {"loss": 2},
        ["bias", "weight"],
    )
    assert status != "failed" or str(error) in run.error


def test_a_full_disk_warns_once_and_the_run_goes_on_when_there_is_room(
    watcher, monkeypatch, caplog
):
    def no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(JournalWriter, "append", no_space)
        watcher.log(1, {"a": 1})
        watcher.log(2, {"b": 1})
    watcher.log(3, {"c": 1})
    assert caplog.text.count("No space left") == 1 and "resume" not in caplog.text
    run = finish(watcher)
    assert run.metrics == {"c": 1}
    assert "has gaps" in run.warnings[0]


def test_a_run_that_cannot_be_written_warns_and_lets_the_loop_train(tmp_path, caplog):
    (tmp_path / "file").touch()
    with tb.watch(nn.Linear(2, 2), tmp_path / "file" / "run.h5") as watcher:
        watcher.log(1, {"loss": 1})
    assert watcher.path is None and "Could not begin the run" in caplog.text


def test_an_odd_model_warns_and_keeps_its_curves(tmp_path):
    class Odd(nn.Linear):
        def state_dict(self):
            raise RuntimeError("it is secret")

    with tb.watch(Odd(2, 2), tmp_path / "run.h5", metric="f1") as watcher:
        watcher.log(1, {"loss": 1})
    run = tb.open_run(watcher.path)
    assert (run.status, run.metrics) == ("finished", {"loss": 1})
    for words in ("'f1' was never logged", "no histograms", "save the weights: it is secret"):
        assert words in " ".join(run.warnings)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_model_that_takes_no_hooks_warns_and_trains(tmp_path):
    model = torch.jit.script(nn.Linear(2, 2))
    with tb.watch(model, tmp_path / "run.h5") as watcher:
        model(torch.ones(1, 2)).sum().backward()
        watcher.log(1, {"loss": 1})
    run = tb.open_run(watcher.path)
    assert "look inside the model" in run.warnings[0] and run.weights()["bias"].shape == (2,)


def test_pictures_of_changing_sizes_share_one_table(tmp_path):
    model = nn.Conv2d(3, 2, 1)
    with tb.watch(model, tmp_path / "run.h5", probe_every=1) as watcher:
        for step, side in enumerate((8, 12), 1):
            model(torch.linspace(-2, 2, side).expand(2, 3, side, side)).sum().backward()
            watcher.log(step, {"loss": 0})
    pixels = read_contents(watcher.path).tables["images/batch"]["pixels"]
    assert pixels.shape == (4, 8, 8, 3)
    assert (pixels[:, :, 0] == 0).all() and (pixels[:, :, -1] == 255).all()


def test_wrong_arguments_are_refused_before_training(watcher):
    with pytest.raises(tb.InputError, match="already exists"):
        tb.watch(nn.Linear(2, 2), watcher.path)
    with pytest.raises(tb.InputError, match="ModuleDict"):
        tb.watch([nn.Linear(2, 2)])
    with pytest.raises(tb.InputError, match="probe_every"):
        tb.watch(nn.Linear(2, 2), probe_every=-1)


def test_the_environment_can_choose_the_path(tmp_path, monkeypatch):
    monkeypatch.setenv(WATCH_OUT_VARIABLE, str(tmp_path / "chosen.h5"))
    for _ in range(2):
        tb.watch(nn.Linear(2, 2), tmp_path / "mine.h5").close()
    assert sorted(path.name for path in tmp_path.glob("*.h5")) == ["chosen-2.h5", "chosen.h5"]


def test_a_generator_that_runs_after_the_first_backward_pass_has_histograms():
    gan = nn.ModuleDict({"generator": nn.Linear(2, 2), "critic": nn.Linear(2, 1)})
    with tb.watch(gan) as watcher:
        gan.critic(torch.ones(3, 2)).sum().backward()
        loss = gan.critic(gan.generator(torch.ones(3, 2))).sum()
        loss.backward()
        watcher.log(1, {"loss": loss})
    tables = read_contents(watcher.path).tables
    assert {"histograms/activations/generator", "histograms/gradients/generator"} <= tables.keys()


def test_a_validation_without_no_grad_is_not_taken_for_the_training_pass():
    model = nn.Sequential(nn.ReLU(), nn.Linear(2, 1))
    with tb.watch(model) as watcher:
        model.eval()(torch.full((3, 2), 1000.0))
        loss = model.train()(torch.arange(6.0).view(3, 2)).sum()
        loss.backward()
        watcher.log(1, {"loss": loss})
    tables = read_contents(watcher.path).tables
    assert tables["histograms/activations/0"]["high"].tolist() == [5]
    assert "histograms/gradients/1" in tables
