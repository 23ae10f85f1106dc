"""Listens to the calls of the user's model for one step, and is absent for the rest of the time.

It uses torch's global hooks. Hooks on the model itself would be copied and pickled with it, and
would switch off the fast path of a frozen Transformer. The hooks step aside whenever compiled code
is entered, since the compiler would trace them and then compile again once they had gone.
"""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import torch
from torch import nn
from torch._dynamo import OptimizedModule
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from workbench_core.backend.watching.faults import Faults
from workbench_core.backend.watching.models import unwrapped

_traces: list[None] = []
"""Gets an entry whenever the compiler traces one of the hooks."""


@torch.compiler.assume_constant_result  # So it runs while tracing, and adds nothing to the graph.
def _note_trace() -> bool:
    _traces.append(None)
    return True


@dataclass(frozen=True)
class Call:
    """An outermost call of the model, or of a part of it that the loop calls by itself."""

    module: nn.Module
    """As it was called, so perhaps inside `torch.compile`."""
    args: tuple[object, ...]
    kwargs: dict[str, object]
    output: object


class Listener(Protocol):
    """Is told of the calls that record gradients, so of no validation under `no_grad`."""

    def call_began(self, module: nn.Module) -> None: ...

    def module_ran(self, module: nn.Module, output: object) -> None:
        """A module inside the call has returned. Those inside compiled code are not reported."""

    def call_ended(self, call: Call) -> None: ...


class Tap:
    """Has at most one listener at a time."""

    def __init__(self, model: nn.Module, faults: Faults) -> None:
        self.listener: Listener | None = None
        self.saw_validation = False
        """Whether the whole model has been called without gradients since the tap was opened."""
        self._model = model
        self._faults = faults
        self._modules: set[nn.Module] = set()
        self._outermost: nn.Module | None = None
        self._global_hooks = ExitStack()
        self._until_closed = ExitStack()
        self._traces_at_opening = 0
        self._times_traced = 0
        self._has_given_up = False
        warnings.filterwarnings("ignore", r"Using `torch.compile\(module\)` when there are global")

    @property
    def is_free(self) -> bool:
        """Whether it has no listener, and would take one."""
        return self.listener is None and not self._has_given_up

    def open(self, listener: Listener) -> None:
        """Starts to tell `listener` of the model's calls, unless the compiler hides them."""
        self.close()
        self._modules = set(self._model.modules())
        compiled_in_place = {
            module: module._compiled_call_impl
            for module in self._modules
            if module._compiled_call_impl is not None
        }
        # `model.compile()` may have come after the first opening. From now on we know of it.
        if self._times_traced > (1 if compiled_in_place else 0):
            self._has_given_up = True
            self._faults.warn(
                "The model is called inside a compiled function, where nothing can be seen without "
                "changing it. So there are no histograms, pictures or step times. To get them, "
                "compile the model itself: model = torch.compile(model)."
            )
            return
        self.listener = listener
        self.saw_validation = False
        self._traces_at_opening = len(_traces)
        for module, compiled in compiled_in_place.items():
            self._until_closed.callback(setattr, module, "_compiled_call_impl", compiled)
            module._compiled_call_impl = partial(self._call_compiled, module, compiled)
        self._add_global_hooks()

    def close(self) -> None:
        if self.listener is not None and len(_traces) > self._traces_at_opening:
            self._times_traced += 1
        self.listener = self._outermost = None
        self._global_hooks.close()
        self._until_closed.close()

    def _add_global_hooks(self) -> None:
        self._global_hooks.close()
        if self.listener is not None:
            self._global_hooks.enter_context(register_module_forward_pre_hook(self._before))
            self._global_hooks.enter_context(register_module_forward_hook(self._after))

    def _before(self, module: nn.Module, args: object) -> None:
        if torch.compiler.is_compiling():
            _note_trace()
            return
        is_compiled = isinstance(module, OptimizedModule)
        if is_compiled:
            self._global_hooks.close()
        with self._faults.guard("look inside the model"):
            if self._begin(module) or is_compiled:
                self._tell_of_return(module)

    def _after(self, module: nn.Module, args: object, output: object) -> None:
        if torch.compiler.is_compiling():
            _note_trace()
        elif self.listener is not None and self._outermost is not None:
            with self._faults.guard("look inside the model"):
                self.listener.module_ran(module, output)

    def _tell_of_return(self, module: nn.Module) -> None:
        """A global hook is not given the keyword arguments, so this one call gets its own hook."""

        def hook(module: nn.Module, args: Any, kwargs: Any, output: object) -> None:
            handle.remove()
            self._end(Call(module, args, kwargs, output))

        handle = module.register_forward_hook(hook, with_kwargs=True)
        self._until_closed.enter_context(handle)

    def _call_compiled(
        self, module: nn.Module, compiled: Callable[..., object], /, *args: object, **kwargs: object
    ) -> object:
        """Stands in for the call of a module on which `compile()` has been called."""
        if torch.compiler.is_compiling():
            return compiled(*args, **kwargs)
        self._global_hooks.close()
        with self._faults.guard("look inside the model"):
            self._begin(module)
        output = compiled(*args, **kwargs)
        self._end(Call(module, args, kwargs, output))
        return output

    def _begin(self, module: nn.Module) -> bool:
        """Returns whether this is an outermost call that the listener has been told of."""
        # A call that raised never ended, so its module may begin again.
        if self.listener is None or self._outermost not in (None, module):
            return False
        plain = unwrapped(module) if isinstance(module, OptimizedModule) else module
        if plain not in self._modules or _is_recomputing():
            return False
        if not torch.is_grad_enabled():
            self.saw_validation |= plain is self._model
            return False
        if isinstance(module, nn.TransformerEncoderLayer) and not module.training:
            return False  # A hook of its own would switch off its fast path.
        self._outermost = module
        self.listener.call_began(module)
        return True

    def _end(self, call: Call) -> None:
        if self.listener is not None and call.module is self._outermost:
            self._outermost = None
            with self._faults.guard("look inside the model"):
                self.listener.call_ended(call)
        self._add_global_hooks()


def _is_recomputing() -> bool:
    """Whether this is the backward pass, in which activation checkpointing calls modules again."""
    return torch._C._current_graph_task_id() != -1
