"""The command `trickbench run`, which trains one run or cross-validates an experiment."""

from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.conducting import DryRun, Hosts, conduct_and_report
from workbench_core.cli.out_files import check_out_files, write_out_files
from workbench_core.cli.output import print_cells, print_json
from workbench_core.cli.training import train_here, train_on_host
from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.spec.experiment.data_options import MOST_FOLDS
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.store.run import new_run_path
from workbench_core.studies.folds.wording import describe_folds, folds_method, folds_table
from workbench_core.studies.saved.question import Question, hosts_of
from workbench_core.studies.saved.study import Study


def run(
    name: ExperimentName = "starter",
    settings: Settings = None,
    outs: Annotated[
        list[Path] | None,
        typer.Option(
            "--out",
            metavar="FILE",
            help="The new run file, by default in the runs folder. With --folds, a figure (.svg, "
            ".pdf, .png) or a table (.csv, .tex) of the folds; that may be repeated.",
        ),
    ] = None,
    folds: Annotated[
        int | None,
        typer.Option(
            min=2, max=MOST_FOLDS, metavar="K", help="Cross-validate: train a run for each fold."
        ),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="With --folds, draw and train the folds N times."),
    ] = None,
    on: Hosts = None,
    dry_run: DryRun = False,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Train an experiment, or cross-validate it. Ctrl-C saves a checkpoint and stops."""
    experiment = experiment_from(name, settings, trust)
    hosts = hosts_of(on)
    if folds is None:
        _check_single_run(outs, seeds, dry_run, as_json)
        if len(hosts) > 1:
            raise InputError("A run trains on one machine. Give --on only once, or add --folds.")
        path = outs[0] if outs else new_run_path(user_folder("runs"), experiment.name)
        if hosts:
            train_on_host(hosts[0], path, experiment)
        else:
            train_here(path, experiment)
        return
    if any(path.suffix.lower() == ".h5" for path in outs or ()):
        raise InputError(
            "--folds trains several runs, and keeps them in its study's folder. Give --out a "
            "figure or a table, such as folds.svg or folds.csv."
        )
    check_out_files(outs)
    repeated = VerdictSettings(folds=folds, seeds=seeds or 1)
    question = Question(kind="folds", experiment=experiment, settings=repeated, hosts=hosts)
    conduct_and_report(question, lambda study: report_folds(study, as_json, outs), dry_run, as_json)


def _check_single_run(
    outs: list[Path] | None, seeds: int | None, dry_run: bool, as_json: bool
) -> None:
    if seeds is not None:
        raise InputError("--seeds repeats a cross-validation. Add --folds, or use 'sweep --seeds'.")
    if dry_run:
        raise InputError("--dry-run states the cost of a cross-validation. Add --folds.")
    if as_json:
        raise InputError(
            "--json prints a cross-validation. Add --folds, or use 'show RUN.h5 --json' afterwards."
        )
    if outs and len(outs) > 1:
        raise InputError("A run is one file. Give --out only once.")


def report_folds(study: Study, as_json: bool, outs: list[Path] | None) -> None:
    result = study.cross_validation
    assert result is not None
    sentences = describe_folds(result)
    if as_json:
        words = {"summary": sentences[0], "method": folds_method(result)}
        print_json(result.model_dump() | {"study": study.id} | words)
    else:
        print_cells(folds_table(result, readable=True))
        print("", *sentences, f"The runs are in {result.runs}.", sep="\n")
    write_out_files(outs, folds_table(result), lambda figures: figures.folds_figure(result))
