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
    scores, model = contents.tables.get(f"metrics/{metric}"), table.get("model", {})
    return {
        "name": labels.get("name") or table["name"],
        "status": facts["status"],
        "steps": facts["progress"]["step"],
        "seconds": facts["progress"].get("seconds", 0),
        "metric": metric,
        "value": float(scores["value"][-1]) if scores else None,
        "model": model.get("source", "drawn graph"),
        "tricks": [name for name, report in facts["tricks"].items() if report["requested"]],
        "tags": labels.get("tags", []),
        "note": labels.get("note", ""),
    }
