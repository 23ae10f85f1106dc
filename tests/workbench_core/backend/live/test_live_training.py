"""Training modules and Datasets that the caller holds in memory, and going on with such runs."""

import copy
import importlib.util
import pickle
import random
import shutil
import sys
import tempfile
import threading
import time
from os import utime
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.utils.data import DataLoader, Dataset

import workbench_core as tb
from tests.support.live import PLAIN, Net, splits
from tests.support.runs import assert_same_run, first_weights
from workbench_core.backend.engine.session import Session
from workbench_core.backend.export.kinds import export
from workbench_core.backend.live import handover, offering
from workbench_core.cli.show import show
from workbench_core.client.live import live_experiment, live_run
from workbench_core.spec.experiment import live
from workbench_core.spec.protocol.base import ignore_progress

FIXTURE = Path(__file__).parents[3] / "fixtures" / "live.h5"


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """The folder for temporary files. Each test also starts as a process that trained nothing."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    offering.snapshots.clear()
    return folder


@pytest.fixture
def fit_live(fit):
    def fit_live(settings=None, stop_at=None, base=PLAIN, **objects):
        with live_experiment(base, settings, **objects) as experiment:
            return fit(base=experiment, stop_at=stop_at)

    return fit_live


def resume(run, **objects):
    with live_run(run.path, resuming=True, **objects):
        Session(run.path).resume()
    return tb.open_run(run.path)


def random_states():
    return pickle.dumps((torch.get_rng_state().tolist(), np.random.get_state(), random.getstate()))


def test_a_worker_trains_a_copy_of_local_objects_as_plain_pytorch_would(temporary):
    inputs, labels = splits()["train"].tensors

    class Rows(Dataset):
        def __len__(self):
            return len(inputs)

        def __getitem__(self, index):
            return inputs[index], labels[index]

    class Local(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(5, 3)
            self.halved = lambda rows: self.layer(rows) / 2

        def forward(self, rows):
            return self.halved(rows)

    model = Local()
    before = copy.deepcopy(model.state_dict())
    states = random_states()
    data = {"train": DataLoader(Rows(), batch_size=48), "val": splits()["val"]}
    settings = {"train.epochs": 3, "train.weight_decay": 0}
    run = tb.train(PLAIN, settings, model=model, data=data, progress=False)
    trained = run.model()

    assert random_states() == states
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert not list(temporary.glob("trickbench-live-*"))
    assert cloudpickle.dumps.__module__.encode() not in run.path.read_bytes()
    assert "self.layer(rows) / 2" in run.live_code[Local.__qualname__]
    assert (run.steps, run.samples["val"]) == (3, 16)

    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for _ in range(3):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
    expected = model(inputs)
    nn.init.zeros_(model.layer.weight)  # The run's model must not be tied to the caller's.
    assert type(trained) is Local and not trained.training
    torch.testing.assert_close(trained(inputs), expected)
    torch.testing.assert_close(run.model()(inputs), expected)


@pytest.mark.slow
def test_seeds_change_the_initial_weights_of_a_class_but_not_of_a_module(fit_live):
    def initial(model, seed):
        run = fit_live({"seed": seed, "train.steps": 1}, model=model, data=splits())
        return first_weights(run)["hidden.weight"].tolist()

    module = Net()
    assert initial(Net, 0) != initial(Net, 1)
    assert initial(module, 1) == module.hidden.weight.tolist()


def test_a_module_that_was_loaded_by_its_path_travels_with_its_code(tmp_path, monkeypatch):
    def loaded(factor):
        file = tmp_path / f"times_{factor}.py"
        file.write_text(f"def make():\n    return {factor}\n")
        spec = importlib.util.spec_from_file_location("loaded_by_path", file)
        monkeypatch.setitem(sys.modules, spec.name, importlib.util.module_from_spec(spec))
        spec.loader.exec_module(sys.modules[spec.name])
        return sys.modules[spec.name].make

    with (
        live_experiment(PLAIN, model=loaded(2)) as first,
        live_experiment(PLAIN, model=loaded(3)) as second,
    ):
        del sys.modules["loaded_by_path"]
        assert [handover.load(each.models["main"].source)() for each in (first, second)] == [2, 3]


@pytest.mark.slow
def test_a_parametrized_layer_keeps_its_constraint(fit_live):
    module = Net()
    nn.utils.parametrizations.orthogonal(module.hidden)
    weight = fit_live(model=module, data=splits()).model().hidden.weight
    assert not torch.equal(weight, module.hidden.weight)
    torch.testing.assert_close(weight.T @ weight, torch.eye(5), rtol=0, atol=1e-5)


def test_a_head_of_another_width_is_replaced_with_a_warning(fit_live):
    module = Net(num_classes=1000)
    run = fit_live({"train.steps": 1}, model=module, data=splits())
    assert "'head' now has 3 outputs, not 1000" in " ".join(run.warnings)
    assert (run.model().head.out_features, module.head.out_features) == (3, 1000)


@pytest.mark.slow
def test_the_starter_trains_a_module_that_cannot_use_one_of_its_tricks(fit_live, small_data):
    class Viewing(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = nn.Conv2d(1, 2, 7, stride=7)
            self.head = nn.Linear(32, 10)

        def forward(self, images):
            return self.head(self.conv(images).view(-1, 32))

    starter = tb.load_experiment("starter")
    run = fit_live({"train.steps": 2}, base=starter, model=Viewing(), data=small_data)
    assert run.status == "finished" and run.tricks["histograms"]["effective"]
    assert "Use .reshape" in " ".join(run.warnings)


def test_a_stopped_run_resumes_exactly_with_new_objects_that_are_checked(fit_live):
    module = Net()
    whole = fit_live(model=module, data=splits())
    stopped = fit_live(stop_at=2, model=module, data=splits())
    wanted = r'model=<Net>, data=\{"train": <TensorDataset of 48 samples>, "val": <Tensor'
    with pytest.raises(tb.InputError, match=wanted):
        resume(stopped)
    with pytest.raises(tb.InputError, match=wanted):
        Session(stopped.path).resume()  # As the command and the window do.
    with pytest.raises(tb.InputError, match="not the data that this run trained on"):
        resume(stopped, model=Net(), data=splits(seed=1))
    with pytest.raises(tb.InputError, match=r"Tanh.*where that had.*ReLU"):
        resume(stopped, model=Net(activation=nn.Tanh), data=splits())
    assert_same_run(resume(stopped, model=Net(), data=splits()), whole)


@pytest.mark.slow
def test_evaluating_and_predicting_take_the_objects_again(fit_live):
    run = fit_live(model=Net(), data=splits())
    inputs, labels = splits()["val"].tensors
    expected = run.model()(inputs).argmax(dim=1)
    evaluation = tb.evaluate(run.path, data=splits(), progress=False)
    assert f"accuracy {(expected == labels).float().mean():.2%}" in str(evaluation)
    with pytest.raises(tb.InputError, match="not the data that this run trained on"):
        tb.evaluate(run.path, data=splits(seed=1), progress=False)
    offering.snapshots.clear()  # As in another process.
    with pytest.raises(tb.InputError, match=r"predict: model=<Net>\. "):
        tb.predict(run.path, inputs)
    predictions = tb.predict(run.path, inputs, model=Net(), progress=False)
    assert predictions["label"].tolist() == [str(each) for each in expected.tolist()]


@pytest.mark.slow
def test_changed_code_is_named_until_the_caller_accepts_it(fit_live):
    def first():
        class Scaled(Net):
            def forward(self, inputs):
                return super().forward(inputs) * 2

        return Scaled

    def second():
        class Scaled(Net):
            def forward(self, inputs):
                return super().forward(inputs) * 3

        Scaled.__qualname__ = first().__qualname__
        return Scaled

    stopped = fit_live(stop_at=2, model=first(), data=splits())
    with pytest.raises(tb.InputError, match=r"Scaled has changed since this run began"):
        resume(stopped, model=second(), data=splits())
    assert resume(stopped, model=second(), data=splits(), code="current").status == "finished"


def test_a_file_that_names_live_objects_leads_to_no_pickle(fit, tmp_path, monkeypatch):
    with live_experiment(PLAIN, model=Net(), data=splits()) as experiment:
        folder = live.offered[experiment.data.source].parent
        assert folder.stat().st_mode & 0o077 == 0
        shutil.copytree(folder, tmp_path / "kept")
    monkeypatch.setattr(torch, "load", pytest.fail)
    shutil.copytree(tmp_path / "kept", folder)
    with pytest.raises(tb.InputError, match="live object"):
        fit(base=experiment)
    with pytest.raises(tb.InputError, match="Unknown model"):
        PLAIN.with_values({"model.source": f"live:{folder}/0.pt"})


def test_the_folder_of_a_killed_caller_is_removed_by_the_next_call(temporary):
    abandoned = temporary / "trickbench-live-killed"
    abandoned.mkdir()
    (abandoned / live.LOCK).touch()
    with live_experiment(PLAIN, model=Net):
        for lock in temporary.glob(f"*/{live.LOCK}"):
            utime(lock, (0, time.time() - 3600))
        with live_experiment(PLAIN, model=Net):
            assert not abandoned.exists()
            assert len(list(temporary.iterdir())) == 2
        assert len(live.handed_over()) == 1
    assert not live.offered


def locked():
    module = Net()
    module.lock = threading.Lock()
    return module


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: {"model": locked()}, "model= cannot be sent.*cannot pickle '_thread.lock'"),
        (lambda: {"data": (row for row in ())}, "data= cannot be sent.*generator"),
        (lambda: {"data": splits()["val"].tensors}, "TensorDataset"),
        (lambda: {"model": "timm:resnet18"}, "set model.source"),
        (lambda: {"model": nn.DataParallel(Net())}, r"Pass model\.module"),
        (lambda: {"model": {"generator": Net()}}, "unknown model 'generator'"),
        (lambda: {"model": lambda: 3, "data": splits()}, "returned int"),
        (lambda: {"model": Net, "collate": list}, "collate= goes with live Datasets"),
        (lambda: {"model": Net, "settings": {"model.source": "mlp"}}, "Leave one out"),
    ],
)
def test_what_cannot_work_is_refused_and_leaves_nothing(arguments, message, fit_live, temporary):
    with pytest.raises(tb.InputError, match=message):
        fit_live(**arguments())
    assert not list(temporary.glob("trickbench-live-*"))


@pytest.mark.slow
def test_a_stored_live_run_opens_and_exports_without_its_objects(tmp_path, capsys):
    run = tb.open_run(FIXTURE)
    show(FIXTURE)
    assert "finished after 6 steps" in capsys.readouterr().out
    assert run.live_code["Net"].startswith("class Net(nn.Module):")
    for kind in ("safetensors", "csv", "report"):
        export(FIXTURE, kind, tmp_path / kind, ignore_progress)
    assert "The evaluation is left out" in (tmp_path / "report").read_text("utf-8")
    filled = run.model(into=Net())
    torch.testing.assert_close(load_file(tmp_path / "safetensors"), dict(filled.state_dict()))
    inputs, labels = splits()["val"].tensors
    loss = nn.functional.cross_entropy(filled(inputs), labels).item()
    assert loss == pytest.approx(run.metrics["val/loss"], rel=1e-4)
    with pytest.raises(tb.InputError, match=r"run\.model\(into=module\)"):
        run.model()
    for kind in ("onnx", "script"):
        with pytest.raises(tb.InputError, match="live objects"):
            export(FIXTURE, kind, tmp_path / kind, ignore_progress)
