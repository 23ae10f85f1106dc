"""Seeds Python, NumPy and torch each on its own, and shows the first draw of each."""

import random
import secrets
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.eager_pass import forked_rng
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options as declared


class Seeds(Trick[declared.Seeds]):
    @cached_property
    def seeds(self) -> dict[str, int]:
        words = {"auto": lambda: self.task.experiment.seed, "fresh": lambda: secrets.randbits(31)}
        wanted = self.options.to_table().items()
        return {name: words[seed]() if seed in words else seed for name, seed in wanted}

    def code(self) -> Code:
        rank = " + rank" * ("ddp" in self.task.experiment.tricks)
        return {
            "seeds": f"random.seed({self.seeds['python']}{rank})\n"
            f"np.random.seed({self.seeds['numpy']}{rank})\n"
            f"torch.manual_seed({self.seeds['torch']}{rank})  # The CPU and every GPU."
        }

    def apply(self) -> None:
        self.train_state.seeds = self.train_state.ranks.broadcast(self.seeds)

    def choices(self) -> dict[str, Any]:
        return dict(self.train_state.seeds)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.evidence:
            return
        python, numpy = random.Random(), np.random.RandomState()
        python.setstate(random.getstate())
        numpy.set_state(np.random.get_state())
        with forked_rng(self.device):
            draws = [
                python.random(),
                numpy.random_sample(),
                torch.rand((), device=self.device).item(),
            ]
        first = {name: round(float(draw), 6) for name, draw in zip(self.seeds, draws, strict=True)}
        self.prove(True, seeds=self.train_state.seeds, first_draws=first)
