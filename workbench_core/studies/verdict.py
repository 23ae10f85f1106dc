"""Does a change help? Runs an experiment with and without it, for speed, memory and quality."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.changes import describe_values, differences
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.studies.statistics import Interval, paired_difference, paired_ratio
from workbench_core.studies.trial_runner import Progress, Race, TrialRunner, for_timing, unwatched

SEEDS = 5
_PAIRS, _QUICK_SECONDS, _FULL_SECONDS = 16, 36, 90
_CHOOSES_VALIDATION = ("data.source", "data.validation", "data.group_by")
_RATE_STEP, _MOST_RATES = 3, 6


def verdict(
    lab: TrialRunner,
    old: Experiment,
    tried: Mapping[str, Any],
    seeds: int = SEEDS,
    quick: bool = False,
    tune_rate: bool = False,
) -> dict[str, Any]:
    """`quick` leaves quality out. `tune_rate` first gives each arm the rate that suits it best."""
    new, notes = held_equal(lab, old, tried)
    return {"tried": describe_values(tried)} | _compare(
        lab, (old, new), notes, seeds, quick, tune_rate
    )


def ablate(
    lab: TrialRunner,
    experiment: Experiment,
    seeds: int = SEEDS,
    quick: bool = False,
    tune_rate: bool = False,
) -> list[dict[str, Any]]:
    """For each trick that is on: the experiment as it is, against the same without that one."""
    if not experiment.tricks:
        raise InputError("No trick is on, so there is none to take away. Switch some on.", "tricks")
    rows, show = [], lab.progress
    try:
        for number, name in enumerate(experiment.tricks, 1):
            heading = f"{name} ({number} of {len(experiment.tricks)})"
            lab.progress = partial(_under, heading, show)
            try:
                rows.append(trick_verdict(lab, experiment, name, seeds, quick, tune_rate))
            except RunFailed as error:  # As when it runs out of memory without the trick.
                rows.append(_unanswered(experiment, name, error))
    finally:
        lab.progress = show
    return rows


def _unanswered(experiment: Experiment, name: str, error: RunFailed) -> dict[str, Any]:
    nothing = Interval().judged(0, True)
    quality = nothing | {"metric": TASKS.get(experiment.task).main_metric}
    parts = {"speed": nothing, "memory": nothing, "quality": quality}
    return {"tried": name, "trick": name, **parts, "notes": [], "runs": None, "error": str(error)}


def _under(heading: str, show: Progress, doing: str, done: int, total: int) -> None:
    show(f"{heading}: {doing}", done, total)


def trick_verdict(
    lab: TrialRunner,
    experiment: Experiment,
    name: str,
    seeds: int = SEEDS,
    quick: bool = False,
    tune_rate: bool = False,
) -> dict[str, Any]:
    """With the trick against without it, whichever the experiment has now."""
    on = name in experiment.tricks
    other, notes = held_equal(lab, experiment, {f"tricks.{name}": not on})
    arms = (other, experiment) if on else (experiment, other)
    return {"tried": name, "trick": name} | _compare(lab, arms, notes, seeds, quick, tune_rate)


def held_equal(
    lab: TrialRunner, old: Experiment, tried: Mapping[str, Any]
) -> tuple[Experiment, list[str]]:
    """The other arm, with the same effective batch and samples seen, unless those are tried."""
    new, notes = old.with_values(tried), []
    before, after = (_batches_a_step(lab, arm) for arm in (old, new))
    if before != after and "train.batch_size" not in tried:
        size = max(round(old.train.batch_size * before / after), 1)
        new = new.with_values({"train.batch_size": size})
        held = "holds" if size * after == old.train.batch_size * before else "nearly holds"
        notes.append(
            f"A micro-batch of {size} {held} the effective batch at "
            f"{old.train.batch_size * before}."
        )
    ratio = old.train.batch_size * before / (new.train.batch_size * after)
    if (
        ratio != 1
        and old.train.steps != "auto"
        and not {"train.steps", "train.epochs"} & set(tried)
    ):
        new = new.with_values({"train.steps": max(round(old.train.steps * ratio), 1)})
        notes.append(f"{new.train.steps:,} steps hold the samples seen equal.")
    return new, notes


def _batches_a_step(lab: TrialRunner, experiment: Experiment) -> int:
    ranks = lab.ask("ranks", experiment) if "ddp" in experiment.tricks else 1
    return ranks * getattr(experiment.tricks.get("accumulation"), "steps", 1)


def _compare(
    lab: TrialRunner,
    arms: tuple[Experiment, Experiment],
    notes: list[str],
    seeds: int,
    quick: bool,
    tune_rate: bool,
) -> dict[str, Any]:
    lab.compared, changed = arms, differences(*arms)
    tricks = [key.removeprefix("tricks.") for key in changed if key.startswith("tricks.")]
    if tune_rate and "train.lr" in changed:
        raise InputError(
            "The learning rate is what is being tried, so it cannot be tuned too.", "train.lr"
        )
    if not quick and not all(lab.ask("data", arm)["samples"]["val"] for arm in arms):
        raise InputError(
            "Quality needs a validation split. Raise data.validation, or ask for a quick verdict.",
            "data.validation",
        )
    old, new = (for_timing(arm, tricks) for arm in arms)
    period = max((_period(arm, name) for arm in arms for name in tricks), default=1)
    race = lab.race(old, new, _PAIRS, _QUICK_SECONDS if quick else _FULL_SECONDS, period=period)
    notes += _caveats(arms, changed, race, period, quick)
    notes += [
        f"The trick '{name}' has no effect here. {reason}"
        for trial in race.first
        for name, reason in trial["idle"].items()
        if name in tricks
    ]
    peaks = [trial["peak_bytes"] for trial in race.first]
    memory = Interval(*[peaks[1] / peaks[0]] * 3) if all(peaks) else Interval()
    task = TASKS.get(arms[0].task)
    quality = Interval().judged(0, True) if quick else _quality(lab, arms, seeds, tune_rate, notes)
    return {
        "speed": paired_ratio(*race.speeds).judged(1, True)
        | {"old": race.speeds[0], "new": race.speeds[1]},
        "memory": memory.judged(1, False) | {"old": peaks[0], "new": peaks[1]},
        "quality": quality | {"metric": task.main_metric},
        "warm_up": _warm_up(race),
        "notes": list(dict.fromkeys(notes)),
        "runs": None if quick else str(lab.folder),
    }


def _period(experiment: Experiment, trick: str) -> int:
    every = getattr(experiment.tricks.get(trick), "every", 1)
    return every if isinstance(every, int) else 1


def _caveats(
    arms: tuple[Experiment, Experiment],
    changed: Mapping[str, Any],
    race: Race,
    period: int,
    quick: bool,
) -> Iterator[str]:
    """What the figures leave out."""
    for name in (key.split(".")[1] for key in changed if key.startswith("tricks.")):
        if not arms[0].catalog.get(name).in_steps:
            yield f"Speed counts steady training steps, and '{name}' does its work outside them."
    if race.steps < period:
        yield f"The timings are too short to meet what happens once in {period:,} steps."
    if any(arm.changes for arm in arms):
        yield "Speed and memory are those before the experiment's recorded changes."
    if not quick and any(key.startswith(_CHOOSES_VALIDATION) for key in changed):
        yield "The arms are scored on different validation samples."


def _warm_up(race: Race) -> dict[str, Any]:
    """Each arm's seconds before its steps are steady, and the step at which extra ones pay off."""
    old, new = (trial["warm_up_seconds"] for trial in race.first)
    speed, pays = paired_ratio(*race.speeds), None
    if new > old and speed.low is not None and speed.low > 1:
        before, after = (len(speeds) / sum(speeds) for speeds in race.speeds)
        pays = math.ceil((new - old) / ((before - after) * race.first[1]["samples_per_step"]))
    return {
        "old": old,
        "new": new,
        "pays_off_at_step": pays,
        "total_steps": race.first[1]["total_steps"],
    }


def _quality(
    lab: TrialRunner, arms: tuple[Experiment, ...], seeds: int, tune_rate: bool, notes: list[str]
) -> dict[str, Any]:
    """A seed gives both arms the same first weights and the same order of samples."""
    task, arms = TASKS.get(arms[0].task), tuple(map(unwatched, arms))
    if tune_rate:
        arms = tuple(_with_best_rate(lab, arm, seeds) for arm in arms)
        notes.append(
            "Tuned on a further seed, the rates are {:g} and {:g}.".format(
                *(a.train.lr for a in arms)
            )
        )
    scores: tuple[list[Any], list[Any]] = [], []
    for number in range(seeds):
        for side, (arm, name) in enumerate(zip(arms, ("old", "new"), strict=True)):
            lab.progress("Training", 2 * number + side, 2 * seeds)
            seed = (arm.seed + number) % 2**31
            scores[side].append(
                lab.score(
                    arm.with_values({"seed": seed, "name": f"{name}, seed {seed}"}),
                )
            )
    failed = [[each for each in side if isinstance(each, RunFailed)] for side in scores]
    for name, errors in zip(("old", "new"), failed, strict=True):
        notes += [
            f"{len(errors)} of {seeds} runs of the {name} arm failed: {error}"
            for error in errors[:1]
        ]
    pairs = [
        pair
        for pair in zip(*scores, strict=True)
        if not any(isinstance(s, RunFailed) for s in pair)
    ]
    old, new = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    found = paired_difference(old, new)
    if found.estimate and found.low == found.high and task.main_metric.endswith("accuracy"):
        sample = 1 / lab.ask("data", arms[1])["samples"]["val"]  # Counts can tie by chance.
        found = Interval(
            found.estimate, found.estimate - sample * 1.001, found.estimate + sample * 1.001
        )
    result = found.judged(0, task.higher_is_better)
    if any(failed):  # The survivors alone would flatter the arm that failed.
        counts = [len(errors) for errors in failed]
        result["verdict"] = {(0, seeds): "worse", (seeds, 0): "better"}.get(
            (counts[0], counts[1]), "unclear"
        )
    return result | {"old": old, "new": new, "failed": sum(map(len, failed))}


def _with_best_rate(lab: TrialRunner, arm: Experiment, seeds: int) -> Experiment:
    """Climbs by factors of three, on a seed that the verdict itself does not use."""
    task = TASKS.get(arm.task)
    scores: dict[int, float] = {}

    def at(power: int) -> Experiment:
        return arm.with_values({"train.lr": float(f"{arm.train.lr * _RATE_STEP**power:.3g}")})

    best = 0
    while (untried := [p for p in (best, best + 1, best - 1) if p not in scores]) and len(
        scores
    ) < _MOST_RATES:
        lab.progress("Tuning the learning rate", len(scores), 0)
        trial = at(untried[0]).with_values({"seed": (arm.seed + seeds) % 2**31, "name": "tuning"})
        score = lab.score(trial)
        scores[untried[0]] = (
            -math.inf
            if isinstance(score, RunFailed)
            else score
            if task.higher_is_better
            else -score
        )
        best = max(scores, key=scores.__getitem__)
    return at(best)
