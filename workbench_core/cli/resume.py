"""`trickbench resume`."""

import sys

from workbench_core.cli.arguments import RunFile, Trust
from workbench_core.cli.training import train_here
from workbench_core.experiment import user_code
from workbench_core.store.run import open_run


def resume(path: RunFile, trust: Trust = False) -> None:
    """Continue a stopped or killed run from its last checkpoint."""
    run = open_run(path)
    if trust:
        user_code.trust(run.experiment.python_files())
    if run.status == "finished":
        print(f"{path} has already finished; there is nothing to resume.", file=sys.stderr)
    train_here(path, None)
