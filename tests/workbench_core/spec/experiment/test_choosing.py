"""Which experiments choose something by their validation scores."""

from importlib import import_module

import pytest

from workbench_core import Experiment
from workbench_core.backend.tricks.base import Trick
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.experiment.choosing import chooses_on_validation

OWN_TRICKS = """\
class Measures:
    def metric(self, outputs, targets): ...
class Acts:
    def after_step(self, model, step): ...
class MeasuresAndActs(Measures):
    def after_step(self, model, step): ...
"""


def chooses(**table):
    return chooses_on_validation(Experiment.from_table(table))


@pytest.mark.parametrize("name", TRICKS.names())
def test_a_trick_chooses_if_it_is_told_the_validation_scores(name):
    module, _, class_name = TRICKS.get(name).implementation.partition(":")
    is_told = getattr(import_module(module), class_name).after_validation != Trick.after_validation
    options = {"kind": "plateau"} if name == "schedule" else True
    assert chooses(tricks={name: options}) == is_told


def test_a_fixed_schedule_does_not_choose():
    assert not chooses(tricks={"schedule": {"kind": "cosine"}})


def test_a_trick_that_is_on_for_part_of_the_run_chooses():
    switches = [{"step": step, "set": {"tricks.early_stopping": step == 5}} for step in (5, 9)]
    assert chooses(changes=switches)


def test_a_users_trick_chooses_if_it_could_act_on_its_metric(tmp_path):
    (tmp_path / "own.py").write_text(OWN_TRICKS)
    plugins = [str(tmp_path / "own.py")]
    assert not chooses(plugins=plugins, tricks={"measures": True, "acts": True})
    assert chooses(plugins=plugins, tricks={"measures_and_acts": True})
