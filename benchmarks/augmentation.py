"""The two ways of augmenting a batch, on a CPU: python augmentation.py [ROUNDS].

One hands torchvision the samples that drew the same value, and the other changes the whole batch
with tensors of parameters. Both run on one thread, and the clock is the process's CPU time.
"""

import sys
import time
from functools import partial

import numpy as np
import torch
from rounds import alternate, report

from workbench_core.backend.data import keyed
from workbench_core.backend.data.augment import Change
from workbench_core.backend.data.augment_batch import WHOLE_BATCH
from workbench_core.spec.catalog.augmentations import AUGMENTATIONS, FramedCrop
from workbench_core.spec.catalog.options import Options

# The loader's threads augment large images a few at a time, unless they are arrays in memory.
SHAPES = [(256, 1, 28, 28), (256, 3, 32, 32), (64, 3, 96, 96), (6, 3, 224, 224), (64, 3, 224, 224)]
BATCHES = 2


def seconds(change: Change, options: Options, stored: torch.Tensor) -> float:
    """The CPU time for a few batches, each with draws of its own."""
    start = time.process_time()
    for epoch in range(BATCHES):
        draw = partial(keyed.uniform, np.arange(len(stored)), epoch)
        change(stored.clone().permute(0, 3, 1, 2), options, draw)
    return time.process_time() - start


def main(rounds: int) -> None:
    torch.set_num_threads(1)
    print("How many times as fast the whole batch is as torchvision by value")
    for name, whole_batch in WHOLE_BATCH.items():
        entry = AUGMENTATIONS.get(name)
        options = FramedCrop() if name == "resized_crop" else entry.options()
        for count, channels, height, width in SHAPES:
            stored = torch.randint(256, (count, height, width, channels), dtype=torch.uint8)
            arms = {
                "by value": partial(seconds, entry.load(), options, stored),
                "whole batch": partial(seconds, whole_batch, options, stored),
            }
            alternate(arms, 1)  # To warm up.
            times = alternate(arms, rounds)
            ratios = np.divide(times["by value"], times["whole batch"]).tolist()
            report(f"{name}, {count}x{channels}x{height}x{width}", ratios)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 7)
