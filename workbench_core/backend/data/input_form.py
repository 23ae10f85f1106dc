"""The shapes and types of the tensors that a user's Dataset gives, which a run's plan keeps.

With them, a model can be run on made-up inputs when the data itself is not at hand.
"""

from collections.abc import Mapping
from typing import Self

import torch
from pydantic import BaseModel, ConfigDict, JsonValue
from torch import Tensor

from workbench_core.backend.data.input_group import InputGroup, ModelInputs, tensors_of

INPUT_FORM = "input_form"
"""The key among a dataset's details."""
_SAMPLES = 2


class TensorForm(BaseModel):
    """One input tensor, as it is in a batch of two samples."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    shape: tuple[int, ...]
    dtype: str
    whole_numbers: tuple[int, ...] = ()
    """For integers and booleans, values that the model is known to accept.

    They are the tensor's own if it has one for each sample, as lengths and offsets do. Otherwise
    there is only its largest, which suits both ids and masks.
    """

    @classmethod
    def of(cls, tensor: Tensor) -> Self:
        numbers: list[int] = []
        if tensor.numel() and not (tensor.is_floating_point() or tensor.is_complex()):
            flat = tensor.flatten().long()
            numbers = flat.tolist() if len(flat) <= _SAMPLES + 1 else [int(flat.max())]
        dtype = str(tensor.dtype).removeprefix("torch.")
        return cls(shape=tuple(tensor.shape), dtype=dtype, whole_numbers=tuple(numbers))

    def made_up(self, generator: torch.Generator | None) -> Tensor:
        dtype = getattr(torch, self.dtype)
        if len(self.whole_numbers) == 1:
            return torch.full(self.shape, self.whole_numbers[0], dtype=dtype)
        if self.whole_numbers:
            return torch.tensor(self.whole_numbers, dtype=dtype).reshape(self.shape)
        if generator is None:
            return torch.zeros(self.shape, dtype=dtype)
        return torch.rand(self.shape, generator=generator).to(dtype)

    def describe(self) -> str:
        return f"{'x'.join(map(str, self.shape)) or 'one'} {self.dtype}"


class InputForm(BaseModel):
    """All the input tensors of a batch of two samples."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    tensors: tuple[TensorForm, ...]
    names: tuple[str, ...] = ()
    """The tensors' keys, if they come from a dict."""
    grouped: bool
    """Whether batches hold an `InputGroup`, and not one tensor."""

    @classmethod
    def of(cls, two_samples: ModelInputs, name: str = "") -> Self:
        """`name` is the key of a lone tensor that was taken out of a dict."""
        tensors = tuple(TensorForm.of(tensor) for tensor in tensors_of(two_samples))
        if isinstance(two_samples, InputGroup):
            return cls(tensors=tensors, names=two_samples.names, grouped=True)
        return cls(tensors=tensors, names=(name,) if name else (), grouped=False)

    @classmethod
    def among(cls, details: Mapping[str, object]) -> Self | None:
        """The form that a dataset's details hold, if they hold one."""
        return cls.model_validate(details[INPUT_FORM]) if INPUT_FORM in details else None

    def details(self) -> dict[str, JsonValue]:
        return {INPUT_FORM: self.model_dump(mode="json")}

    @property
    def labels(self) -> list[str]:
        """What `model.inputs` calls the tensors: their keys, or else their places from 0."""
        return list(self.names or map(str, range(len(self.tensors))))

    @property
    def has_rows(self) -> bool:
        """Whether each tensor has a row for each sample."""
        return all(tensor.shape[:1] == (_SAMPLES,) for tensor in self.tensors)

    def made_up(
        self, count: int = _SAMPLES, generator: torch.Generator | None = None
    ) -> ModelInputs:
        """A batch whose floats are zeros, or with a `generator` lie between 0 and 1.

        It has `count` samples if the form `has_rows`, and otherwise two.
        """
        tensors = [tensor.made_up(generator) for tensor in self.tensors]
        size = _SAMPLES
        if self.has_rows:
            size = count
            rows = torch.arange(count) * _SAMPLES // count  # Sorted lengths stay sorted.
            tensors = [tensor[rows] for tensor in tensors]
        if not self.grouped:
            return tensors[0]
        if self.names:
            return InputGroup(dict(zip(self.names, tensors, strict=True)), size)
        return InputGroup(tensors, size)

    def describe(self) -> str:
        described = [tensor.describe() for tensor in self.tensors]
        if self.names:
            described = [
                f"{name}: {text}" for name, text in zip(self.names, described, strict=True)
            ]
        return f"a batch of two samples ({', '.join(described)})"
