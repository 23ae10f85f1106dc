"""`trickbench race-loaders`."""

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.asking import ask_here
from workbench_core.cli.output import print_json, print_table


def race_loaders(
    name: ExperimentName = "starter",
    settings: Settings = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Time the three loaders on an experiment's data, in samples a second."""
    results = ask_here("race", experiment_from(name, settings, trust))
    if as_json:
        print_json(results)
        return
    rows = [
        [
            result["loader"],
            *(f"{result[key]:,.0f}/s" if result[key] else "-" for key in ("first", "later")),
            result["problem"] or " ".join(result["notes"]),
        ]
        for result in results
    ]
    print_table(rows, ("Loader", "First epoch", "Later epochs", ""))
