"""Make it fit: finds the fastest way to train the same effective batch within a memory budget."""

import math
import re
from collections.abc import Iterator
from itertools import compress, product
from typing import NamedTuple

from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.catalog.trick_entry import TrickEntry
from workbench_core.spec.catalog.trick_queries import (
    memory_switches,
    micro_batch_values,
    peak_memory_values,
    tricks_with,
)
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.batch_plan import batch_plan_of
from workbench_core.spec.experiment.changes import describe_values, differences
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.spec.experiment.remedies import is_out_of_memory
from workbench_core.spec.protocol.machine import ResourcesRequest
from workbench_core.spec.protocol.training import TrialResult
from workbench_core.spec.protocol.tricks import TricksRequest
from workbench_core.spec.protocol.tuning import Tuned, TuningTrial
from workbench_core.studies.saved.record import Remember, remember_nothing
from workbench_core.studies.trial_runner import TrialRunner

_PREFIX_POWERS = {"k": 1, "m": 2, "g": 3, "t": 4}


def parse_budget(text: str) -> int:
    """Bytes, from text such as `2GiB`, `2G` (the same) or `2GB`. A bare number counts MiB."""
    match = re.fullmatch(r"(\d{1,15}\.?\d*|\.\d+)\s*([kmgt]?)(i?b)?", text.strip().lower())
    if not match or not float(match[1]):
        raise InputError(
            f"'{text}' is not an amount of memory. Write, for example, 500MiB or 2GiB."
        )
    number, prefix, suffix = match.groups()
    if prefix:
        base = 1000 if suffix == "b" else 1024
        unit = base ** _PREFIX_POWERS[prefix]
    elif suffix:
        unit = 1
    else:
        unit = 2**20
    return round(float(number) * unit)


class _Measured(NamedTuple):
    experiment: Experiment
    peak_bytes: int
    seconds_per_sample: float


class _Search:
    """Measures variants of one experiment, and keeps a record of each."""

    def __init__(self, runner: TrialRunner, original: Experiment, remember: Remember) -> None:
        self._runner = runner
        self._remember = remember
        self._original = original
        self.trials: list[TuningTrial] = []
        self.measured: list[_Measured] = []

    def peak_bytes(self, variant: Experiment) -> float:
        """Runs a trial and returns its peak, which is infinite if the variant cannot train."""
        title = describe_values(differences(self._original, variant)) or "The experiment as it is"
        self._runner.progress(f"Trying {title}", 0, 0)
        try:
            trial = self._remember(title, TrialResult, lambda: self._runner.untimed_trial(variant))
        except (RunFailed, InputError) as error:
            if is_out_of_memory(error):
                self._note(title, "Out of memory.")
            elif variant is self._original:
                raise
            else:
                self._note(title, f"Failed. {error}")
            return math.inf
        if trial.peak_bytes is None:
            raise InputError(
                "This device does not report its peak memory. Tune on a CPU or an NVIDIA GPU.",
                "train.device",
            )
        self.measured.append(_Measured(variant, trial.peak_bytes, trial.seconds_per_sample))
        speed = 1 / trial.seconds_per_sample
        self._note(title, f"{describe_bytes(trial.peak_bytes)}, {speed:,.0f} samples/s.")
        return trial.peak_bytes

    def _note(self, title: str, outcome: str) -> None:
        trial = TuningTrial(title, outcome)
        if trial not in self.trials:
            self.trials.append(trial)

    def within(self, limit: float) -> list[_Measured]:
        return [each for each in self.measured if each.peak_bytes <= limit]

    def bisect_micro_batch(
        self, base: Experiment, sizes: list[int], batch: int, limit: float
    ) -> None:
        """Looks for the largest of `sizes` that fits, with `batch` samples in every step."""
        fits = -1
        too_large = len(sizes)
        while too_large - fits > 1:
            middle = (fits + too_large) // 2
            if self.peak_bytes(_split(base, batch, sizes[middle])) <= limit:
                fits = middle
            else:
                too_large = middle


def make_it_fit(
    runner: TrialRunner,
    experiment: Experiment,
    budget: int | None = None,
    remember: Remember = remember_nothing,
) -> Tuned:
    """`budget` counts bytes of tensors. With none, the aim is half of the present peak."""
    if experiment.changes:
        raise InputError(
            "This experiment changes as it runs, so a short trial cannot measure its peak memory. "
            "Remove its [[changes]].",
            "changes",
        )
    original = experiment.with_values(peak_memory_values(experiment.tricks))
    search = _Search(runner, original, remember)
    peak = search.peak_bytes(original)
    machine = runner.ask(ResourcesRequest(experiment))
    limit = budget or min(peak / 2, 0.8 * machine.free_bytes)
    if peak <= limit:
        summary = f"It already fits: {describe_bytes(peak)} of {describe_bytes(limit)}."
        return Tuned({}, summary, search.trials)

    support = {trick.name: trick for trick in runner.ask(TricksRequest(experiment))}
    toggles = [trick for trick in memory_switches() if support[trick.name].available]
    batch = batch_plan_of(original, ranks=1).effective_batch  # Each rank has its own memory.
    sizes = [size for size in range(1, original.train.batch_size + 1) if batch % size == 0]
    if machine.needs_pairs and len(sizes) > 1:
        sizes.remove(1)  # BatchNorm cannot train on a single sample.
    for base in _combinations(original, toggles):
        # Low precision comes with a warning on hardware where it is slow. It is then a last resort.
        low_precision = tricks_with(Trait.LOWERS_PRECISION, base.tricks)
        is_slow = any(support[trick.name].reason for trick in low_precision)
        if is_slow and search.within(limit):
            continue
        search.bisect_micro_batch(base, sizes, batch, limit)

    best = _choose(search, limit, must_fit=bool(budget))
    summary = (
        f"Its tensors peak at {describe_bytes(best.peak_bytes)}; the "
        f"{'budget' if budget else 'aim'} was {describe_bytes(limit)}. "
        f"The effective batch stays {runner.batch_plan(experiment).effective_batch}."
    )
    size = best.experiment.train.batch_size
    if machine.needs_pairs and size < original.train.batch_size:
        summary += f" BatchNorm now sees {size} samples at a time, which changes the result."
    return Tuned(differences(original, best.experiment), summary, search.trials)


def _combinations(experiment: Experiment, toggles: list[TrickEntry]) -> Iterator[Experiment]:
    """The experiment with each subset of the tricks added, starting with none."""
    for switches in product((False, True), repeat=len(toggles)):
        added = compress(toggles, switches)
        yield experiment.with_values(
            {trick.key: True for trick in added if trick.name not in experiment.tricks}
        )


def _split(experiment: Experiment, batch: int, size: int) -> Experiment:
    """Takes `batch` samples a step, in micro-batches of `size`."""
    return experiment.with_values({"train.batch_size": size, **micro_batch_values(batch // size)})


def _choose(search: _Search, limit: float, must_fit: bool) -> _Measured:
    """The fastest variant that fits. If none does, the smallest."""
    if not search.measured:
        raise RunFailed(
            "Every trial ran out of memory. Lower data.image_size, or shrink the model."
        )
    if fitting := search.within(limit):
        return min(fitting, key=lambda each: each.seconds_per_sample)
    smallest = min(search.measured, key=lambda each: each.peak_bytes)
    if must_fit:
        raise RunFailed(
            f"Nothing fits into {describe_bytes(limit)}; the smallest peak was "
            f"{describe_bytes(smallest.peak_bytes)}. Lower data.image_size, or shrink the model."
        )
    return smallest
