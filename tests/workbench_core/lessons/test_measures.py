"""How a lesson's figures are read from a run's records."""

from workbench_core.lessons.measures import measure
from workbench_core.spec.experiment.records import row
from workbench_core.store.contents import RunContents


def test_speed_is_not_dragged_down_by_a_last_reading_that_is_mostly_validation():
    run = RunContents(
        [row("timing", 38, samples_per_second=1600.0), row("timing", 40, samples_per_second=60.0)]
    )
    run.facts["status"] = "finished"
    assert measure("speed").value_in(run, "") == 1600
