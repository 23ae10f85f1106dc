"""Residual branches that start at zero."""

from functools import cached_property

from torch import nn

from workbench_core.backend.models.residual import Branch
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.blocks import full_name
from workbench_core.backend.tricks.model_structure import NO_BRANCH, as_one_model, branches_of
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import IMPORT_NN, Snippet

_PRETRAINED = "The residual branches are pretrained, and zeros would erase what they have learned."
_NO_LAST_LAYER = (
    "A branch must end in a norm, a convolution or a linear layer. After a ReLU, say, zeros would "
    "never get a gradient."
)


class ZeroInitResidual(Trick[Options]):
    """Zeroes the last layer of each residual branch, so that each block starts as its shortcut."""

    @cached_property
    def branches(self) -> dict[str, list[Branch]]:
        return branches_of(self.task, self.train_state.models)

    @cached_property
    def last_layers(self) -> list[tuple[str, str]]:
        """The model's name and the layer's path, for each branch that can start at zero."""
        return [
            (model_name, path)
            for model_name, branches in self.branches.items()
            for branch in branches
            if (path := branch.layer_to_zero())
        ]

    @cached_property
    def layers(self) -> list[str]:
        """The names of the last layers that are known not to be pretrained."""
        models = self.train_state.models
        return [
            full_name(model_name, path)
            for model_name, path in self.last_layers
            if not self._has_unread_weights(model_name)
            and not _is_pretrained(models[model_name].get_submodule(path))
        ]

    def unsupported_reason(self) -> str | None:
        if not any(self.branches.values()):
            return NO_BRANCH
        if not self.last_layers:
            return f"No residual branch can start at zero. {_NO_LAST_LAYER}"
        if not self.layers and not any(map(self._has_unread_weights, self.branches)):
            return _PRETRAINED
        return None

    def warning(self) -> str | None:
        count = sum(map(len, self.branches.values()))
        if len(self.last_layers) < count:
            possible = len(self.last_layers)
            return f"Only {possible} of {count} residual branches start at zero. {_NO_LAST_LAYER}"
        if len(self.layers) < count:
            return "Residual branches with pretrained weights keep them, and do not start at zero."
        return None

    def layers_chosen(self) -> list[str]:
        return self.layers

    def code(self) -> Code:
        loop = (
            f"for name in {self.layers!r}:\n"
            "    for parameter in model.get_submodule(name).parameters():\n"
            "        nn.init.zeros_(parameter)"
        )
        return {"model": Snippet(loop, imports=(IMPORT_NN,))}

    def apply(self) -> None:
        if not self.layers:  # A resumed run reads no pretrained weights, and restores its evidence.
            self.prove(False, _PRETRAINED)
            return
        model = as_one_model(self.train_state.models)
        for name in self.layers:
            for parameter in model.get_submodule(name).parameters():
                nn.init.zeros_(parameter)
        zeroed = branches_of(self.task, self.train_state.models)
        silent = [branch.end.is_zero for branches in zeroed.values() for branch in branches]
        self.prove(
            any(silent),
            "No branch's output became zero.",
            branches=len(silent),
            branches_at_zero=sum(silent),
        )

    def _has_unread_weights(self, model_name: str) -> bool:
        """Whether the model is pretrained, but was built without reading those weights."""
        if self.experiment.models[model_name].weights is None:
            return False
        return not any(map(_is_pretrained, self.train_state.models[model_name].modules()))


def _is_pretrained(layer: nn.Module) -> bool:
    return getattr(layer, "holds_pretrained_weights", False)
