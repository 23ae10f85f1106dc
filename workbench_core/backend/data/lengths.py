"""Batches of samples that are padded to one length, such as texts, with little of that padding.

An exported script gets copies of these functions, so they may use only NumPy and `keyed`.
"""

import numpy as np

from workbench_core.backend.data import keyed

_MOST_STEPS_IN_POOL = 50
_FEWEST_STEPS_IN_POOL = 8


def grouped_by_length(
    order: np.ndarray, lengths: np.ndarray, step_size: int, seed: int, epoch: int, rounds: int = 1
) -> np.ndarray:
    """Rearranges an epoch's order, so that the samples of each step are of similar length.

    It sorts pools of some steps, and not the whole epoch, so that a sample has other company each
    time. Then it shuffles the steps. The samples of a last, smaller step stay at the end, and in
    an epoch of several `rounds` each sample stays in its own.
    """
    numbers = np.arange(len(order) // step_size)
    whole, rest = np.split(order, [len(numbers) * step_size])
    steps_in_pool = np.clip(len(numbers) // 2, _FEWEST_STEPS_IN_POOL, _MOST_STEPS_IN_POOL)
    round_of_step = numbers * step_size * rounds // len(order)
    pool_of_step = numbers // steps_in_pool + round_of_step
    by_length = np.lexsort((lengths[whole], np.repeat(pool_of_step, step_size)))
    steps = whole[by_length].reshape(len(numbers), step_size)
    turns = np.lexsort((keyed.uniform(numbers, seed, keyed.ORDER, epoch, 1), round_of_step))
    return np.concatenate([steps[turns].ravel(), rest])


def longest_first(samples: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The order with the least padding, for samples whose order changes no score."""
    return samples[np.argsort(-lengths[samples], kind="stable")]


def unpadded_lengths(rows: np.ndarray, padding_id: int) -> np.ndarray:
    """The length of each row of ids without the padding at its end. It is at least 1."""
    is_token = rows != padding_id
    is_token[:, 0] = True
    return rows.shape[1] - is_token[:, ::-1].argmax(axis=1)
