"""The state of the stand-in's devices, and the context manager that puts them in CUDA's place."""

import threading
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch

from tests.support.stand_in import cuda_functions
from tests.support.stand_in.calls import Calls
from tests.support.stand_in.ledger import Cost, Ledger
from tests.support.stand_in.operators import Operators
from tests.support.stand_in.placement import placement
from tests.support.stand_in.steps import recording_steps
from tests.support.stand_in.streams import Progress, RaceError, Stream


class _ThreadState(threading.local):
    def __init__(self):
        self.device = 0
        self.streams = {}
        """The current stream of each device, where it is not the default one."""
        self.creating_on = None
        """The device that was given to the factory function that is running, such as `zeros`."""
        self.is_copying = False


class StandInGpu:
    """Some CUDA devices of one model. A test may change the public attributes at any time."""

    def __init__(self, device_count):
        self.device_count = device_count
        self.name = "Stand-in"
        self.capability = (9, 0)
        self.total_memory = 16 * 2**30
        self.free_memory = 15 * 2**30
        self.steps: list[Cost] = []
        """The cost of each ordinary step of the latest training loop."""
        self.ledger = Ledger()
        self.thread = _ThreadState()
        self.generators = [torch.Generator() for _ in range(device_count)]
        self.finished = Progress()
        """The work that the host has waited for."""
        self.streams = []
        """Every stream, starting with the default stream of each device."""
        for index in range(device_count):
            Stream(self, index)

    # What tests ask

    @property
    def total(self) -> Cost:
        return self.ledger.total

    def measure(self):
        """A context manager that gives the `Cost` of its block."""
        return self.ledger.measure()

    def step_cost(self) -> Cost:
        """The dearest ordinary step of the latest run, with fetching and augmenting its batch."""
        assert self.steps, "No ordinary step was taken. Train for three steps of one epoch or more."
        return max(self.steps, key=lambda cost: (cost.waits.total(), cost.operations.total()))

    # Devices and streams

    def device(self, index):
        return torch.device("cuda", index)

    def index_of(self, device):
        index = device if device is None or isinstance(device, int) else torch.device(device).index
        if index is None:
            return self.thread.device
        if index >= self.device_count:
            raise RuntimeError("CUDA error: invalid device ordinal")
        return index

    def set_device(self, device):
        self.thread.device = self.index_of(device)

    def current_stream(self, device=None):
        index = self.index_of(device)
        return self.thread.streams.get(index, self.streams[index])

    def set_stream(self, stream):
        self.thread.device = stream.device_index
        self.thread.streams[stream.device_index] = stream

    @contextmanager
    def drawing_on(self, device):
        """Lends the device's generator to the CPU operator that runs in its name."""
        host_state = torch.get_rng_state()
        torch.set_rng_state(self.generators[device].get_state())
        try:
            yield
        finally:
            self.generators[device].set_state(torch.get_rng_state())
            torch.set_rng_state(host_state)

    # Waiting and copying

    def wait(self, name, stream):
        self.finished.include(stream.progress)
        self.ledger.wait(name)

    def synchronize(self, device=None):
        for stream in self.streams:
            if stream.device_index == self.index_of(device):
                self.finished.include(stream.progress)
        self.ledger.wait("synchronize", seen_by_debug_mode=False)

    @contextmanager
    def copying(self):
        """Hides the CPU operators that carry out a transfer, which `transfer` accounts for."""
        outer, self.thread.is_copying = self.thread.is_copying, True
        try:
            yield
        finally:
            self.thread.is_copying = outer

    def transfer(self, source_tensor, target_tensor, non_blocking):
        """Accounts for a copy between the host and a device, or between two devices."""
        if source_tensor.numel() == 0:
            return
        source, target = placement(source_tensor), placement(target_tensor)
        stream = self.current_stream(source.device if target.device is None else target.device)
        if source.device is not None:
            self.check_device_access([source_tensor], self.current_stream(source.device))
        self.ledger.operation("copy")
        target.written_by = stream.enqueue()
        if target.device is None:
            if not (non_blocking and target.pinned):
                self.wait("copy to the host", stream)
        elif source.device is None:
            if not non_blocking:
                self.wait("copy to the device", stream)
            elif source.pinned:
                source.read_by = target.written_by
            else:
                self.ledger.pageable_copy()

    def check_host_access(self, read, written=()):
        if not all(self.finished.covers(placement(tensor).written_by) for tensor in read):
            raise RaceError("The host used a non-blocking copy before waiting for it to arrive.")
        if not all(self.finished.covers(placement(tensor).read_by) for tensor in written):
            raise RaceError("The host changed pinned memory that a non-blocking copy still reads.")

    def check_device_access(self, tensors, stream):
        for tensor in tensors:
            work = placement(tensor).written_by
            if not (stream.progress.covers(work) or self.finished.covers(work)):
                raise RaceError("A stream used a tensor without waiting for the one that wrote it.")


@contextmanager
def stand_in(device_count=2):
    """Within this block, torch finds that many CUDA devices."""
    # Both look for CUDA when they are first imported, and must not remember the stand-in.
    import torchvision  # noqa: F401

    gpu = StandInGpu(device_count)
    with ExitStack() as stack:
        for replacement in cuda_functions.patches(gpu):
            stack.enter_context(replacement)
        stack.enter_context(recording_steps(gpu))
        stack.enter_context(_reaching_new_threads(gpu))
        stack.enter_context(_reaching_backward_hooks(gpu))
        stack.enter_context(Operators(gpu))
        stack.enter_context(Calls(gpu))
        try:
            yield gpu
        finally:
            # Tensors may outlive the block, and the next stand-in knows nothing of these streams.
            for stream in gpu.streams:
                stream.is_closed = True


def _reaching_new_threads(gpu):
    """torch's modes belong to one thread, but loaders pin and copy on threads of their own."""
    start = threading.Thread.start

    def start_with_modes(thread):
        run = thread.run

        def run_with_modes():
            # Entering a dispatch mode with `with` would also set flags that all threads share.
            torch._C._push_on_torch_dispatch_stack(Operators(gpu))
            try:
                with Calls(gpu):
                    run()
            finally:
                torch._C._pop_torch_dispatch_stack(None)
                del thread.run

        thread.run = run_with_modes
        start(thread)

    return patch.object(threading.Thread, "start", start_with_modes)


def _reaching_backward_hooks(gpu):
    """A function mode is off inside the call that it handles, and `backward` is one long call."""
    run_backward = torch.autograd._engine_run_backward

    def run_with_mode(*args, **kwargs):
        with Calls(gpu):
            return run_backward(*args, **kwargs)

    return patch.object(torch.autograd, "_engine_run_backward", run_with_mode)
