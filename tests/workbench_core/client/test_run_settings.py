"""The settings of listed runs, and the columns for those that differ."""

import csv
import shutil

import pytest

from tests.test_promises import FIXTURES
from workbench_core.client.library import summarise
from workbench_core.client.run_settings import (
    MOST_COLUMNS,
    differing_keys,
    flat_settings,
    most_telling,
    parse_settings_of_run,
    setting_order,
)
from workbench_core.spec.catalog.bundled import templates
from workbench_core.spec.experiment.files import load_experiment, load_template


def settings_of(experiment, values=None):
    return parse_settings_of_run(experiment.with_values(values or {}).to_toml())


@pytest.mark.parametrize("template", templates())
def test_reading_by_sections_gives_the_settings_of_the_whole_table(template):
    experiment = load_template(template).with_values({"name": "a\n[train]\nb"})
    assert settings_of(experiment) == flat_settings(experiment.to_table())


def test_a_run_of_the_first_release_differs_from_todays_only_where_it_really_does():
    old = summarise(FIXTURES / "run.h5").settings
    experiment = load_experiment(FIXTURES / "experiment.toml")
    assert differing_keys([old, settings_of(experiment), {}]) == []
    assert differing_keys([old, settings_of(experiment, {"train.lr": 0.5})]) == ["train.lr"]


def test_each_model_of_a_task_with_several_has_settings_of_its_own():
    gan = load_template("gan")
    key = "models.discriminator.source"
    assert differing_keys([settings_of(gan), settings_of(gan, {key: "mlp"})]) == [key]


def test_what_a_sweep_varies_keeps_its_columns_among_unrelated_runs(small):
    unrelated = [settings_of(load_template(name)) for name in templates()]
    swept = [
        settings_of(small, {"train.momentum": momentum, "seed": seed})
        for momentum in (0.1, 0.2, 0.3, 0.4)
        for seed in (0, 1)
    ]
    runs = unrelated + swept
    differing = differing_keys(runs)
    columns = most_telling(differing, runs)
    assert len(differing) > MOST_COLUMNS == len(columns)
    assert (columns[0], columns[-1]) == ("train.momentum", "seed")


def test_numbers_sort_as_numbers_before_words_and_gaps():
    values = [None, "auto", 100, 9, 1e-05, [28, 28], 0.5]
    assert sorted(values, key=setting_order) == [1e-05, 0.5, 9, 100, [28, 28], "auto", None]


def test_the_command_sorts_by_a_setting(fit, cli, tmp_path):
    for size in (16, 100, 9):
        fit({"train.batch_size": size, "train.steps": 1, "model.source": "mlp"})
    shutil.copy(__file__, tmp_path / "damaged.h5")
    printed = cli("runs", tmp_path, "--sort=train.batch_size", "--out", tmp_path / "t.csv").wait()
    assert printed.out.splitlines()[0].split()[-2:] == ["File", "train.batch_size"]
    with (tmp_path / "t.csv").open() as file:
        assert [row["train.batch_size"] for row in csv.DictReader(file)] == ["9", "16", "100", ""]
    assert "train.lr" in cli("runs", tmp_path, "--sort=train.rl").wait(2).err
