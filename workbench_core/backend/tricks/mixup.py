"""Mixup."""

import numpy as np
from torch import Tensor

from workbench_core.backend.data import keyed
from workbench_core.backend.tricks.base import ShortCode
from workbench_core.backend.tricks.mixing import Mixing
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import IMPORT_F, Snippet, join


def mixup(
    inputs: Tensor, labels: Tensor, rng: np.random.Generator, alpha: float
) -> tuple[Tensor, Tensor, float]:
    """Blend a share of the previous sample of the batch, at most half, into each sample.

    Returns the samples, their mixed one-hot labels, and that share.
    """
    drawn = rng.beta(alpha, alpha)
    share = min(drawn, 1 - drawn)
    return inputs.lerp(inputs.roll(1, 0), share), labels.lerp(labels.roll(1, 0), share), share


class Mixup(Mixing[trick_options.Mixup]):
    """Blends pairs of samples, and their labels in the same proportion."""

    mix = staticmethod(mixup)
    stream = keyed.MIXUP

    def unsupported_reason(self) -> str | None:
        if reason := super().unsupported_reason():
            return reason
        inputs, form = self.task.dataset.inputs, self.task.schema.input_form
        if form is not None and "float" not in form.tensors[0].dtype:
            return f"MixUp blends samples, and these are whole numbers ({form.tensors[0].dtype})."
        if not inputs.can_be_blended:
            return f"MixUp blends samples, and a blend of {inputs.noun} means nothing."
        return None

    def short_code(self) -> ShortCode:
        alpha = self.options.alpha
        mixing = Snippet(
            f"share = torch.distributions.Beta({alpha}, {alpha}).sample().item()  # Mixup.\n"
            "inputs = inputs.lerp(inputs.roll(1, 0), share)\n"
            "targets = targets.lerp(targets.roll(1, 0), share)"
        )
        dataset = self.task.dataset
        if dataset.targets.one_class_each:
            one_hot = f"targets = F.one_hot(targets, {len(dataset.classes)}).float()"
            mixing = join(Snippet(one_hot, imports=(IMPORT_F,)), mixing)
        return ShortCode({"batch": mixing})
