"""A generative adversarial network (GAN), which learns to make images from noise."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data import keyed
from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.input_form import InputForm
from workbench_core.backend.data.inputs.tensors import Tensors
from workbench_core.backend.tasks import adversarial
from workbench_core.backend.tasks.base import (
    Loss,
    Models,
    Phase,
    Tables,
    Task,
    TaskPrediction,
    ValidationOutput,
)
from workbench_core.backend.tasks.drawing import COMPARISON_SIDE, batch_table, to_files, to_pictures
from workbench_core.backend.tasks.frechet import FrechetDistance, features_of, keyed_normal
from workbench_core.backend.tasks.heads import check_map, check_number, conv_head, linear_head
from workbench_core.backend.tasks.inspection import (
    Comparison,
    Results,
    SampleRanking,
    generated_name,
)
from workbench_core.backend.tasks.metrics import Metric
from workbench_core.backend.tasks.script_parts import ScriptParts, Turn
from workbench_core.errors import InputError
from workbench_core.spec.catalog import task_options
from workbench_core.spec.catalog.capabilities import Capability
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.experiment import model_key
from workbench_core.spec.experiment.faults import Fix
from workbench_core.spec.experiment.nodes import Node

PREVIEW_COUNT = 24
_DISCRIMINATOR_LOSSES: dict[str, Callable[..., Tensor]] = {
    "dcgan": adversarial.dcgan_discriminator_loss,
    "wgan_gp": adversarial.wgan_gp_discriminator_loss,
}
_GENERATOR_LOSSES: dict[str, Callable[..., Tensor]] = {
    "dcgan": adversarial.dcgan_generator_loss,
    "wgan_gp": adversarial.wgan_gp_generator_loss,
}


class _Validated(NamedTuple):
    """One validation batch of real images, and as many generated ones."""

    features: np.ndarray
    """Those of the real images, and then those of the generated ones."""
    scores: np.ndarray
    """The discriminator's score of each generated image."""


class Gan(Task):
    """Trains a discriminator and a generator in turn, each with its own phase and optimizer."""

    columns = ("score", "image")
    own_hooks = ("change_batch",)
    validates_loss = False
    legend = "From the same noise at every step."

    @property
    def options(self) -> task_options.Gan:
        options = self.experiment.task_options
        assert isinstance(options, task_options.Gan)
        return options

    def input_shape(self, model: str) -> tuple[int, ...]:
        return (self.options.noise,) if model == "generator" else self.schema.shape

    def input_form(self, model: str) -> InputForm | None:
        return None if model == "generator" else self.schema.input_form

    def loss_activation(self, model: str) -> str:
        return "sigmoid" if model == "discriminator" and self.options.loss == "dcgan" else ""

    def outputs(self, model: str) -> int:
        return self.schema.shape[0] if model == "generator" else 1

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:
        if self.schema.scaling is not None:
            raise InputError(
                "A generator makes pixels between 0 and 1, so real images must not be normalised. "
                "Take 'normalise' out of data.augment.",
                "data.augment",
            )
        if model == "discriminator":
            check_number(shape, model_key(model))
        elif len(shape) == 3 and shape[1:] != self.schema.shape[1:]:
            _, height, width = shape
            raise InputError(
                f"The generator makes images of {width}x{height}. Set data.image_size to "
                f"{height if height == width else [height, width]}, or change its upsampling "
                "or the shape that it starts from.",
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
        real = batch["inputs"]
        with torch.no_grad():
            fake = models["generator"](self._fresh_noise(real))
        function = _DISCRIMINATOR_LOSSES[self.options.loss]
        mean = function(models["discriminator"], real, fake, **self._penalty_argument())
        return Loss(mean * len(real), len(real))

    def loss(self, models: Models, batch: Batch) -> Loss:
        """The generator's loss."""
        fake = models["generator"](self._fresh_noise(batch["inputs"]))
        mean = _GENERATOR_LOSSES[self.options.loss](models["discriminator"], fake)
        return Loss(mean * len(fake), len(fake))

    def unmet_need(self, needs: Collection[Capability]) -> str | None:
        if "compilable_model" in needs and self.options.loss == "wgan_gp":
            return "The gradient penalty takes a gradient of a gradient, which cannot be compiled."
        return super().unmet_need(needs)

    def warnings(self) -> list[str]:
        warnings = super().warnings()
        inputs = self.dataset.inputs
        if isinstance(inputs, Tensors) and not inputs.are_plain_pixels:
            low, high = inputs.display_range
            warnings.append(
                f"Your Dataset's images run from {low:.3g} to {high:.3g}. The bundled generator "
                "and the previews use 0 to 1, so give that range unless your generator has another."
            )
        return warnings

    def preview(self, models: Models, batch: Batch, outputs: None) -> Tables:
        # The noise is always the same, so that the monitor's slider shows each image take shape.
        noise = self.noise(np.arange(PREVIEW_COUNT)).to(batch["inputs"].device)
        pictures = to_pictures(models["generator"](noise))
        return batch_table(pictures, ["" for _ in pictures])

    def validation_step(self, models: Models, batch: Batch) -> ValidationOutput:
        real = batch["inputs"]
        fake = models["generator"](self.noise(batch["samples"].numpy()).to(real.device))
        features = np.stack([features_of(real), features_of(fake)])
        real_scores = models["discriminator"](real).float().flatten()
        fake_scores = models["discriminator"](fake).float().flatten()
        validated = _Validated(features, fake_scores.cpu().numpy())
        return ValidationOutput({"score_gap": real_scores - fake_scores}, validated)

    def compute_metrics(self, raw: list[_Validated]) -> dict[str, Metric]:
        real, fake = np.hstack([batch.features for batch in raw])
        return {"feature_distance": FrechetDistance(real, fake)}

    def rank_samples(self, results: Results) -> SampleRanking:
        scores = np.concatenate([batch.scores for batch in results.raw])
        return SampleRanking("Discriminator's score", scores, higher_is_better=True)

    def compare(self, models: Models, batch: Batch, index: int) -> Comparison:
        """A generated image has no truth. It has the name that `predict` would give it."""
        image = models["generator"](self.noise(np.array([index])))
        return Comparison(
            picture=to_pictures(image, COMPARISON_SIDE)[0],
            generated_as=generated_name(index),
        )

    def explain_scores(self) -> list[str]:
        return [
            "The feature distance says how far generated images lie from real ones, in quality and "
            "in variety. Lower is better, and it cannot be compared with a published FID.",
            "The score gap is how much higher the discriminator scores real images than generated "
            "ones. Near 0 it cannot tell them apart, which a weak discriminator also achieves.",
        ]

    def explain_predictions(self) -> str:
        if self.loss_activation("discriminator"):
            scale = "At 0 it is undecided, and the score's sigmoid is its probability of 'real'."
        else:
            scale = "It has no fixed zero, so only differences between images mean anything."
        return (
            "The score is the discriminator's opinion: the higher, the more real it finds the "
            f"image. {scale} Scores of different runs cannot be compared."
        )

    def _captions(self, score: Tensor) -> list[str]:
        if self.loss_activation("discriminator"):
            return [f"{score.sigmoid():.0%} real", f"Score {score:.2f}"]
        return [f"Score {score:.2f}"]

    def predict(
        self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]
    ) -> list[TaskPrediction]:
        """Noise gives a new image and the discriminator's score. An image gives only the score."""
        files: list[object]
        if inputs.ndim == 2:
            images = models["generator"](inputs)
            files = list(to_files(images))
        else:
            images = inputs
            files = ["" for _ in images]
        pictures = to_pictures(images)
        scores = models["discriminator"](images)[:, 0]
        return [
            TaskPrediction([(score.item(), file)], self._captions(score), picture)
            for score, file, picture in zip(scores, files, pictures, strict=True)
        ]

    def script_parts(self) -> ScriptParts:
        options = self.options
        generate = (
            f"fake = model.generator(torch.randn(len(inputs), {options.noise}, device=device))"
        )
        penalty = "".join(f", {key}={value}" for key, value in self._penalty_argument().items())
        discriminator = Turn(
            "discriminator",
            Snippet(f"with torch.no_grad():\n    {generate}"),
            _loss_call(_DISCRIMINATOR_LOSSES[options.loss], f"inputs, fake{penalty}"),
        )
        generator = Turn(
            "generator",
            Snippet(generate),
            _loss_call(_GENERATOR_LOSSES[options.loss], "fake"),
            options.critic_steps,
        )
        return ScriptParts(
            about="a GAN",
            outputs="images",
            loss=discriminator.loss.lines,
            loss_imports=(),
            turns=(discriminator, generator),
        )

    def noise(self, samples: np.ndarray, seed: int | None = None) -> Tensor:
        if seed is None:
            seed = self.experiment.seed
        return keyed_normal(samples, self.options.noise, seed, keyed.NOISE)

    def _fresh_noise(self, real: Tensor) -> Tensor:
        return torch.randn(len(real), self.options.noise, device=real.device)

    def _penalty_argument(self) -> dict[str, float]:
        return {"penalty": self.options.penalty} if self.options.loss == "wgan_gp" else {}


def _loss_call(function: Callable[..., Tensor], arguments: str) -> Snippet:
    return Snippet(f"{function.__name__}(model.discriminator, {arguments})", helpers=(function,))
