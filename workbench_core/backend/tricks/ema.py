"""An exponential moving average (EMA) of the weights."""

from torch import Tensor
from torch.nn.utils import get_total_norm
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from workbench_core.backend.models.surgery import load_whole
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet

EmaState = dict[str, dict[str, Tensor]]
"""The `state_dict` of each `AveragedModel`, by the name of its model."""

_MOST_UNTRAINED_SHARE = 0.05
"""A run gets a warning if more of its final average than this is the initial weights."""


class Ema(Trick[trick_options.Ema, EmaState]):
    """Keeps a moving average of the weights, which is validated and becomes the run's result."""

    def code(self) -> Code:
        setup = Snippet(
            f"averaging = swa_utils.get_ema_multi_avg_fn({self.options.decay})\n"
            "average = swa_utils.AveragedModel(model, multi_avg_fn=averaging, use_buffers=True)\n"
            "scored = average.module",
            imports=("from torch.optim import swa_utils",),
            sets=("scored",),
        )
        return {"setup": setup, "after_step": Snippet("average.update_parameters(model)")}

    def short_code(self) -> ShortCode:
        return ShortCode(self.code(), objects=("average",))

    def start(self, total_steps: int) -> None:
        averaging = get_ema_multi_avg_fn(self.options.decay)
        self._averages = {
            name: AveragedModel(model, multi_avg_fn=averaging, use_buffers=True)
            for name, model in self.train_state.models.items()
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
        for name, average in self._averages.items():
            average.update_parameters(self.train_state.models[name])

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
