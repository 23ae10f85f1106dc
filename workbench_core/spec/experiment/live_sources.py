"""Finds the live objects that an experiment names."""

from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.live import is_live


def live_sources(experiment: Experiment) -> dict[str, str]:
    """The sources of its live models by their names, and that of its live data as `data`."""
    sources = {name: model.source or "" for name, model in experiment.models.items()}
    sources["data"] = experiment.data.sources[0]
    return {name: source for name, source in sources.items() if is_live(source)}
