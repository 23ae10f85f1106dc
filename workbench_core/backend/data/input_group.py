"""How a batch carries several input tensors. Exported scripts hold a copy of the class."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor


class InputGroup:
    """A batch's input tensors, in order or by name. It is measured, sliced and moved like one.

    `size` is the number of samples, which a collate function need not have put first.
    """

    def __init__(self, members: Sequence[Tensor] | Mapping[str, Tensor], size: int) -> None:
        self.names: tuple[str, ...] = ()
        if isinstance(members, Mapping):
            self.names = tuple(members)
            members = list(members.values())
        self.tensors = tuple(members)
        self.size = size

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, rows: slice) -> "InputGroup":
        if not self.has_rows:
            raise IndexError("These inputs do not all have a row for each sample.")
        sliced = [tensor[rows] for tensor in self.tensors]
        return self.with_tensors(sliced, len(sliced[0]))

    @property
    def has_rows(self) -> bool:
        """Whether each tensor has a row for each sample, so that the batch can be divided."""
        return all(tensor.shape[:1] == (self.size,) for tensor in self.tensors)

    def members(self) -> tuple[Tensor, ...] | dict[str, Tensor]:
        """The plain dict or tuple, as the user's code knows it."""
        return dict(zip(self.names, self.tensors, strict=True)) if self.names else self.tensors

    def with_tensors(self, tensors: Sequence[Tensor], size: int) -> "InputGroup":
        """A group of other tensors under the same names."""
        if self.names:
            return InputGroup(dict(zip(self.names, tensors, strict=True)), size)
        return InputGroup(tensors, size)

    def map(self, function: Callable[[Tensor], Tensor]) -> "InputGroup":
        return self.with_tensors([function(tensor) for tensor in self.tensors], self.size)

    def clone(self) -> "InputGroup":
        return self.map(torch.clone)

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "InputGroup":
        return self.map(lambda tensor: tensor.to(device, non_blocking=non_blocking))

    def pin_memory(self) -> "InputGroup":
        """A `DataLoader` calls this."""
        return self.map(Tensor.pin_memory)


ModelInputs = Tensor | InputGroup
"""What a batch holds under `inputs`."""


def tensors_of(inputs: ModelInputs) -> tuple[Tensor, ...]:
    return inputs.tensors if isinstance(inputs, InputGroup) else (inputs,)


def map_inputs(function: Callable[[Tensor], Tensor], inputs: ModelInputs) -> ModelInputs:
    return inputs.map(function) if isinstance(inputs, InputGroup) else function(inputs)
