"""Rules for a run that learns too little: a low rate, too few steps, or no learning at all."""

import math
from typing import NamedTuple

import numpy as np

from workbench_core.diagnosis import fixes
from workbench_core.diagnosis.finding import Finding, Fix, number, severity
from workbench_core.diagnosis.history import SLOW, STALLED, Curve, History
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.catalog.trick_options import EarlyStopping
from workbench_core.spec.catalog.trick_queries import trick_for
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.formatting import counted, describe_metric

_LOW_RATE = 0.1
"""As a share of the optimizer's usual rate."""
_LATE_SHARE = 0.1
"""A loss is still falling if the last quarter of the run gave this share of its whole fall."""
_FEWEST_POINTS = 20
_TOO_FEW_STEPS = 50
_FEWEST_STEPS_TO_OFFER = 300


class _LateFall(NamedTuple):
    """The mean loss in the third and in the last quarter of a run."""

    before: float
    after: float
    first_step: int


def _late_fall(history: History) -> _LateFall | None:
    """None unless the loss is still falling, for a reason other than learning samples by heart.

    The quarters are those of the summed learning rate, since a schedule flattens any curve's end.
    """
    loss, rates = history.loss, history.rates
    if loss is None or len(loss.values) < _FEWEST_POINTS:
        return None
    weights = np.ones(len(loss.values))
    if rates is not None and rates.values.min() >= 0 and rates.values.max() > 0:
        weights = np.interp(loss.steps, rates.steps, rates.values)
    travelled = np.cumsum(weights)
    half, three_quarters = np.searchsorted(travelled, np.array([0.5, 0.75]) * travelled[-1])
    third, last = loss.values[half:three_quarters], loss.values[three_quarters:]
    if min(len(third), len(last)) < 2:
        return None
    before, after = float(third.mean()), float(last.mean())
    noise = float(np.diff(loss.values[half:]).std()) / math.sqrt(2)
    error = noise * math.sqrt(1 / len(third) + 1 / len(last))
    if before - after <= max(_LATE_SHARE * (loss.values[0] - after), 2 * error, 0):
        return None
    has_seen_samples_again = history.epochs is None or history.epochs > 2
    if has_seen_samples_again and history.val_loss and history.val_loss.last > 1.2 * after:
        return None
    return _LateFall(before, after, int(loss.steps[half]))


def _describe_course(history: History, loss: Curve) -> str:
    course = f"{number(loss.values[0])} to {number(loss.recent)}"
    return f"In {counted(history.step, 'step')}, the loss went only from {course}"


def rate_too_low(history: History) -> Finding | None:
    loss, rate, experiment = history.loss, history.rate, history.experiment
    if loss is None or rate is None or rate > _LOW_RATE * history.usual_rate * 1.001:
        return None
    # At a far lower rate still, a short run need not have had time: more steps would not help.
    is_hopeless = history.is_finished and rate <= _LOW_RATE**2 * history.usual_rate
    if not history.has_had_time and not is_hopeless:
        return None
    is_stalled = history.progress is not None and history.progress < STALLED
    is_falling = _late_fall(history) is not None
    is_slow = is_stalled or (is_falling and history.has_lost_less_than(SLOW))
    if not is_slow and not (is_falling and history.is_finished):
        return None
    message = _describe_course(history, loss)
    message += "." if is_stalled else ", and it is still falling steadily."
    message += f" The learning rate is {rate:g}"
    if experiment is None:
        message += "."
    else:
        optimizer = experiment.train.optimizer_entry.title
        message += f", and a usual one for {optimizer} is {history.usual_rate:g}."
    # A watched loop may be fine-tuning, which has low rates and starts from a low loss.
    level = severity(is_slow and experiment is not None)
    return Finding("rate_too_low", level, message, *fixes.higher_rate(history), (loss.evidence(),))


def not_learning(history: History) -> Finding | None:
    """The loss is flat, and no other rule knows why."""
    loss = history.loss
    if loss is None or not history.has_lost_less_than(STALLED):
        return None
    cause, fix = _why_not_learning(history)
    if _beats_guessing(history) and not cause:  # On a hard problem, that may be all there is.
        return None
    message = f"{_describe_course(history, loss)}. {cause}".strip()
    level = severity(history.experiment is not None)
    return Finding("not_learning", level, message, *fix, (loss.evidence(),))


def _beats_guessing(history: History) -> bool:
    """Whether validation accuracy is three standard errors above the commonest class's share."""
    accuracy, labels = history.accuracy("val"), history.labels(1)
    if accuracy is None or labels is None:
        return False
    guessing = np.bincount(labels).max() / len(labels)
    return bool(accuracy.last > guessing + 3 * math.sqrt(guessing * (1 - guessing) / len(labels)))


def _why_not_learning(history: History) -> tuple[str, Fix]:
    experiment, rate = history.experiment, history.rate
    check = "Check that the labels belong to the inputs, and that the model can learn one batch."
    if experiment is None or rate is None:
        return "", Fix(check, {})
    if experiment.train.decay > 10 * max(experiment.train.optimizer_entry.weight_decay, 0.005):
        cause = f"A weight decay of {experiment.train.decay:g} pulls the weights towards 0."
        return cause, Fix("Use the usual weight decay.", {"train.weight_decay": "auto"})
    if rate >= 10 * history.usual_rate:
        return f"The learning rate of {rate:g} may be too high.", fixes.lower_rate(history)
    if rate < history.usual_rate / 2:
        return f"The learning rate of {rate:g} may be too low.", fixes.higher_rate(history)
    if not history.has_trait(Trait.RECORDS_HISTOGRAMS):
        words = f"{check} Histograms would show a layer that blocks the signal."
        return "", Fix(words, {trick_for(Trait.RECORDS_HISTOGRAMS).key: True})
    return "", Fix(check, {})


def stopped_early(history: History) -> Finding | None:
    if not history.is_finished or history.has_trait(Trait.TRAINS_ON_ONE_BATCH):
        return None
    if history.options(EarlyStopping) and history.step < history.plan["total_steps"]:
        return _stopped_by_impatience(history)
    loss, steps = history.loss, counted(history.step, "step")
    if loss is None:
        return None
    if fall := _late_fall(history):
        message = (
            f"After {steps}, the loss was still falling: from {number(fall.before)} to "
            f"{number(fall.after)} since step {fall.first_step:,}."
        )
        evidence = (loss.evidence(fall.first_step),)
    elif _is_too_short_to_tell(history):
        message = (
            f"It took only {steps}, in which the loss went from {number(loss.values[0])} to "
            f"{number(loss.recent)}. A model that starts from random weights needs hundreds."
        )
        evidence = (loss.evidence(),)
    else:
        return None
    return Finding("stopped_early", "advice", message, *_longer(history), evidence, history.step)


def _is_too_short_to_tell(history: History) -> bool:
    """So few steps show no trend, but unless the loss is nearly gone they cannot have sufficed."""
    if history.experiment is None or history.is_pretrained or history.progress is None:
        return False
    return history.step < _TOO_FEW_STEPS and history.progress < 0.9


def _longer(history: History) -> Fix:
    if history.experiment is None:
        return Fix("Train for longer.", {})
    train = history.experiment.train
    steps = max(3 * history.step, _FEWEST_STEPS_TO_OFFER)
    if train.steps != "auto":
        return Fix(f"Train for {steps:,} steps.", {"train.steps": steps})
    epochs = math.ceil(train.epochs * steps / history.step)
    return Fix(f"Train for {epochs:,} epochs.", {"train.epochs": epochs})


def _stopped_by_impatience(history: History) -> Finding | None:
    """Early stopping ended a run whose last score was its best."""
    score, experiment = history.score, history.experiment
    if score is None or experiment is None or len(score.values) < 2:
        return None
    values = score.values if TASKS.get(experiment.task).higher_is_better else -score.values
    gain, earlier_gain = values[-1] - values[:-1].max(), values[:-1].max() - values[0]
    if gain <= _LATE_SHARE * earlier_gain:
        return None
    planned = history.plan["total_steps"]
    previous, last = (describe_metric(score.name, value) for value in score.values[-2:])
    message = (
        f"Early stopping ended the run at step {history.step:,} of {planned:,}, "
        f"though {score.name} had just gone from {previous} to {last}, its best so far."
    )
    fix = Fix("Switch early stopping off.", {fixes.key_of(EarlyStopping): False})
    evidence = (score.evidence(int(score.steps[-2])),)
    return Finding("stopped_early", "advice", message, *fix, evidence, history.step)
