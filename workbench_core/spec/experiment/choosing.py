"""Whether a run chooses anything by its validation scores, which makes those scores optimistic."""

from workbench_core.spec.catalog.trick_queries import follows_validation
from workbench_core.spec.experiment.experiment import Experiment


def chooses_on_validation(experiment: Experiment) -> bool:
    """Whether validation can affect the resulting weights, in any stretch of the run."""
    for count in range(len(experiment.changes) + 1):
        for name, options in experiment.after(count).tricks.items():
            if follows_validation(experiment.catalog.get(name), options):
                return True
    return False
