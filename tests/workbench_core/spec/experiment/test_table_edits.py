"""Settings that are given as tables, as NumPy's values, or nested absurdly deep."""

import numpy as np
import pytest
import torch

from workbench_core import InputError, load_experiment
from workbench_core.spec.experiment.files import parse_experiment


def test_a_table_of_a_section_changes_only_its_own_keys():
    starter = load_experiment().with_values({"model.source": "mlp", "data.validation": 0.3})
    nested = {"train": {"lr": 0.5}, "data": {"share": 0.5}, "model": {"pretrained": False}}
    dotted = {"train.lr": 0.5, "data.share": 0.5, "model.pretrained": False}
    changed = starter.with_values(nested)
    assert changed == starter.with_values(dotted)
    assert (changed.train.epochs, changed.train.batch_size, changed.train.lr) == (12, 256, 0.5)
    assert changed.models["main"].source == "mlp"


def test_a_table_of_tricks_is_the_whole_set():
    assert list(load_experiment().with_values({"tricks": {"amp": True}}).tricks) == ["amp"]


def test_numbers_and_arrays_of_numpy_and_torch_are_taken():
    theirs = {
        "seed": np.int64(1),
        "train.lr": np.float32(0.5),
        "train.epochs": torch.tensor(3),
        "tricks.amp": np.True_,
        "data.image_size": np.array([8, 16]),
    }
    plain = dict(zip(theirs, [1, 0.5, 3, True, [8, 16]], strict=True))
    starter = load_experiment()
    assert starter.with_values(theirs).to_toml() == starter.with_values(plain).to_toml()


@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "[[{}]]", "[data]\nx = {{ {} = 1 }}"])
@pytest.mark.parametrize("part", ["a", '"a b" ', "'ü'"])
def test_a_key_that_is_5000_deep_is_refused(form, part):
    with pytest.raises(InputError, match="nested more than 200 deep"):
        parse_experiment(form.format(".".join([part] * 5000)))


def test_so_deep_a_setting_is_refused_too():
    with pytest.raises(InputError, match="nested more than 200 deep"):
        load_experiment().with_values({"train" + ".a" * 5000: 1})
