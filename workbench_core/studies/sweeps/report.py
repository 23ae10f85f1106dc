"""What `studies show --json` prints of a sweep, and the Python API returns."""

from pydantic import JsonValue

from workbench_core.spec.protocol.base import Model
from workbench_core.spec.protocol.sweeps import Confirmation
from workbench_core.spec.protocol.verdicts import Interval
from workbench_core.store.sample_scores import Part
from workbench_core.studies.saved.study import Study, StudyStatus
from workbench_core.studies.sweeps import wording
from workbench_core.studies.sweeps.explanation import Explanation


class SettingReport(Model):
    """One combination of the varied values, and how its runs scored."""

    values: dict[str, JsonValue]
    mean: float | None
    """None until one of its runs has a score."""
    deviation: float | None
    """The standard deviation over seeds, if there are several."""
    seeds: int
    """The number of its runs that have a score."""
    errors: list[str]
    """Why each of its failed runs failed."""
    runs: list[str]
    """Its run files."""


class SweepReport(Model):
    """A sweep as it stands."""

    study: str
    """The id of the saved study."""
    status: StudyStatus
    summary: str
    metric: str
    scored_on: Part
    """The validation samples that the settings' scores are on."""
    settings: list[SettingReport]
    """Best first."""
    importance: dict[str, float | None] | None
    """Each key's share of the variance in scores. A share within chance is None."""
    seed_noise: float | None
    """The share of that variance that is due to the seeds."""
    winner: dict[str, JsonValue] | None
    """The values of the best setting. A sweep over seeds alone has none."""
    confirmation: Confirmation | None
    """The winner's score on new seeds, and on samples that did not choose it."""
    mean: Interval | None
    """The result of a sweep over seeds alone."""


def sweep_report(explanation: Explanation, study: Study) -> SweepReport:
    settings = [
        SettingReport(
            values=setting.values,
            mean=setting.mean,
            deviation=setting.deviation,
            seeds=len(setting.scores),
            errors=setting.errors,
            runs=[str(run) for run in setting.runs if run.exists()],
        )
        for setting in explanation.settings
    ]
    importances = explanation.importances
    return SweepReport(
        study=study.id,
        status=study.status,
        summary=wording.describe_result(explanation),
        metric=explanation.metric,
        scored_on=explanation.part,
        settings=settings,
        importance=importances.keys if importances else None,
        seed_noise=importances.seeds if importances else None,
        winner=explanation.winner.values if explanation.winner else None,
        confirmation=explanation.confirmation,
        mean=explanation.seed_mean.score if explanation.seed_mean else None,
    )
