"""Finds the layers of any model whose outputs can be laid over the image, and how.

A shape alone does not tell channels from rows, nor patches from class tokens. So the model is run
on two made-up images that differ only in their top right quarter. A way of reading an output is
right if it shows the change in that quarter.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from workbench_core.backend.inference.trained import as_list

_KEEP_PLACES = (nn.Conv2d, nn.MaxPool2d, nn.AvgPool2d)
"""These need no test, which a deep layer that sees the whole image could fail."""
_NOT_OFFERED = (nn.Identity, nn.Dropout, nn.Dropout2d)
_MOST_EXTRA_TOKENS = 8
_LEAST_CONTRAST = 1.1
_SMALLEST_DEFAULT_SIDE = 3
_PROBE_BLOCKS = 8


@dataclass(frozen=True)
class Layout:
    """How a layer's output holds a grid of places."""

    kind: Literal["channels first", "channels last", "tokens"]
    rows: int
    columns: int
    first_token: int = 0
    """The number of tokens before the patches, such as a class token."""

    def as_maps(self, output: Tensor) -> Tensor:
        """The output for one image, as channels x rows x columns."""
        if self.kind == "channels first":
            return output[0]
        if self.kind == "channels last":
            return output[0].permute(2, 0, 1)
        patches = output[0, self.first_token : self.first_token + self.rows * self.columns]
        return patches.T.reshape(-1, self.rows, self.columns)


@contextmanager
def kept_outputs(modules: Mapping[str, nn.Module]) -> Iterator[dict[str, Tensor]]:
    """Collects the modules' maps and sequences for one image, in the order that they are made.

    A gradient can be taken with respect to each, even in a frozen model. A module that is called
    more than once has no single output, and is taken out again at the end of the block.
    """
    outputs: dict[str, Tensor] = {}
    calls: Counter[str] = Counter()

    def keep(name: str, module: nn.Module, inputs: object, output: object) -> Tensor | None:
        calls[name] += 1
        if not isinstance(output, Tensor) or not output.is_floating_point():
            return None
        if output.ndim not in (3, 4) or len(output) != 1:
            return None
        outputs[name] = output if output.requires_grad else output.detach().requires_grad_()
        return outputs[name].clone()  # An in-place activation may overwrite what is passed on.

    with ExitStack() as hooks:
        for name, module in modules.items():
            hooks.enter_context(module.register_forward_hook(partial(keep, name)))
        yield outputs
    for name, count in calls.items():
        if count > 1:
            outputs.pop(name, None)


def find_layers(model: nn.Module, example: Tensor) -> dict[str, Layout]:
    """The layers that Grad-CAM can use, from the input to the output.

    `example` is a batch of one image. Only its shape, its type and its device matter.
    """
    modules = {
        name: module
        for name, module in model.named_modules()
        if name and not isinstance(module, torch.jit.ScriptModule)
    }
    image, changed_image = _probe_images(example)
    with torch.no_grad(), kept_outputs(modules) as changed:
        model(changed_image)
    with torch.enable_grad(), kept_outputs(modules) as outputs:
        scores = as_list(model(image))[0].flatten()
        # Unequal weights keep the gradients of outputs with a fixed sum from cancelling.
        total = (scores * torch.arange(1, len(scores) + 1, device=scores.device)).sum()
    if not outputs or not total.requires_grad:
        return {}
    gradients = torch.autograd.grad(total, list(outputs.values()), allow_unused=True)
    reader = _LayoutReader(example.shape[2], example.shape[3])
    layers = {}
    for (name, output), gradient in zip(outputs.items(), gradients, strict=True):
        if name not in changed or changed[name].shape != output.shape:
            continue
        layout = reader.read(modules[name], (changed[name] - output).detach().abs().cpu())
        if layout is None or gradient is None or isinstance(modules[name], _NOT_OFFERED):
            continue
        # After a ViT's last attention, only the class token reaches the output.
        if layout.as_maps(gradient).any():
            layers[name] = layout
    return layers


def default_layer(layers: Mapping[str, Layout]) -> str:
    """The last layer whose grid is not tiny. In a ViT, it is the input of the last attention.

    After that attention, a patch's token may tell of any part of the image.
    """
    names = list(layers)
    in_attention = [name for name in names if "attn" in name.lower() or "attention" in name.lower()]
    if in_attention and layers[names[-1]].kind == "tokens":
        names = names[: names.index(in_attention[-1])]
    suited = [
        name
        for name in names
        if min(layers[name].rows, layers[name].columns) >= _SMALLEST_DEFAULT_SIDE
        and name not in in_attention
    ]
    return (suited or list(layers))[-1]


def _probe_images(example: Tensor) -> tuple[Tensor, Tensor]:
    _, channels, height, width = example.shape
    generator = torch.Generator().manual_seed(0)
    blocks = torch.randn(1, channels, _PROBE_BLOCKS, _PROBE_BLOCKS, generator=generator)
    image = functional.interpolate(blocks, (height, width))
    changed = image.clone()
    changed[..., : height // 2, width // 2 :] *= -1
    return image.to(example.device, example.dtype), changed.to(example.device, example.dtype)


class _LayoutReader:
    """Works out the layouts of a model's outputs, which it must be given in their order."""

    def __init__(self, height: int, width: int) -> None:
        self._aspect = width / height
        self._known_grids: set[tuple[int, int]] = set()
        self._token_layouts: dict[int, Layout] = {}
        """By the number of tokens. The first layer decides, since it has mixed them the least."""

    def read(self, module: nn.Module, change: Tensor) -> Layout | None:
        """`change` is how much each value of the module's output differs between the two images."""
        if change.ndim == 4:
            return self._read_maps(module, change)
        count = change.shape[1]
        if count in self._token_layouts:
            return _clearest([self._token_layouts[count]], change)
        layout = _clearest(list(self._ways_to_read_tokens(count)), change)
        if layout is not None:
            self._token_layouts[count] = layout
        return layout

    def _read_maps(self, module: nn.Module, change: Tensor) -> Layout | None:
        _, first, second, third = change.shape
        usual = Layout("channels first", second, third)
        keeps_places = isinstance(module, _KEEP_PLACES)
        if keeps_places and min(second, third) > 1:
            self._known_grids.add((second, third))
        if (second, third) in self._known_grids and (keeps_places or first != second):
            return usual
        ways = (usual, Layout("channels last", first, second))
        return _clearest([way for way in ways if self._suits_image(way.rows, way.columns)], change)

    def _ways_to_read_tokens(self, count: int) -> Iterator[Layout]:
        for extra in range(_MOST_EXTRA_TOKENS + 1):
            for rows in range(2, (count - extra) // 2 + 1):
                columns, remainder = divmod(count - extra, rows)
                if not remainder and self._suits_image(rows, columns):
                    for first_token in sorted({extra, 0}, reverse=True):
                        yield Layout("tokens", rows, columns, first_token)

    def _suits_image(self, rows: int, columns: int) -> bool:
        """Whether a grid has the image's proportions, but for rounding."""
        if min(rows, columns) < 2:
            return False
        if self._aspect >= 1:
            return abs(rows - columns / self._aspect) < 1
        return abs(columns - rows * self._aspect) < 1


def _clearest(layouts: list[Layout], change: Tensor) -> Layout | None:
    """The layout that best shows the change in the top right quarter, if any shows it there."""
    contrasts = {layout: _contrast(layout.as_maps(change).mean(dim=0)) for layout in layouts}
    clear = [layout for layout in layouts if contrasts[layout] > _LEAST_CONTRAST]
    return max(clear, key=contrasts.__getitem__, default=None)


def _contrast(change: Tensor) -> float:
    """The mean change in the top right quarter, over the largest one in another quarter."""
    rows, columns = change.shape[0] // 2, change.shape[1] // 2
    top_right = float(change[:rows, -columns:].mean())
    others = (change[:rows, :columns], change[-rows:, :columns], change[-rows:, -columns:])
    largest = max(float(quarter.mean()) for quarter in others)
    if not math.isfinite(top_right + largest) or top_right == 0:
        return 0
    return top_right / (largest + 1e-6 * top_right)
