"""Changes to a finished model and its weights. Exported scripts hold copies of these functions."""

import copy
import math
from collections.abc import Mapping

from torch import Tensor, nn

from workbench_core.backend.models.transfer import resize_positions


def load_some(model: nn.Module, state: Mapping[str, Tensor]) -> None:
    """Loads these tensors, and leaves the model's others as they are."""
    # The model's own state_dict carries version metadata, without which some models refuse to load.
    merged = model.state_dict()
    merged.update(state)
    model.load_state_dict(merged)


def load_whole(model: nn.Module, state: Mapping[str, Tensor]) -> None:
    """Loads the tensors, and raises `RuntimeError` unless they are exactly the model's."""
    missing = model.state_dict().keys() - state.keys()
    if missing:
        raise RuntimeError(f"there are no weights for {min(missing)}")
    load_some(model, state)


def swap(model: nn.Module, path: str, new: nn.Module) -> None:
    """Puts `new` at a dotted path. It takes over the old module's tensors where they fit."""
    new_state = new.state_dict()
    fitting = {
        key: tensor
        for key, tensor in model.get_submodule(path).state_dict().items()
        if key in new_state and tensor.shape == new_state[key].shape
    }
    load_some(new, fitting)
    model.set_submodule(path, new)


def adapt_filters(weight: Tensor, channels: int) -> Tensor:
    """A convolution's weights for another number of input channels.

    For one channel, a grey image gives the same output as its three-channel copy gave.
    """
    if channels == 1:
        return weight.sum(dim=1, keepdim=True)
    copies = math.ceil(channels / weight.shape[1])
    repeated = weight.repeat_interleave(copies, dim=1)[:, :channels]
    return repeated * weight.shape[1] / channels


def adapt_input(model: nn.Module, path: str, channels: int) -> None:
    """Makes the convolution at a dotted path take another number of channels."""
    conv = copy.deepcopy(model.get_submodule(path))
    assert isinstance(conv, nn.Conv2d)
    conv.weight = nn.Parameter(adapt_filters(conv.weight.detach(), channels))
    conv.in_channels = channels
    model.set_submodule(path, conv)


def keep_size(detector: nn.Module, height: int, width: int) -> None:
    """Stops one of torchvision's detectors from resizing images of this size."""
    transform = getattr(detector, "transform", None)
    if transform is None:
        return
    transform.min_size = (min(height, width),)
    transform.max_size = max(height, width)
    if transform.fixed_size:
        transform.fixed_size = (width, height)


def normalise_alike(detector: nn.Module, channels: int) -> None:
    """Makes one of torchvision's detectors normalise so many channels, all in the same way."""
    transform = getattr(detector, "transform", None)
    if transform is None or len(transform.image_mean) == channels:
        return
    transform.image_mean = [sum(transform.image_mean) / len(transform.image_mean)] * channels
    transform.image_std = [sum(transform.image_std) / len(transform.image_std)] * channels


def load_fitting(model: nn.Module, state: Mapping[str, Tensor]) -> dict[str, list[str]]:
    """Loads the tensors that fit the model, and returns the keys sorted by what happened."""
    wanted = model.state_dict()
    first_conv = next((key for key, tensor in wanted.items() if tensor.ndim == 4), None)
    own_keys = {key.replace("_orig_mod.", ""): key for key in wanted}  # It may be compiled.
    fitting = {}
    report: dict[str, list[str]] = {"matched": [], "adapted": [], "misfit": [], "unexpected": []}
    for saved_key, tensor in state.items():
        key = own_keys.get(saved_key, saved_key)
        if key not in wanted:
            report["unexpected"].append(key)
            continue
        outcome = "matched"
        if key == first_conv and tensor.ndim == 4 and tensor.shape[1] != wanted[key].shape[1]:
            tensor = adapt_filters(tensor, wanted[key].shape[1])
            outcome = "adapted"
        is_positions = key.endswith(("pos_embedding", "pos_embed", "position_embeddings"))
        if is_positions and tensor.ndim == 3 and tensor.shape != wanted[key].shape:
            tensor = resize_positions(tensor, wanted[key].shape[1])
            outcome = "adapted"
        if tensor.shape == wanted[key].shape:
            fitting[key] = tensor
            report[outcome].append(key)
        else:
            report["misfit"].append(key)
    load_some(model, fitting)
    seen = {*fitting, *report["misfit"]}
    report["missing"] = [key for key in wanted if key not in seen and "num_batches" not in key]
    return report
