"""Provides `hf:NAME` and `hf:FOLDER`: language models and classifiers of transformers."""

import copy
import json
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

from workbench_core.backend.data.expected_inputs import ExpectedInputs
from workbench_core.backend.models import surgery
from workbench_core.backend.models.adapting import refuse_idle_options
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.hugging_face import checks, hub, wrappers
from workbench_core.backend.models.hugging_face.architecture import (
    KINDS,
    Architecture,
    architecture_of,
    settings_for,
)
from workbench_core.backend.models.hugging_face.preprocessing import (
    inputs_of_processor,
    unmatched_steps,
)
from workbench_core.backend.models.hugging_face.weights import (
    head_layers,
    layers_above_base,
    layers_to_fine_tune,
    pretrained_weights,
)
from workbench_core.backend.models.pretrained import load_weights
from workbench_core.backend.models.providers.base import Provider, require_images
from workbench_core.backend.models.request import BuiltModel, ModelRequest, blaming
from workbench_core.errors import InputError
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.tasks import Family
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.experiment.model import ModelSpec

_WELL_KNOWN: dict[Family, tuple[str, ...]] = {
    "tokens": ("distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "texts": ("distilbert/distilbert-base-uncased", "distilbert/distilgpt2"),
    "scores": ("microsoft/resnet-50", "google/vit-base-patch16-224"),
}
"""What the import dialog offers. Any other name can be typed."""


class HuggingFaceProvider(Provider):
    """Builds a model from its configuration, which the run records, and then loads its weights."""

    def list_models(self, family: Family) -> list[str]:
        return [f"hf:{name}" for name in _WELL_KNOWN.get(family, ())]

    def suits(self, spec: ModelSpec, family: Family) -> bool:
        return family in KINDS

    def build(self, request: ModelRequest) -> BuiltModel:
        hub.require_transformers(request.key("source"))
        refuse_idle_options(request)
        if request.family == "scores":
            require_images(request)
        with hub.quiet():
            with hub.explaining(request.name, "configuration", request.key("source")):
                self._architecture = architecture_of(request)
                settings = settings_for(self._architecture, request)
                config = self._architecture.model_class.config_class(**copy.deepcopy(settings))
            if request.family != "scores":
                checks.check_vocabulary_size(config, request)
            with blaming(request.key("source")):
                built = _wrapped_model(self._architecture, config, settings, request)
            if request.family != "scores":
                checks.check_context(built.model.model, request)
        options = request.spec.options
        built.choices |= {"output": options.output, "one_logit": options.one_logit}
        built.choices["config"] = json.dumps(self._architecture.saved)
        return built

    def add_hub_weights(self, built: BuiltModel, request: ModelRequest, load: bool) -> None:
        architecture, key = self._architecture, request.key("source")
        model: Any = built.model.model
        arguments: dict[str, Any] = {}
        if request.family != "tokens":
            arguments = {"head": head_layers(model), "rows": architecture.head_rows}
            if not arguments["head"]:
                raise InputError(
                    f"{request.source} does not end in a linear layer with one output for each "
                    "class, so its head cannot be fitted to the data. Choose another model.",
                    key,
                )
        written = "".join(f", {name}={value!r}" for name, value in arguments.items())
        built.lines.append(
            Snippet(
                f"weights = pretrained_weights(model_class, {request.name!r}{written})\n"
                "load_fitting(model, weights)",
                helpers=(pretrained_weights, surgery.load_fitting),
            )
        )
        if not load:
            return
        if request.family != "scores":
            checks.check_tokenizer(built, request)
        read = partial(pretrained_weights, architecture.model_class, request.name, **arguments)
        with hub.quiet(), hub.explaining(request.name, "weights", key):
            weights = hub.cache_first(request.name, lambda local: read(local_files_only=local))
        load_weights(built, weights, request.name, key)
        _describe_weights(built, architecture, request)
        if request.family == "scores":
            _warn_of_preprocessing(built, request)

    def own_tokenizer(self, spec: ModelSpec) -> str | None:
        return super().own_tokenizer(spec) or spec.source

    def expected_inputs(self, spec: ModelSpec) -> ExpectedInputs | None:
        if spec.options.config != "auto":  # The run has recorded what it took from the processor.
            return None
        return super().expected_inputs(spec)

    def hub_inputs(self, name: str) -> ExpectedInputs | None:
        if find_spec("transformers") is None:
            return None
        try:
            if "vocab_size" in hub.read_config(name, "model.source"):
                return None
            return inputs_of_processor(hub.load_image_processor(name))
        except Exception:  # Building the model explains a bad source, and warns of a processor.
            return None


def _wrapped_model(
    architecture: Architecture, config: Any, settings: dict[str, object], request: ModelRequest
) -> BuiltModel:
    """`settings` are the arguments that `config` was made with, which a script repeats."""
    inner = architecture.model_class(config)
    inner.config.name_or_path = request.name
    details = request.task.details
    if request.family == "tokens":
        wrapper = Call(wrappers.LanguageModel)
    elif request.family == "texts":
        wrapper = Call(wrappers.TextClassifier, padding_id=details["padding_id"])
    else:
        wrapper = Call(wrappers.ImageClassifier)
    written = "".join(f", {name}={value!r}" for name, value in wrapper.kwargs.items())
    lines = Snippet(
        f"model_class = {architecture.class_code.lines}\n"
        "config = model_class.config_class(**MODEL_CONFIG)\n"
        f"model = {wrapper.name}(model_class(config){written})",
        constants={"MODEL_CONFIG": settings},
        includes=(architecture.class_code, wrapper.callee()),
    )
    model = wrapper.constructor(inner, **wrapper.kwargs)
    vars(model)["head_paths"] = [f"model.{path}" for path in layers_to_fine_tune(inner)]
    return BuiltModel(model, [lines])


def _describe_weights(built: BuiltModel, architecture: Architecture, request: ModelRequest) -> None:
    """A new head is expected, so it gets a note. Any other tensor that is new gets a warning."""
    report = built.pretrained
    assert report is not None
    if report.misfit:
        built.warnings.append(
            f"The pretrained {list_names(report.misfit, 3)} had another shape, and so start from "
            f"random values. Check data.image_size and {request.key('arguments')}."
        )
    if request.family == "tokens":
        return
    above_base = {f"model.{path}" for path in layers_above_base(built.model.model)}
    new = [key for key in report.missing if key.rpartition(".")[0] in above_base]
    built.pretrained = replace(report, missing=[key for key in report.missing if key not in new])
    if new:
        layers = list_names(dict.fromkeys(key.rpartition(".")[0] for key in new), 3)
        built.notes.append(f"The head is new, for the data's {request.classes} classes: {layers}.")
    elif architecture.head_rows is not None:
        built.notes.append("The pretrained head is kept. Its classes are matched by their names.")


def _warn_of_preprocessing(built: BuiltModel, request: ModelRequest) -> None:
    try:
        processor = hub.load_image_processor(request.name, local_files_only=True)
        is_known = inputs_of_processor(processor) is not None
    except Exception:  # It is missing or damaged, or it needs code of its own.
        is_known = False
    if not is_known:
        built.warnings.append(
            f"{request.source} has no image processor that Trickbench can read. Set "
            "data.image_size and 'normalise' to what its weights were trained with."
        )
    elif steps := unmatched_steps(processor):
        built.warnings.append(
            f"The image processor of {request.source} also {' and '.join(steps)}. Trickbench does "
            "not, so the weights start from other inputs than they were trained with."
        )
