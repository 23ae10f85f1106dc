"""What an experiment says of its optimizer: the name, the options and the rate."""

import pytest

from workbench_core import Experiment, InputError, load_experiment
from workbench_core.spec.experiment.changes import differences, refusals
from workbench_core.spec.experiment.files import parse_experiment, save_experiment
from workbench_core.studies.verdicts.choices import choose_settings


def with_train(**train):
    return Experiment.from_table({"train": train})


def test_a_rate_that_is_left_open_is_the_optimizers():
    assert with_train(optimizer="lion").train.lr == 0.0003
    assert with_train().with_values({"train.optimizer": "timm:clion"}).train.lr == 0.0003
    assert with_train(lr="auto").with_values({"train.optimizer": "sgd"}).train.lr == 0.05
    assert with_train(lr=0.001).with_values({"train.optimizer": "lion"}).train.lr == 0.001
    assert with_train(optimizer="lion").to_table()["train"]["lr"] == 0.0003


@pytest.mark.parametrize("name", ["sgd", "adam", "adamw"])
def test_a_released_file_without_a_rate_keeps_the_one_that_it_had(name):
    assert with_train(optimizer=name).train.lr == 0.001


def test_a_change_part_way_means_the_same_once_the_experiment_is_stored():
    experiment = with_train().with_values(
        {"changes": [{"step": 1, "set": {"train.optimizer": "lion"}}]}
    )
    assert experiment.after(1) == parse_experiment(experiment.to_toml()).after(1)


def test_another_optimizer_keeps_the_options_that_it_shares():
    adamw = with_train(optimizer_options={"beta2": 0.9, "eps": 0.1})
    assert adamw.with_values({"train.optimizer": "lion"}).train.optimizer_options == {"beta2": 0.9}
    old = with_train(optimizer="timm:adan", optimizer_options={"betas": [0.9, 0.9, 0.9]})
    new = with_train(optimizer="timm:adanw", optimizer_options={"betas": [0.9, 0.9, 0.9]})
    assert old.with_values(differences(old, new)) == new == parse_experiment(new.to_toml())


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ({"optimizer": "moun"}, "Did you mean 'muon'"),
        ({"optimizer_options": {"nesterov": True}}, "Unknown key 'train.optimizer_options.nest"),
        ({"optimizer_options": {"beta2": 2}}, "beta2 must be a number from 0"),
        ({"optimizer": "sgd", "momentum": 0, "optimizer_options": {"nesterov": True}}, "needs a"),
        ({"optimizer": "timm:adan", "optimizer_options": {"lr": 1}}, "Set train.lr"),
        ({"optimizer": "timm:adan", "optimizer_options": {"a=print()": 1}}, "no argument's name"),
    ],
)
def test_bad_settings_are_explained(train, message):
    with pytest.raises(InputError, match=message):
        with_train(**train)


def test_the_users_class_moves_with_the_experiment_and_cannot_join_part_way(tmp_path):
    experiment = Experiment.from_table({"train": {"optimizer": "mine.py:Mine"}}, tmp_path)
    assert experiment.python_files() == [tmp_path / "mine.py"]
    save_experiment(experiment, tmp_path / "a.toml")
    assert 'optimizer = "./mine.py:Mine"' in (tmp_path / "a.toml").read_text("utf-8")
    assert load_experiment(tmp_path / "a.toml") == experiment
    assert "stores your code" in str(next(refusals(with_train(), experiment)))


@pytest.mark.parametrize(
    ("tried", "asked", "quick", "tunes"),
    [
        ({"train.optimizer": "muon"}, None, False, True),
        ({"train.optimizer": "muon"}, False, False, False),
        ({"train.optimizer": "muon"}, None, True, False),
        ({"train.optimizer": "muon", "train.lr": 0.02}, None, False, False),
        ({"train.optimizer_options.beta2": 0.9}, None, False, False),
    ],
)
def test_a_verdict_between_optimizers_tunes_by_default(tried, asked, quick, tunes):
    chosen = choose_settings(with_train(), None, quick, asked, None, None, None, None, tried)
    assert (chosen[0].tune_rate, chosen[1]) == (tunes, [])
