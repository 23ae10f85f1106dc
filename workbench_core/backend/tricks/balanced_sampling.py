"""Balanced sampling."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.order import order_by_chances
from workbench_core.backend.data.script import lists_files
from workbench_core.backend.data.targets.tags import NO_TAGS
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.spec.catalog import data_trick_options
from workbench_core.spec.catalog.snippets import Snippet

_SHORT_LOADER = """\
plain = train_loader
in_order = DataLoader(plain.dataset, BATCH_SIZE, collate_fn=plain.collate_fn)
classes = sampling_classes(torch.cat([targets for _, targets in in_order]).numpy())
chances = np.bincount(classes)[classes] ** ({power} - 1)
train_loader = DataLoader(
    plain.dataset,
    plain.batch_size,
    sampler=WeightedRandomSampler(chances, len(plain.sampler)),
    num_workers=plain.num_workers,
    collate_fn=plain.collate_fn,
    drop_last=plain.drop_last,
)"""


def sampling_classes(labels: np.ndarray) -> np.ndarray:
    """Each sample's class. With rows of tags it is the rarest tag, or one more class for none."""
    if labels.ndim == 1:
        return labels
    rarest_first = np.argsort(labels.sum(axis=0), kind="stable")
    rarest = rarest_first[labels[:, rarest_first].argmax(axis=1)]
    return np.where(labels.any(axis=1), rarest, labels.shape[1])


def balanced_order(
    samples: np.ndarray, classes: np.ndarray, power: float, seed: int, epoch: int
) -> np.ndarray:
    """An epoch that draws each class by its size to that power. Each sample has a class."""
    chances = np.bincount(classes)[classes] ** (power - 1.0)
    return order_by_chances(samples, classes, chances, len(samples), seed, epoch)


class BalancedSampling(Trick[data_trick_options.BalancedSampling]):
    """Repeats the samples of rare classes in each epoch, and leaves out some of the others.

    The order depends only on the seed and the epoch, so there is no state to save.
    """

    @cached_property
    def _classes(self) -> np.ndarray:
        """The class that each training sample is drawn for."""
        dataset = self.task.dataset
        labels = dataset.targets.stacked()
        assert labels is not None
        return sampling_classes(labels[dataset.train])

    def unsupported_reason(self) -> str | None:
        if self.train_state.one_batch:
            return "The one batch that is overfitted is not drawn again."
        if len(set(np.bincount(self._classes)) - {0}) == 1:
            return "All classes have equally many training samples."
        return None

    def code(self) -> Code:
        dataset = self.task.dataset
        labels = 'np.load(DATA)["labels"]'
        if lists_files(dataset):
            labels = "data.labels.cpu().numpy()"
        elif not dataset.targets.one_class_each:
            labels = 'np.load(DATA)["tags"]'
        classes = f"train_classes = sampling_classes({labels}[data.train])"
        order = f"balanced_order(data.train, train_classes, {self.options.power}, SEED, epoch)"
        return {
            "setup": Snippet(classes, helpers=(sampling_classes,)),
            "order": Snippet(order, helpers=(balanced_order,)),
        }

    def short_code(self) -> ShortCode:
        loader = Snippet(
            _SHORT_LOADER.format(power=self.options.power),
            imports=("from torch.utils.data import WeightedRandomSampler",),
            helpers=(sampling_classes,),
        )
        note = "Its draws are independent, and it reads the training data once to count classes."
        return ShortCode({"setup": loader}, note=note)

    def apply(self) -> None:
        train, seed = self.task.dataset.train, self.experiment.seed
        order = partial(balanced_order, train, self._classes, self.options.power, seed)
        self.train_state.sample_order = order

    def start(self, total_steps: int) -> None:
        if self.task.objective.class_weights is not None:
            self.sink.warn(
                "Balanced sampling and class weights are both on, so rare classes may be favoured "
                "twice. Switch one of them off, unless that is what you want."
            )

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.evidence:
            return
        dataset = self.task.dataset
        order = self.train_state.sample_order(0)
        draws = np.bincount(order, minlength=len(dataset.store))[dataset.train]
        sizes = np.bincount(self._classes)
        present = np.flatnonzero(sizes)
        names = [*dataset.classes, NO_TAGS]

        def counts_of(index: int) -> dict[str, str | int]:
            drawn = int(draws[self._classes == index].sum())
            return {"name": names[index], "samples": int(sizes[index]), "draws": drawn}

        self.prove(
            bool(draws.max() > 1),
            "The classes are so nearly balanced that an epoch still draws each sample once.",
            rarest_class={**counts_of(present[sizes[present].argmin()])},
            commonest_class={**counts_of(present[sizes[present].argmax()])},
            most_draws_of_one_sample=int(draws.max()),
        )
