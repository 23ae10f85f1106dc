"""Progressive resizing."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.batch import Batch, MicroBatch
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.other_sizes import Size, describe, why_size_fails
from workbench_core.spec.catalog import data_trick_options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.trick_queries import has_trait
from workbench_core.spec.catalog.trick_traits import Trait

_MULTIPLES = (4, 8, 16, 32)
_SAMPLES_MEASURED = 8


def stage_of(step: int, total_steps: int, stages: int, until: float) -> int:
    """The stage of a step that counts from 1. The last stage begins after the share `until`."""
    done = (step - 1) / total_steps
    return min(int(done / until * (stages - 1)), stages - 1)


def resize_batch(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Resizes images with antialiasing, or masks of classes by nearest neighbour."""
    if images.shape[-2:] == size:
        return images
    if images.is_floating_point():
        return functional.interpolate(images, size, mode="bilinear", antialias=True)
    return functional.interpolate(images[:, None].float(), size, mode="nearest-exact")[:, 0].long()


class ProgressiveResizing(Trick[data_trick_options.ProgressiveResizing]):
    """Shrinks the augmented batches of the early steps, on their device.

    The size depends only on the step and the run's length, so there is no state to save.
    """

    @property
    def _full_size(self) -> Size:
        _, height, width = self.task.schema.shape
        return height, width

    @property
    def _resizes_targets(self) -> bool:
        return self.task.entry.family == "maps"

    def _sizes_for(self, multiple: int) -> list[Size]:
        """The size of each stage. Rounding may make neighbours equal."""
        shares = np.linspace(self.options.start, 1, self.options.stages)[:-1, None]
        multiples = np.floor(shares * self._full_size / multiple + 0.5).astype(int)
        sides = np.minimum(np.maximum(multiples, 1) * multiple, self._full_size)
        return [*((height, width) for height, width in sides.tolist()), self._full_size]

    @cached_property
    def _sizes_or_reason(self) -> list[Size] | str:
        """The sizes of the stages, or else why the first choice of them does not work."""
        reasons = []
        for multiple in _MULTIPLES if self.options.multiple == "auto" else [self.options.multiple]:
            sizes = self._sizes_for(multiple)
            if sizes[0] == self._full_size:
                reasons.append(
                    f"Every stage is rounded to the full size, {describe(self._full_size)}. Lower "
                    f"{self.key}.start or {self.key}.multiple."
                )
                break
            smaller = sorted(set(sizes) - {self._full_size})
            failures = (why_size_fails(self.task, self.train_state, size) for size in smaller)
            reason = next(filter(None, failures), None)
            if reason is None:
                return sizes
            reasons.append(reason)
        return reasons[0]

    @property
    def sizes(self) -> list[Size]:
        assert isinstance(self._sizes_or_reason, list)
        return self._sizes_or_reason

    def unsupported_reason(self) -> str | None:
        inputs, form = self.task.dataset.inputs, self.task.schema.input_form
        are_floats = inputs.batch_dtype == torch.float32 and not (form and form.grouped)
        if not (inputs.has_image_axes and inputs.can_be_stacked and are_floats):
            return f"It needs images, as one tensor of floats, not {inputs.noun}."
        if inputs.are_untouched and self._sizes_vary():
            return "Your Dataset's images differ in size. Give them one size there."
        return self._sizes_or_reason if isinstance(self._sizes_or_reason, str) else None

    def _sizes_vary(self) -> bool:
        dataset, shapes = self.task.dataset, set()
        for index in dataset.train[evenly_spaced(len(dataset.train), _SAMPLES_MEASURED)]:
            with suppress(BadSample):
                shapes.add(dataset.store.header(int(index)))
        return len(shapes) > 1

    @property
    def _graph_limit(self) -> int | None:
        """Past 8 graphs, torch would stop compiling. Each size needs as many as a plain run."""
        if not has_trait(self.experiment.tricks, Trait.SLOW_TO_START):
            return None
        return 8 * len(set(self.sizes))

    def warning(self) -> str | None:
        if self._graph_limit is None:
            return None
        return (
            f"Progressive resizing gives the model {len(set(self.sizes))} sizes, and it may be "
            "compiled again for each."
        )

    def code(self) -> Code:
        if self.unsupported_reason():
            return {}
        stage = f"stage_of(step, total_steps, len(SIZES), {self.options.until})"
        lines = "inputs = resize_batch(inputs, size)"
        if self._resizes_targets:
            lines += "\ntargets = resize_batch(targets, size)"
        code: Code = {
            "before_step": Snippet(
                f"size = SIZES[{stage}]", helpers=(stage_of,), constants={"SIZES": self.sizes}
            ),
            "batch": Snippet(lines, helpers=(resize_batch,)),
        }
        if self._graph_limit is not None:
            code["start"] = Snippet(f"torch._dynamo.config.recompile_limit = {self._graph_limit}")
        return code

    def apply(self) -> None:
        small_stages = self.options.stages - 1
        shares = [self.options.until / small_stages] * small_stages
        self.train_state.stage_shares = (*shares, 1 - self.options.until)
        self.train_state.for_preview = self._at_full_size
        self._usual_graph_limit: int | None = None
        if self._graph_limit is not None:
            self._usual_graph_limit = torch._dynamo.config.recompile_limit
            torch._dynamo.config.recompile_limit = max(self._graph_limit, self._usual_graph_limit)

    def start(self, total_steps: int) -> None:
        self._total_steps = total_steps

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        stage = self.train_state.timed_stage
        if stage is None:
            stage = stage_of(step, self._total_steps, len(self.sizes), self.options.until)
        for batch in batches:
            batch.data.update(self._resized(batch.data, self.sizes[stage]))
        if batches:
            self._note_size(step, batches[0].data["inputs"])

    def close(self) -> None:
        if self._usual_graph_limit is not None:
            torch._dynamo.config.recompile_limit = self._usual_graph_limit

    def _resized(self, data: Batch, size: Size) -> Batch:
        names = ("inputs", "targets") if self._resizes_targets else ("inputs",)
        return {name: resize_batch(data[name], size) for name in names}

    def _note_size(self, step: int, inputs: Tensor) -> None:
        first_steps = self.evidence.get("first_step_at_size", {})
        assert isinstance(first_steps, dict)
        size = describe((inputs.shape[2], inputs.shape[3]))
        if size not in first_steps:
            first_steps = {**first_steps, size: step}
            was_shrunk = list(first_steps) != [describe(self._full_size)]
            reason = "The run was past the stages with smaller images."
            self.prove(was_shrunk, reason, first_step_at_size=first_steps)

    def _at_full_size(self, data: Batch, outputs: Any) -> tuple[Batch, Any]:
        """A run's pictures all have one size, so a small image is shown with larger pixels."""
        shown = data | {"inputs": self._enlarged(data["inputs"])}
        if not self._resizes_targets:
            return shown, outputs
        return shown | {"targets": self._enlarged(data["targets"])}, self._enlarged(outputs)

    def _enlarged(self, images: Tensor) -> Tensor:
        if not images.is_floating_point():
            return resize_batch(images, self._full_size)
        return functional.interpolate(images, self._full_size, mode="nearest-exact")
