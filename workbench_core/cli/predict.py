"""The command `trickbench predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import Code, ModelDevice, RunFile, Trust
from workbench_core.cli.backend_calls import handle_here
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.own_code.references import absolute_input
from workbench_core.spec.protocol.inference import SavePredictionsRequest
from workbench_core.store.outputs import refuse_existing
from workbench_core.store.run_code import running_code_of


def predict(
    path: RunFile,
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="Images, folders, a table, arrays, sentences, or a Dataset as file.py:Name. For a "
            "GAN, a number of images to draw.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The new file for the table.")],
    device: ModelDevice = "auto",
    trust: Trust = False,
    code: Code = None,
) -> None:
    """Apply a run's model to new samples, and write its predictions to a table."""
    refuse_existing(out)
    inputs = [absolute_input(each) for each in inputs]
    with running_code_of(path, trust=trust, code=code):
        if trust:
            user_code.trust_references(inputs)
        saved = handle_here(SavePredictionsRequest(path, inputs, out, device=device))
    for warning in saved.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    for problem in saved.problems:
        print(f"Left out {problem.path}: {problem.reason}.", file=sys.stderr)
    print(f"Wrote {saved.count:,} predictions to {out}")
