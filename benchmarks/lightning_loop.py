"""The hand-tuned loop's recipe under Lightning's `Trainer`, set up as a careful user would.

It keeps the default logger, and the default checkpoint after each validation. It has no
`DataLoader`, progress bar, model summary or sanity check, which would all slow it down.
"""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence

import lightning
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from plain_recipes import Recipe
from torch import Tensor
from torch.optim import Optimizer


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


def fit(recipe: Recipe) -> tuple[float, float]:
    """Returns the seconds from the first step to the last checkpoint, and the last accuracy."""
    module = Module(recipe)
    with tempfile.TemporaryDirectory() as folder:
        trainer = lightning.Trainer(
            accelerator="cpu",
            max_epochs=recipe.epochs,
            check_val_every_n_epoch=1 if recipe.validates_every_epoch else recipe.epochs,
            num_sanity_val_steps=0,
            enable_progress_bar=False,
            enable_model_summary=False,
            default_root_dir=folder,
        )
        trainer.fit(module, Batches(recipe.epoch_batches), Batches(recipe.val_batches))
    return module.seconds, float(trainer.callback_metrics["val/accuracy"])
