"""A run on few samples is offered enough steps."""

import pytest

from workbench_core.spec.experiment.batch_plan import batch_plan_of
from workbench_core.spec.experiment.files import load_template
from workbench_core.spec.experiment.short_runs import longer_run


def count_steps(experiment, samples):
    return experiment.train.epochs * len(batch_plan_of(experiment, 1).step_ends(samples))


@pytest.mark.parametrize("samples", [3, 72, 205, 2048])
@pytest.mark.parametrize("accumulates", [False, True])
def test_the_offer_gives_the_steps_that_it_names(samples, accumulates):
    values = {"data.source": "pets", "tricks.accumulation": accumulates}
    experiment = load_template("starter").with_values(values)
    offer = longer_run(experiment, samples)
    longer = experiment.with_values(offer.values)
    assert offer.steps_before == count_steps(experiment, samples)
    assert offer.steps == count_steps(longer, samples) >= 300
    assert longer.train.lr < experiment.train.lr
    assert longer_run(longer, samples) is None


@pytest.mark.parametrize("values", [{}, {"data.source": "pets", "train.steps": 5}])
def test_bundled_data_and_a_stated_number_of_steps_get_no_offer(values):
    assert longer_run(load_template("starter").with_values(values), 72) is None
