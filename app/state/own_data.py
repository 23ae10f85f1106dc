"""The settings that a task starts from on the user's own data."""

from collections.abc import Sequence
from pathlib import Path

from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import load_template
from workbench_core.spec.experiment.short_runs import smaller_batches

_LARGEST_BATCH_SIZE = 32
"""The templates' own batches suit ten thousand samples, and users often bring fewer."""
_TRAINING_KEYS = (
    "epochs",
    "batch_size",
    "optimizer",
    "optimizer_options",
    "lr",
    "momentum",
    "weight_decay",
)


def experiment_on(sources: list[str], task: str) -> Experiment:
    """A new experiment: the task's template on this data, and named after it."""
    return _template_of(task).with_values({"name": name_after(sources), "data.source": sources})


def name_after(sources: Sequence[str]) -> str:
    return Path(sources[0]).stem or "Untitled"


def values_for_task(experiment: Experiment, task: str) -> dict[str, object]:
    """The keys that change the task, and take the model and the training that suit it."""
    template = _template_of(task)
    table = template.to_table()
    # Unless it is named, a source that is the old task's default gives way to the new one's.
    values: dict[str, object] = {"task": task, "data.source": experiment.data.source}
    values["task_options"] = template.task_options.to_table()
    values |= {f"models.{name}": model.to_table() for name, model in template.models.items()}
    values |= {f"train.{key}": table["train"][key] for key in _TRAINING_KEYS}
    old = _template_of(experiment.task)
    # These belong to a template, unless the user has changed them.
    for key in ("tokenizer", "context"):
        if getattr(experiment.data, key) == getattr(old.data, key):
            values[f"data.{key}"] = getattr(template.data, key)
    if experiment.train.steps == old.train.steps:
        values["train.steps"] = template.train.steps
    if experiment.data.image_size == "auto":
        values["data.image_size"] = template.data.image_size
    return values


def _template_of(task: str) -> Experiment:
    name = TASKS.get(task).template
    template = load_template(name) if name else Experiment.from_table({"task": task})
    return template.with_values(smaller_batches(template.train, _LARGEST_BATCH_SIZE))
