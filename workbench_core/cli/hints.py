"""The command `trickbench hints`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.backend_calls import handle_here
from workbench_core.cli.output import print_json
from workbench_core.spec.experiment.experiment import model_key
from workbench_core.spec.experiment.files import check_saveable, save_experiment
from workbench_core.spec.experiment.graph_editor import GraphEditor
from workbench_core.spec.experiment.hints import follow_hints
from workbench_core.spec.protocol.models import ShapesRequest
from workbench_core.store.outputs import refuse_existing


def hints(
    name: ExperimentName = "starter",
    settings: Settings = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FIXED.toml", help="Save the experiment with every fix made."),
    ] = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """List what PyTorch's tuning guide would change in an experiment's drawn graph."""
    experiment = experiment_from(name, settings, trust)
    if out is not None:
        refuse_existing(out)
        check_saveable(out)
    found = []
    lines = []
    for model, report in handle_here(ShapesRequest(experiment)).items():
        key, spec = model_key(model), experiment.models[model]
        if report.faults:
            raise report.faults[0].error(key)
        if spec.imported or spec.weights is not None:
            lines.append(f"{key}: No hints. They are for drawn graphs that are not pretrained.")
        elif not report.hints:
            lines.append(f"{key}: No hints.")
        else:
            found += [{"model": model} | asdict(hint) for hint in report.hints]
            lines += [f"{key}: {hint.message} Fix: {hint.title.lower()}." for hint in report.hints]
            editor = GraphEditor(spec.nodes)
            follow_hints(editor, report.hints)
            experiment = experiment.with_values({f"{key}.nodes": editor.to_tables()})
    if out is not None:
        save_experiment(experiment, out)
        lines.append(f"Saved {out}.")
    if as_json:
        print_json(found)
    else:
        print("\n".join(lines))
