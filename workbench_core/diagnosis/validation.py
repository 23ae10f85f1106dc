"""Rules for a model that does much worse on held-out samples than on those that it trains on."""

import math

import numpy as np
from pydantic import JsonValue

from workbench_core.diagnosis import fixes
from workbench_core.diagnosis.finding import Finding, Fix, number, severity
from workbench_core.diagnosis.history import Curve, History
from workbench_core.spec.catalog.data_trick_options import BalancedSampling
from workbench_core.spec.catalog.layer_options import BatchNorm
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.catalog.trick_options import BestWeights, Schedule
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.nodes import Node, NodeTable
from workbench_core.store.sample_scores import read_sample_scores

_NORM_GAP = 1.5
"""The loss with running statistics, over that with the batch's own."""
_USUAL_MOMENTUM = BatchNorm().momentum
_SMALL_BATCH = 16
_SETTLING_STEPS = 100
"""Until then, even sound running statistics lag behind weights that change fast."""
_UNEQUAL_CLASSES = 3
"""The size of the largest class, over that of the smallest."""
_RISEN = 1.15
_WIDE_ACCURACY_GAP = 0.15


def batch_norm_gap(history: History) -> Finding | None:
    table, val_loss = history.contents.tables.get("batch_norm"), history.val_loss
    if table is None or val_loss is None or history.loss is None:
        return None
    running, batch = float(table["running_loss"][-1]), float(table["batch_loss"][-1])
    step = int(table["step"][-1])
    is_large = running > _NORM_GAP * batch and running - batch > 0.1 * history.loss.values[0]
    has_closed = val_loss.steps[-1] > step and val_loss.last < (running + batch) / 2
    if not is_large or has_closed:
        return None
    # A high rate opens a gap now and then, so a run that goes on must show a wide one twice.
    gaps = table["running_loss"][-2:] > 2 * _NORM_GAP * table["batch_loss"][-2:]
    is_lasting = gaps.sum() == 2 and step >= _SETTLING_STEPS
    if not history.is_finished and not is_lasting:
        return None
    message = (
        f"At step {step:,}, some validation samples had a loss of {number(running)} with "
        f"BatchNorm's running statistics, and of {number(batch)} with their batch's own, as in "
        "training. So the weights are better than the validation scores say."
    )
    return Finding(
        "batch_norm_gap", "problem", message, *_close_gap(history), (val_loss.evidence(),)
    )


def _close_gap(history: History) -> Fix:
    assert history.experiment is not None, "Only the engine measures the gap."
    train = history.experiment.train

    def quicken(node: Node) -> NodeTable | None:
        if not isinstance(node.arguments, BatchNorm):
            return None
        if _USUAL_MOMENTUM / 2 <= node.arguments.momentum <= 5 * _USUAL_MOMENTUM:
            return None
        return {"op": node.op, "momentum": _USUAL_MOMENTUM}

    if values := fixes.edited_nodes(history, quicken):
        return Fix(f"Set each BatchNorm's momentum to the usual {_USUAL_MOMENTUM:g}.", values)
    if train.batch_size < _SMALL_BATCH:
        words = (
            f"Use batches of {2 * _SMALL_BATCH}, whose statistics are nearer to the whole set's."
        )
        return Fix(words, {"train.batch_size": 2 * _SMALL_BATCH})
    if history.step >= _SETTLING_STEPS and history.options(Schedule) is None:
        words = "Use a schedule, so that the statistics catch up while the rate is low."
        return Fix(words, {fixes.key_of(Schedule): True})
    steps = 3 * max(history.plan["total_steps"], _SETTLING_STEPS)
    words = (
        f"Train for {steps:,} steps, so that the statistics catch up. If they do not, the training "
        "and validation samples differ, perhaps by augmentation."
    )
    return Fix(words, {"train.steps": steps})


def one_class(history: History) -> Finding | None:
    accuracy, train_labels = history.accuracy("val"), history.labels(0)
    if accuracy is None or train_labels is None or not history.has_had_time:
        return None
    if history.has_trait(Trait.TRAINS_ON_ONE_BATCH):
        return None
    candidates = _only_predicted(history, accuracy)
    if not candidates:
        return None
    classes = history.plan["classes"]
    counts = np.bincount(train_labels, minlength=len(classes))
    label = max(candidates, key=counts.__getitem__)
    is_lopsided = counts[label] == counts.max() >= _UNEQUAL_CLASSES * counts[counts > 0].min()
    name = f"'{classes[label]}'" if len(candidates) == 1 or is_lopsided else "one class"
    message = (
        f"Validation accuracy is {accuracy.last:.1%}, which is what answering {name} for every "
        "sample gives."
    )
    fix = Fix("Check that the labels belong to the inputs.", {})
    if is_lopsided:
        message += f" That class is {counts[label] / counts.sum():.0%} of the training samples."
        if history.options(BalancedSampling) is None:
            fix = Fix("Draw all classes equally often.", {fixes.key_of(BalancedSampling): True})
    differing = np.flatnonzero(abs(accuracy.values - accuracy.last) > 0.01)
    since = int(accuracy.steps[differing[-1]]) if len(differing) else 0
    return Finding("one_class", "problem", message, *fix, (accuracy.evidence(since),))


def _only_predicted(history: History, accuracy: Curve) -> list[int]:
    """The class that is predicted for all validation samples. Equally large ones all qualify."""
    val_labels = history.labels(1)
    if val_labels is None or len(np.unique(val_labels)) < 2:
        return []
    if scores := read_sample_scores(history.contents, "all"):
        splits = history.contents.tables["splits"]
        by_sample = np.zeros(splits["sample"].max() + 1, np.int64)
        by_sample[splits["sample"]] = splits["label"]
        labels, is_right = by_sample[scores.samples], scores.values > 0.5
        label = int(np.bincount(labels[is_right], minlength=1).argmax())
        own, others = is_right[labels == label], is_right[labels != label]
        if len(own) and len(others) >= 5 and own.mean() >= 0.95 and others.mean() <= 0.02:
            return [label]
        return []
    # Until the run ends, the only sign is an accuracy that stays at exactly one class's share.
    if len(accuracy.values) < 3 or len(val_labels) < 50:
        return []
    right = accuracy.values[-3:, None] * len(val_labels)
    is_a_share = abs(right - np.bincount(val_labels)) < 0.01
    return np.flatnonzero(is_a_share[-1]).tolist() if is_a_share.any(axis=1).all() else []


def overfitting(history: History) -> Finding | None:
    loss, val_loss = history.loss, history.val_loss
    if loss is None or val_loss is None or history.has_trait(Trait.TRAINS_ON_ONE_BATCH):
        return None
    if history.epochs is not None and history.epochs < 3:  # It has hardly seen a sample twice.
        return None
    best = int(val_loss.values.argmin())
    best_step, lowest = int(val_loss.steps[best]), float(val_loss.values[best])
    loss_then = loss.until(best_step).recent
    since = val_loss.values[best + 1 :]
    has_risen = (
        len(since) >= 2
        and since[-2:].min() > _RISEN * lowest
        and loss.recent < 0.75 * loss_then
        and val_loss.last > 1.5 * loss.recent
    )
    gap = _describe_accuracy_gap(history)
    if not has_risen and not gap:
        return None
    sentences = [gap] if gap else []
    if has_risen:
        sentences.append(
            f"Since step {best_step:,}, the training loss has fallen from {number(loss_then)} to "
            f"{number(loss.recent)}, while the validation loss has risen from {number(lowest)} to "
            f"{number(val_loss.last)}."
        )
    sentences.append("The model is learning its training samples by heart.")
    # A loss rises as a model grows sure of its mistakes, even while the score still improves.
    level = severity(bool(gap) or _has_score_fallen(history))
    evidence = (val_loss.evidence(best_step if has_risen else 0),)
    branch_step = int(val_loss.steps[best - 1]) if has_risen and best else 0
    return Finding(
        "overfitting", level, " ".join(sentences), *_regularise(history), evidence, branch_step
    )


def _describe_accuracy_gap(history: History) -> str:
    """A sentence if the training samples are nearly all right, and far fewer of the others."""
    train, val = history.accuracy("train"), history.accuracy("val")
    if train is None or val is None:
        return ""
    seen = train.until(int(val.steps[-1])).values
    on_train = float(seen[-max(len(seen) // 20, 1) :].mean())
    on_val = float(val.values[-1 if history.is_finished else -3 :].max())
    samples = history.plan.get("samples", {}).get("val", 0)
    error = math.sqrt(on_val * (1 - on_val) / samples) if samples else 0
    if on_train < 0.95 or on_train - on_val < max(_WIDE_ACCURACY_GAP, 3 * error):
        return ""
    return f"Accuracy is {on_train:.0%} on the training samples, and {val.last:.0%} on validation."


def _has_score_fallen(history: History) -> bool:
    """Whether the run's result is a fifth further from perfect than its best score was."""
    score, experiment = history.score, history.experiment
    if score is None or experiment is None or history.has_trait(Trait.PICKS_KEPT_WEIGHTS):
        return False
    task = TASKS.get(experiment.task)
    errors = task.score_range[1] - score.values if task.higher_is_better else score.values
    return bool(errors[-2:].min() > 1.2 * errors.min())


def _regularise(history: History) -> Fix:
    experiment = history.experiment
    if experiment is None:
        return Fix("Add data, augmentation or weight decay, and keep the best weights.", {})
    if experiment.data.share < 1:
        words = f"Train on all the samples, not {experiment.data.share:.0%}, for as many steps."
        return Fix(words, {"data.share": 1.0, "train.steps": history.plan["total_steps"]})
    values: dict[str, JsonValue] = {}
    shape, train = history.plan["input_shape"], experiment.train
    has_images = len(shape) == 3 and "whole_image_targets" in TASKS.get(experiment.task).provides
    augment = experiment.data.to_table()["augment"]
    if has_images and all(each["op"] == "normalise" for each in augment):
        words = "Shift each image a little and erase parts of it"
        shift = {"op": "shift", "pixels": max(min(shape[1:]) // 16, 1)}
        values["data.augment"] = [shift, "erasing", *augment]
    else:
        # Decoupled decay, as in AdamW, needs far larger values than a penalty in the loss does.
        usual = 0.3 if train.optimizer_entry.weight_decay else 0.001
        values["train.weight_decay"] = decay = float(f"{max(usual, 3 * train.decay):.2g}")
        words = f"Raise the weight decay to {decay:g}"
    if not history.has_trait(Trait.PICKS_KEPT_WEIGHTS):
        words += ", and keep the best weights"
        values[fixes.key_of(BestWeights)] = True
    return Fix(f"{words}. More data would help most.", values)
