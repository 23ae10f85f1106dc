"""The command `trickbench tune`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.conducting import Hosts, conduct_and_report
from workbench_core.cli.output import print_json, print_table
from workbench_core.errors import InputError
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.files import check_saveable, save_experiment
from workbench_core.store.outputs import refuse_existing
from workbench_core.studies.saved.question import Question, hosts_of
from workbench_core.studies.saved.study import Study
from workbench_core.studies.tuning.memory import parse_budget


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
    hosts: Hosts = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Make an experiment faster, or fit it into less memory, by short trials."""
    if goal not in ("speed", "memory") or (budget and goal == "speed"):
        raise InputError("Tune --for speed, or --for memory with an optional --budget.")
    if len(hosts_of(hosts)) > 1:
        raise InputError("A tuning suits one machine. Give --on only once.")
    experiment = experiment_from(name, settings, trust)
    budget_bytes = parse_budget(budget) if budget else None
    check_tuned_files([out])
    question = Question.model_validate(
        {
            "kind": "tuning",
            "experiment": experiment,
            "goal": goal,
            "budget": budget_bytes,
            "hosts": hosts_of(hosts),
        }
    )
    conduct_and_report(
        question, lambda study: report_tuning(study, as_json, [out]), as_json=as_json
    )


def report_tuning(study: Study, as_json: bool, outs: list[Path] | None) -> None:
    """Prints the trials and the proposal, and saves the tuned experiment to each of `outs`."""
    tuned = study.tuned
    assert tuned is not None
    if as_json:
        print_json(asdict(tuned) | {"study": study.id})
    else:
        print_table(tuned.trials, ("Tried", "Result"))
        place = ", ".join(map(str, outs or ())) or "Proposed"
        print(f"\n{tuned.summary}\n{place}: {describe_values(tuned.values) or 'no change'}")
    for out in outs or ():
        save_experiment(study.question.experiment.with_values(tuned.values), out)


def check_tuned_files(outs: list[Path] | None) -> None:
    for out in outs or ():
        refuse_existing(out)
        check_saveable(out)
