"""What the tricks that change a model learn about its structure, from a pass on made-up inputs."""

from collections.abc import Mapping

from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.models.data_flow import DataFlow, record_data_flow
from workbench_core.backend.models.residual import Branch, residual_branches
from workbench_core.backend.probes.eager_pass import (
    evaluating,
    first_samples,
    leaving_no_trace,
    watch_outputs,
)
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.training.state import TrainState
from workbench_core.errors import InputError, first_line

NO_BRANCH = "The model has no residual branch, whose output is added to a skip connection."
EXAMPLE_SIZE = 2
"""How many samples `Task.example` makes up."""
_PROBED_SAMPLES = 8


def data_flow_of(task: Task, name: str, model: nn.Module) -> DataFlow:
    """Raises `InputError` if the model cannot be watched, as a TorchScript module cannot."""
    device = next(model.parameters()).device
    first, *others = tree_map_only(Tensor, lambda tensor: tensor.to(device), task.example(name))
    try:
        with leaving_no_trace([model], device), evaluating([model]):
            return record_data_flow(model, (first.to(device), *others))
    except Exception as error:  # The model's own code may raise anything.
        raise InputError(
            f"The model's residual branches cannot be found, because a watched pass fails "
            f"({first_line(error)}). Switch off the tricks that need them.",
            "tricks",
        ) from None


def branches_of(task: Task, models: Mapping[str, nn.Module]) -> dict[str, list[Branch]]:
    """The residual branches of each model, by the model's name."""
    return {
        name: residual_branches(data_flow_of(task, name, model)) for name, model in models.items()
    }


def as_one_model(models: Mapping[str, nn.Module]) -> nn.Module:
    """A module in which each layer has the name that options and scripts give it."""
    return models["main"] if "main" in models else nn.ModuleDict(models)


def probe_forward(state: TrainState, batch: MicroBatch) -> None:
    """A training pass over a few samples that leaves no trace, for the caller's hooks to watch."""
    for phase in state.phases:
        with watch_outputs(state.models, phase, lambda *_: None) as models, state.autocast():
            phase.loss(models, first_samples(batch.data, _PROBED_SAMPLES))
