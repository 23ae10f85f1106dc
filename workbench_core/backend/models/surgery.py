"""Changes to a ready-made model. They use torch alone, since exported scripts copy them."""

import copy
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn


def load_over(model: nn.Module, state: Mapping[str, Tensor]) -> None:
    """Through the model's own state_dict, whose version notes some models insist on."""
    own = model.state_dict()
    own.update(state)
    model.load_state_dict(own)


def load_whole(model: nn.Module, state: Mapping[str, Tensor]) -> None:
    if missing := model.state_dict().keys() - state.keys():
        raise RuntimeError(f"there are no weights for {min(missing)}")
    load_over(model, state)


def swap(model: nn.Module, path: str, new: nn.Module) -> None:
    """Put `new` at a dotted path. It takes over whatever state of the old module fits."""
    wanted, old = new.state_dict(), model.get_submodule(path).state_dict()
    fitting = {k: v for k, v in old.items() if k in wanted and v.shape == wanted[k].shape}
    load_over(new, fitting)
    model.set_submodule(path, new)


def for_channels(weight: Tensor, channels: int) -> Tensor:
    """A first convolution's weights for other channels, so that a grey image gives the same."""
    if channels == 1:
        return weight.sum(dim=1, keepdim=True)
    repeated = weight.repeat_interleave(-(-channels // weight.shape[1]), dim=1)[:, :channels]
    return repeated * weight.shape[1] / channels


def adapt_input(model: nn.Module, path: str, channels: int) -> None:
    conv = copy.deepcopy(model.get_submodule(path))
    assert isinstance(conv, nn.Conv2d)
    conv.weight = nn.Parameter(for_channels(conv.weight.detach(), channels))
    conv.in_channels = channels
    model.set_submodule(path, conv)


def keep_size(detector: nn.Module, height: int, width: int) -> None:
    """torchvision's detectors resize images for themselves. This makes them keep our size."""
    if (transform := getattr(detector, "transform", None)) is not None:
        transform.min_size, transform.max_size = (min(height, width),), max(height, width)
        transform.fixed_size = transform.fixed_size and (width, height)


def main_output(model: nn.Module, inputs: object, output: object) -> object:
    """A forward hook: torchvision's segmentation models return their scores inside a dict."""
    return output["out"] if isinstance(output, dict) and "out" in output else output


def read_weights(path: Path) -> dict[str, Tensor]:
    """From a .safetensors, a .pth or a run's file. Nothing but tensors is ever unpickled."""
    with path.open("rb") as file:
        start = file.read(9)
    if start.startswith(b"\x89HDF"):
        import h5py

        with h5py.File(path, "r", locking=False) as run:
            return {key: torch.as_tensor(values[...]) for key, values in run["weights"].items()}
    if start[8:] == b"{":
        from safetensors.torch import load_file

        return load_file(path)
    state = torch.load(path, map_location="cpu", weights_only=True)
    for key in ("state_dict", "model_state_dict", "model", "net"):
        state = state[key] if isinstance(state.get(key), dict) else state
    return {key: value for key, value in state.items() if isinstance(value, Tensor)}


def load_fitting(model: nn.Module, state: Mapping[str, Tensor]) -> dict[str, list[str]]:
    """Load what fits, and say what became of each key."""
    wanted, fitting = model.state_dict(), {}
    report: dict[str, list[str]] = {n: [] for n in ("matched", "adapted", "misfit", "unexpected")}
    first = next((key for key, values in wanted.items() if values.ndim == 4), None)
    for key, values in state.items():
        key = key if key in wanted else key.replace("_orig_mod.", "")
        while key not in wanted and key.startswith("module."):  # Left by DDP and DataParallel.
            key = key.removeprefix("module.")
        outcome = "unexpected" if key not in wanted else "matched"
        if key == first and values.ndim == 4 and values.shape[1] != wanted[key].shape[1]:
            values, outcome = for_channels(values, wanted[key].shape[1]), "adapted"
        if key in wanted and values.shape != wanted[key].shape:
            outcome = "misfit"
        elif key in wanted:
            fitting[key] = values
        report[outcome].append(key)
    load_over(model, fitting)
    seen = {*fitting, *report["misfit"]}
    return report | {"missing": [k for k in wanted if k not in seen and "num_batches" not in k]}
