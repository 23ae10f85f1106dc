"""The command `trickbench evaluate`."""

from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, Code, DataPlaces, ModelDevice, RunFile, Trust
from workbench_core.cli.backend_calls import handle_here
from workbench_core.cli.out_files import OutFiles, check_out_files, write_out_files
from workbench_core.cli.output import print_cells, print_json
from workbench_core.errors import InputError
from workbench_core.spec.protocol.inference import EvaluateRequest, Evaluation, MetricEvaluation
from workbench_core.store.run_code import running_code_of
from workbench_core.studies.evaluation.curve_kinds import readable_curve_scores
from workbench_core.studies.evaluation.views import VIEWS, check_view, view_table
from workbench_core.studies.evaluation.wording import (
    describe_scores,
    mistakes_table,
    readable_breakdown,
    readable_table,
    score_notes,
    scores_json,
)


def evaluate(
    path: RunFile,
    split: Annotated[
        str,
        typer.Option(
            metavar="val|test|train",
            help="The split to score. Keep the test split until you have made every choice.",
        ),
    ] = "val",
    outs: OutFiles = None,
    view: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help=f"What --out saves, in place of the usual figure or table: {', '.join(VIEWS)}.",
        ),
    ] = None,
    data: DataPlaces = None,
    device: ModelDevice = "auto",
    trust: Trust = False,
    code: Code = None,
    as_json: AsJson = False,
) -> None:
    """Score a run's weights on one split, with 95% intervals, and list its worst samples."""
    check_out_files(outs)
    check_view(view)
    if view is not None and not outs:
        raise InputError(f"--view chooses what is saved. Add a file, as in --out {view}.png.")
    with running_code_of(path, trust=trust, code=code, data=data or ()):
        scores = handle_here(EvaluateRequest(path, split, tuple(data or ()), device))
    if as_json:
        print_json(scores_json(scores))
    else:
        _print_scores(scores)
    write_out_files(
        outs, view_table(scores, view), lambda figures: figures.evaluation_figure(scores, view)
    )


def _print_scores(scores: Evaluation) -> None:
    print(describe_scores(scores), *score_notes(scores), sep="\n", end="\n\n")
    print_cells(readable_table(scores))
    if isinstance(scores, MetricEvaluation) and scores.breakdown is not None:
        print()
        print_cells(readable_breakdown(scores.breakdown))
    if scores.curves is not None:
        print()
        print_cells(readable_curve_scores(scores.curves))
    print()
    print_cells(mistakes_table(scores))
