"""Hard example mining: the ranking against a plain dictionary, and runs that use it."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.runs import SGD, assert_same_run
from tests.support.scripts import export_script, run_script
from workbench_core import open_run
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.loaders.base import Loader
from workbench_core.backend.engine.session import Session
from workbench_core.backend.tricks.loss_ranking import LossRanking
from workbench_core.store.checkpoints import list_checkpoints

LINEAR = [{"id": "flat", "op": "flatten"}, {"id": "head", "op": "linear"}]
MINING = SGD | {"model.nodes": LINEAR, "tricks.hard_examples": True}


@settings(max_examples=25)
@given(count=st.integers(2, 200), share=st.floats(0.05, 0.95), rate=st.floats(0.01, 0.95))
def test_each_sample_is_drawn_by_the_rank_of_its_latest_loss(count, share, rate):
    rng = np.random.default_rng(count)
    samples = rng.permutation(2 * count)[:count]
    ranking, latest = LossRanking(samples, share, rate, seed=0), {}
    rounds = ranking.rounds_per_epoch
    for number in range(rounds + 3):
        ranking.start_round(number)
        order = ranking.order(number)
        if number < rounds:
            order = np.array_split(order, rounds)[number]
        else:
            order = order[: math.ceil(count / rounds)]
            easy = sorted(samples, key=latest.get)[: int(share * count)]
            chances = np.where(np.isin(samples, easy), rate, 1)
            draws = np.bincount(order, minlength=2 * count)[samples]
            assert np.abs(draws - len(order) * chances / chances.sum()).max() < 1 + 1e-6

        losses = rng.permutation(len(order)).astype(np.float32) + number / 32
        ranking.record(order, torch.tensor(losses))
        latest |= {sample: losses[order == sample].max() for sample in order}


def test_a_round_draws_no_sample_twice_and_augments_anew(fit, monkeypatch):
    loads, load = [], Loader.load

    def note(loader, batches, epoch=None):
        if epoch is not None:
            loads.append((epoch, np.concatenate(batches)))
        return load(loader, batches, epoch)

    monkeypatch.setattr(Loader, "load", note)
    fit(MINING | {"train.batch_size": 20})
    assert [epoch for epoch, _ in loads] == [0, 1, 2, 3]
    assert [len(set(samples)) for _, samples in loads] == [100] * 4
    assert len({*loads[0][1], *loads[1][1]}) == 200 > len({*loads[2][1], *loads[3][1]})


def saved_losses(run):
    return list_checkpoints(run.path)[-1].read()["tricks"]["hard_examples"]["state"]["earlier"]


def test_it_ranks_by_the_plain_loss_and_leaves_the_first_epoch_alone(fit):
    still = MINING | {"train.lr": 1e-12, "tricks.label_smoothing": True}
    run = fit(still)
    dataset = dataset_of(run.experiment)
    pixels = np.stack([dataset.store.read(index, 1) for index in dataset.train])
    images = torch.tensor(pixels).view(-1, 1, 28, 28) / 255
    labels = torch.tensor(dataset.targets.stacked()[dataset.train])
    expected = torch.nn.functional.cross_entropy(run.model()(images), labels, reduction="none")
    np.testing.assert_allclose(saved_losses(run)[dataset.train], expected.detach(), atol=1e-5)

    _, mined = run.curve("train/loss")
    _, plain = fit(still | {"tricks.hard_examples": False}).curve("train/loss")
    np.testing.assert_array_equal(mined[:7], plain[:7])
    assert mined[7:].mean() > plain[7:].mean()


def test_a_run_of_one_epoch_says_that_it_had_no_effect(fit):
    assert "needs a second epoch" in fit(MINING | {"train.epochs": 1}).warnings[0]


@pytest.mark.slow
def test_two_ranks_share_one_ranking_when_they_train_resume_and_export(fit, tmp_path):
    settings = MINING | {"train.epochs": 3, "data.augment": ["shift"]}
    on_two = settings | {"tricks.ddp": True, "train.batch_size": 16}
    whole, stopped = fit(on_two), fit(on_two, stop_at=10)
    np.testing.assert_allclose(saved_losses(whole), saved_losses(fit(settings)), atol=1e-4)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), whole)
    losses, _ = run_script(export_script(whole, tmp_path / "script")[0], launcher=[])
    np.testing.assert_allclose(losses, whole.curve("train/loss")[1], atol=1e-5)
