"""Loads pretrained weights into a model, from a file or from its provider's hub."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from workbench_core.backend.data.text.base import TOKENIZER
from workbench_core.backend.data.text.tokenizers import restore_tokenizer, tokenizer_of_run
from workbench_core.backend.models import surgery, weight_files
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.request import BuiltModel, ModelRequest
from workbench_core.backend.models.weight_files import Prefixes
from workbench_core.errors import InputError, first_line
from workbench_core.spec.catalog.snippets import Helper, Snippet
from workbench_core.spec.experiment.files import is_run_file
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.experiment.weights_report import WeightsReport

_ARROW = "->"


def add_file_weights(built: BuiltModel, path: Path, request: ModelRequest, load: bool) -> None:
    """Adds the script's line that loads the file. With `load`, also loads it now."""
    prefix = request.spec.options.pretrained_prefix
    if load:
        key = request.key("pretrained")
        state = _read_file(path, key)
        if prefix == "auto":
            prefix = _find_prefix(built, state, path, request)
        chosen = weight_files.with_prefix(state, *_parse_prefix(prefix))
        if not chosen:
            raise _no_such_prefix(state, path, request)
        load_weights(built, chosen, str(path), key)
        _warn_of_another_tokenizer(built, path, request)
    built.choices["pretrained_prefix"] = prefix
    weights = f"read_weights(Path({str(path)!r}))"
    helpers: list[Helper] = [surgery.load_fitting, weight_files.read_weights]
    if prefix == "auto":
        weights = f"weights_for(model, {weights})"
        helpers.append(weight_files.weights_for)
    elif prefix:
        in_file, in_model = _parse_prefix(prefix)
        weights = f"with_prefix({weights}, {in_file!r}, {in_model!r})"
        helpers.append(weight_files.with_prefix)
    built.lines.append(Snippet(f"load_fitting(model, {weights})", helpers=tuple(helpers)))


def _warn_of_another_tokenizer(built: BuiltModel, path: Path, request: ModelRequest) -> None:
    """An embedding fits any vocabulary of its size, whichever tokens the ids stand for."""
    if TOKENIZER not in request.task.details or not is_run_file(path):
        return
    used, earlier = restore_tokenizer(request.task.details), tokenizer_of_run(path)
    if earlier is None or earlier.digest == used.digest:
        return
    shared_ids = range(min(used.size, earlier.size))
    if any(used.token_text(each) != earlier.token_text(each) for each in shared_ids):
        built.warnings.append(
            f"data.tokenizer gives other ids than {path.name} was trained with, so its weights "
            "take each id for another token. Set data.tokenizer to auto."
        )


def _parse_prefix(text: str) -> tuple[str, str]:
    """The prefixes in the file and in the model. Each ends in a dot, unless it is empty."""
    in_file, _, in_model = (part.strip().rstrip(".") for part in text.partition(_ARROW))
    return f"{in_file}." if in_file else "", f"{in_model}." if in_model else ""


def _format_prefix(prefixes: Prefixes) -> str:
    if prefixes.in_model:
        return f"{prefixes.in_file} {_ARROW} {prefixes.in_model}".strip()
    return prefixes.in_file


def _find_prefix(
    built: BuiltModel, state: Mapping[str, Tensor], path: Path, request: ModelRequest
) -> str:
    """Raises `InputError` if several parts of the file suit the model equally well."""
    key = request.key("pretrained_prefix")
    best, *others = weight_files.find_prefixes(state, built.model.state_dict())
    rivals = [
        other
        for other in others
        if 2 * other.fitting > best.fitting and not _loads_the_same(state, best, other)
    ]
    if tied := [other for other in rivals if other.rank() == best.rank()]:
        raise InputError(
            f"{path} fits the model equally well in several ways: {_quoted([best, *tied])}. Set "
            f"{key} to one of them.",
            key,
        )
    prefix = _format_prefix(best)
    taken = f"The weights are those under {prefix!r} in {path.name}."
    if rivals:
        built.warnings.append(
            f"{taken} Others in it also fit: {_quoted(rivals)}. To take those, set {key}."
        )
    elif prefix:
        built.notes.append(taken)
    return prefix


def _loads_the_same(state: Mapping[str, Tensor], first: Prefixes, second: Prefixes) -> bool:
    ours = weight_files.with_prefix(state, first.in_file, first.in_model)
    theirs = weight_files.with_prefix(state, second.in_file, second.in_model)
    return all(key in ours and torch.equal(ours[key], tensor) for key, tensor in theirs.items())


def _quoted(prefixes: list[Prefixes]) -> str:
    return list_names([repr(_format_prefix(each)) for each in prefixes], 4)


def _no_such_prefix(state: Mapping[str, Tensor], path: Path, request: ModelRequest) -> InputError:
    key = request.key("pretrained_prefix")
    return InputError(
        f"No key of {path} starts as {key} says. It has {list_names(state, 3)}. Correct it, or "
        "set it to auto.",
        key,
    )


def add_hub_weights(built: BuiltModel, hub_model: Call, request: ModelRequest, load: bool) -> None:
    """Adds the script's line that downloads the weights. With `load`, also loads them now."""
    line = f"load_fitting(model, {hub_model.code()}.state_dict())"
    built.lines.append(
        Snippet(line, helpers=(surgery.load_fitting,), includes=(hub_model.snippet(),))
    )
    if load:
        key = request.key("pretrained")
        load_weights(built, _download(hub_model, request.source, key), "the hub's weights", key)


def _read_file(path: Path, key: str) -> dict[str, Tensor]:
    try:
        state = weight_files.read_weights(path)
    except Exception as error:  # Each format's reader has errors of its own.
        if isinstance(error, OSError) and error.strerror and not path.is_file():
            raise InputError(
                f"Cannot read {path}: {error.strerror}. Name a file of weights.", key
            ) from None
        state = {}
    if not state:
        raise InputError(
            f"{path} is damaged, or it holds more than tensors, and loading other objects could "
            "run code. Save the model's state_dict() alone, as .safetensors or .pth.",
            key,
        )
    return state


def _download(hub_model: Call, source: str, key: str) -> dict[str, Tensor]:
    try:
        return hub_model.make().state_dict()
    except Exception as error:  # Each hub's client has errors of its own.
        raise InputError(
            f"The weights of {source} could not be fetched ({first_line(error)[:120]}). "
            f"Check the network, or set {key} to a file, or to false.",
            key,
        ) from None


def load_weights(built: BuiltModel, state: Mapping[str, Tensor], origin: str, key: str) -> None:
    """Loads the tensors that fit, and reports on all. Raises `InputError` if none fits."""
    report = WeightsReport(**surgery.load_fitting(built.model, state))
    built.pretrained = report
    loaded_layers = {
        name.rpartition(".")[0]
        for name in report.matched + report.adapted
        if "num_batches" not in name
    }
    if not loaded_layers:
        raise InputError(
            f"No key of {origin} fits the model. It has {list_names(state, 3) or 'no tensors'}; "
            f"the model has {list_names(built.model.state_dict(), 3)}. Choose weights of "
            "this model.",
            key,
        )
    for path in loaded_layers:
        # Whatever initialises layers afresh looks for this mark, and leaves them alone.
        vars(built.model.get_submodule(path))["holds_pretrained_weights"] = True
