"""Applies every rule to a run, and puts each cause before its symptoms."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from workbench_core.diagnosis import blow_ups, layers, learning, resources, validation
from workbench_core.diagnosis.finding import Finding, Kind
from workbench_core.diagnosis.history import History
from workbench_core.errors import InputError
from workbench_core.spec.experiment.changes import differences, refusals
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.store.contents import RunContents

RULES: tuple[Callable[[History], Finding | None], ...] = (
    blow_ups.stale_gradients,
    blow_ups.exploding_gradients,
    blow_ups.diverged,
    layers.dead_units,
    layers.vanishing_gradients,
    learning.rate_too_low,
    validation.batch_norm_gap,
    validation.one_class,
    learning.not_learning,
    validation.overfitting,
    learning.stopped_early,
    resources.loader_bound,
    resources.memory_growing,
)
"""Each comes before those that it can explain."""

_WRECKAGE: tuple[Kind, ...] = ("diverged", "dead_units", "one_class")
_SYMPTOMS: dict[Kind, tuple[Kind, ...]] = {
    "stale_gradients": _WRECKAGE,
    "exploding_gradients": _WRECKAGE,
    "diverged": _WRECKAGE,
    "dead_units": ("one_class",),
    "vanishing_gradients": ("one_class",),
    "rate_too_low": ("one_class",),
    "batch_norm_gap": ("one_class",),
}
"""What each problem leads to. Those findings are listed after it, with its fix."""

_POOR_CURVES: tuple[Kind, ...] = ("not_learning", "overfitting", "stopped_early")
_AFTERMATH: tuple[Kind, ...] = ("vanishing_gradients", "rate_too_low", "batch_norm_gap")
_MISLEADING: dict[Kind, tuple[Kind, ...]] = {
    "stale_gradients": (*_AFTERMATH, *_POOR_CURVES),
    "exploding_gradients": (*_AFTERMATH, *_POOR_CURVES),
    "diverged": (*_AFTERMATH, *_POOR_CURVES),
    "dead_units": ("vanishing_gradients", *_POOR_CURVES),
    "vanishing_gradients": _POOR_CURVES,
    "rate_too_low": _POOR_CURVES,
    "batch_norm_gap": _POOR_CURVES,
    "one_class": _POOR_CURVES,
    "overfitting": ("stopped_early",),
}
"""What each problem only looks like. Those findings are left out."""


def diagnose(contents: RunContents, experiment: Experiment | None = None) -> list[Finding]:
    """What is wrong with the run so far: the problems, causes first, and then any advice.

    `experiment` is the run's own, for a caller that has parsed it already.
    """
    if experiment is None and "experiment" in contents.facts:
        with suppress(InputError):  # A watched run has none, and its curves still say much.
            experiment = experiment_of(contents.facts)
    history = History(contents, experiment)
    findings: list[Finding] = []
    with np.errstate(all="ignore"):  # The curves of a broken run hold NaN and infinity.
        for rule in RULES:
            finding = rule(history)
            if finding is not None and not _is_misleading(finding, findings):
                findings.append(
                    _as_symptom(finding, findings) or _with_checked_fix(finding, history)
                )
    return sorted(findings, key=lambda finding: not finding.is_problem)


def _is_misleading(finding: Finding, earlier: list[Finding]) -> bool:
    """Advice hides only other advice."""
    return any(
        finding.kind in _MISLEADING.get(each.kind, ())
        and (each.is_problem or not finding.is_problem)
        for each in earlier
    )


def _as_symptom(finding: Finding, earlier: list[Finding]) -> Finding | None:
    for cause in earlier:
        if cause.is_problem and finding.kind in _SYMPTOMS.get(cause.kind, ()):
            return replace(
                finding,
                caused_by=cause.kind,
                explanation="",
                suggestion=cause.suggestion,
                fix=cause.fix,
                branch_step=cause.branch_step,
            )
    return None


def _with_checked_fix(finding: Finding, history: History) -> Finding:
    """Keeps the fix only if the experiment takes it, and the step only if a branch can make it."""
    earliest = finding.branch_step or 0
    # A branch keeps its parent's later changes, unless it sets the same keys to something new.
    for step in (earliest, *(each for each in history.change_steps if each > earliest)):
        before = history.experiment_at(step)
        if before is None:
            break
        try:
            after = before.with_values(finding.fix)
        except InputError:  # It conflicts with another of the run's tricks.
            break
        if differences(before, after):
            can_branch = next(refusals(before, after), None) is None
            return replace(finding, branch_step=step if can_branch else None)
    return replace(finding, fix={}, branch_step=None)
