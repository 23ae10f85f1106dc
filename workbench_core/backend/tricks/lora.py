"""Low-rank adaptation. `lora_layers` chooses the layers, and `lora_adapters` wraps them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from pydantic import JsonValue
from torch import Tensor

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.layers import weights_of
from workbench_core.backend.tricks import lora_layers
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.lora_adapters import add_adapters, train_only_adapters
from workbench_core.backend.tricks.model_structure import as_one_model
from workbench_core.errors import InputError, first_line
from workbench_core.spec.catalog import model_trick_options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.layer_names import list_names, matching

_NAMES_SHOWN = 3


class _Choice(NamedTuple):
    """What becomes of the model's layers. All that are not named here are frozen."""

    adapted: list[str]
    trained: list[str]
    left_out: dict[str, str]
    """The layers that were meant to get an adapter and cannot, each with the reason."""


class Lora(Trick[model_trick_options.Lora]):
    """Freezes the model, and trains the product of two thin matrices beside each chosen layer."""

    _has_adapters = False

    @cached_property
    def choice(self) -> _Choice:
        """It is made before the layers are wrapped, so its names are the plain model's."""
        models = self.train_state.models
        candidates = lora_layers.candidates_of(models)
        trained = self._layers_to_train()
        if self.options.layers == "auto":
            wanted = [name for name in candidates if name not in trained]
        else:
            noun = "linear layer or convolution"
            wanted = self._named(self.options.layers, list(candidates), "layers", noun)
            if self.options.trained != "auto" and (both := set(wanted) & set(trained)):
                raise InputError(
                    f"'{min(both)}' cannot both get an adapter and train in full. Take it out of "
                    f"{self.key}.layers or of {self.key}.trained.",
                    f"{self.key}.trained",
                )
        obstacles = lora_layers.obstacles_in_structure(models)
        usable = {name: candidates[name] for name in wanted if name not in obstacles}
        if self.is_on and usable:  # The pass is slow, so it waits until the trick is switched on.
            try:
                obstacles |= lora_layers.obstacles_in_use(self.task, models, usable)
            except Exception as error:  # The model's own code may raise anything.
                raise InputError(
                    "LoRA cannot tell which layers the model calls, because a trial pass fails "
                    f"({first_line(error)}). Mend the model, or switch LoRA off.",
                    self.key,
                ) from None
        adapted = [name for name in wanted if name not in obstacles]
        return _Choice(
            adapted,
            [name for name in trained if name not in adapted],
            {name: obstacles[name] for name in wanted if name in obstacles},
        )

    def unsupported_reason(self) -> str | None:
        if missing := self.entry.missing_extra():
            return missing
        if not self.choice.adapted:
            reason = "The model has no linear layer or convolution to adapt, apart from its head."
            return " ".join(self._describe_left_out()) or reason
        return None

    def warning(self) -> str | None:
        sentences = self._describe_left_out()
        if not any(model.weights for model in self.experiment.models.values()):
            sentences.append(
                "LoRA freezes the model, and no pretrained weights are named. Unless your own "
                "code loads some, it will learn little. Set model.pretrained."
            )
        return " ".join(sentences) or None

    def layers_chosen(self) -> list[str]:
        return self.choice.adapted

    def code(self) -> Code:
        options = self.options
        adapting = Snippet(
            f"adapted_layers = {self.choice.adapted!r}\n"
            f"add_adapters(model, adapted_layers, rank={options.rank}, alpha={options.alpha}, "
            f"dropout={options.dropout}, seed=SEED)\n"
            f"train_only_adapters(model, {self.choice.trained!r})",
            helpers=(add_adapters, train_only_adapters),
            sets=("modes",),
        )
        return {"model": adapting}

    def script_note(self) -> str:
        return "The script needs the package peft, and saves the adapters beside the base weights."

    def choices(self) -> dict[str, JsonValue]:
        # A resumed run reads no pretrained weights, so it could not tell which layers were new.
        return {"layers": [*self.choice.adapted], "trained": [*self.choice.trained]}

    def shape_model(self) -> None:
        if self._has_adapters or self.unsupported_reason():
            return
        options, model = self.options, as_one_model(self.train_state.models)
        seed = self.experiment.seed
        add_adapters(model, self.choice.adapted, options.rank, options.alpha, options.dropout, seed)
        train_only_adapters(model, self.choice.trained)
        self._has_adapters = True

    def apply(self) -> None:
        self.shape_model()
        try:
            lora_layers.predict_once(self.task, self.train_state.models)
        except Exception as error:  # The model may read attributes that peft's wrapper lacks.
            raise InputError(
                f"The model fails with these layers adapted ({first_line(error)}). Name others in "
                f"{self.key}.layers.",
                f"{self.key}.layers",
            ) from None

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if not self.effective:
            self._base_before = self._fingerprint_of_base()

    def after_step(self, step: int) -> None:
        if self.effective:
            return
        model = as_one_model(self.train_state.models)
        # The second matrix of each adapter starts as zeros.
        ups = [model.get_parameter(f"{name}.lora_B.default.weight") for name in self.choice.adapted]
        moved = int(torch.stack([up.any() for up in ups]).sum())
        base_stayed = torch.equal(self._base_before, self._fingerprint_of_base())
        parameters = self.train_state.parameters()
        training = sum(each.numel() for each in parameters if each.requires_grad)
        total = sum(each.numel() for each in parameters)
        self.prove(
            moved > 0 and base_stayed,
            "No adapter has moved." if base_stayed else "Something changes the frozen weights.",
            share_of_weights_trained=training / total,
            parameters_training=training,
            parameters_frozen=total - training,
            layers_adapted=len(ups),
            adapters_moved=moved,
            trained_in_full=list_names(self.choice.trained) or "none",
        )

    def _fingerprint_of_base(self) -> Tensor:
        """The sum and the norm of each frozen tensor. A copy would cost what LoRA saves."""
        frozen = [each for each in self.train_state.parameters() if not each.requires_grad]
        figures = [figure for each in frozen for figure in (each.sum(), each.norm())]
        return torch.stack(figures).nan_to_num()

    def _layers_to_train(self) -> list[str]:
        models = self.train_state.models
        if self.options.trained != "auto":
            names = list(weights_of(models))
            return self._named(self.options.trained, names, "trained", "layer with weights")
        trained = []
        for name, model in models.items():
            is_pretrained = bool(self.experiment.models[name].weights)
            trained += lora_layers.layers_to_train(name, model, is_pretrained)
        return trained

    def _named(
        self, patterns: Sequence[str], names: list[str], option: str, noun: str
    ) -> list[str]:
        """The names that the patterns cover, in the model's order."""
        key = f"{self.key}.{option}"
        covered = {name for pattern in patterns for name in matching(pattern, names, key, noun)}
        return [name for name in names if name in covered]

    def _describe_left_out(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.choice.left_out.items():
            by_reason.setdefault(reason, []).append(name)
        return [
            f"These layers get no adapter, because {reason}: {list_names(names, _NAMES_SHOWN)}."
            for reason, names in by_reason.items()
        ]
