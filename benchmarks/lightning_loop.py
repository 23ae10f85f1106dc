"""A recipe under Lightning's `Trainer`, in two ways.

Both keep the default logger, and the default checkpoint after each validation. Each returns the
seconds from the first step to the last checkpoint, and the last accuracy.
"""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import lightning
import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from plain_recipes import Recipe
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer
from torch.utils.data import DataLoader, TensorDataset


class Batches:
    """Stands in for a `DataLoader`. It calls `make` for the batches of each epoch."""

    def __init__(self, make: Callable[[], Sequence[object]]) -> None:
        self.make = make
        self.count = len(make())

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[object]:
        return iter(self.make())


class Module(lightning.LightningModule):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.model = recipe.model

    def configure_optimizers(self) -> OptimizerLRScheduler:
        schedule = {"scheduler": self.recipe.schedule, "interval": "step"}
        return {"optimizer": self.recipe.optimizer, "lr_scheduler": schedule}

    def optimizer_step(
        self, epoch: int, batch_index: int, optimizer: Optimizer, closure: Callable[[], object]
    ) -> None:
        closure()  # Trickbench's Muon takes no closure.
        optimizer.step()

    def training_step(self, index: Tensor) -> Tensor:
        loss = self.recipe.loss(index, self.current_epoch)
        self.log("train/loss", loss)
        return loss

    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        images, labels = batch
        accuracy = (self.recipe.predict(images, self.current_epoch) == labels).float().mean()
        self.log("val/accuracy", accuracy, batch_size=len(labels))

    def on_train_start(self) -> None:
        self.began = time.perf_counter()

    def on_train_end(self) -> None:
        self.seconds = time.perf_counter() - self.began


class DataLoaderModule(Module):
    """Augments each collated batch at once, and logs the training accuracy, as Trickbench does."""

    def training_step(self, batch: list[Tensor]) -> Tensor:
        images, labels, index = batch
        logits = self.model(self.recipe.augmented(images, index, self.current_epoch))
        loss = cross_entropy(logits, labels, label_smoothing=self.recipe.smoothing)
        self.log("train/loss", loss, prog_bar=True)
        self.log("train/accuracy", (logits.argmax(1) == labels).float().mean())
        return loss


def fit_tuned(recipe: Recipe) -> tuple[float, float]:
    """The hand-tuned loop's batches, with no `DataLoader`, progress bar or sanity check."""
    return fit(
        Module(recipe),
        Batches(recipe.epoch_batches),
        Batches(recipe.val_batches),
        num_sanity_val_steps=0,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def fit_with_dataloader(recipe: Recipe, workers: int) -> tuple[float, float]:
    """As Lightning's manual teaches: `DataLoader`s, here over tensors, and `Trainer`'s defaults."""
    train = TensorDataset(recipe.images, recipe.labels, torch.arange(len(recipe.labels)))
    val = TensorDataset(recipe.val_images, recipe.val_labels)
    options = {"num_workers": workers, "persistent_workers": workers > 0}
    return fit(
        DataLoaderModule(recipe),
        DataLoader(train, recipe.batch_size, shuffle=True, **options),
        DataLoader(val, recipe.batch_size, **options),
    )


def fit(
    module: Module, train: Iterable[object], val: Iterable[object], **options: int
) -> tuple[float, float]:
    recipe = module.recipe
    with tempfile.TemporaryDirectory() as folder:
        trainer = lightning.Trainer(
            accelerator="cpu",
            max_epochs=recipe.epochs,
            check_val_every_n_epoch=1 if recipe.validates_every_epoch else recipe.epochs,
            default_root_dir=folder,
            **options,
        )
        trainer.fit(module, train, val)
    return module.seconds, float(trainer.callback_metrics["val/accuracy"])
