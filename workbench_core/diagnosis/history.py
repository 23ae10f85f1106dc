"""A run's records as the rules read them: its curves by meaning, and figures that they share."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from workbench_core.diagnosis.finding import CurveEvidence
from workbench_core.spec.catalog import trick_queries
from workbench_core.spec.catalog.optimizers import USUAL_RATE
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.metric_names import split_and_kind
from workbench_core.spec.experiment.plugins import PluginEntry
from workbench_core.store.contents import RunContents, Table

OptionsT = TypeVar("OptionsT", bound=Options)

STALLED = 0.05
"""A run that has lost less than this share of its loss has learned nothing."""
SLOW = 0.5
"""A run that has lost more than this share of its loss is learning well."""
_FEWEST_POINTS = 50
_SMALLEST_STEADY_BATCH = 16
_MOST_LEVELS = 100
_FEWEST_POINTS_IN_A_LEVEL = 5


class Curve(NamedTuple):
    """One metric. It has at least one point."""

    name: str
    steps: np.ndarray
    values: np.ndarray

    @property
    def last(self) -> float:
        return float(self.values[-1])

    @property
    def recent(self) -> float:
        """The median of the last twentieth, or of the last five points if the curve is short."""
        count = max(
            len(self.values) // 20, min(_FEWEST_POINTS_IN_A_LEVEL, len(self.values) // 3), 1
        )
        return float(np.median(self.values[-count:]))

    def until(self, step: int) -> "Curve":
        """The points up to that step, and always the first."""
        count = max(int(np.searchsorted(self.steps, step, side="right")), 1)
        return Curve(self.name, self.steps[:count], self.values[:count])

    def levels(self) -> "Curve":
        """The curve without its noise: the median of each short stretch, at its first step."""
        size = max(len(self.values) // _MOST_LEVELS, _FEWEST_POINTS_IN_A_LEVEL)
        size = min(size, len(self.values))
        count = len(self.values) // size * size
        medians = np.median(self.values[:count].reshape(-1, size), axis=1)
        return Curve(self.name, self.steps[:count:size], medians)

    def evidence(self, first_step: int = 0, last_step: int | None = None) -> CurveEvidence:
        first = max(first_step, int(self.steps[0]))
        return CurveEvidence(self.name, first, int(last_step or self.steps[-1]))


class History:
    """What is known of a run so far. A watched run has no `experiment`."""

    def __init__(self, contents: RunContents, experiment: Experiment | None) -> None:
        self.contents = contents
        self.plan = contents.facts.get("plan", {})
        self._whole_experiment = experiment
        self._curves = {
            name: Curve(name, table["step"], table["value"])
            for name, table in contents.under("metrics").items()
            if len(table)
        }
        self.step = max((int(curve.steps[-1]) for curve in self._curves.values()), default=0)
        """The last step with a measurement."""
        taken = contents.facts.get("progress", {}).get("step", 0)
        self.is_finished = contents.facts.get("status") == "finished" and self.step >= taken
        self.experiment = self.experiment_at(self.step - 1)
        """The experiment as it was in the last step."""

    def experiment_at(self, step: int) -> Experiment | None:
        """The experiment once `step` steps have been taken, with the changes until then made."""
        whole = self._whole_experiment
        if whole is None:
            return None
        return whole.after(sum(change.step <= step for change in whole.changes))

    @property
    def change_steps(self) -> list[int]:
        """The steps after which the experiment has changed so far."""
        changes = self._whole_experiment.changes if self._whole_experiment else ()
        return [change.step for change in changes if change.step < self.step]

    def has_trait(self, trait: Trait) -> bool:
        tricks = self.experiment.tricks if self.experiment else {}
        return trick_queries.has_trait(tricks, trait)

    def options(self, kind: type[OptionsT]) -> OptionsT | None:
        """The options of the trick that takes this kind, if it is on."""
        tricks = self.experiment.tricks.values() if self.experiment else ()
        return next((each for each in tricks if type(each) is kind), None)

    @property
    def has_own_loss(self) -> bool:
        """Whether a user's trick gives the training loss, which may then have any scale."""
        if self.experiment is None:
            return False
        entries = map(self.experiment.catalog.get, self.experiment.tricks)
        return any(isinstance(each, PluginEntry) and "loss" in each.hooks for each in entries)

    # The curves.

    def _curves_of(self, split: str) -> Iterator[tuple[str, Curve]]:
        for name, curve in self._curves.items():
            its_split, kind = split_and_kind(name)
            if its_split == split:
                yield kind, curve

    def _curve(self, split: str, *kinds: str) -> Curve | None:
        curves = dict(self._curves_of(split))
        return next((curves[kind] for kind in kinds if kind in curves), None)

    @cached_property
    def losses(self) -> list[Curve]:
        """The training loss. A run without a single one, such as a GAN's, has each of its own."""
        if loss := self._curve("train", "loss", "loss_step"):
            return [loss]
        return [curve for kind, curve in self._curves_of("train") if kind.endswith("loss")]

    @cached_property
    def loss(self) -> Curve | None:
        """The loss that should fall. None if there are several, or if it is not always positive."""
        if len(self.losses) != 1:
            return None
        values = self.losses[0].values
        is_usable = np.isfinite(values).all() and values.min() >= 0 and values[0] > 0
        return self.losses[0] if is_usable else None

    @cached_property
    def val_loss(self) -> Curve | None:
        curve = self._curve("val", "loss")
        return curve if curve and np.isfinite(curve.values).all() else None

    def accuracy(self, split: str) -> Curve | None:
        """As a share, even if a watched loop has logged percentages."""
        curve = self._curve(split, "accuracy", "acc")
        if curve is not None and curve.values.max() > 1:
            return curve._replace(values=curve.values / 100)
        return curve

    @property
    def score(self) -> Curve | None:
        return self._curves.get(self.plan.get("main_metric", ""))

    @property
    def rates(self) -> Curve | None:
        return self._curve("train", "lr", "learning_rate")

    def probes(self, what: str) -> dict[str, Table]:
        """The histograms of `activations` or `gradients` by layer, from the input to the output."""
        tables = self.contents.under(f"histograms/{what}")
        return {
            name: tables[name] for name in self.contents.facts.get("layers", ()) if name in tables
        }

    # The learning rate.

    @property
    def rate(self) -> float | None:
        """The highest learning rate that the run has been told to use."""
        return self.rate_of(self.experiment)

    def rate_of(self, experiment: Experiment | None) -> float | None:
        if experiment and not trick_queries.replaces_learning_rate(experiment.tricks):
            return experiment.train.lr
        return float(self.rates.values.max()) if self.rates else None

    @property
    def usual_rate(self) -> float:
        """A rate that is safe with this optimizer. Pretrained weights want a tenth as much."""
        usual = self.experiment.train.optimizer_entry.rate if self.experiment else USUAL_RATE
        return usual / 10 if self.is_pretrained else usual

    @property
    def is_pretrained(self) -> bool:
        if self.experiment is None:
            return False
        # A live module may have been trained before it was handed over.
        is_live = any(name != "data" for name in self.contents.facts.get("live", {}))
        return is_live or any(model.weights for model in self.experiment.models.values())

    # How far the run has come.

    @property
    def epochs(self) -> float | None:
        per_epoch = self.plan.get("steps_per_epoch", 0)
        return self.step / per_epoch if self.experiment and per_epoch else None

    @property
    def has_had_time(self) -> bool:
        """Whether a sound run would have learned something by now, even with a long warm-up."""
        if self.loss is None or len(self.loss.values) < _FEWEST_POINTS:
            return False
        total = self.plan.get("total_steps", 0)
        if self.is_finished:
            return True
        return self.step >= max(0.3 * total, 2 * _FEWEST_POINTS) or self.step >= 5000

    @property
    def chance_loss(self) -> float | None:
        """The cross-entropy of a classifier that gives all classes the same probability."""
        classes = len(self.plan.get("classes", ()))
        is_classifier = self.plan.get("main_metric") == "val/accuracy" and classes > 1
        return math.log(classes) if is_classifier else None

    def starting_loss(self, loss: Curve) -> float:
        """The size of the loss before training, which later losses are compared with."""
        first = abs(float(loss.values[0]))
        is_steady = (
            self.experiment is not None
            and self.experiment.train.batch_size >= _SMALLEST_STEADY_BATCH
            and self.loss is not None
            and not self.is_pretrained
        )
        # One small batch, or a model that is trained already, may begin with a loss near 0.
        return first if is_steady else max(first, self.chance_loss or 1.0)

    @cached_property
    def progress(self) -> float | None:
        """The share of its starting loss that the run has lost, or None if that cannot be told.

        Label smoothing, mixup, dropout and hard examples keep the training loss high, so the
        validation loss of a classifier counts too.
        """
        loss, chance = self.loss, self.chance_loss
        if loss is None or (self.is_pretrained and chance is None):
            return None
        count = min(max(len(loss.values) // 20, 1), _FEWEST_POINTS_IN_A_LEVEL)
        start = min(float(loss.values[:count].mean()), 2 * self.starting_loss(loss))
        if chance is not None and self.is_pretrained:
            start = max(start, chance)
        progress = 1 - loss.recent / start
        if chance is not None and self.val_loss is not None:
            return max(progress, 1 - self.val_loss.last / chance)
        return progress

    def has_lost_less_than(self, share: float) -> bool:
        """False until the run has had time."""
        return self.has_had_time and self.progress is not None and self.progress < share

    def labels(self, split: int) -> np.ndarray | None:
        """A classifier's labels in the training split (0) or the validation split (1)."""
        table = self.contents.tables.get("splits")
        if table is None or self.chance_loss is None:
            return None
        labels = table["label"][table["split"] == split]
        return labels if len(labels) else None
