"""A tiny experiment for each task beyond classification."""

import csv
from random import Random

from workbench_core import load_experiment
from workbench_core.backend.data.generated import scenes, tables, tagged_scenes
from workbench_core.spec.catalog.tasks import TASKS

OTHER_TASKS = [task.name for task in TASKS if task.name != "classification"]
TABLES = {
    "regression": "friedman.csv",
    "translation": "pairs.tsv",
    "language_model": "story.txt",
    "text_classification": "reviews.csv",
}
"""The file of each task whose data holds no images."""
TINY_GPT = {
    "data.context": 8,
    "model.nodes.embed.width": 16,
    "model.nodes.blocks.repeat": 1,
    "model.nodes.blocks.attention.heads": 2,
    "task_options": {"length": 4},
}


def write_reviews(path, count):
    """Texts of 2 to 12 words, of which one gives the class. A third of them are negative."""
    draws = Random(0)
    fillers = ["the", "film", "book", "was", "is", "very", "rather", "and", "it", "quite", "so"]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for number in range(count):
            label, word = ("positive", "good") if number % 3 else ("negative", "bad")
            words = [word, *draws.choices(fillers, k=draws.randint(1, 11))]
            draws.shuffle(words)
            writer.writerow([" ".join(words), label])
    return path


def write_story(path, lines):
    """Short sentences, one on each line."""
    draws = Random(0)
    animals = ["cat", "dog", "horse", "owl"]
    sentences = [
        f"the {draws.choice(animals)} {draws.choice(['sees', 'feeds'])} the {draws.choice(animals)}"
        f" in the {draws.choice(['barn', 'old garden'])}.\n"
        for _ in range(lines)
    ]
    path.write_bytes("".join(sentences).encode())
    return path


def write_task_data(folder):
    write_story(folder / "story.txt", 12)
    write_reviews(folder / "reviews.csv", 60)
    scenes.write_scenes(folder / "scenes", (20, 6))
    tagged_scenes.write_tagged_scenes(folder / "tags" / "tags.csv", (20, 8))
    tables.write_friedman(folder / "friedman.csv", 60)
    tables.write_spanish(folder / "pairs.tsv", 60)
    return folder


def tiny(task, folder, settings=None):
    """The task's template, with no tricks, for five steps that cross an epoch's end."""
    folders = {"gan": "scenes/images", "autoencoder": "scenes/images", "multilabel": "tags"}
    source = (TABLES | folders).get(task, "scenes")
    values = {"data.source": str(folder / source), "tricks": {}, "train.device": "cpu"}
    values |= {
        "train.steps": 5,
        "train.batch_size": 16 if task in TABLES else 8,
        "train.threads": 1,
    }
    values |= {} if task in TABLES else {"data.image_size": 32}
    if task == "language_model":
        values |= TINY_GPT
    return load_experiment(TASKS.get(task).template).with_values(values | (settings or {}))
