"""Finding wrong labels, and copies across splits. A service does the work."""

from workbench_core.api.asking import ask_service
from workbench_core.api.calls import (
    ExperimentLike,
    PathLike,
    Values,
    as_experiment,
)
from workbench_core.api.results.labels import Duplicates, Suspects
from workbench_core.api.run import Run, path_of
from workbench_core.client.live import Collate, LiveData, LiveModel, live_run
from workbench_core.spec.experiment.own_code.choices import CodeChoice
from workbench_core.spec.protocol.labels import DuplicatesRequest, SuspectsRequest
from workbench_core.store.earlier_runs import trust_code_of
from workbench_core.store.run_code import running_code_of


def suspects(
    run: Run | PathLike,
    *,
    model: LiveModel | None = None,
    data: LiveData | None = None,
    collate: Collate | None = None,
    device: str = "auto",
    trust: bool = False,
    code: CodeChoice | None = None,
    progress: bool = True,
) -> Suspects:
    """A run's training and validation samples whose label is probably wrong, likeliest first.

    The other arguments are as in `evaluate`.
    """
    path = path_of(run)
    with (
        live_run(path, model=model, data=data, collate=collate, code=code) as places,
        running_code_of(path, trust=trust, code=code, data=places),
    ):
        return Suspects(ask_service(SuspectsRequest(path, tuple(places), device), progress))


def duplicates(
    experiment: ExperimentLike = "starter",
    settings: Values | None = None,
    *,
    trust: bool = False,
    progress: bool = True,
) -> Duplicates:
    """The held-out samples of an experiment's data that have a copy in another split.

    `settings` changes the experiment's keys, as in `train`.
    """
    changed = as_experiment(experiment).with_values(settings or {})
    if trust:
        trust_code_of(changed)
    return Duplicates(ask_service(DuplicatesRequest(changed), progress))
