"""Rules for a loss or gradients that grow out of bounds."""

from typing import NamedTuple

import numpy as np

from workbench_core.diagnosis import fixes
from workbench_core.diagnosis.finding import (
    Evidence,
    Finding,
    Fix,
    LayerEvidence,
    number,
    severity,
)
from workbench_core.diagnosis.history import SLOW, STALLED, Curve, History
from workbench_core.diagnosis.layers import dead_layers, largest_values
from workbench_core.spec.catalog.trick_options import Amp, Clipping
from workbench_core.spec.catalog.trick_queries import trick_for
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.remedies import DIVERGED

_EXPLOSION = 100
"""A loss of this many times the starting one has exploded, whatever it does afterwards."""
_SPIKE = 5
_STAYS_HIGH = 2
_FEWEST_POINTS = 10
_HUGE_FIRST_LOSS = 20
"""In multiples of the loss of guessing."""
_HUGE_GRADIENT_RATIO = 1000
_HUGE_ACTIVATION = 1000


class _BlowUp(NamedTuple):
    """How a loss went wrong."""

    loss: Curve
    step: int
    """The first step at which it plainly had."""
    message: str
    is_harmless: bool = False


def diverged(history: History) -> Finding | None:
    blow_up = _first_blow_up(history)
    if blow_up is None:
        return None
    loss, step, message, is_harmless = blow_up
    good_step = _last_good_step(loss, step)
    # If the user's own change set it off, the steps until that change were sound.
    good_step = max([good_step, *(each for each in history.change_steps if each < step)])
    cause, fix = _cause_of(history, blow_up)
    peak = int(loss.steps[np.argmax(np.nan_to_num(abs(loss.values), nan=np.inf))])
    # A few steps more than the leap itself make the span wide enough to see.
    last_step = min(max(step, peak) + len(loss.steps) // 20, int(loss.steps[-1]))
    evidence = (loss.evidence(good_step, last_step),)
    level = severity(not is_harmless)
    return Finding("diverged", level, message, *fix, evidence, good_step, cause)


def has_blown_up(history: History) -> bool:
    blow_up = _first_blow_up(history)
    return blow_up is not None and not blow_up.is_harmless


def _first_blow_up(history: History) -> _BlowUp | None:
    for find in (_not_finite, _exploded):
        for loss in history.losses:
            if blow_up := find(history, loss):
                return blow_up
    if history.loss is None or len(history.loss.values) < _FEWEST_POINTS:
        return None
    return _stays_high(history, history.loss) or _collapsed(history, history.loss)


def _not_finite(history: History, loss: Curve) -> _BlowUp | None:
    is_finite = np.isfinite(loss.values)
    if is_finite[-1]:  # A watched loop may skip a bad step and go on.
        has_failed = DIVERGED in history.contents.facts.get("error", "")
        if not has_failed or loss is not history.losses[-1]:
            return None
        message = f"The model's weights or outputs stopped being finite by step {history.step:,}."
        return _BlowUp(loss, history.step, message)
    count = int(np.flatnonzero(is_finite)[-1]) + 1 if is_finite.any() else 0
    step = int(loss.steps[count])
    became = f"{'NaN' if np.isnan(loss.values[count]) else 'infinite'} at step {step:,}"
    earlier = loss.values[is_finite]
    if len(earlier) and earlier.max() > _SPIKE * history.starting_loss(loss):
        grew = f"grew from {number(earlier[0])} to {number(earlier.max())}"
        return _BlowUp(loss, step, f"The loss {grew}, and became {became}.")
    return _BlowUp(loss, step, f"The loss became {became}.")


def _exploded(history: History, loss: Curve) -> _BlowUp | None:
    values = np.nan_to_num(loss.values, nan=0, posinf=0, neginf=0)
    exploded = np.flatnonzero(values > _EXPLOSION * history.starting_loss(loss))
    if not len(exploded):
        return None
    # One odd batch can do this to a run that goes on as if nothing had happened.
    step = int(loss.steps[exploded[0]])
    before = loss.until(step - 1).recent
    is_harmless = len(exploded) <= 2 and before < SLOW * values[0] and loss.recent < 1.5 * before
    return _BlowUp(loss, step, _describe_rise(loss, values), bool(is_harmless))


def _stays_high(history: History, loss: Curve) -> _BlowUp | None:
    """The loss is now well above its start, or it leapt and has learned nothing since."""
    start = history.starting_loss(loss)
    has_leapt = loss.values.max() > _SPIKE * start
    is_stuck = history.has_lost_less_than(STALLED)
    # If a leap has killed the units, they are the reason why it is stuck.
    never_recovered = has_leapt and is_stuck and not dead_layers(history)
    if loss.recent < _STAYS_HIGH * start and not never_recovered:
        return None
    step = int(loss.steps[np.argmax(loss.values >= _STAYS_HIGH * start)])
    return _BlowUp(loss, step, _describe_rise(loss, loss.values))


def _collapsed(history: History, loss: Curve) -> _BlowUp | None:
    """The run had learned, and is back where it began."""
    start, levels = history.starting_loss(loss), loss.levels()
    best = int(levels.values.argmin())
    lowest = float(levels.values[best])
    is_back = levels.values > 0.9 * start
    if lowest > SLOW * min(start, loss.values[0]) or not is_back[-3:].all():
        return None
    step = int(levels.steps[best + np.argmax(is_back[best:])])
    # Harder samples raise the training loss too, but they do not raise the validation loss.
    val_loss = history.val_loss
    if val_loss is not None and val_loss.last < 1.5 * val_loss.values.min():
        return None
    message = (
        f"The loss had fallen from {number(loss.values[0])} to {number(lowest)}. Near step "
        f"{step:,} it rose again, and at {number(loss.recent)} what was learned is lost."
    )
    return _BlowUp(loss, step, message)


def _describe_rise(loss: Curve, values: np.ndarray) -> str:
    peak = int(values.argmax())
    rise = (
        f"The loss began at {number(values[0])}, and shot up to {number(values[peak])} at step "
        f"{loss.steps[peak]:,}."
    )
    if peak == len(values) - 1:
        return rise
    return f"{rise} By step {loss.steps[-1]:,} it was {number(loss.recent)}."


def _last_good_step(loss: Curve, bad_step: int) -> int:
    """The step before the last stretch in which the loss was still near its lowest."""
    levels = loss.until(bad_step - 1).levels()
    if not np.isfinite(levels.values).all():
        return 0
    lowest = levels.values.min()
    good = np.flatnonzero(levels.values <= lowest + 0.2 * abs(lowest))
    return max(int(levels.steps[good[-1]]) - 1, 0)


def _cause_of(history: History, blow_up: _BlowUp) -> tuple[str, Fix]:
    """A sentence on the likeliest cause, and its fix."""
    experiment = history.experiment_at(blow_up.step - 1)
    if not np.isfinite(blow_up.loss.values[0]):
        words = "Look for NaN in the data, and for a logarithm or a division by 0 in the model."
        return "No update had been made yet, so the learning rate is not the cause.", Fix(words, {})
    if experiment is None:
        return "The usual cause is a learning rate that is too high.", fixes.lower_rate(history)
    if blow_up.is_harmless:
        return "The run recovered at once, so an odd batch is the likely cause.", _clip(history)
    rate = history.rate_of(experiment) or experiment.train.lr
    amp = history.options(Amp)
    is_sudden = not np.isfinite(blow_up.loss.last) and rate < _EXPLOSION * history.usual_rate
    if amp is not None and amp.dtype == "fp16" and is_sudden:
        fix = Fix("Use bf16, which has float32's range.", {f"{fixes.key_of(Amp)}.dtype": "bf16"})
        return "Numbers above 65,504 overflow in fp16.", fix
    if rate > history.usual_rate:
        cause = (
            f"The learning rate of {rate:g} is too high: a usual one for "
            f"{experiment.train.optimizer_entry.title} is {history.usual_rate:g}."
        )
    else:
        cause = f"The updates are too large for this model, even at a learning rate of {rate:g}."
    return cause, fixes.lower_rate(history, rate)


def _clip(history: History) -> Fix:
    if history.options(Clipping) is not None:
        return fixes.lower_rate(history)
    return Fix("Clip the gradients, which limits each update.", {fixes.key_of(Clipping): True})


def exploding_gradients(history: History) -> Finding | None:
    return _explodes_from_the_start(history) or _explodes_later(history)


def _explodes_from_the_start(history: History) -> Finding | None:
    """The initial weights multiply the signal in every layer, before the rate has had any say."""
    if not history.losses:
        return None
    loss = history.losses[0]
    chance = None if history.has_own_loss else history.chance_loss
    first_loss = float(loss.values[0])
    gradients = largest_values(history, "gradients", row=0)
    activations = largest_values(history, "activations", row=0)
    at_output = next(reversed(gradients.values()), 0)
    growth = max(gradients.values()) / at_output if at_output else 0
    is_loss_huge = chance is not None and first_loss > _HUGE_FIRST_LOSS * chance
    has_huge_outputs = max(activations.values(), default=0) > _HUGE_ACTIVATION
    if gradients and history.probes("gradients")[next(iter(gradients))]["step"][0] > loss.steps[0]:
        growth = 0  # The probes began after some updates.
    if not is_loss_huge and not (growth > _HUGE_GRADIENT_RATIO and has_huge_outputs):
        return None
    message = f"Before any update, the loss was {number(first_loss)}"
    message += f", where guessing gives {number(chance)}." if chance else "."
    evidence: tuple[Evidence, ...] = (loss.evidence(0, int(loss.steps[len(loss.steps) // 10])),)
    if growth > 10:
        layer = max(gradients, key=gradients.__getitem__)
        message += f" The gradient at {layer} was {number(growth)} times that at the output."
        evidence = (LayerEvidence(layer, int(loss.steps[0])), *evidence)
    message += " The initial weights, or the inputs, are too large."
    fix = fixes.kaiming_weights(history) or _clip(history)
    has_recovered = chance is not None and loss.recent < SLOW * chance
    return Finding("exploding_gradients", severity(not has_recovered), message, *fix, evidence)


def _explodes_later(history: History) -> Finding | None:
    """A burst of gradient that the loss has survived so far. Otherwise the run has diverged."""
    at_start = max(largest_values(history, "gradients", row=0).values(), default=0)
    if not at_start or history.loss is None or _first_blow_up(history):
        return None
    for layer, table in history.probes("gradients").items():
        sizes = np.maximum(abs(table["low"]), abs(table["high"]))
        worst = int(sizes.argmax())
        if sizes[worst] > _HUGE_GRADIENT_RATIO * at_start:
            step = int(table["step"][worst])
            message = (
                f"At step {step:,}, the gradient at {layer} was {number(sizes[worst] / at_start)} "
                "times the largest at the start."
            )
            evidence = (LayerEvidence(layer, step),)
            before = int(table["step"][worst - 1])
            return Finding(
                "exploding_gradients", "advice", message, *_clip(history), evidence, before
            )
    return None


def stale_gradients(history: History) -> Finding | None:
    if not history.has_trait(Trait.KEEPS_GRADIENTS) or not history.losses:
        return None
    loss, trick = history.losses[0], trick_for(Trait.KEEPS_GRADIENTS)
    lowest = float(loss.levels().values.min())
    has_risen = not loss.recent < 1.25 * lowest  # So that NaN counts too.
    is_slow = history.has_lost_less_than(SLOW)
    message = (
        "Each step's gradient is added to all the earlier ones, so old directions go on pushing "
        f"the weights. The loss began at {number(loss.values[0])}, and by step {history.step:,} it "
        f"was {number(loss.recent)}."
    )
    fix = Fix(f"Switch off '{trick.title}'.", {trick.key: False})
    level = severity(has_risen or is_slow)
    return Finding("stale_gradients", level, message, *fix, (loss.evidence(),))
