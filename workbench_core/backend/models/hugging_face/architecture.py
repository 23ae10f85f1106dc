"""Works out which class a source is built from, and the configuration that suits the data."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import JsonValue

from workbench_core.backend.data.text.base import TOKENIZER
from workbench_core.backend.data.text.hugging_face import KIND as HUGGING_FACE_TOKENIZER
from workbench_core.backend.models.hugging_face.hub import read_config
from workbench_core.backend.models.request import ModelRequest
from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.tasks import Family
from workbench_core.spec.experiment import user_code


class _Kind(NamedTuple):
    auto_class: str
    mapping: str
    description: str
    example: str


KINDS: dict[Family, _Kind] = {
    "tokens": _Kind(
        "AutoModelForCausalLM",
        "MODEL_FOR_CAUSAL_LM_MAPPING",
        "a causal language model",
        "hf:distilbert/distilgpt2",
    ),
    "texts": _Kind(
        "AutoModelForSequenceClassification",
        "MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING",
        "a classifier of texts",
        "hf:distilbert/distilbert-base-uncased",
    ),
    "scores": _Kind(
        "AutoModelForImageClassification",
        "MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING",
        "a classifier of images",
        "hf:microsoft/resnet-50",
    ),
}
"""What transformers calls the models of each family."""

_LEFT_OUT = (
    "dtype",
    "torch_dtype",
    "label2id",
    "num_labels",
    "problem_type",
    "transformers_version",
    "task_specific_params",
    "attn_implementation",
    "experts_implementation",
)
"""Keys of config.json that the run decides. The last two may name code to download."""


@dataclass(frozen=True)
class Architecture:
    """All that it takes to build a model, without its folder or the hub."""

    model_class: Any
    class_code: Snippet
    """The expression by which a script refers to the class."""
    saved: dict[str, JsonValue]
    """The model's own configuration. It names the classes only if they are those of the data."""
    head_rows: list[int] | None
    """For each class of the data, its row in the pretrained head. None if the head is new."""


def architecture_of(request: ModelRequest) -> Architecture:
    """Raises `InputError` if the model does not suit the task, or needs code that may not run."""
    saved = _cleaned(_saved_config(request))
    if saved.get("quantization_config"):
        raise InputError(
            f"{request.source} is quantised, and Trickbench trains float32 weights. Choose the "
            "model that it was made from.",
            request.key("source"),
        )
    model_class, class_code = _own_class(request) or _library_class(saved, request)
    labels = saved.pop("id2label", None)
    head_rows = rows_of_classes(labels, request.task.class_names)
    if head_rows is not None:
        saved["id2label"] = labels
    return Architecture(model_class, class_code, saved, head_rows)


def rows_of_classes(labels: Any, class_names: tuple[str, ...]) -> list[int] | None:
    """Where each class is among a head's `id2label`, if both have just the same names."""
    if not isinstance(labels, dict) or not class_names or len(labels) != len(class_names):
        return None
    rows = {str(label).casefold(): int(row) for row, label in labels.items()}
    names = [name.casefold() for name in class_names]
    if len(rows) != len(labels) or set(names) != set(rows):
        return None
    return [rows[name] for name in names]


def _saved_config(request: ModelRequest) -> dict[str, JsonValue]:
    recorded, key = request.spec.options.config, request.key("config")
    if recorded == "auto":
        return read_config(request.name, request.key("source"))
    try:
        config = json.loads(recorded)
    except ValueError:
        config = None
    if not isinstance(config, dict):
        raise InputError(f"{key} is not the text of a config.json. Set it to auto.", key)
    return config


def _cleaned(config: dict[str, JsonValue]) -> dict[str, JsonValue]:
    return {
        key: _cleaned(value) if isinstance(value, dict) and key.endswith("config") else value
        for key, value in config.items()
        if key not in _LEFT_OUT and not key.startswith("_")
    }


def _own_class(request: ModelRequest) -> tuple[Any, Snippet] | None:
    """The class in the folder's own code. It is loaded like the user's, once it is trusted."""
    source = request.spec.options.own_code.get(KINDS[request.family].auto_class, "")
    reference = user_code.split_reference(source)
    if reference is None:
        return None
    return user_code.load(*reference), user_code.snippet(*reference)


def _library_class(saved: dict[str, JsonValue], request: ModelRequest) -> tuple[Any, Snippet]:
    import transformers

    kind, key = KINDS[request.family], request.key("source")
    model_type = str(saved.get("model_type"))
    if model_type not in transformers.CONFIG_MAPPING:
        raise InputError(_why_unknown(saved, request), key)
    config_class = transformers.CONFIG_MAPPING[model_type]
    mapping = getattr(transformers, kind.mapping)
    problem = None if config_class in mapping else f"is not {kind.description}"
    if request.family == "tokens":
        is_decoder = saved.get("is_decoder") or request.spec.options.arguments.get("is_decoder")
        if saved.get("is_encoder_decoder", config_class().is_encoder_decoder):
            problem = "is an encoder-decoder model, which needs a second text to read"
        elif config_class in transformers.MODEL_FOR_MASKED_LM_MAPPING and not is_decoder:
            problem = "is a masked language model, which would see the tokens that it must predict"
    if problem:
        raise InputError(
            f"{request.source} {problem}. Choose another model, such as {kind.example}.", key
        )
    model_class = mapping[config_class]
    if isinstance(model_class, tuple | list):
        stated = saved.get("architectures")
        names = stated if isinstance(stated, list) else []
        named = [each for each in model_class if each.__name__ in names]
        model_class = (named or model_class)[0]
    code = Snippet(f"transformers.{model_class.__name__}", imports=("import transformers",))
    return model_class, code


def _why_unknown(saved: dict[str, JsonValue], request: ModelRequest) -> str:
    kind = KINDS[request.family]
    if "auto_map" in saved and request.spec.folder is None:
        return (
            f"{request.source} needs Python code of its own, which never runs straight from the "
            f"hub. Run 'hf download {request.name} --local-dir FOLDER', read its .py files, and "
            f"set {request.key('source')} to hf:FOLDER."
        )
    if "auto_map" in saved:
        return (
            f"{request.source} needs Python code of its own, but its folder has none for "
            f"{kind.description}. Name a file of that folder under auto_map.{kind.auto_class} in "
            "its config.json."
        )
    if "model_type" not in saved:
        return (
            f"{request.source} is not a model of transformers: its config.json has no "
            "model_type. For one of timm's, use timm:NAME."
        )
    return (
        f"This version of transformers does not know the kind of model '{saved['model_type']}'. "
        "Upgrade transformers, or choose another model."
    )


def settings_for(architecture: Architecture, request: ModelRequest) -> dict[str, object]:
    """The arguments of the configuration: the model's own, the data's sizes and the user's."""
    config_class = architecture.model_class.config_class
    settings: dict[str, object] = dict(architecture.saved)
    text_config = architecture.saved.get("text_config")
    if isinstance(text_config, dict) and "text_config" not in config_class.sub_configs:
        settings = dict(text_config)  # The class is the text half of a larger model.
    own = config_class(**settings)
    settings |= _users_settings(own, request)
    if request.family == "scores":
        channels, height, width = request.shape
        if hasattr(own, "num_channels"):
            settings["num_channels"] = channels
        if hasattr(own, "image_size"):
            settings["image_size"] = height if height == width else [height, width]
    elif _has_new_vocabulary(request):
        size = settings["vocab_size"] = request.task.details["vocabulary_size"]
        for name in ("pad_token_id", "bos_token_id", "eos_token_id"):
            token = getattr(own, name, None)
            if isinstance(token, int) and token >= size:
                settings[name] = None
    if request.family == "texts":
        settings["pad_token_id"] = request.task.details["padding_id"]
    if request.family != "tokens":
        names = request.task.class_names
        if len(names) != request.classes:
            names = tuple(f"LABEL_{index}" for index in range(request.classes))
        settings["id2label"] = dict(enumerate(names))
        settings["label2id"] = {name: index for index, name in enumerate(names)}
    if hasattr(own, "use_cache") and request.family == "texts":
        settings["use_cache"] = False  # A cache would grow when a block is recomputed.
    return settings


def _has_new_vocabulary(request: ModelRequest) -> bool:
    """Whether the embedding is sized for the data's tokenizer, and not as it was pretrained."""
    if request.spec.weights is None:
        return True
    is_built_in = request.task.details[TOKENIZER]["kind"] != HUGGING_FACE_TOKENIZER
    return is_built_in and request.spec.weights != "hub"


def _users_settings(config: Any, request: ModelRequest) -> dict[str, object]:
    known = [name for name in config.to_dict() if name not in _LEFT_OUT and name[0] != "_"]
    settings: dict[str, object] = {}
    for name, value in request.spec.options.arguments.items():
        own_name = config.attribute_map.get(name, name)
        if own_name not in known:
            raise InputError(
                f"The configuration of {request.source} has no '{name}'. {suggest(name, known)}",
                request.key("arguments"),
            )
        settings[own_name] = value
    return settings
