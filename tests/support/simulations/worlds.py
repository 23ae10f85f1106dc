"""Made-up classifiers, whose right and wrong answers are drawn at random."""

import math
from dataclasses import dataclass

import numpy as np

from workbench_core.store.sample_scores import SampleScores

SAMPLES_PER_VALIDATION_SAMPLE = 5
"""A redrawn split holds out a fifth of the data."""


@dataclass(frozen=True)
class Design:
    samples: int
    seeds: int
    redrawn: bool

    def __str__(self):
        return f"{self.samples} samples, {self.seeds} seeds, {self.split}"

    @property
    def split(self):
        return "redrawn" if self.redrawn else "fixed"


DESIGNS = [
    Design(samples, seeds, redrawn)
    for redrawn in (False, True)
    for samples in (100, 2000)
    for seeds in (3, 5, 20)
]


@dataclass(frozen=True)
class Mix:
    """Where the noise comes from."""

    disagreement: float
    """The share of samples on which two arms' runs disagree."""
    persistent: float
    """The share of those disagreements that recur on every seed."""
    seed_deviation: float = 0.0
    """The standard deviation, over seeds, of the true difference between two arms."""
    accuracy: float = 0.85
    """On the samples that all arms agree on."""


MIXES = {
    "samples": Mix(0.06, persistent=1),
    "residual": Mix(0.06, persistent=0),
    "even": Mix(0.06, persistent=0.5, seed_deviation=0.005),
    "seeds": Mix(0.2, persistent=0.2, seed_deviation=0.03),
    "rare": Mix(0.002, persistent=0.8, accuracy=0.99),
}
COIN_FLIPS = Mix(0.5, persistent=0.5)
"""Every sample is contested, so every model is right half of the time."""


@dataclass(frozen=True)
class Arm:
    chance: float
    """Of being right on a contested sample."""
    answers: np.ndarray
    """Whether it is right on each sample, but for the answers that each run draws anew."""


class World:
    """One data set. Arms agree on most of its samples, and guess on the contested ones."""

    def __init__(self, random, design, mix, gain=0.0):
        self.random = random
        self.design = design
        self.mix = mix
        self.size = design.samples * (SAMPLES_PER_VALIDATION_SAMPLE if design.redrawn else 1)
        # Solves for the share that gives the arms of `pair` both the disagreement and the gain.
        self.contested = mix.disagreement + math.sqrt(mix.disagreement**2 - gain**2)
        self.lead = gain / self.contested
        draw = random.random(self.size)
        self.persistent = np.flatnonzero(draw < self.contested * mix.persistent)
        self.varies = (self.contested * mix.persistent <= draw) & (draw < self.contested)
        self.agreed = (random.random(self.size) < mix.accuracy).astype(float)

    def arm(self, chance=0.5):
        answers = self.agreed.copy()
        answers[self.persistent] = self.random.random(len(self.persistent)) < chance
        return Arm(chance, answers)

    def pair(self):
        """An old arm, and a new one that is better by the world's gain."""
        return self.arm(0.5 - self.lead / 2), self.arm(0.5 + self.lead / 2)

    def true_score(self, arm):
        return (1 - self.contested) * self.mix.accuracy + self.contested * arm.chance

    def splits(self, seeds):
        """The validation samples of each of that many new seeds."""
        if not self.design.redrawn:
            return [np.arange(self.size)] * seeds
        return [
            np.sort(self.random.choice(self.size, self.design.samples, replace=False))
            for _ in range(seeds)
        ]

    def run(self, arm, samples):
        chance = arm.chance
        if self.mix.seed_deviation:
            varying = self.contested * (1 - self.mix.persistent)
            luck = self.random.normal(0, self.mix.seed_deviation / math.sqrt(2) / varying)
            room = min(chance, 1 - chance)
            chance += min(max(luck, -room), room)
        values = arm.answers[samples]
        varies = np.flatnonzero(self.varies[samples])
        values[varies] = self.random.random(len(varies)) < chance
        return SampleScores(samples, samples, values)

    def runs(self, arm, splits):
        return [self.run(arm, samples) for samples in splits]
