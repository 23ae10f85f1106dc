"""Host waits: the lines of a model at which the CPU stops until the GPU has caught up."""

from collections import defaultdict
from collections.abc import Sequence

from torch import Tensor
from torch.utils._pytree import tree_leaves

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.input_group import tensors_of
from workbench_core.backend.probes.eager_pass import (
    first_samples,
    leaving_no_trace,
    without_side_effects,
)
from workbench_core.backend.probes.wait_finder import Wait, WaitFinder
from workbench_core.backend.tasks.base import Phase
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.formatting import counted


class HostWaits(Trick[trick_options.HostWaits]):
    """Repeats a step's forward passes eagerly, and lists the lines that wait for the device.

    It takes whole batches, because a loop over the samples waits once for each of them.
    """

    def code(self) -> Code:
        return {
            "before_step": Snippet(
                f'if device.type == "cuda" and (step == 1 or step % {self.options.every} == 0):\n'
                '    torch.cuda.set_sync_debug_mode("warn")  # Each warning names a line.'
            ),
            "after_step": Snippet(
                'if device.type == "cuda":\n    torch.cuda.set_sync_debug_mode("default")'
            ),
        }

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if not self.is_due(step, self.options.every):
            return
        waits: dict[Wait, float] = defaultdict(float)
        calls = 0
        for phase in self.train_state.phases:
            for batch in batches:
                finder = self._repeat_forward_pass(phase, batch)
                calls += finder.calls
                for wait, count in finder.waits.items():
                    waits[wait] += count / phase.every
        self._record(step, waits, calls)

    def _repeat_forward_pass(self, phase: Phase, batch: MicroBatch) -> WaitFinder:
        models = self.train_state.eager
        data = first_samples(batch.data, len(batch.data["inputs"]))
        resident = [*tree_leaves(data), *tensors_of(data["inputs"])]
        for model in models.values():
            resident += [*model.parameters(), *model.buffers()]
        finder = WaitFinder(self.device, (each for each in resident if isinstance(each, Tensor)))
        with leaving_no_trace(models.values(), self.device), finder.watching():
            stand_ins = {name: without_side_effects(model) for name, model in models.items()}
            with self.train_state.autocast():
                phase.loss(stand_ins, data)
        return finder

    def _record(self, step: int, waits: dict[Wait, float], calls: int) -> None:
        commonest_first = sorted(waits, key=lambda wait: -waits[wait])
        lines = len({(wait.file, wait.line) for wait in waits})
        self.report(
            self._caption(step, lines),
            columns=["Line", "Waits a step", "Source", "Cause and usual fix"],
            rows=[
                [wait.place, f"{waits[wait]:g}", wait.source, wait.cause.value]
                for wait in commonest_first
            ],
        )
        self.prove(
            calls > 0,
            "No call of torch was seen.",
            probes=self.count_so_far("probes") + 1,
            calls_seen=calls,
            lines=lines,
            waits_a_step=sum(waits.values()),
        )
        if waits:
            self.evidence["commonest"] = commonest_first[0].place

    def _caption(self, step: int, lines: int) -> str:
        subject = counted(lines, "line") if lines else "no line"
        if self.device.type == "cpu":
            outcome = "would make the host wait on a GPU"
        else:
            outcome = "made the host wait for the GPU"
        return (
            f"In the forward pass of step {step:,}, {subject} of your code or its libraries "
            f"{outcome}."
        )
