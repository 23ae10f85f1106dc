"""Keeps a moving average of the weights, which is what gets validated and handed over."""

from typing import Any

from torch.nn.utils import get_total_norm
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from workbench_core.backend.models.surgery import load_whole
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options as declared


class Ema(Trick[declared.Ema]):
    def code(self) -> Code:
        return {
            "setup": f"averaging = swa_utils.get_ema_multi_avg_fn({self.options.decay})\n"
            "average = swa_utils.AveragedModel(model, multi_avg_fn=averaging, use_buffers=True)\n"
            "scored = average.module",
            "after_step": "average.update_parameters(model)",
        }

    def start(self, total_steps: int) -> None:
        averaging = get_ema_multi_avg_fn(self.options.decay)
        self._averages = {
            name: AveragedModel(model, multi_avg_fn=averaging, use_buffers=True)
            for name, model in self.train_state.models.items()
        }
        self.train_state.scored = {name: average.module for name, average in self._averages.items()}
        if (left := self.options.decay**total_steps) > 0.05:
            self.sink.warn(
                f"After {total_steps:,} steps, the untrained weights still make up {left:.0%} of "
                "the average. Lower tricks.ema.decay, or train longer."
            )

    def after_step(self, step: int) -> None:
        for name, average in self._averages.items():
            average.update_parameters(self.train_state.models[name])

    def gather_evidence(self) -> None:
        if updates := int(next(iter(self._averages.values())).n_averaged):
            averaged = [p for model in self.train_state.scored.values() for p in model.parameters()]
            trained = [p.detach() for p in self.train_state.parameters()]
            gap = get_total_norm([a.detach() - t for a, t in zip(averaged, trained, strict=True)])
            why = "With a decay of 0, the average is the weights themselves." * (
                not self.options.decay
            )
            self.prove(gap > 0, why, updates=updates, distance_from_trained_weights=float(gap))

    def state_dict(self) -> dict[str, Any]:
        return {name: average.state_dict() for name, average in self._averages.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, average in self._averages.items():
            load_whole(average, state[name])
