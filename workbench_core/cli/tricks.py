"""`trickbench tricks`."""

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.asking import ask_here
from workbench_core.cli.output import print_json, print_table
from workbench_core.spec.catalog.tricks import GROUPS


def tricks(
    name: ExperimentName = "starter",
    settings: Settings = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """List the tricks, and whether each can run on this machine, for an experiment."""
    experiment = experiment_from(name, settings, trust)
    answers = ask_here("tricks", experiment)
    listed = [
        {key: answer[key] for key in ("name", "available", "reason")}
        | {"title": entry.title, "group": entry.group, "does": entry.card.does}
        for entry, answer in zip(experiment.catalog, answers, strict=True)
    ]
    if as_json:
        print_json(listed)
        return
    listed.sort(key=lambda trick: (GROUPS.index(trick["group"]), trick["name"]))
    rows = [
        (t["name"], "yes" if t["available"] else "no", f"{t['does']} {t['reason']}".strip())
        for t in listed
    ]
    print_table(rows, ("Trick", "Runs here", "What it does"))
