"""The lines with which a script validates and saves a schedule-free optimizer's weights."""

from collections.abc import Sequence
from textwrap import indent

from workbench_core.backend.data.order import in_batches
from workbench_core.backend.export.names import renamed
from workbench_core.backend.optim.evaluation_weights import evaluation_weights, norm_batches
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.training.batch_norm_statistics import measuring_batch_norm
from workbench_core.backend.tricks.base import Code
from workbench_core.spec.catalog.snippets import Snippet, join


def with_evaluated_model(codes: Sequence[Code], task: Task, short: bool) -> list[Code]:
    """Adds to the tricks' code a copy of the model, `evaluated`, that takes those weights.

    A trick that scores an average of its own keeps that, and has the last word on its statistics.
    """
    optimizers = "*optimizers.values()" if task.script_parts().turns else "optimizer"
    measuring = _measuring(task, short)
    update = Snippet(
        f"with evaluation_weights({optimizers}):\n"
        "    evaluated.load_state_dict(model.state_dict())\n" + measuring.lines,
        helpers=(evaluation_weights, measuring_batch_norm),
        includes=(measuring,),
    )
    setup = Snippet(
        "evaluated = copy.deepcopy(model)\nif scored is model:\n    scored = evaluated",
        imports=("import copy",),
        reads=("scored",),
    )
    return [{"before_validation": update}, *codes, {"setup": setup}]


def _measuring(task: Task, short: bool) -> Snippet:
    """Measures BatchNorm's statistics for the weights of `scored`."""
    count = norm_batches(len(task.dataset.train), task.experiment.train.batch_size)
    parts = task.script_parts()
    forward = Snippet(parts.forward_pass("scored"))
    if parts.turns:  # The last turn runs all the models.
        turn = parts.turns[-1]
        forward = join(turn.prepare, turn.loss)
    lines = indent(renamed(forward.lines, {"model": "scored"}), "    ")
    if short:
        return Snippet(
            f"batches = islice(train_loader, {count})\n"
            "for inputs, targets in measuring_batch_norm(scored, model, batches):\n"
            "    inputs, targets = tree_map(lambda each: each.to(device), (inputs, targets))\n"
            + lines,
            includes=(forward,),
            imports=("from itertools import islice", "from torch.utils._pytree import tree_map"),
        )
    return Snippet(
        f"batches = in_batches(first_order, BATCH_SIZE)[:{count}]\n"
        "for samples in measuring_batch_norm(scored, model, batches):\n"
        "    inputs, targets = data.batch(samples, 0)\n" + lines,
        includes=(forward,),
        helpers=(in_batches,),
        reads=("first_order",),
    )
