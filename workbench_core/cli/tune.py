"""The command `trickbench tune`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.output import print_json, print_table
from workbench_core.cli.progress import cancellable_progress
from workbench_core.errors import InputError
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.files import check_saveable, save_experiment
from workbench_core.store.outputs import refuse_existing
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.tuning.memory import make_it_fit, parse_budget
from workbench_core.studies.tuning.speed import make_it_fast


def tune(
    goal: Annotated[str, typer.Option("--for", metavar="speed|memory", help="What to tune for.")],
    out: Annotated[
        Path, typer.Option(metavar="TUNED.toml", help="The new file for the tuned experiment.")
    ],
    name: ExperimentName = "starter",
    settings: Settings = None,
    budget: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help="The memory to fit into, such as 2GiB. The default is half of the present peak.",
        ),
    ] = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Make an experiment faster, or fit it into less memory, by short trials."""
    if goal not in ("speed", "memory") or (budget and goal == "speed"):
        raise InputError("Tune --for speed, or --for memory with an optional --budget.")
    experiment = experiment_from(name, settings, trust)
    budget_bytes = parse_budget(budget) if budget else None
    refuse_existing(out)
    check_saveable(out)
    with cancellable_progress() as progress, TrialRunner(progress) as runner:
        if goal == "speed":
            tuned = make_it_fast(runner, experiment)
        else:
            tuned = make_it_fit(runner, experiment, budget_bytes)
    if as_json:
        print_json(asdict(tuned))
    else:
        print_table(tuned.trials, ("Tried", "Result"))
        print(f"\n{tuned.summary}\n{out}: {describe_values(tuned.values) or 'no change'}")
    save_experiment(experiment.with_values(tuned.values), out)
