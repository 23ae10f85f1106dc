"""Measures each ordinary step of the engine's training loop."""

from unittest.mock import patch

from workbench_core.backend.engine.loop import Loop


def recording_steps(gpu):
    """Fills `gpu.steps`.

    A loop's first step gathers the tricks' evidence, an epoch's first starts the loader, and the
    last of an epoch or a run validates. None of those is ordinary, and nor is one that draws a
    preview.
    """
    advance = Loop._advance

    def measured_advance(loop, *args):
        is_first = not hasattr(loop, "has_stepped")
        loop.has_stepped = True
        if is_first:
            gpu.steps = []
        starts_epoch = loop._position.consumed == 0
        with gpu.measure() as cost:
            advance(loop, *args)
        ends_epoch = loop._position.consumed == 0
        previews = loop._reporter._preview_is_due(loop._position.step)
        if not (is_first or starts_epoch or ends_epoch or previews or loop._finished()):
            gpu.steps.append(cost)

    return patch.object(Loop, "_advance", measured_advance)
