"""The commands `trickbench verdict` and `trickbench ablate`."""

import sys
from collections.abc import Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from pydantic import JsonValue

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.conducting import DryRun, Hosts, conduct_and_report
from workbench_core.cli.out_files import OutFiles, check_out_files, write_out_files
from workbench_core.cli.output import print_cells, print_json
from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import parse_settings
from workbench_core.spec.protocol.verdict_settings import DEFAULT_SEEDS, MOST_SEEDS, VerdictSettings
from workbench_core.spec.protocol.verdicts import AblationRow
from workbench_core.store.earlier_runs import code_to_trust
from workbench_core.studies.saved.question import Question, hosts_of
from workbench_core.studies.saved.study import Study
from workbench_core.studies.verdicts import wording
from workbench_core.studies.verdicts.choices import choose_settings
from workbench_core.studies.verdicts.method import describe_method
from workbench_core.studies.verdicts.report import ablation_remarks, ablation_table, verdict_json
from workbench_core.studies.verdicts.table import verdict_table


class _Part(StrEnum):
    QUALITY = "quality"
    SPEED = "speed"


class _Budget(StrEnum):
    TIME = "time"


Seeds = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=MOST_SEEDS,
        metavar="N",
        help=f"Train each arm in full on this many seeds, {DEFAULT_SEEDS} by default. "
        "With --folds, repeat the folds this many times, once by default.",
    ),
]
Quick = Annotated[
    bool,
    typer.Option("--quick", help="Measure only speed and memory. This takes under a minute."),
]
TuneRate = Annotated[
    bool | None,
    typer.Option(
        "--tune-lr/--no-tune-lr",
        help="Find each arm's best learning rate before comparing. "
        "By default, only a verdict between optimizers does.",
        show_default=False,
    ),
]
Only = Annotated[
    _Part | None,
    typer.Option(help="Measure only quality, by whole runs, or only speed and memory, by trials."),
]
Folds = Annotated[
    int | None, typer.Option(metavar="K", help="Cross-validate each arm on this many folds.")
]
Target = Annotated[
    str | None,
    typer.Option(metavar="SCORE", help="Also measure how soon each arm reaches it, as in 90%."),
]
Equal = Annotated[
    _Budget | None,
    typer.Option(help="Give both arms the same seconds of training, not the same samples."),
]


def verdict(
    tried: Annotated[
        list[str],
        typer.Option(
            "--try", metavar="KEY=VALUE", help="The change to measure, such as tricks.amp=true."
        ),
    ],
    name: ExperimentName = "starter",
    settings: Settings = None,
    seeds: Seeds = None,
    quick: Quick = False,
    tune_rate: TuneRate = None,
    only: Only = None,
    folds: Folds = None,
    target: Target = None,
    equal: Equal = None,
    hosts: Hosts = None,
    dry_run: DryRun = False,
    outs: OutFiles = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Measure how a change affects speed, peak memory and quality, with 95% intervals."""
    experiment = experiment_from(name, settings, trust)
    values = parse_settings(tried)
    changed = experiment.with_values(values)
    if trust:
        user_code.trust(code_to_trust(changed))
    how = _settings(experiment, seeds, quick, tune_rate, only, folds, target, equal, values)
    question = Question(
        kind="verdict", experiment=experiment, tried=values, settings=how, hosts=hosts_of(hosts)
    )
    _answer(question, dry_run, outs, as_json)


def ablate(
    name: ExperimentName = "starter",
    settings: Settings = None,
    cumulative: Annotated[
        bool,
        typer.Option("--cumulative", help="Start with no tricks, and add them one at a time."),
    ] = False,
    order: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="The tricks that --cumulative adds first. The others follow by group: "
            "reproducibility, memory, speed, optimisation, your own, debugging.",
        ),
    ] = "",
    seeds: Seeds = None,
    quick: Quick = False,
    tune_rate: TuneRate = None,
    only: Only = None,
    folds: Folds = None,
    target: Target = None,
    equal: Equal = None,
    hosts: Hosts = None,
    dry_run: DryRun = False,
    outs: OutFiles = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Give a verdict on each trick that is on, by switching off one at a time."""
    experiment = experiment_from(name, settings, trust)
    how = _settings(experiment, seeds, quick, tune_rate, only, folds, target, equal)
    how = how.changed(cumulative=cumulative, order=order.replace(",", " ").split())
    _answer(
        Question(kind="ablation", experiment=experiment, settings=how, hosts=hosts_of(hosts)),
        dry_run,
        outs,
        as_json,
    )


def _settings(
    experiment: Experiment,
    seeds: int | None,
    quick: bool,
    tune_rate: bool | None,
    only: _Part | None,
    folds: int | None,
    target: str | None,
    equal: _Budget | None,
    tried: dict[str, JsonValue] | None = None,
) -> VerdictSettings:
    settings, warnings = choose_settings(
        experiment,
        seeds,
        quick,
        tune_rate,
        only and only.value,
        folds,
        target,
        equal and equal.value,
        tried,
    )
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    return settings


def _answer(question: Question, dry_run: bool, outs: list[Path] | None, as_json: bool) -> None:
    if dry_run and outs:
        raise InputError("--dry-run has no result for --out to save. Leave out one of the two.")
    check_out_files(outs)
    report = partial(report_verdicts, as_json=as_json, outs=outs)
    conduct_and_report(question, report, dry_run, as_json)


def report_verdicts(study: Study, as_json: bool, outs: list[Path] | None) -> None:
    """Prints the finished rows of a verdict, ablation or judgement, and saves `--out` files."""
    rows = study.rows
    method = describe_method(rows, study.question.settings)
    is_ablation = study.question.kind == "ablation"
    if as_json:
        values = [verdict_json(row, method) for row in rows]
        print_json(values if is_ablation else values[0])
    else:
        if commands := study.question.commands:
            print(commands.describe(), end="\n\n")
        if is_ablation:
            _print_ablation(rows)
        else:
            print("\n".join(wording.describe_verdict(rows[0])))
        if more := wording.advised_seeds(rows):
            print(f"To add seeds, ask again with --seeds {study.question.settings.seeds + more}.")
        if commands and "unclear" in (rows[0].quality.verdict, rows[0].speed.verdict):
            print(f"To add seeds: trickbench studies add-seeds {study.id} --seeds 5 --trust")
        if method:
            print(f"\nMethod: {method}")
    write_out_files(outs, verdict_table(rows), lambda figures: figures.study_figure(study))


def _print_ablation(rows: Sequence[AblationRow]) -> None:
    print(wording.describe_ablation(rows), end="\n\n")
    print_cells(ablation_table(rows))
    if remarks := ablation_remarks(rows):
        print("", *remarks, sep="\n")
