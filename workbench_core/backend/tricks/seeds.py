"""Separate seeds for the random generators."""

import random
import secrets
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from pydantic import JsonValue

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.eager_pass import forked_rng
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet


class Seeds(Trick[trick_options.Seeds]):
    """Seeds Python, NumPy and torch each on its own, and shows the first number that each draws."""

    @cached_property
    def seeds(self) -> dict[str, int]:
        seeds = {}
        for generator, seed in self.options.to_table().items():
            if seed == "auto":
                seeds[generator] = self.experiment.seed
            elif seed == "fresh":
                seeds[generator] = secrets.randbits(31)
            else:
                seeds[generator] = seed
        return seeds

    def code(self) -> Code:
        offset = " + rank" if self.experiment.is_distributed else ""
        seeding = Snippet(
            f"random.seed({self.seeds['python']}{offset})\n"
            f"np.random.seed({self.seeds['numpy']}{offset})\n"
            f"torch.manual_seed({self.seeds['torch']}{offset})  # The CPU and every GPU.",
            imports=("import random",),
        )
        return {"seeds": seeding}

    def short_code(self) -> ShortCode:
        return ShortCode({}, note="The argument --seed seeds every generator.")

    def apply(self) -> None:
        # Each rank drew its own "fresh" seeds, but the run can record only one set.
        self.train_state.seeds = self.train_state.ranks.broadcast(self.seeds)

    def choices(self) -> dict[str, JsonValue]:
        return dict(self.train_state.seeds)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if not self.evidence:
            draws = self._peek_at_generators()
            self.prove(
                True,
                seeds=dict(self.train_state.seeds),
                first_draws={name: round(draw, 6) for name, draw in draws.items()},
            )

    def _peek_at_generators(self) -> dict[str, float]:
        """The next number of each global generator, drawn from a copy of it."""
        python = random.Random()
        python.setstate(random.getstate())
        numpy = np.random.RandomState()
        numpy.set_state(np.random.get_state())
        with forked_rng(self.device):
            from_torch = torch.rand((), device=self.device).item()
        return {"python": python.random(), "numpy": numpy.random_sample(), "torch": from_torch}
