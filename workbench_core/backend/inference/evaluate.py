"""Scores a run's weights on a split of its data, and finds the worst mistakes."""

from contextlib import closing, suppress
from itertools import islice
from typing import Any

import numpy as np
import torch

from workbench_core.backend.data.dataset import Corpus
from workbench_core.backend.data.images import BadSample
from workbench_core.backend.data.listing import Progress
from workbench_core.backend.data.loaders.choice import make_loader
from workbench_core.backend.data.order import in_batches
from workbench_core.backend.data.preprocessing import Recipe
from workbench_core.backend.engine.builders import make_task
from workbench_core.backend.engine.evaluation import pooled
from workbench_core.backend.inference.trained import Trained
from workbench_core.backend.training.ranks import Ranks
from workbench_core.errors import InputError, suggest
from workbench_core.studies.scores import class_scores

_WORST = 24


def evaluate(trained: Trained, corpus: Corpus, split: str, progress: Progress) -> dict[str, Any]:
    """`each` has every sample's number, label, prediction and confidence, the worst first."""
    if split not in corpus.splits:
        raise InputError(f"There is no split '{split}'. {suggest(split, corpus.splits)}")
    if corpus.fingerprint != trained.fingerprint:
        raise InputError(
            "The data has changed since this run, so its splits would differ. Put it "
            "back, or use predict."
        )
    if not len(samples := corpus.splits[split]):
        raise InputError(f"This run's data has no {split} split.")
    if corpus.targets is not None:
        return {"split": split, **_task_scores(trained, recipe_of(corpus), samples, progress)}
    recipe, rows = recipe_of(corpus), []

    def readable() -> Any:
        for done, index in enumerate(samples.tolist()):
            progress("Scoring", done, len(samples))
            with suppress(BadSample):
                yield index, recipe.base(index, None)

    stream = readable()
    while batch := list(islice(stream, min(trained.experiment.train.batch_size, 256))):
        shares = trained.probabilities(np.stack([sample for _, sample in batch]))
        for (index, _), row in zip(batch, shares, strict=True):
            label = int(corpus.labels[index])
            rows.append((float(row[label]), index, label, int(row.argmax()), float(row.max())))
    if not rows:
        raise InputError(f"No sample of the {split} split can be read. Run check-data.")
    each, classes = [row[1:] for row in sorted(rows)], trained.classes
    worst = [
        {
            "path": corpus.store.name(index),
            "label": classes[label],
            "prediction": classes[guess],
            "confidence": sure,
        }
        for index, label, guess, sure in islice((row for row in each if row[1] != row[2]), _WORST)
    ]
    labels, guesses = (np.array([row[n] for row in each]) for n in (1, 2))
    return {"split": split, **class_scores(labels, guesses, classes), "worst": worst, "each": each}


def _task_scores(
    trained: Trained, recipe: Recipe, samples: np.ndarray, progress: Progress
) -> dict[str, Any]:
    """Those that validation gives, for a task with no class for each sample."""
    task, assessments, done = make_task(trained.experiment, recipe), [], 0
    loader = make_loader("fast", recipe, torch.device("cpu"), torch.contiguous_format)
    with closing(loader), torch.no_grad(), torch.random.fork_rng(devices=[]):
        for batch in loader.load(
            in_batches(samples, min(trained.experiment.train.batch_size, 256))
        ):
            progress("Scoring", done := done + batch.size, len(samples))
            assessments += [task.assess(trained.models, batch.data)] if batch.size else []
    if not assessments:
        raise InputError("No sample of that split can be read. Run check-data.")
    return {"samples": done, "metrics": pooled(task, assessments, Ranks())[0]}


def recipe_of(corpus: Corpus) -> Recipe:
    """For data whose choices have been pinned."""
    drafts = corpus.options.draft == "on" and corpus.options.loader in ("auto", "fast")
    return Recipe(corpus).drafted() if drafts else Recipe(corpus)
