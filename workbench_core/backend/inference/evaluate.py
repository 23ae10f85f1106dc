"""Scores a run's weights on a split of its data, and finds the worst mistakes."""

from contextlib import closing, suppress
from itertools import islice
from typing import Any

import numpy as np
import torch

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.images import BadSample
from workbench_core.backend.data.listing import Progress
from workbench_core.backend.data.loaders.choice import make_loader
from workbench_core.backend.data.order import in_batches
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.engine.builders import make_task
from workbench_core.backend.engine.evaluation import pooled
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.training.ranks import Ranks
from workbench_core.errors import InputError, suggest
from workbench_core.spec.protocol.inference import Evaluation, MetricEvaluation, SampleOutcome
from workbench_core.studies.scores import score_classifier


def evaluate(
    trained: TrainedModel, dataset: SplitDataset, split: str, progress: Progress
) -> Evaluation:
    """`each` has every sample's number, label, prediction and confidence, the worst first."""
    if split not in dataset.splits:
        raise InputError(f"There is no split '{split}'. {suggest(split, dataset.splits)}")
    if dataset.fingerprint != trained.fingerprint:
        raise InputError(
            "The data has changed since this run, so its splits would differ. Put it "
            "back, or use predict."
        )
    if not len(samples := dataset.splits[split]):
        raise InputError(f"This run's data has no {split} split.")
    if dataset.targets is not None:
        scores = _task_scores(trained, preprocessing_of(dataset), samples, progress)
        return MetricEvaluation(split=split, **scores)
    preprocessing, rows = preprocessing_of(dataset), []

    def readable() -> Any:
        for done, index in enumerate(samples.tolist()):
            progress("Scoring", done, len(samples))
            with suppress(BadSample):
                yield index, preprocessing.base(index, None)

    stream = readable()
    while batch := list(islice(stream, min(trained.experiment.train.batch_size, 256))):
        shares = trained.probabilities(np.stack([sample for _, sample in batch]))
        for (index, _), row in zip(batch, shares, strict=True):
            label = int(dataset.labels[index])
            rows.append((float(row[label]), index, label, int(row.argmax()), float(row.max())))
    if not rows:
        raise InputError(f"No sample of the {split} split can be read. Run check-data.")
    each = [SampleOutcome(*row[1:]) for row in sorted(rows)]
    return score_classifier(split, each, trained.classes, dataset.store.name)


def _task_scores(
    trained: TrainedModel, preprocessing: Preprocessing, samples: np.ndarray, progress: Progress
) -> dict[str, Any]:
    """Those that validation gives, for a task with no class for each sample."""
    task, assessments, done = make_task(trained.experiment, preprocessing), [], 0
    loader = make_loader("fast", preprocessing, torch.device("cpu"), torch.contiguous_format)
    with closing(loader), torch.no_grad(), torch.random.fork_rng(devices=[]):
        for batch in loader.load(
            in_batches(samples, min(trained.experiment.train.batch_size, 256))
        ):
            progress("Scoring", done := done + batch.size, len(samples))
            assessments += [task.validation_step(trained.models, batch.data)] if batch.size else []
    if not assessments:
        raise InputError("No sample of that split can be read. Run check-data.")
    return {"samples": done, "metrics": pooled(task, assessments, Ranks())[0]}


def preprocessing_of(dataset: SplitDataset) -> Preprocessing:
    """For data whose choices have been pinned."""
    drafts = dataset.options.draft == "on" and dataset.options.loader in ("auto", "fast")
    return Preprocessing(dataset).drafted() if drafts else Preprocessing(dataset)
