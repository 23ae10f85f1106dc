"""Sees each Python call of torch. Answers `.device`, makes copies, and refuses as CUDA does."""

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tests.support.stand_in.placement import device_name, device_of, placement, tensors_in

_MAY_MIX_DEVICES = {
    # Sequence lengths stay on the host.
    "_pack_padded_sequence",
    "_pad_packed_sequence",
    "gru",
    "lstm",
    "rnn_tanh",
    "rnn_relu",
    "ctc_loss",
    # These use no values of their second tensor, or none of their own.
    "__set__",
    "__deepcopy__",
    "_has_compatible_shallow_copy_type",
    "_add_batch_dim",
    "view_as",
    "expand_as",
    "reshape_as",
    "backward",
    "grad",
}
_TAKE_NO_HOST_SCALAR = {"stack", "cat"}
_FROM_VALUES = {"tensor", "as_tensor", "asarray", "new_tensor"}


class Calls(TorchFunctionMode):
    def __init__(self, gpu):
        super().__init__()
        self._gpu = gpu

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = getattr(function, "__name__", "")
        if name == "__get__":
            return self._attribute(function, args[0])
        if method := getattr(self, f"_on_{name.strip('_')}", None):
            return method(function, *args, **kwargs)
        if name in _FROM_VALUES:
            return self._from_values(function, args, kwargs)
        if name != "_parse_to" and (kwargs.get("device") is not None or kwargs.get("pin_memory")):
            return self._create(function, args, kwargs)
        if name not in _MAY_MIX_DEVICES:
            _refuse_mixed_devices(name, tensors_in(args, kwargs))
        return function(*args, **kwargs)

    def _attribute(self, getter, tensor):
        name = getattr(getter.__self__, "__name__", "")
        if name in ("device", "is_cuda", "is_cpu") and (device := device_of(tensor)) is not None:
            return {"device": self._gpu.device(device), "is_cuda": True, "is_cpu": False}[name]
        return getter(tensor)

    # Making tensors

    def _target(self, device):
        """The number of the CUDA device that a `device` argument names, or None."""
        if isinstance(device, int) or torch.device(device).type == "cuda":
            return self._gpu.index_of(device)
        return None

    def _create(self, function, args, kwargs):
        pinned = kwargs.pop("pin_memory", False)
        device = None if kwargs.get("device") is None else self._target(kwargs["device"])
        if device is not None:
            kwargs["device"] = "cpu"
            if kwargs.get("generator") is not None:
                raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        self._gpu.thread.creating_on = device
        try:
            result = function(*args, **kwargs)
        finally:
            self._gpu.thread.creating_on = None
        for place in map(placement, tensors_in(result)):
            place.device, place.pinned = device, pinned
            if device is None:
                place.written_by = None
        return result

    def _from_values(self, function, args, kwargs):
        """`torch.tensor` and its kin fill host memory, and then make a blocking copy."""
        is_method = function.__name__ == "new_tensor"
        source = device_of(args[0]) if args and isinstance(args[0], Tensor) else None
        wanted, pinned = kwargs.get("device"), kwargs.pop("pin_memory", False)
        target = source if wanted is None else self._target(wanted)
        if wanted is not None and target is not None:
            kwargs["device"] = "cpu"
        values = args[is_method] if len(args) > is_method else None
        if isinstance(values, list | tuple):
            for tensor in tensors_in(values):
                self._read(tensor, "item")
        if isinstance(values, Tensor):
            return self._move(function(*args, **kwargs), target)
        with self._gpu.copying():
            result = function(*args, **kwargs)
        if pinned:
            placement(result).pinned = True
        return self._move(result, target)

    def _on_deepcopy(self, function, tensor, memo):
        with self._gpu.copying():
            result = function(tensor, memo)
        placement(result).device = device_of(tensor)
        return result

    def _on_pin_memory(self, function, tensor):
        if device_of(tensor) is not None:
            raise RuntimeError("cannot pin a CUDA tensor: only dense CPU tensors can be pinned")
        if not placement(tensor).pinned:
            tensor = tensor.clone()
            placement(tensor).pinned = True
        return tensor

    def _on_is_pinned(self, function, tensor):
        return placement(tensor).pinned

    def _on_get_device(self, function, tensor):
        return -1 if device_of(tensor) is None else device_of(tensor)

    # Copies

    def _on_to(self, function, tensor, *args, copy=False, **kwargs):
        layout = kwargs.pop("memory_format", None) or torch.preserve_format
        if len(args) == 4:
            *args, copy = args
        device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args, **kwargs)
        if tensor.is_meta or (device is not None and device.type == "meta"):
            with self._gpu.copying():
                return function(tensor, *args, **kwargs)
        if args and isinstance(args[0], Tensor):
            target = device_of(args[0])
        else:
            target = device_of(tensor) if device is None else self._target(device)
        copy = copy and target == device_of(tensor)
        converted = tensor.to(dtype or tensor.dtype, copy=copy, memory_format=layout)
        return self._move(converted, target, non_blocking)

    def _on_cpu(self, function, tensor, **kwargs):
        return self._on_to(Tensor.to, tensor, "cpu", **kwargs)

    def _on_cuda(self, function, tensor, device=None, non_blocking=False, **kwargs):
        target = self._gpu.device(self._gpu.index_of(device))
        return self._on_to(Tensor.to, tensor, target, non_blocking=non_blocking, **kwargs)

    def _on_type_as(self, function, tensor, other):
        return self._on_to(Tensor.to, tensor, other)

    def _move(self, tensor, target, non_blocking=False):
        if device_of(tensor) == target:
            return tensor
        with self._gpu.copying():
            result = tensor.clone()
        placement(result).device = target
        placement(result).pinned = non_blocking and target is None  # As torch allocates it.
        self._gpu.transfer(tensor, result, non_blocking)
        return result

    def _on_copy(self, function, target, source, non_blocking=False):
        if not isinstance(source, Tensor) or device_of(target) == device_of(source):
            return function(target, source, non_blocking)
        self._gpu.transfer(source, target, non_blocking)
        with self._gpu.copying():
            return function(target, source)

    # Reading values

    def _read(self, tensor, name):
        if device_of(tensor) is None:
            self._gpu.check_host_access([tensor])
        else:
            stream = self._gpu.current_stream(device_of(tensor))
            self._gpu.check_device_access([tensor], stream)
            self._gpu.wait(name, stream)

    def _on_tolist(self, function, tensor, **kwargs):
        self._read(tensor, function.__name__)
        with self._gpu.copying():
            return function(tensor, **kwargs)

    _on_repr = _on_tolist

    def _on_numpy(self, function, tensor, *args, **kwargs):
        if device_of(tensor) is not None and not kwargs.get("force"):
            raise TypeError(
                f"can't convert {device_name(device_of(tensor))} device type tensor to numpy. "
                "Use Tensor.cpu() to copy the tensor to host memory first."
            )
        self._read(tensor, "numpy")
        return function(tensor, *args, **kwargs)

    _on_array = _on_numpy

    def _on_one_hot(self, function, tensor, num_classes=-1):
        if num_classes == -1:
            return function(tensor)
        with self._gpu.ledger.ignoring_waits():  # Only on a CPU does it check the range first.
            return function(tensor, num_classes)

    # Indexing

    def _on_getitem(self, function, tensor, index):
        self._check_index(tensor, index)
        return function(tensor, index)

    def _on_setitem(self, function, tensor, index, value):
        is_advanced = self._check_index(tensor, index)
        if isinstance(value, Tensor) and device_of(value) != device_of(tensor):
            if not is_advanced and (value.ndim or device_of(value) is not None):
                self._on_copy(Tensor.copy_, tensor[index], value)
                return None
            _refuse_mixed_devices("index_put_", [tensor, value])
        return function(tensor, index, value)

    def _check_index(self, tensor, index):
        """Counts the copy of each index from the host. Returns whether any part is an array."""
        parts = index if isinstance(index, tuple) else (index,)
        arrays = [part for part in parts if isinstance(part, list) or getattr(part, "ndim", 0)]
        for array in arrays:
            source = None if isinstance(array, list | np.ndarray) else device_of(array)
            if source is not None and source != device_of(tensor):
                raise RuntimeError(
                    "indices should be either on cpu or on the same device as the indexed tensor "
                    f"({device_name(device_of(tensor))})"
                )
            if source != device_of(tensor):
                self._gpu.wait("index from the host", self._gpu.current_stream(device_of(tensor)))
        return bool(arrays)


def _refuse_mixed_devices(name, tensors):
    """A host tensor with no dimensions may join in as a number, but cannot take the result."""
    if len(tensors) < 2:
        return
    is_in_place = name.endswith("_") and not name.startswith(("__", "_foreach"))
    devices = set()
    for position, tensor in enumerate(tensors):
        device = device_of(tensor)
        is_number = device is None and tensor.ndim == 0 and name not in _TAKE_NO_HOST_SCALAR
        if not is_number or (is_in_place and position == 0):
            devices.add(device)
    if len(devices) > 1:
        found = " and ".join(sorted(map(device_name, devices)))
        raise RuntimeError(
            f"Expected all tensors to be on the same device, but found {found} in {name}."
        )
