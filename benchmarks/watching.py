"""What `tb.watch` costs the starter's hand-tuned loop: python watching.py [ROUNDS] [--cpu-time].

The watched time covers all of it: beginning the run, logging at every step, the probes, the final
weights and merging the file. `--cpu-time` counts one thread's CPU time, for a busy machine.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import torch
from plain_recipes import BATCH, RATE, one_cycle, read_as_tensors, small_cnn
from rounds import alternate, report, report_ratio
from torch.nn.functional import cross_entropy

import workbench_core as tb

EPOCHS = 12


def train(watched: bool, clock: Callable[[], float], epochs: int = EPOCHS) -> float:
    """Returns the seconds that it took."""
    images, labels = read_as_tensors("train")
    val_images, val_labels = read_as_tensors("val")
    torch.manual_seed(0)
    model = small_cnn().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), RATE, fused=True)
    schedule = one_cycle(optimizer, epochs)
    step = 0
    start = clock()
    with tb.watch(model) if watched else nullcontext() as watcher:
        for _ in range(epochs):
            model.train()
            for index in torch.randperm(len(labels)).split(BATCH):
                optimizer.zero_grad()
                loss = cross_entropy(model(images.index_select(0, index)), labels[index])
                loss.backward()
                optimizer.step()
                schedule.step()
                step += 1
                if watcher:
                    watcher.log(step, {"train/loss": loss})
            model.eval()
            with torch.no_grad():
                outputs = torch.cat([model(batch) for batch in val_images.split(BATCH)])
            accuracy = (outputs.argmax(1) == val_labels).float().mean()
            if watcher:
                watcher.log(step, {"val/accuracy": accuracy})
    return clock() - start


def main() -> None:
    rounds = next((int(word) for word in sys.argv[1:] if word.isdigit()), 9)
    clock = time.perf_counter
    if "--cpu-time" in sys.argv:
        torch.set_num_threads(1)
        clock = time.process_time
    train(False, clock, epochs=1)  # The first steps of a process are slow.
    start = clock()
    _ = tb.watch
    report("Seconds to import tb.watch, once", [clock() - start])
    arms = {"watched": partial(train, True, clock), "unwatched": partial(train, False, clock)}
    results = alternate(arms, rounds)
    for name, seconds in results.items():
        report(f"Seconds, {name}", seconds)
    report_ratio(results, "watched", "unwatched")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TRICKBENCH_HOME"] = home
        main()
