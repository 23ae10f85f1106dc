"""Ranks the training samples by their loss, and draws the easy ones less often.

An exported script gets a copy of these definitions.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from workbench_core.backend.data.order import epoch_order, order_by_chances

Measured = tuple[np.ndarray, np.ndarray]
"""Some samples, and the loss of each."""


def plain_losses(logits: Tensor, targets: Tensor) -> Tensor:
    """Each sample's loss, with no smoothing or weights. Its target is a class or a row of tags."""
    logits = logits.detach().float()
    if targets.ndim == 1:
        return F.cross_entropy(logits, targets, reduction="none")
    return F.binary_cross_entropy_with_logits(logits, targets.float(), reduction="none").mean(1)


def from_all_ranks(own: list[Measured]) -> list[Measured]:
    """What a script with several ranks passes as `gather`."""
    lists: list[list[Measured]] = [[]] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(lists, own)
    return [each for of_one_rank in lists for each in of_one_rank]


@dataclass
class LossRanking:
    """Keeps each sample's highest loss in the latest round that drew it."""

    samples: np.ndarray
    easy_share: float
    easy_rate: float
    seed: int
    gather: Callable[[list[Measured]], list[Measured]] = list
    """Gives every rank what all ranks have measured."""
    round: int = 0
    unread: list[tuple[np.ndarray, Tensor]] = field(default_factory=list)
    """Losses that are still on the device, since reading them in a step would make it wait."""

    def __post_init__(self) -> None:
        size = self.samples.max() + 1
        self.earlier = np.full(size, np.inf, np.float32)  # A sample not yet seen counts as hard.
        self.in_this_round = np.full(size, np.nan, np.float32)

    @property
    def rounds_per_epoch(self) -> int:
        """Enough that a round need draw no sample twice, so each repeat is augmented anew."""
        return math.ceil(1 / (1 - self.easy_share + self.easy_share * self.easy_rate))

    def record(self, samples: np.ndarray, losses: Tensor) -> None:
        """`losses` may hold several passes over the samples, one after another."""
        self.unread.append((np.resize(samples, len(losses)), losses))

    def read_losses(self) -> None:
        own = []
        if self.unread:
            samples, losses = zip(*self.unread, strict=True)
            own.append((np.concatenate(samples), torch.cat(losses).cpu().numpy()))
            self.unread.clear()
        for measured in self.gather(own):
            np.fmax.at(self.in_this_round, *measured)

    def start_round(self, number: int) -> None:
        """Ranks by what the last round measured. Resuming part-way through one changes nothing."""
        if number != self.round:
            self.read_losses()
            was_drawn = ~np.isnan(self.in_this_round)
            self.earlier[was_drawn] = self.in_this_round[was_drawn]
            self.in_this_round[:] = np.nan
            self.round = number

    def easy(self) -> np.ndarray:
        """Whether each of `samples` is among those with the lowest losses."""
        losses = self.earlier[self.samples]
        return losses < np.sort(losses)[int(self.easy_share * len(losses))]

    def order(self, number: int) -> np.ndarray:
        """The round's draws, repeated to an epoch's length. The first epoch has the usual order."""
        easy, size = self.easy(), len(self.samples)
        if number < self.rounds_per_epoch or not easy.any():
            return epoch_order(self.samples, self.seed, number // self.rounds_per_epoch)
        chances = np.where(easy, self.easy_rate, 1.0)
        count = math.ceil(size / self.rounds_per_epoch)
        drawn = order_by_chances(self.samples, easy, chances, count, self.seed, number)
        return np.resize(drawn, size)
