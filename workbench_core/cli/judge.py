"""The command `trickbench judge`."""

import sys
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson
from workbench_core.cli.conducting import conduct_and_report
from workbench_core.cli.out_files import OutFiles, check_out_files
from workbench_core.cli.verdict import report_verdicts
from workbench_core.spec.protocol.verdict_settings import DEFAULT_SEEDS, MOST_SEEDS
from workbench_core.studies.judging.findings import notes_on_commands
from workbench_core.studies.judging.question import commands_question


class _Better(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"


def judge(
    old: Annotated[
        str,
        typer.Option(
            metavar="CMD", help='The command as it is, such as "python train.py --seed {seed}".'
        ),
    ],
    new: Annotated[str, typer.Option(metavar="CMD", help="The command with your change.")],
    metric: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="The score, as the commands log it with tb.watch or print it in a line of JSON.",
        ),
    ],
    seeds: Annotated[
        int, typer.Option(min=1, max=MOST_SEEDS, metavar="N", help="Run each on this many seeds.")
    ] = DEFAULT_SEEDS,
    better: Annotated[
        _Better | None,
        typer.Option(help="Which way the score improves, unless its name says, as 'loss' does."),
    ] = None,
    folder: Annotated[
        Path, typer.Option(metavar="PATH", help="The folder that the commands run in.")
    ] = Path(),
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Give up if one run takes longer.")
    ] = None,
    warm_up: Annotated[
        bool, typer.Option("--warm-up", help="First run each command once, to fill caches.")
    ] = False,
    outs: OutFiles = None,
    as_json: AsJson = False,
) -> None:
    """Compare two commands of your own in time, peak memory and score. They run without a shell."""
    check_out_files(outs)
    question = commands_question(
        old,
        new,
        metric,
        seeds=seeds,
        better=better.value if better else None,
        folder=folder,
        timeout=timeout,
        warm_up=warm_up,
    )
    assert question.commands is not None
    for note in notes_on_commands(question.commands):
        print(note, file=sys.stderr)
    report = partial(report_verdicts, as_json=as_json, outs=outs)
    conduct_and_report(question, report, as_json=as_json)
