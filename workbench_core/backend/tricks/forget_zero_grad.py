"""The classic bug of forgetting `zero_grad`, made on purpose."""

from typing import TypedDict

from torch import Tensor
from torch.nn.utils import get_total_norm

from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.trick_queries import has_trait
from workbench_core.spec.catalog.trick_traits import Trait


class ForgetZeroGradState(TypedDict):
    """The sum of all earlier gradients, by each parameter's index among the models' parameters."""

    stale: dict[int, Tensor]


class ForgetZeroGrad(Trick[Options, ForgetZeroGradState]):
    """Adds all earlier gradients to each step's gradient.

    The sum is kept outside `grad`, so that no gradient scaler or class weight divides it again.
    """

    def code(self) -> Code:
        if not has_trait(self.experiment.tricks, Trait.LOWERS_PRECISION):
            return {"zero_grad": Snippet("# optimizer.zero_grad() is missing here, on purpose.")}
        return {
            "setup": Snippet("stale = {}"),
            "gradients": Snippet(
                "for parameter in model.parameters():\n"
                "    if parameter.grad is not None:  # As if zero_grad had been forgotten.\n"
                "        parameter.grad += stale.get(parameter, 0)"
            ),
            "after_step": Snippet(
                "kept = [p for p in model.parameters() if p.grad is not None]\n"
                "stale = {parameter: parameter.grad.nan_to_num(0, 0, 0) for parameter in kept}"
            ),
        }

    def short_code(self) -> ShortCode:
        return ShortCode(self.code(), note="The checkpoint does not hold the stale gradients.")

    def apply(self) -> None:
        self._stale: dict[int, Tensor] = {}
        parameters = self.train_state.parameters()
        self._indices = {parameter: index for index, parameter in enumerate(parameters)}
        self._norms: tuple[Tensor, Tensor] | None = None
        """The norm of the last step's gradient, before and after the stale ones were added."""

    def before_update(self, phase: Phase, loss: Tally) -> None:
        norm_before = get_total_norm(self.train_state.gradients(phase))
        for parameter in self.train_state.parameters(phase):
            stale = self._stale.get(self._indices[parameter])
            if parameter.grad is not None and stale is not None:
                parameter.grad += stale
        self._norms = (norm_before, get_total_norm(self.train_state.gradients(phase)))

    def after_step(self, step: int) -> None:
        # As with the real bug, the sum is taken after clipping. An fp16 overflow is dropped,
        # or it would spoil every later step.
        self._stale = {
            index: parameter.grad.nan_to_num(0, 0, 0)
            for parameter, index in self._indices.items()
            if parameter.grad is not None
        }
        self.evidence["steps_added_up"] = self.count_so_far("steps_added_up") + 1

    def gather_evidence(self) -> None:
        if self._norms is None:
            return
        steps = self.count_so_far("steps_added_up")
        norm_before, norm_after = self._norms
        self.prove(
            steps > 1,
            steps_added_up=steps,
            norm_of_last_gradient=float(norm_before),
            norm_of_sum=float(norm_after),
        )

    def state_dict(self) -> ForgetZeroGradState:
        return {"stale": self._stale}

    def load_state_dict(self, state: ForgetZeroGradState) -> None:
        self._stale = {index: stale.to(self.device) for index, stale in state["stale"].items()}
