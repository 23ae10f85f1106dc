"""`trickbench tricks`."""

from workbench_core.catalog.tricks import TRICKS
from workbench_core.cli.arguments import AsJson
from workbench_core.cli.asking import ask_here
from workbench_core.cli.output import print_json, print_table
from workbench_core.experiment.experiment import Experiment


def tricks(as_json: AsJson = False) -> None:
    """List the tricks, and whether each can run on this machine."""
    answers = ask_here("tricks", Experiment.from_table({}))
    listed = [
        {key: answer[key] for key in ("name", "available", "reason")}
        | {"title": entry.title, "group": entry.group, "does": entry.card.does}
        for entry, answer in zip(TRICKS, answers, strict=True)
    ]
    if as_json:
        print_json(listed)
        return
    rows = [
        (t["name"], "yes" if t["available"] else "no", f"{t['does']} {t['reason']}".strip())
        for t in listed
    ]
    print_table(rows, ("Trick", "Runs here", "What it does"))
