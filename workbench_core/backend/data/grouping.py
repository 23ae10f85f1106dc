"""Applies `data.group_by_length` to a sample order, in a run and in its script alike.

It comes after whatever decides which samples an epoch draws, so it works with any such trick.
"""

import numpy as np

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.lengths import grouped_by_length, longest_first
from workbench_core.backend.data.order import epoch_order
from workbench_core.spec.catalog.snippets import Snippet


def groups_by_length(dataset: SplitDataset) -> bool:
    return dataset.options.group_by_length and dataset.store.lengths() is not None


def grouped(
    dataset: SplitDataset, order: np.ndarray, step_size: int, epoch: int, rounds: int = 1
) -> np.ndarray:
    """The order in steps of similar lengths. The dataset's samples must have lengths."""
    lengths = dataset.store.lengths()
    assert lengths is not None
    return grouped_by_length(order, lengths, step_size, dataset.seed, epoch, rounds)


def grouped_code(dataset: SplitDataset, order: Snippet, rounds: str = "") -> Snippet:
    """A script's expression for `order` as the run takes it. `rounds` is an expression too."""
    if not groups_by_length(dataset):
        return order
    arguments = f"{order.lines}, data.lengths, batch_plan.effective_batch, SEED, epoch"
    if rounds:
        arguments += f", {rounds}"
    return Snippet(
        f"grouped_by_length({arguments})", helpers=(grouped_by_length,), includes=(order,)
    )


def scoring_order(dataset: SplitDataset, samples: np.ndarray) -> np.ndarray:
    """Held-out samples in the order that needs the least padding."""
    lengths = dataset.store.lengths()
    return samples if lengths is None else longest_first(samples, lengths)


def scoring_order_code(dataset: SplitDataset) -> Snippet:
    """A script's expression for the validation samples in `scoring_order`."""
    if dataset.store.lengths() is None:
        return Snippet("data.val")
    return Snippet("longest_first(data.val, data.lengths)", helpers=(longest_first,))


def typical_steps(dataset: SplitDataset, count: int, step_size: int) -> list[np.ndarray]:
    """Steps to time, whose lengths are spread as those of a whole epoch are."""
    order = epoch_order(dataset.train, dataset.seed, 0)
    lengths = dataset.store.lengths()
    if lengths is None:
        return list(np.resize(order, (count, step_size)))
    if groups_by_length(dataset):
        order = grouped(dataset, order, step_size, epoch=0)
    steps = order[: len(order) // step_size * step_size].reshape(-1, step_size)
    by_length = np.argsort(lengths[steps].max(axis=1), kind="stable")
    return list(steps[by_length[((np.arange(count) + 0.5) * len(steps) / count).astype(int)]])


def largest_step(dataset: SplitDataset, step: np.ndarray) -> np.ndarray:
    """A step of as many samples as `step`, which needs as much memory as any in the run."""
    if dataset.store.lengths() is None:
        return step
    return scoring_order(dataset, dataset.train)[: len(step)]
