"""Runs samples through a trained classifier, and keeps a vector for each from some layers."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool1d, adaptive_avg_pool2d
from torch.utils._pytree import tree_leaves

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.input_group import InputGroup, ModelInputs, tensors_of
from workbench_core.backend.data.loaders.choice import make_loader
from workbench_core.backend.data.order import in_batches
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.sources.datasets.store import TensorStore
from workbench_core.backend.inference.device import CPU
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.models.padding_modules import PaddingMask
from workbench_core.backend.probes.layers import modules_of
from workbench_core.errors import InputError
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.embeddings import BEFORE_HEAD, MODEL_INPUT, MODEL_OUTPUT

_MOST_POOLED = 4096
"""A layer that puts out more values for a sample than this is averaged over its positions."""
_WIDEST = 1024
_NARROWEST = 64
_VALUES_KEPT = 2**26
"""The most values that are kept of one layer, for all the samples together."""


@dataclass(frozen=True)
class Embeddings:
    """Each array has a row for each of `samples`, which are those that could be read."""

    samples: np.ndarray
    by_layer: dict[str, np.ndarray]
    """It lacks the layers whose shape differs from batch to batch, or that are not finite."""
    predictions: np.ndarray
    confidences: np.ndarray


class LayerReader:
    """Listens to the layers of a run's model while that classifies the run's own data."""

    def __init__(self, trained: TrainedModel, dataset: SplitDataset) -> None:
        self._trained = trained
        self._dataset = dataset
        preprocessing = Preprocessing.as_trained(dataset)
        if trained.plan.validation_size is not None:
            preprocessing = preprocessing.held_out_at(*trained.plan.validation_size)
        self.preprocessing = preprocessing.for_single_pass()
        self._modules = {
            name: module
            for name, module in modules_of({"main": trained.model})
            if module is not trained.model and not isinstance(module, PaddingMask)
        }
        self._channels_come_first = any(isinstance(m, nn.Conv1d) for m in self._modules.values())
        self._head: nn.Module | None = None
        self.layers: list[str] = []
        """The layers and blocks that put out a row for each sample, in the order that they end."""
        self._survey()

    def read(self, layers: Sequence[str], samples: np.ndarray, progress: Progress) -> Embeddings:
        width = min(max(_VALUES_KEPT // len(samples), _NARROWEST), _WIDEST)
        collected = {layer: _Collected(len(samples), width) for layer in layers}
        read, predictions, confidences = [], [], []
        done = 0
        for batch in self._batches(samples):
            progress("Running the model", done, len(samples))
            rows, probabilities = self._run(batch.data["inputs"], batch.size, layers)
            for layer in layers:
                collected[layer].add(done, rows.get(layer))
            done += batch.size
            read.append(batch.samples)
            predictions.append(probabilities.argmax(axis=1))
            confidences.append(probabilities.max(axis=1))
        if not read:
            raise _nothing_readable()
        by_layer = {
            layer: each.rows[:done] for layer, each in collected.items() if each.rows is not None
        }
        return Embeddings(
            np.concatenate(read), by_layer, *map(np.concatenate, (predictions, confidences))
        )

    def _batches(self, samples: np.ndarray, size: int = 0) -> Iterator[MicroBatch]:
        store = self._dataset.store
        size = size or self._trained.batch_size
        if isinstance(store, TensorStore) and store.items.are_collated:
            size = 1  # A collate function may reorder a batch, and pads it to its longest sample.
        loader = make_loader("fast", self.preprocessing, CPU, torch.contiguous_format)
        with closing(loader):
            yield from (batch for batch in loader.load(in_batches(samples, size)) if batch.size)

    def _survey(self) -> None:
        """Finds the layers and the head by running one small batch."""
        with closing(self._batches(self._dataset.train, size=3)) as batches:  # type: ignore[type-var]
            batch = next(batches, None)
        if batch is None:
            raise _nothing_readable()
        found: dict[str, None] = {}

        def on_output(name: str, module: nn.Module, inputs: Any, output: Any) -> None:
            if _rows_in(output, batch.size) is None:
                return
            found[name] = None
            has_weights = any(each.ndim > 1 for each in module.parameters(recurse=False))
            if has_weights and _rows_in(inputs, batch.size) is not None:
                self._head = module

        with ExitStack() as hooks, torch.no_grad():
            for name, module in self._modules.items():
                hooks.enter_context(module.register_forward_hook(partial(on_output, name)))
            self._trained.device.call(self._trained.model, batch.data["inputs"].clone())
        self.layers = [MODEL_INPUT, *found]
        if self._head is not None:
            self.layers.append(BEFORE_HEAD)
        self.layers.append(MODEL_OUTPUT)

    @property
    def last_layer(self) -> str:
        """Where the model's features are most refined. A bag of words has no head."""
        return MODEL_OUTPUT if self._head is None else BEFORE_HEAD

    def _run(
        self, inputs: ModelInputs, size: int, layers: Sequence[str]
    ) -> tuple[dict[str, Tensor], np.ndarray]:
        """The vectors of one batch by layer, on the CPU, and the probability of each class."""
        trained = self._trained

        def forward(device: torch.device) -> tuple[dict[str, Tensor], Tensor]:
            rows: dict[str, Tensor] = {}
            placed = inputs.clone().to(device)
            mask = trained.task.token_mask(placed)

            def keep(layer: str, values: Any) -> None:
                # A module may be called twice, and a later one may overwrite its output in place.
                if layer not in rows and (tensor := _rows_in(values, size)) is not None:
                    pooled = _pooled(tensor, self._channels_come_first, mask)
                    rows[layer] = pooled.to(CPU, copy=True)

            with ExitStack() as hooks, torch.no_grad():
                for layer in layers:
                    if layer == BEFORE_HEAD and self._head is not None:
                        hook = self._head.register_forward_pre_hook(
                            lambda _, taken: keep(BEFORE_HEAD, taken)
                        )
                    elif layer in self._modules:
                        hook = self._modules[layer].register_forward_hook(
                            lambda _, __, output, layer=layer: keep(layer, output)
                        )
                    else:
                        continue
                    hooks.enter_context(hook)
                output = trained.model(placed)
            return rows, tree_leaves(output)[0].to(CPU)

        rows, logits = trained.device.run(forward)
        rows[MODEL_OUTPUT] = logits.float()
        if MODEL_INPUT in layers and (joined := _input_rows(inputs, size)) is not None:
            rows[MODEL_INPUT] = joined
        if trained.tricks:  # They change the predictions, which must be those of `evaluate`.
            logits = trained.outputs(inputs)[0]
        return rows, logits.float().softmax(dim=1).numpy()


class _Collected:
    """One layer's vectors. Wide ones are projected at random, which keeps their distances."""

    def __init__(self, count: int, width: int) -> None:
        self.rows: np.ndarray | None = None
        self._count = count
        self._width = width
        self._taken_width = 0
        self._projection: Tensor | None = None

    def add(self, start: int, rows: Tensor | None) -> None:
        if start == 0 and rows is not None:
            self._begin(rows.shape[1])
        if rows is None or rows.shape[1] != self._taken_width or not rows.isfinite().all():
            self.rows = None
        elif self.rows is not None:
            projected = rows if self._projection is None else rows @ self._projection
            self.rows[start : start + len(rows)] = projected.numpy()

    def _begin(self, taken_width: int) -> None:
        self._taken_width = taken_width
        self.rows = np.empty((self._count, min(taken_width, self._width)), np.float32)
        if taken_width > self._width:
            generator = torch.Generator().manual_seed(0)
            draws = torch.randn(taken_width, self._width, generator=generator)
            self._projection = draws / math.sqrt(self._width)


def _rows_in(values: Any, size: int) -> Tensor | None:
    """The first tensor of real numbers in a layer's output, if it has a row for each sample."""
    for leaf in tree_leaves(values):
        if isinstance(leaf, Tensor) and leaf.is_floating_point() and not leaf.is_nested:
            return leaf if leaf.ndim > 1 and len(leaf) == size and leaf.numel() else None
    return None


def _pooled(rows: Tensor, channels_come_first: bool, mask: Tensor | None = None) -> Tensor:
    """A vector for each sample. Feature maps keep a coarse grid, and tokens are averaged.

    The average leaves out the padding, at which `mask` is False.
    """
    rows = rows.float()
    if mask is not None and rows.ndim == 3 and rows.shape[:2] == mask.shape:
        return (rows * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True).clamp(min=1)
    if rows.ndim == 3 and not channels_come_first:
        return rows.mean(dim=1)
    if rows.ndim == 2 or rows[0].numel() <= _MOST_POOLED:
        return rows.flatten(1)
    positions = max(_MOST_POOLED // rows.shape[1], 1)
    if rows.ndim == 4:
        side = math.isqrt(positions)
        grid = (min(side, rows.shape[2]), min(side, rows.shape[3]))
        return adaptive_avg_pool2d(rows, grid).flatten(1)
    return adaptive_avg_pool1d(rows.flatten(2), positions).flatten(1)


def _input_rows(inputs: ModelInputs, size: int) -> Tensor | None:
    """None for ids, whose values say nothing of how alike two samples are."""
    if isinstance(inputs, InputGroup) and not inputs.has_rows:
        return None
    usable = [each for each in tensors_of(inputs) if each.is_floating_point() and len(each) == size]
    vectors = [_pooled(each if each.ndim > 1 else each[:, None], True) for each in usable]
    return torch.cat(vectors, dim=1) if vectors else None


def _nothing_readable() -> InputError:
    return InputError("None of these samples can be read. Run check-data.")
