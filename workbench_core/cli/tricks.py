"""The command `trickbench tricks`."""

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.backend_calls import handle_here
from workbench_core.cli.output import print_json, print_table
from workbench_core.spec.catalog.tricks import GROUPS, TrickEntry
from workbench_core.spec.protocol.tricks import TrickAvailability, TricksRequest


def tricks(
    name: ExperimentName = "starter",
    settings: Settings = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """List the tricks, and whether each can run with an experiment on this machine."""
    experiment = experiment_from(name, settings, trust)
    found = list(zip(experiment.catalog, handle_here(TricksRequest(experiment)), strict=True))
    if as_json:
        print_json([_as_json(trick, support) for trick, support in found])
        return
    found.sort(key=lambda pair: (GROUPS.index(pair[0].group), pair[0].name))
    rows = []
    for trick, support in found:
        description = f"{trick.card.does} {support.reason}".strip()
        rows.append((trick.name, "yes" if support.available else "no", description))
    print_table(rows, ("Trick", "Runs here", "What it does"))


def _as_json(trick: TrickEntry, support: TrickAvailability) -> dict[str, str | bool]:
    return {
        "name": trick.name,
        "available": support.available,
        "reason": support.reason,
        "title": trick.title,
        "group": trick.group,
        "does": trick.card.does,
    }
