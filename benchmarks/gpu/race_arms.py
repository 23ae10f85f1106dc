"""The two arms of a race, and the stopwatch that times both."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import torch
from plain_recipes import RATE
from torch.optim.optimizer import register_optimizer_step_post_hook

from gpu.tuned_loop import train_by_hand
from gpu.workloads import Workload
from workbench_core import open_run
from workbench_core.backend.engine.session import Session

_TRICKS = ("channels_last", "fused_optimizer", "set_to_none", "schedule")


class Arms:
    """Each arm trains from scratch in this process, and returns its samples a second.

    They have the same settings, so they may share the kernels that cuDNN has chosen.
    """

    def __init__(self, workload: Workload, device: str, folder: Path) -> None:
        self.loader = ""
        """How Trickbench loaded the data in its last run."""
        self._workload = workload
        self._device = torch.device(device)
        self._data, self._run = folder / "data.npz", folder / "race.h5"
        workload.write_data(self._data)
        self._tricks: dict[str, object] = dict.fromkeys(_TRICKS, True)
        self._autocast: torch.dtype | None = None
        if device == "cuda":
            is_ampere = torch.cuda.get_device_capability()[0] >= 8
            self._autocast = torch.bfloat16 if is_ampere else torch.float16
            self._tricks["amp"] = {"dtype": "bf16" if is_ampere else "fp16"}
            self._tricks["cudnn_benchmark"] = True
            if is_ampere:
                self._tricks["tf32"] = True
        self._weights: int | None = None

    def describe(self) -> str:
        workload = self._workload
        return (
            f"{workload.side} px, batch {workload.batch_size}, {workload.steps_per_epoch} steps an "
            f"epoch, {self._autocast or torch.float32}. Both arms use AdamW, {workload.move}, "
            f"flip, normalise, {', '.join(self._tricks)}."
        )

    def epochs_that_take(self, seconds: float) -> int:
        samples = seconds * self._speed(self._train_by_hand, warm_up=5, timed=10)
        return math.ceil(samples / (self._workload.batch_size * self._workload.steps_per_epoch))

    def hand_tuned(self, epochs: int) -> float:
        return self._speed_over_epochs(self._train_by_hand, epochs)

    def trickbench(self, epochs: int) -> float:
        return self._speed_over_epochs(self._train_in_trickbench, epochs)

    def _speed_over_epochs(self, train: Callable[[int], None], epochs: int) -> float:
        """Times whole epochs with their validation, from the step after the first validation."""
        steps = self._workload.steps_per_epoch
        return self._speed(train, warm_up=steps + 1, timed=epochs * steps)

    def _speed(self, train: Callable[[int], None], warm_up: int, timed: int) -> float:
        """Reads the clock after two of the optimizer's steps, and waits for the device first."""
        steps = 0
        readings = []

        def after_step(optimizer: torch.optim.Optimizer, *_: object) -> None:
            nonlocal steps
            steps += 1
            if steps in (warm_up, warm_up + timed):
                torch.get_device_module(self._device).synchronize()
                readings.append(time.perf_counter())
                self._check_same_model(optimizer)

        with register_optimizer_step_post_hook(after_step):
            train(warm_up + timed)
        if steps != warm_up + timed:
            raise RuntimeError(f"The race is unfair: {steps} steps, and not {warm_up + timed}.")
        return timed * self._workload.batch_size / (readings[1] - readings[0])

    def _check_same_model(self, optimizer: torch.optim.Optimizer) -> None:
        weights = sum(each.numel() for group in optimizer.param_groups for each in group["params"])
        if self._weights not in (None, weights):
            raise RuntimeError(f"The race is unfair: {weights:,} weights, not {self._weights:,}.")
        self._weights = weights

    def _train_by_hand(self, steps: int) -> None:
        train_by_hand(self._workload, self._data, self._device, self._autocast, steps)

    def _train_in_trickbench(self, steps: int) -> None:
        """Trains as `trickbench run` does, with its records, previews and checkpoints."""
        experiment = self._workload.experiment(self._data, self._device.type)
        settings = {"tricks": self._tricks, "train.steps": steps, "train.lr": RATE}
        Session(self._run).start(experiment.with_values(settings))
        run = open_run(self._run)
        if idle := [name for name in self._tricks if not run.tricks[name]["effective"]]:
            raise RuntimeError(f"The race is unfair: {idle} had no effect. {run.warnings}")
        loader = run.loader
        self.loader = " ".join([f"{loader['name']}.", *loader["notes"], loader["placement"]])
        self._run.unlink()
