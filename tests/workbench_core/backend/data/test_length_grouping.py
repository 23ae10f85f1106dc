"""Batches of texts are grouped by length and trimmed, and every text still comes once an epoch."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.runs import assert_same_run
from tests.support.scripts import export_script, run_script
from tests.support.tasks import tiny, write_reviews
from workbench_core import open_run
from workbench_core.backend.data.dataset import dataset_of, open_dataset
from workbench_core.backend.data.grouping import largest_step, typical_steps
from workbench_core.backend.data.lengths import grouped_by_length
from workbench_core.backend.data.loaders.base import Loader
from workbench_core.backend.data.order import epoch_order, round_at
from workbench_core.backend.engine.session import Session
from workbench_core.spec.experiment.changes import Change
from workbench_core.spec.experiment.data_options import DataOptions


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    """Two epochs of twelve steps, the last of which is smaller."""
    folder = tmp_path_factory.mktemp("texts")
    write_reviews(folder / "reviews.csv", 100)
    settings = {"train.steps": 24, "train.batch_size": 8, "model.source": "bag-of-words"}
    return tiny("text_classification", folder, settings)


@pytest.fixture
def loaded(monkeypatch):
    """The epoch, the samples and the ids of each batch that is handed over."""
    batches = []
    load = Loader.load

    def recording(self, wanted, epoch=None):
        for batch in load(self, wanted, epoch):
            batches.append((epoch, batch.samples.copy(), batch.data["inputs"].numpy().copy()))
            yield batch

    monkeypatch.setattr(Loader, "load", recording)
    return batches


def samples_in(loaded, epoch):
    return np.concatenate([samples for number, samples, _ in loaded if number == epoch])


def padding_share(lengths, order, size):
    batches = [lengths[order[start : start + size]] for start in range(0, len(order), size)]
    return 1 - lengths[order].sum() / sum(len(batch) * batch.max() for batch in batches)


@given(st.integers(1, 400), st.integers(1, 20), st.integers(1, 4), st.integers(0, 99))
def test_grouping_keeps_every_draw_within_its_round(count, size, rounds, seed):
    random = np.random.default_rng(seed)
    order, lengths = random.integers(0, 300, count), random.integers(1, 50, 300)
    grouped = grouped_by_length(order, lengths, size, seed, 0, rounds)
    round_of = np.array([round_at(0, at - at % size, count, rounds) for at in range(count)])
    for number in range(rounds):
        assert sorted(grouped[round_of == number]) == sorted(order[round_of == number])


def test_grouping_cuts_padding_and_leaves_the_batches_shuffled():
    dataset = open_dataset(DataOptions(source="toy-reviews"), 0, "text_classification")
    lengths = dataset.store.lengths()
    plain = [epoch_order(dataset.train, 0, epoch) for epoch in (0, 1)]
    first, second = (grouped_by_length(plain[epoch], lengths, 32, 0, epoch) for epoch in (0, 1))
    assert padding_share(lengths, plain[0], 32) > 0.5
    assert padding_share(lengths, first, 32) < 0.08

    steps = [order[: 84 * 32].reshape(84, 32) for order in (first, second)]
    longest = lengths[steps[0]].max(axis=1)
    assert abs(np.corrcoef(longest, np.arange(84))[0, 1]) < 0.3
    assert abs(np.corrcoef(longest[:-1], longest[1:])[0, 1]) < 0.3
    kept_together = [max(len(set(step) & set(other)) for other in steps[1]) for step in steps[0]]
    assert np.mean(kept_together) < 16

    timed = typical_steps(dataset, 10, 32)
    assert np.mean([lengths[step].max() for step in timed]) == pytest.approx(longest.mean(), 0.1)
    assert lengths[largest_step(dataset, timed[0])].max() == lengths[dataset.train].max()


def test_a_run_trims_its_batches_and_takes_each_text_once(fit, experiment, loaded):
    dataset = dataset_of(experiment)
    padding_id = dataset.details["padding_id"]
    shares = {}
    for is_on in (True, False):
        loaded.clear()
        fit({"data.group_by_length": is_on}, experiment)
        for epoch in (0, 1):
            assert sorted(samples_in(loaded, epoch)) == dataset.train.tolist()
        for _, samples, ids in loaded:
            assert (ids[:, -1] != padding_id).any()
            assert (ids != padding_id).sum(axis=1).tolist() == [
                len(dataset.listing.cells_of(each)[0].text.split()) for each in samples
            ]
        trained = np.concatenate([ids.ravel() for epoch, _, ids in loaded if epoch is not None])
        shares[is_on] = (trained == padding_id).mean()
        validated = dataset.store.lengths()[samples_in(loaded, None)[-len(dataset.val) :]]
        assert validated.tolist() == sorted(validated, reverse=True)
    assert shares[True] < shares[False] / 2
    assert samples_in(loaded, 1).tolist() == epoch_order(dataset.train, 0, 1).tolist()


@pytest.mark.parametrize("change", [{"train.batch_size": 5}, {"data.group_by_length": False}])
def test_a_change_within_an_epoch_neither_repeats_nor_skips_a_text(fit, experiment, loaded, change):
    changed = experiment.with_change(Change(3, change))
    whole = fit({}, changed)
    assert sorted(samples_in(loaded, 0)) == dataset_of(experiment).train.tolist()
    stopped = fit({}, changed, stop_at=6)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), whole)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{"tricks.accumulation": {"steps": 2}}, {"tricks.ddp": True}],
    ids=["accumulation", "ddp"],
)
def test_parts_of_a_step_equal_one_large_batch(fit, experiment, settings):
    whole = fit({}, experiment)
    parts = fit(settings | {"train.batch_size": 4}, experiment)
    np.testing.assert_allclose(parts.curve("train/loss"), whole.curve("train/loss"), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("trick", ["set_to_none", "balanced_sampling", "hard_examples"])
def test_the_script_groups_as_the_run_does(fit, experiment, tmp_path, loaded, trick):
    run = fit({f"tricks.{trick}": True}, experiment)
    assert run.tricks[trick]["effective"]
    lengths = [ids.shape[1] for epoch, _, ids in loaded if epoch is not None]
    assert min(lengths) <= 4  # Eight random texts would hardly all be so short.
    script, _ = export_script(run, tmp_path)
    losses, _ = run_script(script)
    np.testing.assert_allclose(losses, run.curve("train/loss")[1], rtol=1e-6)
