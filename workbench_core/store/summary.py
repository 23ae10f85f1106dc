"""A run in a few figures. The run file stores them, so that listing runs reads little else."""

import json
import tomllib
from functools import cache

from pydantic import TypeAdapter
from typing_extensions import TypedDict  # Before Python 3.12, pydantic reads only this one.

from workbench_core.spec.catalog.trick_queries import kept_step
from workbench_core.store.contents import RunContents
from workbench_core.store.sample_scores import HELD_BACK_METRICS


class Labels(TypedDict, total=False):
    """What the user has said about a run. This is the run's `labels` fact."""

    name: str
    """Shown in place of the experiment's name, unless it is empty."""
    tags: list[str]
    note: str


class Summary(TypedDict):
    """What a list of runs shows of one. This is the run's `summary` fact."""

    name: str
    status: str
    steps: int
    seconds: int | float
    """The time spent training, without pauses."""
    metric: str
    """The name of the main metric, such as `val/accuracy`."""
    value: float | None
    """The run's `final_score`, or None before the first validation."""
    model: str
    """The source of the first model, or "drawn graph"."""
    tricks: list[str]
    """The tricks that were switched on."""
    tags: list[str]
    note: str


def summary_of(contents: RunContents) -> Summary:
    facts = contents.facts
    # The plain table is enough here, and is much quicker to get than an `Experiment`.
    experiment = tomllib.loads(facts["experiment"])
    first_model = experiment.get("model") or next(iter(experiment["models"].values()))
    labels = labels_of(contents)
    return Summary(
        name=labels.get("name") or experiment["name"],
        status=facts["status"],
        steps=facts["progress"]["step"],
        seconds=facts["progress"].get("seconds", 0),
        metric=facts["plan"]["main_metric"],
        value=final_score(contents),
        model=first_model.get("source", "drawn graph"),
        tricks=[name for name, status in facts["tricks"].items() if status["requested"]],
        tags=labels.get("tags", []),
        note=labels.get("note", ""),
    )


def parse_summary(text: bytes) -> Summary:
    """Drops the keys that a newer release has added. Raises `ValueError` if it is no summary."""
    return _summary_adapter().validate_python(json.loads(text))


@cache
def _summary_adapter() -> TypeAdapter[Summary]:
    return TypeAdapter(Summary)


def labels_of(contents: RunContents) -> Labels:
    return contents.facts.get("labels", {})


def final_score(contents: RunContents) -> float | None:
    """The main metric of the run's resulting weights, which may be those of an earlier step.

    With `data.hold_back`, a finished run's score is that of the held-back half.
    """
    metric = contents.facts["plan"]["main_metric"]
    if contents.facts["status"] == "finished" and _holds_back(contents):
        held_back = contents.under(HELD_BACK_METRICS).get(metric.removeprefix("val/"))
        return float(held_back["value"][-1]) if held_back else None
    scores = contents.tables.get(f"metrics/{metric}")
    if not scores:
        return None
    step = kept_step(contents.facts["tricks"])
    if step is not None and step in scores["step"]:
        return float(scores["value"][scores["step"] == step][-1])
    return float(scores["value"][-1])


def _holds_back(contents: RunContents) -> bool:
    return bool(tomllib.loads(contents.facts["experiment"]).get("data", {}).get("hold_back"))
