"""Puts a cross-validation into sentences and a table, for the window and the command line."""

from collections.abc import Sequence

from workbench_core.spec.experiment.formatting import counted, describe_metric, metric_title
from workbench_core.spec.protocol.folds import CrossValidation
from workbench_core.studies.numbers import ScoreFormat, metric_name
from workbench_core.version import __version__


def describe_folds(result: CrossValidation) -> list[str]:
    """The answer in one sentence, followed by the sentences that qualify it."""
    sentences = [_headline(result)]
    if errors := [each.error for each in result.each if each.error]:
        sentences.append(
            f"{len(errors)} of {len(result.each)} runs failed, and the mean of the rest may "
            f"flatter the experiment. The first error: {errors[0]}"
        )
    if result.held_back:
        sentences.append(
            "Each run validated on one half of its fold while it trained, so it is scored on the "
            "other half, which was held back."
        )
    return sentences + result.notes


def _headline(result: CrossValidation) -> str:
    score = result.score
    assert score.estimate is not None
    style = ScoreFormat.fitting(result.metric, score.low, score.high, score.estimate or 0)
    span = "too few samples for an interval"
    if score.low is not None and score.high is not None:
        span = f"95% interval {style.score_span(score.low, score.high)}"
    folds = f"{result.folds} folds"
    if result.repeats > 1:
        folds = f"{result.repeats} repeats of {folds}"
    failed = f", leaving out {counted(result.failed, 'run')} that failed" if result.failed else ""
    return (
        f"Mean {metric_name(result.metric)} {style.score(score.estimate)} ({span}) over {folds}, "
        f"on {_samples(result)}{failed}."
    )


def _samples(result: CrossValidation) -> str:
    samples = counted(result.samples, "held-back sample" if result.held_back else "sample")
    return f"{samples} in {counted(result.groups, 'group')}" if result.groups else samples


def folds_method(result: CrossValidation) -> str:
    """How it was measured, in words that can be pasted into a paper."""
    design = f"{'stratified ' if result.stratified else ''}{result.folds}-fold cross-validation"
    if result.groups:
        design += " that kept each group within one fold"
    if result.repeats > 1:
        design += f", done {result.repeats} times with newly drawn folds"
    sentences = [
        f"Measured with Trickbench {__version__} by {design}.",
        f"Each run had a seed of its own, and {_samples(result)} were scored in all.",
    ]
    if result.held_back:
        sentences.append("Anything chosen on validation data was chosen on each fold's other half.")
    if result.failed:
        sentences.append(f"The mean leaves out {counted(result.failed, 'run')} that failed.")
    if result.score.low is not None:
        sentences.append(
            f"The 95% interval of the mean {metric_name(result.metric)} covers both the seeds and "
            f"the choice of {'groups' if result.groups else 'samples'}, with Nadeau and Bengio's "
            "correction for the overlap between folds."
        )
    return " ".join(sentences)


def folds_table(result: CrossValidation, readable: bool = False) -> list[Sequence[object]]:
    """A header, then a row for each run. With `readable`, the scores are text and not numbers."""
    table: list[Sequence[object]] = [
        ["Repeat", "Fold", "Seed", "Samples", metric_title(result.metric)]
    ]
    for each in result.each:
        score: object = each.score
        if readable:
            score = "failed" if each.score is None else describe_metric(result.metric, each.score)
        table.append([each.repeat, each.fold, each.seed, each.samples, score])
    return table
