"""`trickbench verdict` and `trickbench ablate`."""

from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.output import print_json, print_table
from workbench_core.cli.studying import (
    Outs,
    Quick,
    Seeds,
    TuneRate,
    check_outs,
    laboratory,
    write_outs,
)
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.files import parse_settings
from workbench_core.studies import verdict as judging
from workbench_core.studies.sentences import describe_verdict, verdict_table


def verdict(
    tried: Annotated[
        list[str],
        typer.Option("--try", metavar="KEY=VALUE", help="The change, such as tricks.amp=true."),
    ],
    name: ExperimentName = "starter",
    settings: Settings = None,
    seeds: Seeds = judging.SEEDS,
    quick: Quick = False,
    tune_rate: TuneRate = False,
    outs: Outs = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Measure whether a change helps: its speed, peak memory and quality, with 95% intervals."""
    experiment, values = experiment_from(name, settings, trust), parse_settings(tried)
    files = experiment.with_values(values).python_files()
    user_code.trust(files if trust else ())
    check_outs(outs)
    with laboratory() as lab:
        result = judging.verdict(lab, experiment, values, seeds, quick, tune_rate)
    lines = describe_verdict(result)
    print_json(result | {"summary": lines[0]}) if as_json else print("\n".join(lines))
    write_outs(outs, verdict_table([result]), lambda figures: figures.forest_figure([result]))


def ablate(
    name: ExperimentName = "starter",
    settings: Settings = None,
    seeds: Seeds = judging.SEEDS,
    quick: Quick = False,
    tune_rate: TuneRate = False,
    outs: Outs = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Give a verdict on each trick that is on, by taking it away."""
    experiment = experiment_from(name, settings, trust)
    check_outs(outs)
    with laboratory() as lab:
        results = judging.ablate(lab, experiment, seeds, quick, tune_rate)
    if as_json:
        print_json([result | {"summary": describe_verdict(result)[0]} for result in results])
    else:
        print_table(
            [(r["tried"], " ".join(describe_verdict(r))) for r in results],
            ("Trick", "With it, against without"),
        )
    write_outs(outs, verdict_table(results), lambda figures: figures.forest_figure(results))
