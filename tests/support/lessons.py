"""A small lesson, whose names hold markup that must stay text."""

from workbench_core.lessons.lesson import Lesson
from workbench_core.spec.experiment.experiment import dump_toml


def lesson_table(experiment, **round):
    """Returns a lesson of one round, which compares a good learning rate with a rate of 0."""
    arms = {"a": {"name": "Learns"}, "b": {"name": "<b>R&D", "set": {"train.lr": 0.0}}}
    rounds = [{"measure": "val/loss", "wins": "lower", "expect": "a", **arms, **round}]
    return {
        "title": "<i>Rates",
        "text": "Read.",
        "experiment": experiment.to_table(),
        "rounds": rounds,
    }


def lesson_with(experiment, **round):
    return Lesson.from_table(lesson_table(experiment, **round))


def write_lesson(path, experiment, **round):
    path.write_text(dump_toml(lesson_table(experiment, **round)), "utf-8")
    return path
