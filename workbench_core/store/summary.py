"""A run in a few figures. The file holds them ready, so that a list of runs reads little else."""

import tomllib
from typing import Any

from workbench_core.store.contents import RunContents


def summary_of(contents: RunContents) -> dict[str, Any]:
    facts = contents.facts
    table, labels, metric = (
        tomllib.loads(facts["experiment"]),
        facts.get("labels", {}),
        facts["plan"]["main_metric"],
    )
    model = table.get("model") or next(iter(table["models"].values()))
    return {
        "name": labels.get("name") or table["name"],
        "status": facts["status"],
        "steps": facts["progress"]["step"],
        "seconds": facts["progress"].get("seconds", 0),
        "metric": metric,
        "value": final_score(contents),
        "model": model.get("source", "drawn graph"),
        "tricks": [name for name, report in facts["tricks"].items() if report["requested"]],
        "tags": labels.get("tags", []),
        "note": labels.get("note", ""),
    }


def final_score(contents: RunContents) -> float | None:
    """The main metric of the weights that the run hands over: the best, if it keeps those."""
    facts = contents.facts
    if not (scores := contents.tables.get(f"metrics/{facts['plan']['main_metric']}")):
        return None
    best = facts["tricks"].get("best_weights", {}).get("evidence", {}).get("best_step")
    kept = scores["value"][scores["step"] == (best or -1)]
    return float(kept[-1] if len(kept) else scores["value"][-1])
