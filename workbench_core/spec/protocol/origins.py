"""Where a picture comes from, so that it can be read again at its own resolution and explained."""

from pathlib import Path

from workbench_core.spec.protocol.base import Model


class RunSample(Model):
    """One sample of the data that a run was trained on."""

    run: Path
    index: int
    """Its index in the whole of the run's data, not in its split."""


class ImageFile(Model):
    """An image file, and the run whose model is asked about it, if there is one."""

    path: Path
    run: Path | None = None


Origin = RunSample | ImageFile
