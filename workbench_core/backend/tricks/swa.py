"""Stochastic weight averaging (SWA)."""

import copy
from textwrap import indent
from typing import TypedDict

import torch
from torch import Tensor, nn
from torch.nn.utils import get_total_norm

from workbench_core.backend.data.order import in_batches
from workbench_core.backend.models.surgery import load_whole
from workbench_core.backend.optim.evaluation_weights import with_evaluation_weights
from workbench_core.backend.probes.tensor_memory import held_bytes
from workbench_core.backend.training.batch_norm_statistics import (
    measuring_batch_norm,
    recompute_batch_norm,
)
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.spec.catalog import recipe_options
from workbench_core.spec.catalog.snippets import Snippet


class SwaState(TypedDict):
    """How many steps the average holds, and the `state_dict` of each averaged model."""

    count: int
    averages: dict[str, dict[str, Tensor]]


def copy_buffers(average: nn.Module, model: nn.Module) -> None:
    """Give the average what the model holds besides its weights, such as frozen statistics."""
    for averaged, trained in zip(average.buffers(), model.buffers(), strict=True):
        averaged.copy_(trained.detach())


@torch.no_grad()
def add_to_average(average: nn.Module, model: nn.Module, count: int) -> None:
    """Make `average` the mean of `count` sets of weights, of which the model has the latest."""
    torch._foreach_lerp_(list(average.parameters()), list(model.parameters()), 1 / count)


class Swa(Trick[recipe_options.Swa, SwaState]):
    """From a share of the run onwards, the mean of the weights is validated and is the result."""

    def code(self) -> Code:
        forward = self.task.script_parts().forward_pass("average")
        measuring = Snippet(
            f"batches = in_batches(first_order, BATCH_SIZE)[: {self._norm_batches}]\n"
            "for samples in measuring_batch_norm(average, model, batches):\n"
            "    inputs, targets = data.batch(samples, 0)\n"
            f"    {forward}",
            helpers=(in_batches, measuring_batch_norm),
            reads=("first_order",),
        )
        return self._code(measuring)

    def short_code(self) -> ShortCode:
        forward = self.task.script_parts().forward_pass("average")
        measuring = Snippet(
            f"batches = islice(train_loader, {self._norm_batches})\n"
            "for inputs, targets in measuring_batch_norm(average, model, batches):\n"
            "    inputs, targets = tree_map(lambda each: each.to(device), (inputs, targets))\n"
            f"    {forward}",
            imports=("from itertools import islice", "from torch.utils._pytree import tree_map"),
            helpers=(measuring_batch_norm,),
        )
        code = self._code(measuring)
        code["resume"] = Snippet("if steps_averaged:\n    scored = average")
        return ShortCode(code, objects=("average",), values=("steps_averaged",))

    def _code(self, measuring: Snippet) -> Code:
        adding = Snippet(
            "add_to_average(average, model, steps_averaged)", helpers=(add_to_average,)
        )
        adding = with_evaluation_weights(self.experiment.train, adding)
        return {
            "setup": Snippet(
                "average = copy.deepcopy(model)\nsteps_averaged = 0\nscored = model",
                imports=("import copy",),
                sets=("scored",),
            ),
            "after_step": Snippet(
                f"if step > int({self.options.start} * total_steps):\n"
                "    steps_averaged += 1\n"
                f"{indent(adding.lines, '    ')}\n"
                "    scored = average",
                includes=(adding,),
            ),
            "before_validation": Snippet(
                "if steps_averaged:\n"
                "    copy_buffers(average, model)\n" + indent(measuring.lines, "    "),
                helpers=(copy_buffers, measuring_batch_norm),
                includes=(measuring,),
            ),
        }

    @property
    def _norm_batches(self) -> int:
        whole_batches = len(self.task.dataset.train) // self.experiment.train.batch_size
        return min(self.options.norm_batches, max(whole_batches, 1))

    def start(self, total_steps: int) -> None:
        self._steps_before = int(self.options.start * total_steps)
        self._count = 0
        self._validated_without_it = self.train_state.validated_models
        self._averages: dict[str, nn.Module] = {}
        self._statistics_are_stale = False
        self.train_state.validation.updates.append(self._measure_statistics)

    def after_step(self, step: int) -> None:
        if step <= self._steps_before:
            # A branch may have put off the start, and an earlier average must not be its result.
            if self._averages:
                self._averages, self._count = {}, 0
                self.train_state.validated_models = self._validated_without_it
            return
        if not self._averages:
            self._begin()
        self._count += 1
        with self.train_state.evaluation_weights():
            for name, average in self._averages.items():
                add_to_average(average, self.train_state.models[name], self._count)
        self._statistics_are_stale = True

    def gather_evidence(self) -> None:
        if not self._count:
            return
        averaged = nn.ModuleDict(self._averages).parameters()
        pairs = zip(averaged, self.train_state.parameters(), strict=True)
        differences = [average.detach() - trained.detach() for average, trained in pairs]
        distance = float(get_total_norm(differences))
        self.prove(distance > 0, steps_averaged=self._count, distance_from_trained_weights=distance)

    def bytes_held_later(self) -> int:
        if self._averages:
            return 0
        models = self.train_state.models.values()
        return held_bytes(tensor for model in models for tensor in model.state_dict().values())

    def state_dict(self) -> SwaState:
        averages = {name: average.state_dict() for name, average in self._averages.items()}
        return {"count": self._count, "averages": averages}

    def load_state_dict(self, state: SwaState) -> None:
        self._count = state["count"]
        if self._count:
            self._begin()
        for name, average in self._averages.items():
            load_whole(average, state["averages"][name])

    def _begin(self) -> None:
        self._averages = copy.deepcopy(self.train_state.models)
        self.train_state.validated_models = self._averages

    def _measure_statistics(self) -> None:
        if not self._statistics_are_stale:
            return
        for name, average in self._averages.items():
            copy_buffers(average, self.train_state.models[name])
        recompute_batch_norm(self.train_state, self._averages, self._norm_batches)
        self._statistics_are_stale = False
