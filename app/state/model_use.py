"""Whether the model of a run can be evaluated and asked for predictions, and with what."""

from app.state.feed import RunFeed
from workbench_core.spec.catalog.tasks import TASKS, PredictsFrom
from workbench_core.spec.experiment.watched import why_it_cannot_be_rebuilt

SAMPLES_TABLE = "images/samples"
ATTENTION_TABLE = "images/attention"
"""The two tables that a language model's run has in place of pictures."""
_NO_RUN = "There is no run on show. Press Train, or choose a run in the list."


def why_no_model(feed: RunFeed | None) -> str | None:
    """None if the run's model can be rebuilt."""
    if feed is None:
        return _NO_RUN
    if feed.experiment is None:
        return why_it_cannot_be_rebuilt(feed.contents.facts) or _NO_RUN
    return None


def takes_text(task: str) -> bool:
    return TASKS.get(task).predicts_from in ("text", "prompt")


def predicts_from(feed: RunFeed | None) -> PredictsFrom:
    """What the run's model can be given, apart from files."""
    if feed is None or feed.experiment is None:
        return "files"
    return TASKS.get(feed.experiment.task).predicts_from
