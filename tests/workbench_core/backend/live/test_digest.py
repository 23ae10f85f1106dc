"""The digest by which studies tell live objects apart."""

import copy
import importlib
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.utils.data import Subset

from tests.support.live import PLAIN, Net, defined, splits
from workbench_core.backend.live.digest import survey
from workbench_core.client.live import live_experiment

CELL = """
SCALE = 2
def gate(x, floor=0.5):
    return x.clamp(min=floor)
class Net(nn.Module):
    width = 4
    def __init__(self):
        super().__init__()
        self.shift = 1
        self.weight = nn.Parameter(torch.ones(3))
    def forward(self, x):
        return gate(x * self.weight) * SCALE + self.shift
"""


def digest(value):
    return survey(value).digest


def test_a_cell_that_is_run_again_gives_the_same_digest():
    assert digest(defined(CELL)()) == digest(defined("\n\n# A comment.\n" + CELL)())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 2", "SCALE = 3"),
        ("floor=0.5", "floor=0.25"),
        ("min=", "max="),
        ("width = 4", "width = 5"),
        ("shift = 1", "shift = 2"),
        ("ones(3))", "ones(3), False)"),
        ("+ self.shift", "- self.shift"),
    ],
)
def test_any_edit_that_the_model_depends_on_changes_it(old, new):
    assert digest(defined(CELL)) != digest(defined(CELL.replace(old, new)))


@settings(max_examples=15)
@given(st.data())
def test_the_smallest_change_to_any_weight_changes_it(data):
    model = Net()
    changed = copy.deepcopy(model)
    assert digest(model) == digest(changed)
    values = data.draw(st.sampled_from(range(4)).map(list(changed.parameters()).__getitem__))
    values = values.detach().view(-1)
    index = data.draw(st.integers(0, len(values) - 1))
    values[index] = torch.nextafter(values[index], torch.tensor(9.0))
    assert digest(model) != digest(changed)


def test_data_counts_by_its_values_and_not_by_where_they_lie():
    train = splits()["train"]
    assert digest(splits()) == digest(splits()) != digest(splits(seed=1))
    assert digest(Subset(train, [0, 1])) != digest(Subset(train, [0, 2]))
    assert digest(torch.arange(8.0)[::2]) == digest(torch.tensor([0.0, 2, 4, 6]))
    assert digest(np.zeros((300, 300), order="F")) != digest(np.ones((300, 300), order="F"))


def test_closures_count():
    def factory(width):
        return lambda: nn.Linear(5, width)

    assert digest(factory(3)) == digest(factory(3)) != digest(factory(4))


def test_an_imported_file_counts_and_one_that_was_edited_since_is_named(tmp_path, monkeypatch):
    (tmp_path / "live_widths.py").write_text("WIDTH = 3\n")
    text = "from torch import nn\nimport live_widths\ndef make():\n    return nn.Linear(5, 3)\n"
    (tmp_path / "live_nets.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    try:
        make = importlib.import_module("live_nets").make
        before = digest(make)
        (tmp_path / "live_widths.py").write_text("WIDTH = 4\n")
        assert digest(make) != before
        (tmp_path / "live_nets.py").write_text(text.replace("5, 3", "5, 4"))
        with (
            pytest.warns(UserWarning, match=r"live_nets\.py has changed since you imported it"),
            live_experiment(PLAIN, model=make),
        ):
            pass
    finally:
        del sys.modules["live_nets"], sys.modules["live_widths"]
