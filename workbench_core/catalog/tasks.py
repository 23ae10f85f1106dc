"""The kinds of problem that can be trained."""

from dataclasses import dataclass

from workbench_core.catalog.registry import Entry, Registry


@dataclass(frozen=True, kw_only=True)
class TaskEntry(Entry):
    main_metric: str
    higher_is_better: bool
    models: tuple[str, ...] = ("main",)


TASKS = Registry(
    "task",
    TaskEntry(
        "classification",
        "Classification",
        "workbench_core.tasks.classification:Classification",
        main_metric="val/accuracy",
        higher_is_better=True,
    ),
)
