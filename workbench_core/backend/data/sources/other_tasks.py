"""Notices masks and boxes in a folder, and words the advice to choose another task."""

from pathlib import Path

from workbench_core.backend.data.sources.boxes.survey import annotations_in
from workbench_core.backend.data.sources.masks.recognise import looks_like_masks
from workbench_core.spec.catalog.tasks import TASKS


def annotated_for(path: Path) -> list[str]:
    """The tasks whose masks or boxes lie in the source, the likeliest first. It is quick."""
    tasks = ["segmentation"] if looks_like_masks(path) else []
    if geometry := annotations_in(path):
        tasks += ["instances", "detection"] if geometry == "outlines" else ["detection"]
    return tasks


def advice_for(task: str) -> str:
    """A sentence that tells how to train on the same data with that task."""
    entry = TASKS.get(task)
    advice = f"The data suits another task, {entry.title}. For that, set task to {task}."
    if entry.template:
        advice += f" The template '{entry.template}' has settings to train it with."
    return advice
