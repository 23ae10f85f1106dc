"""A tiny experiment for each task beyond classification."""

from workbench_core import load_experiment
from workbench_core.backend.data.generated import scenes, tables, tagged_scenes
from workbench_core.spec.catalog.tasks import TASKS

OTHER_TASKS = [task.name for task in TASKS if task.name != "classification"]


def write_task_data(folder):
    scenes.write_scenes(folder / "scenes", (20, 6))
    tagged_scenes.write_tagged_scenes(folder / "tags" / "tags.csv", (20, 8))
    tables.write_friedman(folder / "friedman.csv", 60)
    tables.write_spanish(folder / "pairs.tsv", 60)
    return folder


def tiny(task, folder, settings=None):
    """The task's template, with no tricks, for five steps that cross an epoch's end."""
    files = {"regression": "friedman.csv", "translation": "pairs.tsv"}
    folders = {"gan": "scenes/images", "autoencoder": "scenes/images", "multilabel": "tags"}
    source = (files | folders).get(task, "scenes")
    values = {"data.source": str(folder / source), "tricks": {}, "train.device": "cpu"}
    values |= {"train.steps": 5, "train.batch_size": 16 if task in files else 8, "train.threads": 1}
    values |= {} if task in files else {"data.image_size": 32}
    return load_experiment(task).with_values(values | (settings or {}))
