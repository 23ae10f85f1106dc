"""Scores a run's weights on a split of its data, and finds the samples that it does worst on."""

from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice

import numpy as np
import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.loaders.choice import make_loader
from workbench_core.backend.data.order import in_batches
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.engine.evaluation import evaluate_batches
from workbench_core.backend.engine.validation import Validation
from workbench_core.backend.inference.device import CPU
from workbench_core.backend.inference.trained import NOT_FINITE, TrainedModel
from workbench_core.backend.inference.worst import (
    compare_samples,
    lowest_ranked,
    plain_pictures,
    text_of,
)
from workbench_core.backend.probes.eager_pass import forked_rng
from workbench_core.backend.training.builders import make_task
from workbench_core.errors import InputError, suggest
from workbench_core.spec.experiment.choosing import chooses_on_validation
from workbench_core.spec.experiment.live import OTHER_DATA
from workbench_core.spec.experiment.live_sources import live_sources
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.inference import (
    ClassEvaluation,
    Evaluation,
    MetricEvaluation,
    SampleOutcome,
    Scored,
)
from workbench_core.studies.evaluation.classifier import score_classifier, worst_mistakes
from workbench_core.studies.evaluation.curves import MOST_PROBABILITIES, classifier_curves
from workbench_core.studies.evaluation.metric_intervals import metric_bounds


def evaluate(
    trained: TrainedModel, dataset: SplitDataset, split: str, progress: Progress
) -> Evaluation:
    """Scores each class if every sample has one, and otherwise gives the task's own metrics.

    Of a validation split that the run held half of back, it scores only that half.
    """
    if split not in dataset.splits:
        raise InputError(f"There is no split '{split}'. {suggest(split, dataset.splits)}")
    if dataset.fingerprint != trained.fingerprint:
        if "data" in live_sources(trained.experiment):
            raise InputError(OTHER_DATA)
        raise InputError(
            "The data has changed since this run, so its splits would differ. Put it "
            "back, name a copy of it as it was with --data, or use predict."
        )
    if not len(dataset.splits[split]):
        raise InputError(f"This run's data has no {split} split. Name another split.")
    preprocessing = Preprocessing.as_trained(dataset)
    if trained.plan.validation_size is not None:
        preprocessing = preprocessing.held_out_at(*trained.plan.validation_size)
    if dataset.targets.one_class_each:
        return _evaluate_classes(trained, preprocessing, split, progress)
    return _evaluate_metrics(trained, preprocessing, split, progress)


def _samples_of(dataset: SplitDataset, split: str) -> np.ndarray:
    if split == "val" and dataset.options.hold_back:
        return np.setdiff1d(dataset.val, dataset.validated)
    return dataset.splits[split]


def _describe(
    trained: TrainedModel, dataset: SplitDataset, split: str, scored: np.ndarray
) -> Scored:
    """`scored` are the samples that could be read."""
    held_back = split == "val" and dataset.options.hold_back
    chooses = chooses_on_validation(trained.experiment)
    return Scored(
        split=split,
        samples=len(scored),
        groups=len(np.unique(dataset.groups[scored])) if dataset.listing.groups else None,
        held_back=held_back,
        chose_weights=split == "val" and not held_back and chooses,
        failure=trained.failure,
        device=str(trained.device.current),
        device_warning=trained.device.warning,
    )


def _evaluate_classes(
    trained: TrainedModel, preprocessing: Preprocessing, split: str, progress: Progress
) -> ClassEvaluation:
    dataset = preprocessing.dataset
    wanted = _samples_of(dataset, split)
    has_curves = len(wanted) * len(trained.classes) <= MOST_PROBABILITIES
    ranked = []
    probabilities = []
    scorer = _score_own_batches if dataset.inputs.are_untouched else _score_samples
    for index, label, row in scorer(trained, preprocessing, wanted, progress):
        outcome = SampleOutcome(index, label, int(row.argmax()), float(row.max()))
        ranked.append((float(row[label]), outcome))
        if has_curves:
            probabilities.append(row)
    if not ranked:
        raise _nothing_readable(split)
    outcomes = [outcome for _, outcome in sorted(ranked)]
    samples = np.array([outcome.sample for outcome in outcomes])
    scored = _describe(trained, dataset, split, samples)
    scores = score_classifier(scored, outcomes, dataset.groups, trained.classes, dataset.store.name)
    curves = None
    if has_curves:
        labels = np.array([outcome.label for _, outcome in ranked])
        curves = classifier_curves(trained.classes, labels, np.stack(probabilities))
    mistaken = [each.sample for each in worst_mistakes(outcomes)]
    worst = [
        mistake.model_copy(update={"text": text_of(trained.task, preprocessing, index)})
        for mistake, index in zip(scores.worst, mistaken, strict=True)
    ]
    pictures = plain_pictures(preprocessing, mistaken)
    return scores.model_copy(update={"curves": curves, "worst": worst, "pictures": pictures})


def _score_samples(
    trained: TrainedModel, preprocessing: Preprocessing, samples: np.ndarray, progress: Progress
) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each readable sample's index, label and probabilities."""
    stream = _readable(preprocessing, samples, progress)
    while batch := dict(islice(stream, trained.batch_size)):
        probabilities = trained.probabilities(np.stack(list(batch.values())))
        labels = preprocessing.dataset.labels[list(batch)].tolist()
        yield from zip(batch, labels, probabilities, strict=True)


def _score_own_batches(
    trained: TrainedModel, preprocessing: Preprocessing, samples: np.ndarray, progress: Progress
) -> Iterator[tuple[int, int, np.ndarray]]:
    """The same for a user's Dataset, whose collate function may pad or reorder a batch."""
    for batch in _batches(trained, preprocessing, samples, CPU, progress):
        if batch.size:
            probabilities = trained.probabilities_of(batch.data["inputs"])
            labels = batch.data["targets"].tolist()
            yield from zip(batch.samples.tolist(), labels, probabilities, strict=True)


def _batches(
    trained: TrainedModel,
    preprocessing: Preprocessing,
    samples: np.ndarray,
    device: torch.device,
    progress: Progress,
    batch_size: int | None = None,
    activity: str = "Scoring",
) -> Generator[MicroBatch, None, None]:
    loader = make_loader("fast", preprocessing, device, torch.contiguous_format)
    done = 0
    with closing(loader):
        for batch in loader.load(in_batches(samples, batch_size or trained.batch_size)):
            done += batch.size
            progress(activity, done, len(samples))
            yield batch


def _readable(
    preprocessing: Preprocessing, samples: np.ndarray, progress: Progress
) -> Iterator[tuple[int, np.ndarray]]:
    for done, index in enumerate(samples.tolist()):
        progress("Scoring", done, len(samples))
        try:
            sample = preprocessing.base(index, None)
        except BadSample:
            continue
        yield index, sample


def _evaluate_metrics(
    trained: TrainedModel, preprocessing: Preprocessing, split: str, progress: Progress
) -> MetricEvaluation:
    samples = _samples_of(preprocessing.dataset, split)
    task = make_task(trained.experiment, preprocessing)

    def validate(device: torch.device) -> Validation:
        batches = _batches(trained, preprocessing, samples, device, progress)
        with closing(batches), torch.no_grad(), forked_rng(device):
            return evaluate_batches(task, trained.predictors, batches)

    validation = trained.device.run(validate)
    if not len(validation.samples):
        raise _nothing_readable(split)
    if not validation.is_finite:
        raise InputError(NOT_FINITE)
    metrics = validation.scores()
    labels, of_means = validation.label_scores()
    intervals = {}
    for name in metrics:
        if name in of_means:
            intervals[name] = of_means[name]
            continue
        by_sample = validation.sample_scores(name)
        assert by_sample is not None
        intervals[name] = metric_bounds(task.entry, name, by_sample)
    results = validation.results()
    ranking = task.rank_samples(results)
    lowest = lowest_ranked(ranking, results.samples)
    chosen = np.array(list(lowest), np.int64)
    batches = _batches(
        trained, preprocessing, chosen, CPU, progress, 1, "Drawing the worst samples"
    )
    with closing(batches), forked_rng(CPU):
        worst = compare_samples(task, trained.callers, batches, lowest)
    scored = _describe(trained, preprocessing.dataset, split, validation.samples)
    return MetricEvaluation(
        **scored.model_dump(),
        metrics=metrics,
        intervals=intervals,
        labels=labels,
        breakdown=task.breakdown(results),
        curves=task.curves(results),
        scatter=task.scatter(results),
        ranked_by=ranking.title,
        worst=worst.samples,
        pictures=worst.pictures,
        class_names=trained.classes,
        explanations=task.explain_scores(),
    )


def _nothing_readable(split: str) -> InputError:
    return InputError(f"No sample of the {split} split can be read. Run check-data.")
