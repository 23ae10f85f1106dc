"""Dividing data into folds, compared with scikit-learn's."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from tests.support.datasets import write_classes
from tests.support.scripts import export_script, run_script
from tests.support.tasks import OTHER_TASKS, tiny
from workbench_core import Experiment, InputError
from workbench_core.backend.data import splits
from workbench_core.backend.data.dataset import dataset_of as dataset_of_experiment
from workbench_core.backend.service import dataset_cache
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.studies.folds.experiments import fold_experiments


def open_folds(experiment, folds, repeat=0):
    return [dataset_of_experiment(each) for each in fold_experiments(experiment, folds, repeat)]


def assert_partition(datasets, pool):
    assert sorted(np.concatenate([dataset.val for dataset in datasets])) == sorted(pool)
    for dataset in datasets:
        assert len(dataset.val) and sorted([*dataset.train, *dataset.val]) == sorted(pool)


def class_counts(folds, labels):
    return np.array([np.bincount(labels[fold], minlength=labels.max() + 1) for fold in folds])


def table(path, rows, header="value,label", **options):
    """An experiment on a table with those rows."""
    path.write_text("\n".join([header, *rows]))
    data = {"source": str(path), **options}
    train = {"steps": 4, "threads": 1, "device": "cpu"}
    return Experiment.from_table({"data": data, "model": {"source": "mlp"}, "train": train})


@pytest.mark.filterwarnings("ignore:The least populated class")
@given(st.lists(st.integers(1, 40), max_size=5), st.integers(2, 7), st.integers(0, 9))
def test_each_fold_has_as_many_of_each_class_as_scikit_learn_gives_it(counts, count, seed):
    labels = np.repeat(np.arange(len(counts) + 1), [7, *counts])
    samples = np.arange(len(labels))
    ours = splits.stratified_folds(samples, labels, count, seed)
    theirs = [val for _, val in StratifiedKFold(count).split(samples, labels)]
    assert sorted(np.concatenate(ours)) == samples.tolist()
    np.testing.assert_array_equal(class_counts(ours, labels), class_counts(theirs, labels))


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3)), min_size=1, max_size=60),
    st.integers(1, 10),
    st.integers(0, 9),
)
def test_groups_stay_whole_and_no_fold_is_empty(rows, count, seed):
    groups, labels = np.array(rows).T
    count = min(count, len(set(groups)))
    folds = splits.grouped_folds(np.arange(len(rows)), labels, groups, count, seed)
    assert sorted(np.concatenate(folds)) == list(range(len(rows)))
    assert len(folds) == count and all(map(len, folds))
    assert sum(len(set(groups[fold])) for fold in folds) == len(set(groups))


@pytest.mark.parametrize("one_class_each", [True, False])
def test_grouped_folds_are_about_as_even_as_scikit_learns(one_class_each):
    unevenness = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        groups = np.repeat(np.arange(60), rng.geometric(0.15, 60))
        labels = rng.choice(3, len(groups), p=[0.6, 0.25, 0.15])
        if one_class_each:
            labels = labels[groups]
        samples = np.arange(len(groups))
        ours = splits.grouped_folds(samples, labels, groups, 5, seed)
        theirs = [val for _, val in StratifiedGroupKFold(5).split(samples, labels, groups)]
        shares = [class_counts(folds, labels) / np.bincount(labels) for folds in (ours, theirs)]
        unevenness.append([each.std(axis=0).mean() for each in shares])
    ours, theirs = np.mean(unevenness, axis=0)
    assert ours < 1.25 * theirs


@pytest.mark.parametrize("task", OTHER_TASKS)
def test_folds_partition_every_tasks_data(task, task_data):
    experiment = tiny(task, task_data)
    whole = dataset_of_experiment(experiment)
    datasets = open_folds(experiment, 3)
    assert_partition(datasets, [*whole.train, *whole.val])
    assert len({dataset.fingerprint for dataset in datasets}) == 3


def test_joined_sources_pool_their_validation_split_and_keep_their_test_split(tmp_path, small):
    for split, count in (("train", 6), ("val", 2), ("test", 3)):
        write_classes(tmp_path / "first" / split, {"cat": count, "dog": count})
    write_classes(tmp_path / "second", {"cat": 4, "owl": 4})
    experiment = small.with_values({"data.source": [tmp_path / "first", tmp_path / "second"]})
    whole = dataset_of_experiment(experiment)
    datasets = open_folds(experiment, 4)
    assert_partition(datasets, [*whole.train, *whole.val])
    for dataset in datasets:
        assert dataset.test.tolist() == whole.test.tolist() and len(whole.test) == 6
        assert np.bincount(dataset.labels[dataset.val]).tolist() == [3, 2, 1]
        assert any("validation split (4 samples) is pooled" in each for each in dataset.warnings)


def test_a_share_thins_only_the_training_folds_and_a_repeat_draws_others(small):
    whole = open_folds(small, 5)
    halved = open_folds(small.with_values({"data.share": 0.5}), 5)
    for full, half, repeated in zip(whole, halved, open_folds(small, 5, repeat=1), strict=True):
        assert half.val.tolist() == full.val.tolist() != repeated.val.tolist()
        assert set(half.train) < set(full.train) and abs(len(half.train) - 100) <= 5
    seeds = [each.seed for repeat in (0, 1) for each in fold_experiments(small, 5, repeat)]
    assert len(set(seeds)) == 10


def test_a_split_seed_fixes_the_split_and_auto_is_the_seed(tmp_path):
    experiment = table(tmp_path / "t.csv", [f"{i},{i % 2}" for i in range(60)], share=0.5)

    def fingerprint(seed, split_seed="auto"):
        values = {"seed": seed, "data.split_seed": split_seed}
        return dataset_of_experiment(experiment.with_values(values)).fingerprint

    assert fingerprint(3) == fingerprint(3, 3) == fingerprint(4, 3) != fingerprint(4)


def test_a_dataset_that_draws_its_samples_is_the_same_in_every_fold(tmp_path, small):
    file = tmp_path / "drawn.py"
    file.write_text(
        "import torch\n"
        "def make():\n"
        "    return torch.utils.data.TensorDataset(torch.rand(20, 3), torch.randint(2, (20,)))\n"
    )
    user_code.trust([file])
    first, second = open_folds(small.with_values({"data.source": f"{file}:make"}), 2)
    np.testing.assert_array_equal(first.read(0), second.read(0))
    assert_partition([first, second], range(20))


def test_a_vocabulary_has_the_words_of_its_own_training_folds(tmp_path, task_data):
    words = ["uno", "dos", "tres", "cuatro", "cinco", "seis"]
    rows = [f"x{word}\t{word}\t{'val' if word == 'seis' else 'train'}" for word in words]
    (tmp_path / "pairs.tsv").write_text("\n".join(rows))
    for dataset in open_folds(tiny("translation", tmp_path), 3):
        trained_on = {words[index] for index in dataset.train}
        assert {token.strip() for token in dataset.details["target_tokens"]} & {
            *words
        } == trained_on
        sources = {token.strip().removeprefix("x") for token in dataset.details["source_tokens"]}
        assert sources & {*words} == trained_on


def test_scaling_is_fitted_to_each_fold_even_through_the_services_cache(tmp_path):
    values = np.arange(12.0) ** 2
    experiment = table(tmp_path / "t.csv", [f"{value},{value + 1}" for value in values], "x,y")
    for fold in fold_experiments(experiment.with_values({"task": "regression"}), 3, 0):
        fold = fold.with_values({"seed": 0})  # Now only `data.fold` tells them apart.
        found = dataset_cache.preprocessing_for(fold, ignore_progress, allow_stale=True)
        mean = np.delete(values, dataset_of_experiment(fold).val).mean()
        assert found.scaling.mean == pytest.approx([mean])
        assert found.dataset.details["target"]["mean"] == pytest.approx(mean + 1)
    dataset_cache.clear()


def test_the_script_of_a_fold_trains_as_its_run_did(tmp_path, fit):
    rows = [f"{i},{'rare' if i % 4 == 0 else 'usual'}" for i in range(29)]
    experiment = table(tmp_path / "t.csv", rows).with_values({"tricks.class_weights": True})
    fold = fold_experiments(experiment, 3, 0)[1]
    run = fit(base=fold)
    script, _ = export_script(run, tmp_path)
    np.testing.assert_allclose(run_script(script)[0], run.curve("train/loss")[1], rtol=1e-4)
    (saved,) = tmp_path.glob("*.npz")
    assert np.load(saved)["val"].tolist() == dataset_of_experiment(fold).val.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 7}, "7 samples outside the test split, and the data has 6. Use at most 6"),
        ({"folds": 4, "group_by": "ward"}, "4 groups outside the test split, and the data has 3"),
        ({"folds": 3, "fold": 4}, "only 3 folds. Choose one from 1 to 3"),
        ({"fold": 2}, "data.folds is off. Set data.folds"),
        ({"folds": 1}, "from 2 to 1000 or 'off'"),
    ],
)
def test_folds_that_cannot_be_made_are_refused(tmp_path, options, message):
    rows = [f"{i // 2},{i},{i % 2},{'test' if i > 5 else 'train'}" for i in range(10)]
    with pytest.raises(InputError, match=re.escape(message)):
        dataset_of_experiment(table(tmp_path / "t.csv", rows, "ward,value,label,split", **options))


def test_a_validation_share_beside_folds_draws_a_warning(small):
    experiment = small.with_values({"data.folds": 2, "data.validation": 0.3})
    warning = "data.validation has no effect while data.folds is set."
    assert warning in dataset_of_experiment(experiment).warnings
