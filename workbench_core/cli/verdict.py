"""The commands `trickbench verdict` and `trickbench ablate`."""

import sys
from collections.abc import Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer
from pydantic import JsonValue

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.conducting import DryRun, conduct_and_report
from workbench_core.cli.out_files import OutFiles, check_out_files, write_out_files
from workbench_core.cli.output import print_json, print_table
from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import parse_settings
from workbench_core.spec.experiment.formatting import describe_metric
from workbench_core.spec.protocol.verdict_settings import DEFAULT_SEEDS, MOST_SEEDS, VerdictSettings
from workbench_core.spec.protocol.verdicts import AblationRow, Verdict
from workbench_core.studies.saved.question import Question
from workbench_core.studies.saved.study import Study
from workbench_core.studies.verdicts import wording
from workbench_core.studies.verdicts.method import describe_method
from workbench_core.studies.verdicts.table import verdict_table
from workbench_core.studies.verdicts.target import parse_target
from workbench_core.studies.verdicts.timed_wording import describe_time_to_target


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
    bool, typer.Option("--tune-lr", help="Find each arm's best learning rate before comparing.")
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
    tune_rate: TuneRate = False,
    only: Only = None,
    folds: Folds = None,
    target: Target = None,
    equal: Equal = None,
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
        user_code.trust(changed.python_files())
    how = _settings(experiment, seeds, quick, tune_rate, only, folds, target, equal)
    question = Question(kind="verdict", experiment=experiment, tried=values, settings=how)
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
    tune_rate: TuneRate = False,
    only: Only = None,
    folds: Folds = None,
    target: Target = None,
    equal: Equal = None,
    dry_run: DryRun = False,
    outs: OutFiles = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Give a verdict on each trick that is on, by switching off one at a time."""
    experiment = experiment_from(name, settings, trust)
    how = _settings(experiment, seeds, quick, tune_rate, only, folds, target, equal)
    how = how.changed(cumulative=cumulative, order=order.replace(",", " ").split())
    _answer(Question(kind="ablation", experiment=experiment, settings=how), dry_run, outs, as_json)


def _settings(
    experiment: Experiment,
    seeds: int | None,
    quick: bool,
    tune_rate: bool,
    only: _Part | None,
    folds: int | None,
    target: str | None,
    equal: _Budget | None,
) -> VerdictSettings:
    if tune_rate and (quick or only == _Part.SPEED):
        print("Warning: --tune-lr has no effect, since no whole run is trained.", file=sys.stderr)
        tune_rate = False
    given = {
        "quick": quick,
        "tune_rate": tune_rate,
        "only": only and only.value,
        "folds": folds,
        "target": None if target is None else parse_target(target, experiment),
        "equal": equal and equal.value,
    }
    settings = VerdictSettings.model_validate(given)
    if seeds is None:
        return settings
    if not settings.measures_quality:
        print("Warning: --seeds has no effect, since no whole run is trained.", file=sys.stderr)
        return settings
    return settings.changed(seeds=seeds)


def _answer(question: Question, dry_run: bool, outs: list[Path] | None, as_json: bool) -> None:
    if dry_run and outs:
        raise InputError("--dry-run has no result for --out to save. Leave out one of the two.")
    check_out_files(outs)
    report = partial(report_verdicts, as_json=as_json, outs=outs)
    conduct_and_report(question, report, dry_run, as_json)


def report_verdicts(study: Study, as_json: bool, outs: list[Path] | None) -> None:
    """Prints the finished rows of a verdict or an ablation, and saves the `--out` files."""
    rows = study.rows
    method = describe_method(rows, study.question.settings)
    is_ablation = study.question.kind == "ablation"
    if as_json:
        values = [_as_json(row, method) for row in rows]
        print_json(values if is_ablation else values[0])
    else:
        if is_ablation:
            _print_ablation(rows)
        else:
            print("\n".join(wording.describe_verdict(rows[0])))
        if more := wording.advised_seeds(rows):
            print(f"To add seeds, ask again with --seeds {study.question.settings.seeds + more}.")
        if method:
            print(f"\nMethod: {method}")
    write_out_files(outs, verdict_table(rows), lambda figures: figures.study_figure(study))


def _as_json(row: AblationRow, method: str) -> dict[str, JsonValue]:
    summary = f"{wording.describe_answer(row)} {wording.describe_costs(row)}".rstrip()
    return {**row.to_json(), "summary": summary, "method": method}


def _print_ablation(rows: Sequence[AblationRow]) -> None:
    print(wording.describe_ablation(rows), end="\n\n")
    header = ["Trick", "With it, compared with without it"]
    table = [[row.tried, wording.describe_briefly(row)] for row in rows]
    if any(row.quality.old for row in rows):
        header[1:1] = ["Without", "With"]
        for cells, row in zip(table, rows, strict=True):
            cells[1:1] = _mean_scores(row)
    print_table(table, header)

    tricks_by_sentence: dict[str, list[str]] = {}
    for row in rows:
        sentences = [wording.describe_limit(row), *wording.describe_remarks(row)]
        if isinstance(row, Verdict) and row.time_to_target:
            sentences.insert(0, describe_time_to_target(row.time_to_target))
        for sentence in filter(None, sentences):
            tricks_by_sentence.setdefault(sentence, []).append(row.tried)
    if tricks_by_sentence:
        print()
    for sentence, tricks in tricks_by_sentence.items():
        print(sentence if len(tricks) == len(rows) else f"{', '.join(tricks)}: {sentence}")


def _mean_scores(row: AblationRow) -> list[str]:
    quality = row.quality
    if not quality.old or not quality.new:
        return ["", ""]
    return [describe_metric(quality.metric, fmean(arm)) for arm in (quality.old, quality.new)]
