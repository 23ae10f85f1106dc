"""Reads the checkpoints that other programs write, and finds a model's weights in them.

Exported scripts hold copies of these functions.
"""

import re
import zipfile
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from workbench_core.backend.models.low_rank import merge_adapters

_USUAL_PREFIX = re.compile(r"((state_dict|model_state_dict|model|net|module)\.)*")
_AVERAGED = re.compile(r"(?<![a-z])(ema|swa)(?![a-z])|averag|shadow", re.IGNORECASE)


class SkippedObject:
    """Stands in for an object in a checkpoint, so that none of its own code is run."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


class SkippedDict:
    """The same for a subclass of `dict`, whose items torch will only put into a plain one."""

    def __new__(cls, *arguments: object) -> Any:
        return OrderedDict()


def read_weights(path: Path) -> dict[str, Tensor]:
    """The tensors of a .safetensors, .pth, .ckpt or run file. It unpickles nothing but tensors.

    The keys of nested dicts are joined by dots, as in `state_dict.model.fc.weight`.
    """
    with path.open("rb") as file:
        start = file.read(9)
    if start.startswith(b"\x89HDF"):
        import h5py

        with h5py.File(path, "r", locking=False) as run:
            state = {key: torch.as_tensor(values[...]) for key, values in run["weights"].items()}
        return merge_adapters(state)
    if start[8:] == b"{":  # safetensors starts with the length of its JSON header.
        from safetensors.torch import load_file

        return dict(tensors_under(load_file(path)))
    stand_ins: list[Any] = []
    if zipfile.is_zipfile(path):
        for name in torch.serialization.get_unsafe_globals_in_checkpoint(path):
            is_dict = re.search("dict|CfgNode|Munch", name, re.IGNORECASE)
            stand_ins.append((SkippedDict if is_dict else SkippedObject, name))
    with torch.serialization.safe_globals(stand_ins):
        saved = torch.load(path, map_location="cpu", weights_only=True)
    return merge_adapters(dict(tensors_under(saved)))


def tensors_under(saved: object, key: str = "") -> Iterator[tuple[str, Tensor]]:
    """The tensors in nested dicts, without the mark that `torch.compile` leaves in their keys."""
    if isinstance(saved, Tensor):
        yield key.replace("_orig_mod.", ""), saved
    elif isinstance(saved, Mapping):
        for name, member in saved.items():
            if isinstance(name, str):  # An optimizer's state goes by numbers.
                yield from tensors_under(member, f"{key}.{name}" if key else name)


def with_prefix(state: Mapping[str, Tensor], old: str, new: str) -> dict[str, Tensor]:
    """The tensors whose keys start with `old`, with `new` in its place."""
    return {new + key[len(old) :]: tensor for key, tensor in state.items() if key.startswith(old)}


class Prefixes(NamedTuple):
    """A way to line up a file's keys with a model's."""

    in_file: str
    in_model: str
    fitting: int
    """How many tensors then agree in both name and shape."""

    def rank(self) -> tuple[int, bool, bool, bool]:
        """Lower is better. Of equal fits, the usual place beats others, and a copy comes last."""
        is_usual = bool(_USUAL_PREFIX.fullmatch(self.in_file))
        is_copy = bool(_AVERAGED.search(self.in_file))
        return -self.fitting, not is_usual, is_copy, bool(self.in_model)


def splits_of(key: str) -> list[tuple[str, str]]:
    """Each way to cut a key into a prefix and the rest."""
    cuts = [0, *(dot.end() for dot in re.finditer(r"\.", key))]
    return [(key[:cut], key[cut:]) for cut in cuts]


def find_prefixes(state: Mapping[str, Tensor], wanted: Mapping[str, Tensor]) -> list[Prefixes]:
    """The believable ways to line up a file's keys with those `wanted`, with the best first."""
    by_ending = defaultdict(list)
    for key, tensor in wanted.items():
        for in_model, ending in splits_of(key.replace("_orig_mod.", "")):
            by_ending[ending].append((in_model, tensor.shape))
    fitting: Counter[tuple[str, str]] = Counter()
    under: Counter[str] = Counter()
    for key, tensor in state.items():
        for in_file, ending in splits_of(key):
            under[in_file] += 1
            for in_model, shape in by_ending[ending]:
                fitting[in_file, in_model] += shape == tensor.shape
    found = []
    for (in_file, in_model), count in fitting.items():
        # A few keys such as `0.weight` agree by chance, so an unusual prefix needs many.
        fills_model = 2 * count >= len(wanted)
        empties_file = 2 * count >= under[in_file]
        if fills_model or (_USUAL_PREFIX.fullmatch(in_file) and (empties_file or not in_model)):
            found.append(Prefixes(in_file, in_model, count))
    return sorted(found, key=Prefixes.rank) or [Prefixes("", "", 0)]


def weights_for(model: torch.nn.Module, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The part of a file's tensors that suits the model best, under the model's keys."""
    best = find_prefixes(state, model.state_dict())[0]
    return with_prefix(state, best.in_file, best.in_model)
