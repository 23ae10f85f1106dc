"""`trickbench evaluate`."""

from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, RunFile, Trust, run_experiment
from workbench_core.cli.asking import ask_here
from workbench_core.cli.output import print_json
from workbench_core.cli.studying import Outs, check_outs, print_cells, write_outs
from workbench_core.studies.scores import class_table, describe_scores


def evaluate(
    path: RunFile,
    split: Annotated[
        str, typer.Option(metavar="val|test|train", help="Keep the test split for the very end.")
    ] = "val",
    outs: Outs = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Score a run's weights: the task's metrics, or each class's, and the worst mistakes."""
    check_outs(outs)
    scores = ask_here("evaluate", run_experiment(path, trust), run=str(path), split=split)
    scores.pop("each", None)
    if as_json:
        print_json(scores)
    else:
        print(describe_scores(scores), end="\n\n")
        print_cells(class_table(scores))
    if "worst" in scores and not as_json:
        print()
        print_cells(
            [
                ["Worst mistakes", "Label", "Prediction", "Confidence"],
                *(list(m.values()) for m in scores["worst"][:8]),
            ]
        )
    write_outs(outs, class_table(scores), lambda figures: figures.confusion_figure(scores))
