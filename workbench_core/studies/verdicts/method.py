"""Says how a verdict or an ablation was measured, in words that can be pasted into a paper.

It reads what was done from the results, so that it stays true when runs fail or rows are missing.
"""

from collections.abc import Sequence

from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.spec.protocol.verdicts import AblationRow, Quality, Verdict
from workbench_core.studies.numbers import metric_name
from workbench_core.studies.verdicts.timed_wording import describe_timed_method
from workbench_core.version import __version__


def describe_method(rows: Sequence[AblationRow], settings: VerdictSettings) -> str:
    """Empty if no row has an answer."""
    verdicts = [row for row in rows if isinstance(row, Verdict)]
    if not verdicts:
        return ""
    opening = f"Measured with Trickbench {__version__}"
    if verdicts[0].commands:
        return f"{opening}. {_judging(verdicts[0].quality)}"
    if devices := dict.fromkeys(row.device for row in verdicts if row.device):
        opening += f" on {' and '.join(devices)}"
    sentences = [f"{opening}{_design(verdicts, settings)}."]
    if qualities := [row.quality for row in verdicts if row.quality.old]:
        sentences += [_training(qualities), _tuning(qualities), _interval(qualities)]
    sentences += [_timing(verdicts), describe_timed_method(verdicts[0]), _correction(verdicts)]
    return " ".join(sentence for sentence in sentences if sentence)


def _judging(quality: Quality) -> str:
    """The method of a verdict on two commands."""
    seeds = counted(len(quality.old or ()), "seed")
    if quality.failed:
        seeds += f" (leaving out those of {counted(quality.failed, 'failed run')})"
    return (
        f"Both commands were run on the same {seeds}, taking turns in alternating order. Speed is "
        "the geometric mean ratio of the whole commands' wall-clock times, old over new, and "
        "memory that of the peak RAM of their process trees, new over old, without GPU memory. "
        f"The 95% intervals of these and of the difference in {metric_name(quality.metric)} are "
        "by Student's t on the pairs, Bonferroni-corrected for the three, and cover seeds only, "
        f"not the choice of validation samples. Each interval {_looks(quality.look or 1)}."
    )


def _looks(look: int) -> str:
    if look == 1:
        return "keeps part of its error rate in reserve for added seeds"
    return f"shares its error rate among {look} looks, since seeds were added"


def _design(verdicts: Sequence[Verdict], settings: VerdictSettings) -> str:
    if settings.cumulative:
        order = ", ".join([*(verdicts[-1].on_top_of or ()), verdicts[-1].tried])
        return f", starting with no tricks and adding one at a time ({order})"
    if verdicts[0].comparisons > 1:
        return ", by taking away one trick at a time"
    if verdicts[0].instead_of:
        return f", comparing {verdicts[0].tried} with {verdicts[0].instead_of}"
    return ""


def _training(qualities: Sequence[Quality]) -> str:
    first = qualities[0]
    pairs = [len(quality.old or ()) for quality in qualities]
    if first.folds:
        trained = f"cross-validated on {first.folds} folds, in {_range(pairs, 'run')}"
    else:
        trained = f"trained on {_range(pairs, 'seed')}"
    if not first.new_seeds:
        trained += " (the same folds and seeds" if first.folds else " (the same"
        trained += " for both arms)"
    if failed := sum(quality.failed or 0 for quality in qualities):
        trained += (
            f" (leaving out the pairs in which a run failed, {counted(failed, 'run')} in all)"
        )

    scored = _range([quality.samples or 0 for quality in qualities], "validation sample")
    if first.groups:
        scored += f" in {_range([quality.groups or 0 for quality in qualities], 'group')}"
    if any(quality.same_samples is False for quality in qualities):
        scored += ", which differ between the arms"
    if first.held_back:
        scored += ": the half that was held back from every choice made on validation data"
    if first.split_per_seed:
        trained += ", each with its own validation split"
    return f"Each arm was {trained}, and its runs were scored on a total of {scored}."


def _tuning(qualities: Sequence[Quality]) -> str:
    if not any(quality.rates for quality in qualities):
        return ""
    return "Each arm's learning rate was chosen on the other half, on a seed that was not scored."


def _interval(qualities: Sequence[Quality]) -> str:
    bounded = [quality for quality in qualities if quality.low is not None]
    if not bounded:
        return ""
    first = bounded[0]
    units = "groups" if first.groups else "samples"
    sentence = (
        f"The 95% interval of the difference in {metric_name(first.metric)} treats seeds and "
        f"{units} as crossed random effects"
    )
    if first.folds:
        sentence += ", with Nadeau and Bengio's correction for the overlap between folds"
    elif first.split_per_seed:
        sentence += ", with Nadeau and Bengio's correction for the overlap between splits"
    look = max(quality.look or 1 for quality in bounded)
    if look == 1:
        return f"{sentence}, and keeps part of its error rate in reserve for added seeds."
    added = "once" if look == 2 else f"{look - 1} times"
    return f"{sentence}; seeds were added {added}, and the {look} looks share its error rate."


def _timing(verdicts: Sequence[Verdict]) -> str:
    pairs = [len(row.speed.old) for row in verdicts if row.speed.old]
    if not pairs:
        return ""
    return (
        f"Speed is the geometric mean ratio over {_range(pairs, 'pair')} of short, alternating "
        "trials, with a 95% interval by Student's t, and memory is the peak size of all tensors "
        "in a training step."
    )


def _correction(verdicts: Sequence[Verdict]) -> str:
    comparisons = verdicts[0].comparisons
    if comparisons == 1:
        return ""
    return f"Intervals that compare two arms are Bonferroni-corrected for {comparisons} rows."


def _range(counts: Sequence[int], noun: str) -> str:
    """Such as "5 seeds", or "5 to 8 seeds" where the rows differ."""
    most = counted(max(counts), noun)
    return most if min(counts) == max(counts) else f"{min(counts):,} to {most}"
