"""An exponential moving average (EMA) of the weights."""

from collections import defaultdict
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn.utils import get_total_norm
from torch.optim.swa_utils import AveragedModel

from workbench_core.backend.models.surgery import load_whole
from workbench_core.backend.optim.evaluation_weights import with_evaluation_weights
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet

EmaState = dict[str, dict[str, Tensor]]
"""The `state_dict` of each `AveragedModel`, by the name of its model."""

_MOST_UNTRAINED_SHARE = 0.05
"""A run gets a warning if more of its final average than this is the initial weights."""


def move_averages(averages: list[Tensor], latest: list[Tensor], _: object, decay: float) -> None:
    """One EMA update of tensors that share a type, as `AveragedModel` asks for it.

    Whole numbers, such as position ids, are copied. Averaging would round some of them down.
    """
    if averages[0].is_floating_point() or averages[0].is_complex():
        torch._foreach_lerp_(averages, latest, 1 - decay)
    else:
        torch._foreach_copy_(averages, latest)


@torch.no_grad()
def _update(average: AveragedModel, model: nn.Module, decay: float) -> None:
    """Does what `update_parameters` does, without its wait to copy the count to the GPU."""
    averaged = chain(average.module.parameters(), average.module.buffers())
    trained = chain(model.parameters(), model.buffers())
    by_type: dict[torch.dtype, tuple[list[Tensor], list[Tensor]]] = defaultdict(lambda: ([], []))
    for averaged_tensor, trained_tensor in zip(averaged, trained, strict=False):
        averages, latest = by_type[averaged_tensor.dtype]
        averages.append(averaged_tensor)
        latest.append(trained_tensor)
    for averages, latest in by_type.values():
        if average.n_averaged == 0:
            torch._foreach_copy_(averages, latest)
        else:
            move_averages(averages, latest, None, decay)
    average.n_averaged += 1


class Ema(Trick[trick_options.Ema, EmaState]):
    """Keeps a moving average of the weights, which is validated and becomes the run's result."""

    def code(self) -> Code:
        setup = Snippet(
            f"averaging = partial(move_averages, decay={self.options.decay})\n"
            "average = swa_utils.AveragedModel(model, multi_avg_fn=averaging, use_buffers=True)\n"
            "scored = average.module",
            imports=("from functools import partial", "from torch.optim import swa_utils"),
            helpers=(move_averages,),
            sets=("scored",),
        )
        update = Snippet("average.update_parameters(model)")
        return {
            "setup": setup,
            "after_step": with_evaluation_weights(self.experiment.train, update),
        }

    def short_code(self) -> ShortCode:
        return ShortCode(self.code(), objects=("average",))

    def start(self, total_steps: int) -> None:
        self._averages = {
            name: AveragedModel(model) for name, model in self.train_state.models.items()
        }
        self.train_state.validated_models = {
            name: average.module for name, average in self._averages.items()
        }
        untrained_share = self.options.decay**total_steps
        if untrained_share > _MOST_UNTRAINED_SHARE:
            self.sink.warn(
                f"After {total_steps:,} steps, the untrained weights still make up "
                f"{untrained_share:.0%} of the average. Lower {self.key}.decay, or train longer."
            )

    def after_step(self, step: int) -> None:
        with self.train_state.evaluation_weights():
            for name, average in self._averages.items():
                _update(average, self.train_state.models[name], self.options.decay)

    def gather_evidence(self) -> None:
        updates = int(next(iter(self._averages.values())).n_averaged)
        if not updates:
            return
        models = self.train_state.validated_models.values()
        averaged = [parameter for model in models for parameter in model.parameters()]
        pairs = zip(averaged, self.train_state.parameters(), strict=True)
        differences = [average.detach() - trained.detach() for average, trained in pairs]
        distance = float(get_total_norm(differences))
        reason = ""
        if self.options.decay == 0:
            reason = "With a decay of 0, the average is the weights themselves."
        self.prove(distance > 0, reason, updates=updates, distance_from_trained_weights=distance)

    def state_dict(self) -> EmaState:
        return {name: average.state_dict() for name, average in self._averages.items()}

    def load_state_dict(self, state: EmaState) -> None:
        for name, average in self._averages.items():
            load_whole(average, state[name])
