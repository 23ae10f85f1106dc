"""A generator and a discriminator, each with a phase and an optimizer of its own."""

from collections.abc import Collection
from functools import partial

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data import keyed
from workbench_core.backend.data.batch import Batch
from workbench_core.backend.tasks import adversarial
from workbench_core.backend.tasks.base import (
    Answer,
    Loss,
    Models,
    Phase,
    ScriptParts,
    Tables,
    Tally,
    Task,
    ValidationOutput,
)
from workbench_core.backend.tasks.drawing import as_image, captioned, to_pictures
from workbench_core.backend.tasks.features import features_of, frechet_distance, normal
from workbench_core.backend.tasks.heads import check_map, check_number, conv_head, linear_head
from workbench_core.errors import InputError
from workbench_core.spec.catalog import task_options
from workbench_core.spec.catalog.capabilities import Capability
from workbench_core.spec.experiment.experiment import model_key
from workbench_core.spec.experiment.faults import Fix
from workbench_core.spec.experiment.nodes import Node

PREVIEW_COUNT = 24


class Gan(Task):
    columns = ("score", "image")
    own_hooks = ("change_batch",)
    validates_loss = False
    generates_samples = True
    legend = "From the same noise at every step."

    @property
    def options(self) -> task_options.Gan:
        options = self.experiment.task_options
        assert isinstance(options, task_options.Gan)
        return options

    def input_shape(self, model: str) -> tuple[int, ...]:
        return (self.options.noise,) if model == "generator" else self.schema.shape

    def outputs(self, model: str) -> int:
        return self.schema.shape[0] if model == "generator" else 1

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:
        if self.schema.scaling is not None:
            raise InputError(
                "A generator makes pixels in 0 to 1, so real ones must not be normalised. Take "
                "'normalise' out of data.augment.",
                "data.augment",
            )
        if model == "discriminator":
            check_number(shape, model_key(model))
        elif len(shape) == 3 and shape[1] == shape[2] and shape[1:] != self.schema.shape[1:]:
            raise InputError(
                f"The generator makes images of {shape[1]}x{shape[2]}. Set data.image_size to "
                f"{shape[1]}, or change its upsampling.",
                model_key(model),
            )
        else:
            check_map(shape, self.schema.shape, model_key(model))

    def head_for(self, model: str, shape: tuple[int, ...], last: Node) -> Fix | None:
        if model == "generator":
            return conv_head(shape, self.schema.shape)
        return linear_head(shape, last, "outputs")

    def phases(self) -> tuple[Phase, ...]:
        return (
            Phase("discriminator_loss", ("discriminator",), self.discriminator_loss),
            Phase("generator_loss", ("generator",), self.loss, self.options.critic_steps),
        )

    def discriminator_loss(self, models: Models, batch: Batch) -> Loss:
        real, kind = batch["inputs"], self.options.loss
        with torch.no_grad():
            fake = models["generator"](self._fresh_noise(real))
        judge = getattr(adversarial, f"{kind}_discriminator_loss")
        judge = partial(judge, penalty=self.options.penalty) if kind == "wgan_gp" else judge
        return Loss(judge(models["discriminator"], real, fake) * len(real), len(real))

    def loss(self, models: Models, batch: Batch) -> Loss:
        fake = models["generator"](self._fresh_noise(batch["inputs"]))
        judge = getattr(adversarial, f"{self.options.loss}_generator_loss")
        return Loss(judge(models["discriminator"], fake) * len(fake), len(fake))

    def unsuited(self, trick: str) -> str | None:
        if trick == "compile" and self.options.loss == "wgan_gp":
            return "The gradient penalty takes a gradient of a gradient, which compile cannot."
        return super().unsuited(trick)

    def unmet_need(self, needs: Collection[Capability]) -> str | None:
        if "compilable_model" in needs and self.options.loss == "wgan_gp":
            return "The gradient penalty takes a gradient of a gradient, which cannot be compiled."
        return super().unmet_need(needs)

    def preview(self, models: Models, batch: Batch, outputs: None) -> Tables:
        """Always from the same noise, so that the slider shows each sample take shape."""
        noise = self.noise(np.arange(PREVIEW_COUNT)).to(batch["inputs"].device)
        return captioned(to_pictures(models["generator"](noise)), [""] * PREVIEW_COUNT)

    def validation_step(self, models: Models, batch: Batch) -> ValidationOutput:
        real = batch["inputs"]
        fake = models["generator"](self.noise(batch["samples"].numpy()).to(real.device))
        features = features_of(real), features_of(fake)
        scores = models["discriminator"](real).float() - models["discriminator"](fake).float()
        return ValidationOutput({"score_gap": Tally(scores.sum(), len(real))}, np.stack(features))

    def compute_metrics(self, findings: list[np.ndarray]) -> dict[str, float]:
        return {"feature_distance": frechet_distance(*np.hstack(findings))}

    def predict(self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]) -> list[Answer]:
        """For noise, a new image and its score. For an image, just its score."""
        images = models["generator"](inputs) if inputs.ndim == 2 else inputs
        files = map(as_image, to_pictures(images, None)) if inputs.ndim == 2 else [""] * len(images)
        pictures, scores = to_pictures(images), models["discriminator"](images)[:, 0].tolist()
        return [
            Answer([(score, file)], [f"Score {score:.2f}"], picture)
            for score, file, picture in zip(scores, files, pictures, strict=True)
        ]

    def script_parts(self) -> ScriptParts:
        loss = f"{self.options.loss}_discriminator_loss(model.discriminator, inputs, fake{{}})"
        return ScriptParts("a GAN", loss, loss, outputs="images")

    def noise(self, samples: np.ndarray) -> Tensor:
        return normal(samples, self.options.noise, self.experiment.seed, keyed.NOISE)

    def _fresh_noise(self, real: Tensor) -> Tensor:
        return torch.randn(len(real), self.options.noise, device=real.device)
