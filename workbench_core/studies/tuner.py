"""Searches the toggles by short trials: for speed, or to fit a memory budget."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.experiment.changes import describe_values, differences
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.spec.experiment.remedies import is_out_of_memory
from workbench_core.studies.sentences import describe_speed
from workbench_core.studies.statistics import paired_ratio
from workbench_core.studies.trial_runner import Trial, TrialRunner, for_timing

_SWITCHES = (
    "channels_last",
    "fused_optimizer",
    "set_to_none",
    "amp",
    "tf32",
    "cudnn_benchmark",
    "compile",
)
_HOPELESS_STEP, _HOPELESS_PAIR = 8, 2.5
"""A change this many times as slow, in one noisy step or in a first pair, is timed no further."""
_COMPILE_FROM_SECONDS = 120
_UNITS = {"": 2**20, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


@dataclass(frozen=True)
class Tuned:
    values: dict[str, Any]
    """What to change in the experiment; empty if nothing helped."""
    summary: str
    trials: list[tuple[str, str]]
    """Each thing tried, and what came of it."""


def parse_budget(text: str) -> int:
    """A number alone counts MiB."""
    match = re.fullmatch(r"(\d{1,15}\.?\d*|\.\d+)\s*([kmgt]?)(i?b)?", text.strip().lower())
    if not match or not float(match[1]):
        raise InputError(f"'{text}' is no amount of memory. Write, for example, 500MiB or 2GiB.")
    decimal = 1.024 ** (-list(_UNITS).index(match[2])) if match[3] == "b" else 1
    return round(float(match[1]) * (1 if match[3] and not match[2] else _UNITS[match[2]] * decimal))


def make_it_fast(lab: TrialRunner, experiment: Experiment) -> Tuned:
    """Keeps a change only if it clearly wins, and the whole set only if it wins again afresh."""
    original = best = for_timing(experiment)
    lab.progress("Timing the experiment as it is", 0, 0)
    lab.first_trial(original)
    trials = []
    for values, skipped in _candidates(lab, experiment):
        try:
            candidate, title = best.with_values(values), describe_values(values)
            if candidate == best:
                continue
            lab.progress(f"Trying {title}", 0, 0)
            if "tricks.compile" in values and "compile" not in best.tricks and not skipped:
                short = _run_seconds(lab.first_trial(best)) < _COMPILE_FROM_SECONDS
                skipped = "The whole run is too short to make up for compiling." * short
            wins, outcome = (
                (False, f"Not tried. {skipped}")
                if skipped
                else _contest(lab, best, candidate, 6, title)
            )
        except (InputError, RunFailed) as error:
            wins, outcome, title = False, f"Failed. {error}", describe_values(values)
        trials.append((title, outcome))
        best = candidate if wins else best
    if best != original:
        wins, outcome = _contest(lab, original, best, 10, "the whole set afresh")
        trials.append(("All that were kept, measured afresh", outcome))
        if wins:
            return Tuned(differences(original, best), outcome.removeprefix("Kept: "), trials)
    return Tuned({}, "Nothing was clearly faster, so the experiment stays as it is.", trials)


def _candidates(lab: TrialRunner, experiment: Experiment) -> Iterator[tuple[dict[str, Any], str]]:
    """Each with the reason, if any, for not trying it."""
    machine = lab.ask("machine", experiment)
    for loader in ("fast", "dataloader", "dali"):
        if loader != machine["loader"]:
            yield {"data.loader": loader}, ""
    for workers in dict.fromkeys(("auto", 0, machine["cores"] // 2)):
        yield {"data.workers": workers}, ""
    if experiment.data.cache == "off":
        yield {"data.cache": "auto"}, ""
    yield {"train.threads": "auto"}, ""
    answers = {answer["name"]: answer for answer in lab.ask("tricks", experiment)}
    for name in _SWITCHES:
        on = name in experiment.tricks
        yield (
            {f"tricks.{name}": not on},
            "" if on or answers[name]["available"] else answers[name]["reason"],
        )


def _run_seconds(trial: Trial, speed: float | None = None) -> float:
    per_sample = 1 / speed if speed else trial["seconds_per_sample"]
    return trial["warm_up_seconds"] + per_sample * trial["samples_per_step"] * trial["total_steps"]


def _contest(
    lab: TrialRunner, old: Experiment, new: Experiment, pairs: int, title: str
) -> tuple[bool, str]:
    before, after = lab.first_trial(old), lab.first_trial(new)
    if (slower := after["seconds_per_sample"] / before["seconds_per_sample"]) > _HOPELESS_STEP:
        return False, f"Dropped: about {slower:.0f} times as slow in a first trial."
    race = lab.race(old, new, pairs, 2 * pairs, f"Trying {title}", hopeless=_HOPELESS_PAIR)
    if (slower := race.speeds[0][0] / race.speeds[1][0]) > _HOPELESS_PAIR:
        return False, f"Dropped: about {slower:.0f} times as slow in a first trial."
    speed = paired_ratio(*race.speeds).judged(1, True)
    wholes = [
        _run_seconds(t, sum(s) / len(s)) for t, s in zip(race.first, race.speeds, strict=True)
    ]
    if speed["verdict"] == "better" and wholes[1] > wholes[0]:
        return (
            False,
            f"Dropped: {describe_speed(speed)}, but {after['warm_up_seconds']:.0f} s of "
            "warm-up cost more.",
        )
    return (
        speed["verdict"] == "better",
        f"{'Kept' if speed['verdict'] == 'better' else 'Dropped'}: {describe_speed(speed)}.",
    )


def _at_its_fullest(experiment: Experiment) -> Experiment:
    """With all that happens now and then happening in every step, and every layer thawed."""
    values: dict[str, Any] = {"tricks.lr_finder": False}
    for name, options in experiment.tricks.items():
        if isinstance(getattr(options, "every", None), int):
            values[f"tricks.{name}.every"] = 1
    if thaw := getattr(experiment.tricks.get("freeze"), "thaw", None):
        values["tricks.freeze.thaw"] = dict.fromkeys(thaw, 1)
    return experiment.with_values(values)


def make_it_fit(lab: TrialRunner, experiment: Experiment, budget: int | None = None) -> Tuned:
    """The quickest way found to stay within `budget` bytes of tensors, at the same effective batch.

    With no budget, it aims at half of what the experiment takes now.
    """
    if experiment.changes:
        raise InputError(
            "This experiment changes as it runs, so no trial tells its peak. Remove its "
            "[[changes]].",
            "changes",
        )
    original = _at_its_fullest(experiment)
    trials: list[tuple[str, str]] = []
    tried: list[tuple[Experiment, Trial]] = []

    def peak(candidate: Experiment) -> float:
        title = describe_values(differences(original, candidate)) or "The experiment as it is"
        lab.progress(f"Trying {title}", 0, 0)
        try:
            trial = lab.first_trial(candidate)
        except (RunFailed, InputError) as error:
            if candidate is original and not is_out_of_memory(error):
                raise
            trials.append(
                (title, "Out of memory." if is_out_of_memory(error) else f"Failed. {error}")
            )
            return float("inf")
        if trial["peak_bytes"] is None:
            raise InputError(
                "This device does not tell its peak memory. Tune on a CPU or an NVIDIA GPU.",
                "train.device",
            )
        tried.append((candidate, trial))
        trials.append(
            (
                title,
                f"{describe_bytes(trial['peak_bytes'])}, "
                f"{1 / trial['seconds_per_sample']:,.0f} samples/s.",
            )
        )
        return trial["peak_bytes"]

    now, machine = peak(original), lab.ask("machine", experiment)
    limit = budget or min(now / 2, 0.8 * machine["free_bytes"])
    if now <= limit:
        return Tuned(
            {}, f"It already fits: {describe_bytes(now)} of {describe_bytes(limit)}.", trials
        )
    answers = {answer["name"]: answer for answer in lab.ask("tricks", experiment)}
    ready = [name for name in ("checkpointing", "amp") if answers[name]["available"]]
    whole = original.train.batch_size * getattr(original.tricks.get("accumulation"), "steps", 1)
    sizes = [size for size in range(1, original.train.batch_size + 1) if whole % size == 0]
    sizes = sizes[1:] or sizes if machine["needs_pairs"] else sizes
    for switches in product((False, True), repeat=len(ready)):
        base = original.with_values(
            {
                f"tricks.{n}": True
                for n, on in zip(ready, switches, strict=True)
                if on and n not in original.tricks
            }
        )
        if (
            answers["amp"]["reason"]
            and "amp" in base.tricks
            and any(t["peak_bytes"] <= limit for _, t in tried)
        ):
            continue  # It is slow here, and so a last resort.
        low, high = -1, len(sizes)
        while high - low > 1:  # For the largest micro-batch that fits.
            size = sizes[middle := (low + high) // 2]
            split = {
                "train.batch_size": size,
                "tricks.accumulation": whole > size and {"steps": whole // size},
            }
            low, high = (middle, high) if peak(base.with_values(split)) <= limit else (low, middle)
    if not tried:
        raise RunFailed(
            "Every trial ran out of memory. Lower data.image_size, or shrink the model."
        )
    fitting = [each for each in tried if each[1]["peak_bytes"] <= limit]
    best, trial = (
        min(fitting, key=lambda each: each[1]["seconds_per_sample"])
        if fitting
        else min(tried, key=lambda each: each[1]["peak_bytes"])
    )
    found = describe_bytes(trial["peak_bytes"])
    if budget and not fitting:
        raise RunFailed(
            f"Nothing fits into {describe_bytes(limit)}; the least was {found}. Lower "
            "data.image_size, or shrink the model."
        )
    summary = (
        f"Its tensors peak at {found}; the {'budget' if budget else 'aim'} was "
        f"{describe_bytes(limit)}. The effective batch stays {whole}."
    )
    if machine["needs_pairs"] and best.train.batch_size < original.train.batch_size:
        summary += (
            f" BatchNorm now sees {best.train.batch_size} samples at a time, which changes "
            "the result."
        )
    return Tuned(differences(original, best), summary, list(dict.fromkeys(trials)))
