"""Trains a template in plain PyTorch or in Lightning, for `throughput.py`.

Prints JSON: training samples a second, the last validation accuracy and the weights' shapes.
"""

import argparse
import json
import time

import torch
from PIL import Image
from plain_recipes import BATCH, RATE, RECIPES, SAMPLES, Recipe, one_cycle, read, small_cnn
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Dataset

from workbench_core.backend.engine.process_memory import keep_freed_memory

LOOPS = ["textbook", "hand-tuned", "lightning-tuned", "lightning-dataloader"]


class Images(Dataset):
    def __init__(self, split: str) -> None:
        from torchvision.transforms import ToTensor

        self.images, self.labels = read(split)
        self.transform = ToTensor()

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.transform(Image.fromarray(self.images[index])), int(self.labels[index])


def textbook(recipe: Recipe) -> tuple[float, float]:
    """The starter as a tutorial would write it. It takes only the epochs from the recipe."""
    train, val = DataLoader(Images("train"), BATCH, shuffle=True), DataLoader(Images("val"), BATCH)
    model = small_cnn()
    optimizer = torch.optim.AdamW(model.parameters(), RATE)
    schedule = one_cycle(optimizer, recipe.epochs)
    start = time.perf_counter()
    for _ in range(recipe.epochs):
        model.train()
        for inputs, targets in train:
            optimizer.zero_grad()
            cross_entropy(model(inputs), targets).backward()
            optimizer.step()
            schedule.step()
        model.eval()
        with torch.no_grad():
            right = sum((model(inputs).argmax(1) == targets).sum() for inputs, targets in val)
    return time.perf_counter() - start, float(right) / len(recipe.val_labels)


def tuned(recipe: Recipe) -> tuple[float, float]:
    """Returns the seconds and the last accuracy. It logs and saves nothing."""
    start = time.perf_counter()
    for epoch in range(recipe.epochs):
        recipe.model.train()
        for index in recipe.epoch_batches():
            recipe.optimizer.zero_grad()
            recipe.loss(index, epoch).backward()
            recipe.optimizer.step()
            recipe.schedule.step()
        if recipe.validates_every_epoch or epoch + 1 == recipe.epochs:
            recipe.model.eval()
            with torch.no_grad():
                right = sum(
                    (recipe.predict(images, epoch) == labels).sum()
                    for images, labels in recipe.val_batches()
                )
    return time.perf_counter() - start, float(right) / len(recipe.val_labels)


def train(loop: str, recipe: Recipe, workers: int) -> tuple[float, float]:
    if loop == "textbook":
        return textbook(recipe)
    if loop == "hand-tuned":
        return tuned(recipe)
    from lightning_loop import fit_tuned, fit_with_dataloader

    if loop == "lightning-tuned":
        return fit_tuned(recipe)
    return fit_with_dataloader(recipe, workers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loop", choices=LOOPS)
    parser.add_argument("template", choices=RECIPES)
    parser.add_argument("epochs", type=int)
    parser.add_argument("--keep-memory", action="store_true", help="use Trickbench's allocator")
    parser.add_argument("--workers", type=int, default=0, help="for lightning-dataloader")
    arguments = parser.parse_args()
    recipe = RECIPES[arguments.template](arguments.epochs)
    if arguments.keep_memory:
        keep_freed_memory()
    seconds, accuracy = train(arguments.loop, recipe, arguments.workers)
    shapes = sorted(list(weight.shape) for weight in recipe.model.state_dict().values())
    speed = SAMPLES * arguments.epochs / seconds
    print()  # A progress bar may have left its line open.
    print(json.dumps({"speed": speed, "accuracy": accuracy, "shapes": shapes}))


if __name__ == "__main__":
    main()
