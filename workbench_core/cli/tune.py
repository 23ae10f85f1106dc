"""`trickbench tune`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.output import print_json, print_table
from workbench_core.cli.studying import laboratory
from workbench_core.errors import InputError
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.files import check_saveable, save_experiment
from workbench_core.store.outputs import refuse_existing
from workbench_core.studies.tuner import make_it_fast, make_it_fit, parse_budget


def tune(
    goal: Annotated[str, typer.Option("--for", metavar="speed|memory", help="What to tune for.")],
    out: Annotated[Path, typer.Option(metavar="TUNED.toml", help="A new experiment file.")],
    name: ExperimentName = "starter",
    settings: Settings = None,
    budget: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE", help="For memory, such as 2GiB; by default, half of today's peak."
        ),
    ] = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Search the toggles by short trials, and write the best experiment found."""
    if goal not in ("speed", "memory") or (budget and goal == "speed"):
        raise InputError("Tune --for speed, or --for memory with an optional --budget.")
    experiment, limit = (
        experiment_from(name, settings, trust),
        parse_budget(budget) if budget else None,
    )
    refuse_existing(out)
    check_saveable(out)
    with laboratory() as lab:
        tuned = (
            make_it_fast(lab, experiment)
            if goal == "speed"
            else make_it_fit(lab, experiment, limit)
        )
    if as_json:
        print_json(asdict(tuned))
    else:
        print_table(tuned.trials, ("Tried", "Result"))
        print(f"\n{tuned.summary}\n{out}: {describe_values(tuned.values) or 'no change'}")
    save_experiment(experiment.with_values(tuned.values), out)
