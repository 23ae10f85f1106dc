"""Loads pretrained weights into a model, from a file or from its provider's hub."""

from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from workbench_core.backend.models import surgery
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.request import BuiltModel, ModelRequest
from workbench_core.errors import InputError, first_line
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.experiment.weights_report import WeightsReport


def add_file_weights(built: BuiltModel, path: Path, request: ModelRequest, load: bool) -> None:
    """Adds the script's line that loads the file. With `load`, also loads it now."""
    line = f"load_fitting(model, read_weights(Path({str(path)!r})))"
    built.lines.append(Snippet(line, helpers=(surgery.load_fitting, surgery.read_weights)))
    if load:
        key = request.key("pretrained")
        _load(built, _read_file(path, key), str(path), key)


def add_hub_weights(built: BuiltModel, hub_model: Call, request: ModelRequest, load: bool) -> None:
    """Adds the script's line that downloads the weights. With `load`, also loads them now."""
    line = f"load_fitting(model, {hub_model.code()}.state_dict())"
    built.lines.append(
        Snippet(line, helpers=(surgery.load_fitting,), includes=(hub_model.snippet(),))
    )
    if load:
        key = request.key("pretrained")
        _load(built, _download(hub_model, request.source, key), "the hub's weights", key)


def _read_file(path: Path, key: str) -> dict[str, Tensor]:
    try:
        return surgery.read_weights(path)
    except Exception as error:  # Each format's reader has errors of its own.
        if isinstance(error, OSError) and error.strerror and not path.is_file():
            raise InputError(
                f"Cannot read {path}: {error.strerror}. Name a file of weights.", key
            ) from None
        raise InputError(
            f"{path} is damaged, or it holds more than tensors, and loading other objects could "
            "run code. Save the model's state_dict() alone, as .safetensors or .pth.",
            key,
        ) from None


def _download(hub_model: Call, source: str, key: str) -> dict[str, Tensor]:
    try:
        return hub_model.make().state_dict()
    except Exception as error:  # Each hub's client has errors of its own.
        raise InputError(
            f"The weights of {source} could not be fetched ({first_line(error)[:120]}). "
            f"Check the network, or set {key} to a file, or to false.",
            key,
        ) from None


def _load(built: BuiltModel, state: Mapping[str, Tensor], origin: str, key: str) -> None:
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
