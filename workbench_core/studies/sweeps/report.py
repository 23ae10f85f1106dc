"""What `studies show --json` prints of a sweep, and the Python API returns as JSON."""

from workbench_core.studies.saved.study import Study
from workbench_core.studies.sweeps import wording
from workbench_core.studies.sweeps.explanation import Explanation


def sweep_json(explanation: Explanation, study: Study) -> dict[str, object]:
    settings = [
        {
            "values": setting.values,
            "mean": setting.mean,
            "deviation": setting.deviation,
            "seeds": len(setting.scores),
            "errors": setting.errors,
            "runs": [str(run) for run in setting.runs if run.exists()],
        }
        for setting in explanation.settings
    ]
    importances = explanation.importances
    confirmation = explanation.confirmation
    return {
        "study": study.id,
        "status": study.status,
        "summary": wording.describe_result(explanation),
        "metric": explanation.metric,
        "scored_on": explanation.part,
        "settings": settings,
        "importance": importances.keys if importances else None,
        "seed_noise": importances.seeds if importances else None,
        "winner": explanation.winner.values if explanation.winner else None,
        "confirmation": confirmation.model_dump() if confirmation else None,
        "mean": explanation.seed_mean.score.model_dump() if explanation.seed_mean else None,
    }
