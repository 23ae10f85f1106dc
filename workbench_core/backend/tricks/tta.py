"""Test-time augmentation (TTA)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from workbench_core.backend.tasks.heads import as_heads
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.errors import InputError
from workbench_core.spec.catalog import speed_record_options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.choosing import chooses_on_validation


def shifted(images: Tensor, pixels: int) -> Tensor:
    """The images moved down and right, or up and left if negative. A reflection fills the gap."""
    if pixels > 0:
        return functional.pad(images, (pixels, 0, pixels, 0), "reflect")[..., :-pixels, :-pixels]
    return functional.pad(images, (0, -pixels, 0, -pixels), "reflect")[..., -pixels:, -pixels:]


class ViewAverage(nn.Module):
    """In eval mode, it averages the logits of `model` over an image and its mirror image.

    With a `shift`, those two count for half, and four shifted views for the other half.
    """

    def __init__(self, model: nn.Module, shift: int = 0) -> None:
        super().__init__()
        self.model = model
        self.shift = shift

    def forward(self, images: Tensor) -> Tensor | tuple[Tensor, ...]:
        if self.training:
            return self.model(images)
        shares = {0: 0.25, self.shift: 0.125, -self.shift: 0.125} if self.shift else {0: 0.5}
        terms = []
        for pixels, share in shares.items():
            for mirror in (False, True):
                terms.append([share * head for head in self.view(images, pixels, mirror)])
        heads = tuple(torch.stack(each).sum(dim=0) for each in zip(*terms, strict=True))
        return heads if len(heads) > 1 else heads[0]

    def view(self, images: Tensor, pixels: int, mirror: bool) -> list[Tensor]:
        """Each output for one view. A map is moved back, so that it lies on the original image."""
        view = shifted(images, pixels) if pixels else images
        view = view.flip(-1) if mirror else view.clone()  # The model may overwrite its input.
        heads = []
        for head in as_heads(self.model(view)):
            head = head.float()
            if head.ndim == 4 and mirror:
                head = head.flip(-1)
            if head.ndim == 4 and pixels:
                head = shifted(head, -pixels)
            heads.append(head)
        return heads


class _MeasuredAverage(ViewAverage):
    """Also notes how much the averaging changed the outputs of the first batch."""

    change: Tensor | None = None
    _plain: Tensor
    """The first output for the latest batch as it is."""

    def view(self, images: Tensor, pixels: int, mirror: bool) -> list[Tensor]:
        heads = super().view(images, pixels, mirror)
        if not pixels and not mirror:
            self._plain = heads[0]
        return heads

    def forward(self, images: Tensor) -> Tensor | tuple[Tensor, ...]:
        outputs = super().forward(images)
        if self.change is None:
            self.change = (as_heads(outputs)[0] - self._plain).nan_to_num(0, 0, 0).abs().mean()
        return outputs


class Tta(Trick[speed_record_options.Tta]):
    """Scores and predicts with the mean output over several views of each image."""

    @property
    def shift(self) -> int:
        return self.options.shift if self.options.views == "mirror_shift" else 0

    @property
    def in_every_validation(self) -> bool:
        return self.options.validations == "every" or chooses_on_validation(self.experiment)

    def unsupported_reason(self) -> str | None:
        shape, form = self.task.input_shape("main"), self.task.input_form("main")
        if len(shape) != 3 or self.task.schema.has_ids or (form is not None and form.grouped):
            return "It needs a model that takes one image and nothing else."
        if self.shift >= min(shape[1:]):
            key = f"{self.key}.shift"
            raise InputError(f"{key} would move the whole image away. Lower it.", key)
        return None

    def warning(self) -> str | None:
        if self.options.validations == "last" and self.in_every_validation:
            return (
                f"Every validation uses the views, despite {self.key}.validations: another trick "
                "compares validations, and the last would have an unfair lead."
            )
        return None

    def code(self) -> Code:
        model = f"ViewAverage(scored, shift={self.shift})"
        if not self.in_every_validation:
            model += " if step >= total_steps else scored"
        return {"validated": Snippet(model, helpers=(ViewAverage,), reads=("scored",))}

    def for_predicting(self, model: nn.Module) -> nn.Module:
        return ViewAverage(model, self.shift).eval()

    def apply(self) -> None:
        self.train_state.validation.for_scoring = self._for_scoring
        self._latest: _MeasuredAverage | None = None

    def _for_scoring(self, model: nn.Module, is_final: bool) -> nn.Module:
        if not (is_final or self.in_every_validation):
            return model
        self._latest = _MeasuredAverage(model, self.shift)
        return self._latest

    def gather_evidence(self) -> None:
        latest, self._latest = self._latest, None
        if latest is None or latest.change is None:
            return
        change = float(latest.change)
        self.prove(
            self.effective or change > 0,
            "The model gives the same outputs for every view.",
            views=6 if self.shift else 2,
            validations="every" if self.in_every_validation else "last",
            mean_change_of_outputs=change,
        )
