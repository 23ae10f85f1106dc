"""Small tables to give verdicts on, and short ways to ask for one."""

import numpy as np

from workbench_core import Experiment
from workbench_core.studies.conduct import conduct
from workbench_core.studies.saved.question import Question


def write_table(path, rows, seed, signal):
    """Eight features and a label. With a `signal` of 0, the label is a coin flip."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rows, 8))
    score = signal * (features[:, 0] - features[:, 1] * features[:, 2]) + rng.logistic(size=rows)
    labels = np.where(score > 0, "leaves", "stays")
    lines = [",".join([*"abcdefgh", "label"])]
    for values, label in zip(features, labels, strict=True):
        lines.append(",".join([*(f"{value:.4f}" for value in values), label]))
    path.write_text("\n".join(lines), "utf-8")
    return labels


def on_table(path, **train):
    train = {"epochs": 2, "batch_size": 64, "device": "cpu", "threads": 1} | train
    return Experiment.from_table(
        {"data": {"source": str(path)}, "model": {"source": "mlp"}, "train": train}
    )


def ask_verdict(experiment, tried, listener=None, **settings):
    """`tried` is a trick's name, or dotted keys with their values. Returns the study."""
    subject = {"trick": tried} if isinstance(tried, str) else {"tried": tried}
    question = Question(kind="verdict", experiment=experiment, settings=settings, **subject)
    return conduct(question, listener)


def verdict_on(experiment, tried, **settings):
    (row,) = ask_verdict(experiment, tried, **settings).rows
    return row


def ask_ablation(experiment, listener=None, **settings):
    return conduct(Question(kind="ablation", experiment=experiment, settings=settings), listener)
