"""Finds the factor by which the user's `GradScaler` has multiplied the gradients."""

import gc
from functools import cached_property

import torch
from torch.amp import GradScaler

from workbench_core.backend.watching.faults import Faults


class LossScale:
    """Torch keeps no list of scalers, so the script's is looked for once, among all objects."""

    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._uses_autocast = False

    def note_autocast(self, device: torch.device) -> None:
        """Call this during a forward pass. A loop without autocast is spared the search."""
        self._uses_autocast |= torch.is_autocast_enabled(device.type)

    def now(self) -> float:
        """Call this during the backward pass, since the scaler changes its scale after it."""
        if not self._uses_autocast:
            return 1.0
        scales = {scaler.get_scale() for scaler in self._scalers}
        if len(scales) > 1:
            self._faults.warn(
                "There are several GradScalers with different scales, so the histograms of the "
                "gradients still include the loss scale."
            )
        return scales.pop() if len(scales) == 1 else 1.0

    @cached_property
    def _scalers(self) -> list[GradScaler]:
        gc.collect()  # A scaler that the script has let go of must not count.
        scalers = [each for each in gc.get_objects() if issubclass(type(each), GradScaler)]
        return [each for each in scalers if each.is_enabled() and each._scale is not None]
