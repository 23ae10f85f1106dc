"""Now and then, takes the histograms and the pictures of one of the user's training passes."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
from torch import Tensor, nn

from workbench_core.backend.watching.faults import Faults
from workbench_core.backend.watching.histograms import LayerHistograms, layer_names
from workbench_core.backend.watching.loss_scale import LossScale
from workbench_core.backend.watching.models import (
    device_of,
    has_compiled_parts,
    tensors_in,
    unwrapped,
)
from workbench_core.backend.watching.pictures import Pictures
from workbench_core.backend.watching.replay import Replay
from workbench_core.backend.watching.tap import Call, Tap
from workbench_core.spec.experiment.records import Fact, Rows, row


class Probe:
    """Listens to one forward and backward pass.

    An eager pass is read as it happens. A compiled one is replayed afterwards.
    """

    def __init__(
        self, model: nn.Module, tap: Tap, pictures: Pictures, loss_scale: LossScale, faults: Faults
    ) -> None:
        self.has_forward = False
        self.has_backward = False
        self.seconds = 0.0
        """The time that it has cost."""
        self._tap = tap
        self._pictures = pictures
        self._loss_scale = loss_scale
        self._faults = faults
        self._names = layer_names(model)
        self._histograms = LayerHistograms(faults)
        self._replays: dict[nn.Module, Replay] = {}
        self._call_is_compiled = False
        self._model = model
        self._was_training: dict[nn.Module, bool] = {}
        """The mode in which the loop has called the model, or each part that it calls by itself."""
        self._images: dict[str, np.ndarray] | None = None
        self._scale = 1.0
        self._hooks = ExitStack()

    def call_began(self, module: nn.Module) -> None:
        self._call_is_compiled = has_compiled_parts(module)
        plain = unwrapped(module)
        if plain.training and self._was_training.get(plain) is False and not self.has_backward:
            self._forget()  # What came before was a validation without `no_grad`.
        self._was_training.setdefault(plain, plain.training)

    def module_ran(self, module: nn.Module, output: object) -> None:
        if module in self._names and not self._call_is_compiled:
            with self._timed():
                self._histograms.add(self._names[module], output)

    def call_ended(self, call: Call) -> None:
        self.has_forward = True
        self._loss_scale.note_autocast(device_of(call.module))
        with self._timed():
            replay = None
            if self._call_is_compiled and call.module not in self._replays:
                replay = self._replays[call.module] = Replay(call)
            for place, output in enumerate(tensors_in(call.output)):
                if output.requires_grad:
                    hook = partial(self._on_gradient, replay, place)
                    self._hooks.enter_context(output.register_hook(hook))
            if self._images is None:
                self._images = self._pictures.of(call)

    def records(self, step: int) -> list[Rows | Fact]:
        """What it has seen. Call it once `has_backward` is true."""
        with self._timed(), self._faults.guard("look inside the model"):
            for replay in self._replays.values():
                replay.run(self._names, self._histograms)
        records: list[Rows | Fact] = []
        for name, columns in self._histograms.activations.items():
            records.append(row(f"histograms/activations/{name}", step, **columns))
        for name, columns in self._histograms.gradients.items():
            columns["low"] /= self._scale
            columns["high"] /= self._scale
            records.append(row(f"histograms/gradients/{name}", step, **columns))
        if self._histograms.activations:
            records.append(Fact("layers", list(self._histograms.activations)))
        if self._images is not None:
            steps = np.full(len(self._images["pixels"]), step, np.int64)
            records.append(Rows("images/batch", {"step": steps, **self._images}))
        return records

    def remove_hooks(self) -> None:
        if self._tap.listener is self:
            self._tap.close()
        self._hooks.close()
        self._histograms.remove_hooks()

    def _forget(self) -> None:
        self._hooks.close()
        self._histograms.remove_hooks()
        self._histograms = LayerHistograms(self._faults)
        self._replays.clear()
        self._was_training.clear()
        self._images = None

    def _on_gradient(self, replay: Replay | None, place: int, gradient: Tensor | None) -> None:
        with self._faults.guard("look inside the model"):
            # The forward pass is over, unless the loop calls parts of the model by themselves. A
            # GAN's generator may first run after the discriminator's backward pass.
            if self._tap.listener is self and self._model in self._was_training:
                self._tap.close()
            if not self.has_backward:
                self.has_backward = True
                self._scale = self._loss_scale.now() or 1.0
            if replay is not None and gradient is not None:
                replay.keep_gradient(place, gradient)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.seconds += time.monotonic() - start


class Probes:
    """Decides which passes are probed: the first, and then one every so many steps or seconds."""

    _SHORTEST_SECONDS = 1.0
    _SECONDS_PER_SECOND_OF_PROBING = 200
    """Reading the gradients is not timed and costs as much again, so probes take 1% of a run."""
    _SHARE_OF_THE_RUN = 0.02
    """The gaps grow with the run, so that a day's run has about 400 probes."""

    def __init__(self, model: nn.Module, tap: Tap, faults: Faults, every: int | None) -> None:
        self.count = 0
        self._tap = tap
        self._every = every
        self._new_probe = partial(Probe, model, tap, Pictures(), LossScale(faults), faults)
        self._probe: Probe | None = None
        self._step_of_forward: int | None = None
        self._began = self._due_at = time.monotonic()
        self._due_step = 0

    def begin_if_due(self, step: int) -> bool:
        """Probes the pass that comes after `step` if one is due, and returns whether it was."""
        if self._probe is not None or self._every == 0:
            return False
        is_due = step + 1 >= self._due_step if self._every else time.monotonic() >= self._due_at
        if is_due:
            self._probe = self._new_probe()
            self._tap.open(self._probe)
        return is_due

    def take(self, step: int) -> list[Rows | Fact]:
        """The records of a finished probe. `step` is the one that is being logged."""
        probe = self._probe
        if probe is None:
            return []
        if self._step_of_forward is None and probe.has_forward:
            self._step_of_forward = step  # The loop may log before it calls `backward`.
        if self._step_of_forward is None:
            if self._tap.listener is probe:  # Opening it again shows if the compiler has met it.
                self._tap.open(probe)
            return []
        if not probe.has_backward and step == self._step_of_forward:
            return []
        records = []
        try:
            if probe.has_backward:
                records = probe.records(self._step_of_forward)
                self.count += 1
        finally:
            self._schedule_next(self._step_of_forward, probe.seconds)
            self.cancel()
        return records

    def cancel(self) -> None:
        if self._probe is not None:
            self._probe.remove_hooks()
        self._probe = self._step_of_forward = None

    def _schedule_next(self, step: int, cost: float) -> None:
        now = time.monotonic()
        self._due_at = now + max(
            self._SHORTEST_SECONDS,
            self._SECONDS_PER_SECOND_OF_PROBING * cost,
            self._SHARE_OF_THE_RUN * (now - self._began),
        )
        if self._every:
            self._due_step = (step // self._every + 1) * self._every
