"""The commands `trickbench verdict` and `trickbench ablate`."""

from typing import Annotated

import typer
from pydantic import JsonValue

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.out_files import OutFiles, check_out_files, write_out_files
from workbench_core.cli.output import print_json, print_table
from workbench_core.cli.progress import cancellable_progress
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.files import parse_settings
from workbench_core.spec.protocol.verdict_settings import DEFAULT_SEEDS, VerdictSettings
from workbench_core.spec.protocol.verdicts import AblationRow
from workbench_core.studies.listener import Listener
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.verdicts import ablation
from workbench_core.studies.verdicts.compare import verdict_on_change
from workbench_core.studies.verdicts.wording import describe_verdict, verdict_table

Seeds = Annotated[
    int,
    typer.Option(min=1, max=1000, metavar="N", help="Train each arm in full on this many seeds."),
]
Quick = Annotated[
    bool,
    typer.Option("--quick", help="Measure only speed and memory. This takes under a minute."),
]
TuneRate = Annotated[
    bool, typer.Option("--tune-lr", help="Find each arm's best learning rate before comparing.")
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
    seeds: Seeds = DEFAULT_SEEDS,
    quick: Quick = False,
    tune_rate: TuneRate = False,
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
    check_out_files(outs)
    with cancellable_progress() as progress, TrialRunner(Listener(progress)) as runner:
        result = verdict_on_change(
            runner,
            experiment,
            values,
            VerdictSettings(seeds=seeds, quick=quick, tune_rate=tune_rate),
        )
    if as_json:
        print_json(_with_summary(result))
    else:
        print("\n".join(describe_verdict(result)))
    write_out_files(outs, verdict_table([result]), lambda figures: figures.forest_figure([result]))


def ablate(
    name: ExperimentName = "starter",
    settings: Settings = None,
    seeds: Seeds = DEFAULT_SEEDS,
    quick: Quick = False,
    tune_rate: TuneRate = False,
    outs: OutFiles = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Give a verdict on each trick that is on, by switching off one at a time."""
    experiment = experiment_from(name, settings, trust)
    check_out_files(outs)
    with cancellable_progress() as progress, TrialRunner(Listener(progress)) as runner:
        rows = ablation.ablate(
            runner, experiment, VerdictSettings(seeds=seeds, quick=quick, tune_rate=tune_rate)
        )
    if as_json:
        print_json([_with_summary(row) for row in rows])
    else:
        print_table(
            [(row.tried, " ".join(describe_verdict(row))) for row in rows],
            header=("Trick", "With it, compared with without it"),
        )
    write_out_files(outs, verdict_table(rows), lambda figures: figures.forest_figure(rows))


def _with_summary(row: AblationRow) -> dict[str, JsonValue]:
    return {**row.to_json(), "summary": describe_verdict(row)[0]}
