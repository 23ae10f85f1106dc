"""The command `trickbench trim`."""

from pathlib import Path
from typing import Annotated

import typer

from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.store.trimming import trim_finished_run


def trim(
    paths: Annotated[list[Path], typer.Argument(metavar="RUN.h5...", help="Finished runs.")],
) -> None:
    """Drop the checkpoints of finished runs. Their weights and measurements are kept."""
    for path in paths:
        saved = trim_finished_run(path)
        size = describe_bytes(path.stat().st_size)
        print(f"{path} takes {size}, which is {describe_bytes(saved)} less than before.")
