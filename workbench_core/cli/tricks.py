"""The command `trickbench tricks`."""

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.backend_calls import handle_here
from workbench_core.cli.output import print_json, print_table
from workbench_core.spec.catalog.trick_entry import TrickEntry
from workbench_core.spec.protocol.trick_sections import sort_into_sections
from workbench_core.spec.protocol.tricks import TrickAvailability, TricksRequest


def tricks(
    name: ExperimentName = "starter",
    settings: Settings = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """List the tricks, and whether each can run with an experiment on this machine."""
    experiment = experiment_from(name, settings, trust)
    checked = {trick.name: trick for trick in handle_here(TricksRequest(experiment))}
    if as_json:
        print_json([_as_json(trick, checked[trick.name]) for trick in experiment.catalog])
        return
    rows = []
    for section, entries in sort_into_sections(experiment, checked).items():
        if entries:
            rows += [("", ""), (f"{section}:", "")]
        for trick in sorted(entries, key=lambda trick: trick.name):
            rows.append((f"  {trick.name}", _describe(trick, checked[trick.name])))
    print_table(rows[1:])


def _describe(trick: TrickEntry, support: TrickAvailability) -> str:
    if not support.available:
        return support.reason
    if support.suggestion:
        return f"{trick.card.does} Why here: {support.suggestion}"
    return f"{trick.card.does} {support.reason}".strip()


def _as_json(trick: TrickEntry, support: TrickAvailability) -> dict[str, str | bool]:
    return {
        "name": trick.name,
        "available": support.available,
        "reason": support.reason,
        "title": trick.title,
        "group": trick.group,
        "does": trick.card.does,
        "topic": trick.heading,
        "suggestion": support.suggestion,
    }
