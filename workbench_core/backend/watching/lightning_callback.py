"""Watches a Lightning `Trainer`. This is the only module that imports Lightning."""

import math
import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from torch import Tensor

from workbench_core.backend.watching.watcher import Watcher, watch

# Lightning comes under two names, and a Trainer takes only the callbacks of its own.
if TYPE_CHECKING or "pytorch_lightning" not in sys.modules:
    from lightning.pytorch import Callback, LightningModule, Trainer
else:
    from pytorch_lightning import Callback, LightningModule, Trainer


class WatchCallback(Callback):
    """Records each `trainer.fit` as a run, with the loss and all that the module logs.

    It takes the arguments of `tb.watch`. The settings are by default the module's `hparams`.
    """

    def __init__(
        self,
        out: str | os.PathLike[str] | None = None,
        *,
        name: str | None = None,
        settings: Mapping[str, object] | None = None,
        metric: str | None = None,
        probe_every: int | None = None,
    ) -> None:
        self.path: os.PathLike[str] | None = None
        """The file of the latest run."""
        self._out = out
        self._name = name
        self._settings = settings
        self._metric = metric
        self._probe_every = probe_every
        self._watcher: Watcher | None = None
        self._step = 0
        self._epoch = 0.0
        self._losses: list[Tensor] = []
        """Those of the batches whose gradients have accumulated since the last step."""
        self._waiting: dict[str, object] | None = None
        """The loss of a step that has not been logged yet."""
        self._recorded: dict[str, Tensor] = {}
        """The latest tensor of each metric that the module has logged."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.is_global_zero:
            return
        # With manual optimization, Lightning counts the steps of each optimizer.
        total_steps = trainer.estimated_stepping_batches if pl_module.automatic_optimization else 0
        self._watcher = watch(
            pl_module,
            self._out,
            name=self._name,
            settings=self._settings or dict(pl_module.hparams) or None,
            metric=self._metric,
            total_steps=max(int(total_steps), 0) if math.isfinite(total_steps) else 0,
            probe_every=self._probe_every,
        )
        self.path = self._watcher.path
        self._step, self._epoch = trainer.global_step, trainer.current_epoch
        self._losses, self._waiting = [], None
        self._take_new_values(trainer)  # Those of an earlier `fit`.

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if self._watcher is None:
            return
        loss = outputs.get("loss") if isinstance(outputs, Mapping) else outputs
        if isinstance(loss, Tensor):
            # Lightning has divided it by the number of batches that accumulate.
            self._losses.append(loss.detach().mean() * trainer.accumulate_grad_batches)
        if trainer.global_step != self._step:
            self._step = trainer.global_step
            self._epoch = trainer.current_epoch + (batch_idx + 1) / trainer.num_training_batches
            # Lightning gathers the module's own values after this hook, so the next one logs.
            losses, self._losses = self._losses, []
            self._waiting = {"train/loss": sum(losses) / len(losses)} if losses else {}

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        if self._waiting is not None:
            self._log(trainer)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(trainer)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(trainer)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._close(trainer, None)

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        self._close(trainer, exception)

    def _log(self, trainer: Trainer) -> None:
        if self._watcher is None:
            return
        metrics = (self._waiting or {}) | self._take_new_values(trainer)
        self._waiting = None
        if metrics:
            self._watcher.log(self._step, metrics, epoch=self._epoch)

    def _take_new_values(self, trainer: Trainer) -> dict[str, object]:
        """What the module has logged since the last call. Lightning keeps old values too."""
        # The public `logged_metrics` may compute a metric, and wait for the other ranks to do so.
        logged = trainer._logger_connector._logged_metrics
        new: dict[str, object] = {}
        for name, value in logged.items():
            if name not in self._recorded or self._recorded[name].data_ptr() != value.data_ptr():
                new[name] = self._recorded[name] = value
        return new

    def _close(self, trainer: Trainer, error: BaseException | None) -> None:
        self._log(trainer)
        if self._watcher is not None:
            self._watcher.close(error)
            self._watcher = None
