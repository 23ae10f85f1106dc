"""A teacher and its loss. An exported script gets a copy, so they use nothing but torch."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Teacher(nn.Module):
    """Shows a trained model the student's inputs, in the model's own size and normalisation.

    `classes` has the model's output for each of the student's classes. A scaling is a mean and a
    standard deviation for each channel or column.
    """

    student_scaling: Tensor | None
    own_scaling: Tensor | None
    classes: Tensor

    def __init__(
        self,
        model: nn.Module,
        shape: tuple[int, ...],
        classes: list[int],
        student_scaling: list[list[float]] | None,
        own_scaling: list[list[float]] | None,
    ) -> None:
        super().__init__()
        self.model = model
        self.shape = shape
        self.register_buffer("classes", torch.tensor(classes))
        per_channel = (2, -1) + (1,) * (len(shape) - 1)
        for name, scaling in (("student_scaling", student_scaling), ("own_scaling", own_scaling)):
            self.register_buffer(name, torch.tensor(scaling).view(per_channel) if scaling else None)

    @torch.no_grad()
    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.clone(memory_format=torch.contiguous_format)  # The model may overwrite it.
        if self.student_scaling is not None:
            mean, std = self.student_scaling
            inputs = inputs * std + mean
        if inputs.ndim == 4 and inputs.shape[1:] != self.shape:
            inputs = self.fitted(inputs)
        if self.own_scaling is not None:
            mean, std = self.own_scaling
            inputs = (inputs - mean) / std
        outputs = self.model(inputs)
        logits = outputs if isinstance(outputs, Tensor) else outputs[0]
        return logits.index_select(1, self.classes)

    def fitted(self, images: Tensor) -> Tensor:
        """The images with the model's number of channels, height and width."""
        channels, *size = self.shape
        if channels == 1 and images.shape[1] == 3:
            red, green, blue = images.split(1, dim=1)
            images = 0.299 * red + 0.587 * green + 0.114 * blue
        images = F.interpolate(images, size, mode="bilinear", antialias=True)
        return images.expand(-1, channels, -1, -1).contiguous()


def divergence(logits: Tensor, taught: Tensor, temperature: float, multilabel: bool) -> Tensor:
    """For each sample, the KL divergence between the softened teacher and the softened student.

    The factor of temperature squared keeps its gradient about as large at any temperature.
    """
    both = torch.stack([logits.float(), taught.float()]) / temperature
    if multilabel:  # Each label is a choice between yes and no.
        both = torch.stack([both, torch.zeros_like(both)], dim=-1)
    student, teacher = both.log_softmax(dim=-1)
    losses = F.kl_div(student, teacher.exp().detach(), reduction="none").sum(dim=-1)
    return temperature**2 * (losses.mean(dim=1) if multilabel else losses)
