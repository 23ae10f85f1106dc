"""Sees each operator below autograd. Places its results, and counts its launch and its waits."""

from functools import cache

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.support.stand_in.placement import device_of, placement, tensors_in

_READ_A_VALUE = {"_local_scalar_dense", "equal", "allclose", "is_nonzero"}
_SHAPED_BY_VALUES = {
    "nonzero",
    "masked_select",
    "_unique",
    "_unique2",
    "unique_dim",
    "unique_consecutive",
    "bincount",
    "nms",
}
_CHECK_FOR_ERRORS = {"_linalg_check_errors", "_linalg_svd", "_linalg_eigh", "linalg_eig"}
_ALWAYS_WAIT = _READ_A_VALUE | _SHAPED_BY_VALUES | _CHECK_FOR_ERRORS
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_LAUNCH_NOTHING = {"_unsafe_view", "set_", "resize_", "_local_scalar_dense"}


class Operators(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, gpu):
        super().__init__()
        self._gpu = gpu

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunction():
            return self._run(operator, args, kwargs or {})

    def _run(self, operator, args, kwargs):
        gpu = self._gpu
        if gpu.thread.is_copying or operator.namespace in ("profiler", "higher_order"):
            return operator(*args, **kwargs)
        name, launches = _describe(operator)
        inputs = tensors_in(args, kwargs)
        device = gpu.thread.creating_on
        if device is None:
            device = next((each for each in map(device_of, inputs) if each is not None), None)
        if device is None:
            if launches or name == "_local_scalar_dense":
                gpu.check_host_access(inputs, _written(operator, args))
            return operator(*args, **kwargs)

        stream = gpu.current_stream(device)
        work = None
        if launches:
            gpu.check_device_access(inputs, stream)
            gpu.ledger.operation(name)
            work = stream.enqueue()
        if _waits(name, args, kwargs):
            gpu.check_device_access(inputs, stream)
            gpu.wait(name.replace("_local_scalar_dense", "item"), stream)
        if torch.Tag.nondeterministic_seeded in operator.tags:
            with gpu.drawing_on(device):
                result = operator(*args, **kwargs)
        else:
            result = operator(*args, **kwargs)
        # A packed sequence keeps its batch sizes on the host.
        outputs = result[0] if name == "_pack_padded_sequence" else result
        for tensor in tensors_in(outputs):
            place = placement(tensor)
            place.device = device
            place.written_by = work or place.written_by
        return result


@cache
def _describe(operator):
    """The operator's name, and whether it puts anything in a stream's queue."""
    name = operator.overloadpacket.__name__
    changes_layout = operator.is_view or torch.Tag.inplace_view in operator.tags
    return name, not (changes_layout or "empty" in name or name in _LAUNCH_NOTHING)


def _written(operator, args):
    return tensors_in(args[:1]) if operator._schema.is_mutable else []


def _waits(name, args, kwargs):
    """Whether CUDA's form of the operator needs a value from the device before it can return."""
    if name in _INDEXING:
        masks = [index for index in tensors_in(args[1]) if index.dtype == torch.bool]
        is_masked_fill = name != "index" and len(tensors_in(args[1])) == 1 and _is_scalar(args[2])
        return bool(masks) and not is_masked_fill
    if name == "repeat_interleave":
        return kwargs.get("output_size") is None
    if name == "histc":
        return not any(args[2:])  # Without bounds, it fetches the least and the greatest value.
    if name in ("masked_fill", "masked_fill_", "index_fill", "index_fill_"):
        return any(device_of(value) is not None for value in tensors_in(args[-1]))
    return name in _ALWAYS_WAIT


def _is_scalar(tensor):
    return tensor.numel() == 1 and device_of(tensor) is None
