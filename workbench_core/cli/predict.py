"""`trickbench predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import RunFile, Trust, run_experiment
from workbench_core.cli.asking import ask_here
from workbench_core.store.outputs import refuse_existing


def predict(
    path: RunFile,
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="Images, folders, a table or sentences; for a GAN, also a count to draw.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="A new file.")],
    trust: Trust = False,
) -> None:
    """Run a run's model on new samples, into a table."""
    refuse_existing(out)
    experiment = run_experiment(path, trust)
    answer = ask_here(
        "predictions", experiment, run=str(path), inputs=list(map(str, inputs)), out=str(out)
    )
    for name, reason in answer["problems"]:
        print(f"Left out {name}: {reason}.", file=sys.stderr)
    print(f"Wrote {answer['count']:,} predictions to {out}")
