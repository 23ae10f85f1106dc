"""The interface of a model provider."""

from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

from workbench_core.backend.data.expected_inputs import ExpectedInputs, inputs_of_run
from workbench_core.backend.data.text.tokenizers import tokenizer_of_run
from workbench_core.backend.models.adapting import adapt_to_data
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.pretrained import add_hub_weights
from workbench_core.backend.models.request import BuiltModel, ModelRequest, blaming
from workbench_core.errors import InputError
from workbench_core.spec.catalog.providers import names_hub_weights
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.tasks import Family
from workbench_core.spec.experiment.files import is_run_file
from workbench_core.spec.experiment.model import ModelSpec


class Provider(ABC):
    """Builds the models of one kind of source. Most providers subclass `ImportProvider`."""

    def list_models(self, family: Family) -> list[str]:
        """The whole sources that the import dialog offers for a task of that family."""
        return []

    def suits(self, spec: ModelSpec, family: Family) -> bool:
        """False if it is plain, without building it, that the model cannot serve such a task."""
        return True

    @abstractmethod
    def build(self, request: ModelRequest) -> BuiltModel:
        """The model with its initial weights. torch's global generator has just been seeded."""

    def expected_inputs(self, spec: ModelSpec) -> ExpectedInputs | None:
        """The preprocessing that the model's pretrained weights were trained with, if it is known.

        It must not raise for a bad source or file, since building the model explains those.
        """
        if isinstance(spec.weights, Path) and is_run_file(spec.weights):
            return inputs_of_run(spec.weights)
        if spec.weights == "hub" or names_hub_weights(spec.source or ""):
            return self.hub_inputs(str(spec.source).partition(":")[2])
        return None

    def own_tokenizer(self, spec: ModelSpec) -> str | None:
        """What `data.tokenizer = "auto"` stands for, if the model comes with a tokenizer.

        It is `hf:NAME`, a folder or a run. It must not raise, nor download anything.
        """
        if isinstance(spec.weights, Path) and is_run_file(spec.weights):
            with suppress(InputError):
                if tokenizer_of_run(spec.weights) is not None:
                    return str(spec.weights)
        return None

    def hub_inputs(self, name: str) -> ExpectedInputs | None:
        """What the hub's weights of that name expect. Nothing is downloaded."""
        return None

    def frozen_batch_norm_eps(self, request: ModelRequest) -> float | None:
        """If the model is fine-tuned with BatchNorm frozen, the `eps` that its weights assume."""
        return None

    def hub_model(self, request: ModelRequest) -> Call:
        """The call that downloads the trained model, if the provider's entry has `has_hub`.

        Only its `state_dict` is used, so it keeps the head and the channels that it was trained
        with. `build` has already accepted the request.
        """
        raise NotImplementedError(f"{type(self).__name__} must define hub_model().")

    def add_hub_weights(self, built: BuiltModel, request: ModelRequest, load: bool) -> None:
        """Adds the script's lines that load the hub's weights. With `load`, also loads them now.

        Override it instead of `hub_model` if the weights need more than to be copied over.
        """
        add_hub_weights(built, self.hub_model(request), request, load)

    def plain_hub_lines(self, built: BuiltModel, request: ModelRequest) -> dict[str, Snippet]:
        """The `plain_lines` of a model that has just been given the hub's weights.

        They serve a library that can build a model and load its weights in one call.
        """
        return {}


class ImportProvider(Provider):
    """A provider whose models are made by one call, and then adapted to the data."""

    @abstractmethod
    def constructor(self, request: ModelRequest) -> Call:
        """The call that makes the model, with the user's `model.arguments` among its own.

        It raises `InputError` for a name that does not exist or does not suit the request.
        """

    def build(self, request: ModelRequest) -> BuiltModel:
        call = self.constructor(request)
        with blaming(request.key("source")):
            model = call.make()
        built = BuiltModel(model, [Snippet(f"model = {call.code()}", includes=(call.snippet(),))])
        adapt_to_data(built, request)
        return built


def require_images(request: ModelRequest) -> None:
    """Refuses data that is not images, for a provider that has only image models."""
    if len(request.shape) != 3:
        instead = "seq2seq" if request.family == "words" else "mlp"
        raise InputError(
            f"The model {request.source} takes images, and these samples are not images. "
            f"Set {request.key('source')} to {instead}.",
            request.key("source"),
        )
