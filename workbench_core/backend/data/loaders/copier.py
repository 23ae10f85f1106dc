"""Copies batches to the device. On CUDA, the next one is copied while this one trains."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from workbench_core.backend.data.input_group import InputGroup, map_inputs, tensors_of
from workbench_core.backend.data.loaders.rows import Rows, RowStream
from workbench_core.spec.experiment.data_options import DataOptions


def map_tensors(function: Callable[[Tensor], Tensor], values: Any) -> Any:
    """Applies the function to each tensor in `values`, which may be nested."""
    return tree_map_only((Tensor, InputGroup), lambda leaf: map_inputs(function, leaf), values)


class Copier:
    """Copies to one device, as `data.pin_memory` and `data.non_blocking` say."""

    def __init__(self, device: torch.device, options: DataOptions) -> None:
        self.device = device
        self.pinned = options.pin_memory and device.type == "cuda"
        self._stream: torch.cuda.Stream | None = None
        """The side stream, which exists only if copies do not block."""
        if options.non_blocking and device.type == "cuda":
            self._stream = torch.cuda.Stream(device)

    def copy(self, tensor: Tensor) -> Tensor:
        """Copies on the current stream. torch reuses no pinned memory before its copy has ended."""
        if self.pinned and tensor.is_cpu:
            tensor = tensor.pin_memory()  # It does nothing if the tensor is pinned already.
        return tensor.to(self.device, non_blocking=self._stream is not None)

    def copy_each(self, on_host: RowStream) -> RowStream:
        """The same batches, on the device. Closing the result closes `on_host`."""
        if self.device.type == "cpu":
            return on_host
        if self._stream is None:
            return self._copy_in_turn(on_host)
        return self._copy_ahead(on_host, self._stream)

    def _copied(self, rows: Rows) -> Rows:
        return rows._replace(values=map_tensors(self.copy, rows.values))

    def _copy_in_turn(self, on_host: RowStream) -> RowStream:
        with closing(on_host):
            yield from map(self._copied, on_host)

    def _copy_ahead(self, on_host: RowStream, side: torch.cuda.Stream) -> RowStream:
        """Begins to copy each batch before it yields the one before."""
        previous = None
        with closing(on_host):
            for rows in on_host:
                if previous is not None:
                    # This comes first, or the step would wait for the next batch's copy too.
                    self._hand_over(previous, side)
                with torch.cuda.stream(side):
                    copying = self._copied(rows)
                if previous is not None:
                    yield previous
                previous = copying
        if previous is not None:
            self._hand_over(previous, side)
            yield previous

    def _hand_over(self, rows: Rows, side: torch.cuda.Stream) -> None:
        """Makes the step's stream wait for the copy, and keeps the memory until it has used it."""
        current = torch.cuda.current_stream(self.device)
        current.wait_stream(side)
        for leaf in tree_leaves(rows.values):
            if isinstance(leaf, Tensor | InputGroup):
                for tensor in tensors_of(leaf):
                    tensor.record_stream(current)
